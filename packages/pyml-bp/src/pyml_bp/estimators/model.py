"""The network behind an estimator."""

from collections.abc import Callable, Mapping

import numpy as np

from pyml_array.cuda.arrays import on_gpu
from pyml_array.cuda.device import require_gpu
from pyml_array.parameters import choice
from pyml_bp import lumps
from pyml_bp._engine import Engine
from pyml_bp._planner import Planner
from pyml_bp._weights import WeightLayout
from pyml_bp.lumps import Lump, Weight
from pyml_bp.plan.job import Job

X, TARGET, IMPORTANCE, OUTPUT = "x", "target", "importance", "output"


class Graph:
    """The jobs on some lumps. It holds no values, so any number of models can share it.

    Attributes:
        costing: Emits each instance's cost.
        predicting: Emits the last layer as `OUTPUT`, before any softmax or sigmoid.
        validating: Emits both.
        softmax: Emits the last layer's softmax.
    """

    def __init__(self, last: Lump, loss: Lump, weights: Mapping[str, Weight], dtype: np.dtype):
        self.costing, self.validating = Job(loss=loss), Job(((OUTPUT, last),), loss)
        self.predicting, self.softmax = (
            Job(((OUTPUT, last),)),
            Job(((OUTPUT, lumps.Softmax(last)),)),
        )
        self.weights, self.planner = weights, Planner(self.costing.lumps(), dtype)
        self.penalised = {name: weight.penalised for name, weight in weights.items()}


class Model:
    """A graph with weights of its own, which start at zero.

    Attributes:
        values: Each weight by name, as a view of the engine's vector.
    """

    def __init__(self, graph: Graph, dropout: float) -> None:
        self.graph, self.dropout, self.engine = graph, dropout, Engine(graph.planner)
        self.values = {name: self.engine.view(weight) for name, weight in graph.weights.items()}

    def sum_of_squares(self) -> float:
        """Return the squared norm of the weights, without the biases."""
        if on_gpu(vector := self.engine.current):  # they lie first, with zeros between them
            own = (each for each in self.graph.weights.values() if each.penalised)
            return require_gpu().squared_norm(vector[: WeightLayout(own).size])
        penalised = (each for name, each in self.values.items() if self.graph.penalised[name])
        # einsum, since a dot product would wake BLAS's threads to spin beside ours.
        return sum(float(np.einsum("ij,ij->", each, each)) for each in penalised)


def loss_for(last: Lump, output: str, new_input: Callable[[int, str], Lump]) -> Lump:
    """Return the loss that goes with an output activation."""
    match choice(output, "out_activation_", ("identity", "logistic", "softmax")):
        case "softmax":
            return lumps.SoftmaxCrossEntropy(last, new_input(1, TARGET))
        case "logistic":
            return lumps.BinaryCrossEntropy(last, new_input(last.size, TARGET))
    return 0.5 * lumps.SquaredDifference(last, new_input(last.size, TARGET))
