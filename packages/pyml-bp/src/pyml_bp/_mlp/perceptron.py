"""The network behind the MLP estimators: a chain of dense layers, and its loss."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import saved_array
from pyml_array.parameters import choice
from pyml_bp import lumps
from pyml_bp._engine import Engine
from pyml_bp._planner import Planner
from pyml_bp.lumps._activations import Activation
from pyml_bp.plan.job import Job

X, TARGET, IMPORTANCE, OUTPUT = "x", "target", "importance", "output"
Arrays = list[NDArray[Any]]

_AS_SCIKIT_LEARN: dict[str, type[Activation]] = {
    "relu": lumps.ReLU,
    "tanh": lumps.Tanh,
    "logistic": lumps.Sigmoid,
    "identity": lumps.Linear,
}
ACTIVATIONS = _AS_SCIKIT_LEARN | {
    "bent_identity": lumps.BentIdentity,
    "elliot": lumps.ElliotSig,
    "elu": lumps.ELU,
    "gelu": lumps.GELU,
    "leaky_relu": lumps.LeakyReLU,
    "radbas": lumps.RadBas,
    "scaled_tanh": lumps.ScaledTanh,
    "selu": lumps.SELU,
    "sine": lumps.Sine,
    "softplus": lumps.Softplus,
}


class Graph:
    """Layers of `sizes`, from the input to the output.

    Attributes:
        costing: Emits each row's cost.
        predicting: Emits the last layer as `OUTPUT`, before any softmax or sigmoid.
        validating: Emits that and each row's cost.
        softmax: Emits the last layer's softmax.
    """

    def __init__(
        self, sizes: tuple[int, ...], hidden: str, output: str, dropout: float, dtype: np.dtype
    ) -> None:
        activation = ACTIVATIONS[choice(hidden, "activation", ACTIVATIONS)]
        drop = lumps.AlphaDropout if hidden == "selu" else lumps.Dropout
        self.layers: list[Any] = [lumps.Dense(lumps.Input(sizes[0], X), sizes[1])]
        for size in sizes[2:]:
            below = drop(activation(self.layers[-1]), dropout)
            self.layers.append(lumps.Dense(below, size))
        last = self.layers[-1]
        self.costing = Job(loss=(loss := _loss(last, output) * lumps.Input(1, IMPORTANCE)))
        self.predicting, self.validating = Job(((OUTPUT, last),)), Job(((OUTPUT, last),), loss)
        self.softmax = Job(((OUTPUT, lumps.Softmax(last)),))
        weights = [each for layer in self.layers for each in (layer.weights, layer.bias)]
        self.weights = {str(index): weight for index, weight in enumerate(weights)}
        self.penalised = {name: weight.penalised for name, weight in self.weights.items()}
        self.planner = Planner(self.costing.lumps(), dtype)


_shared_graph = lru_cache(maxsize=32)(Graph)  # folds and ensemble members then lower it only once


class Perceptron:
    """A graph with weights of its own, which start at zero.

    Attributes:
        coefs: Each layer's weights, as views of the engine's vector.
        intercepts: Each layer's bias, likewise.
    """

    def __init__(
        self, sizes: Sequence[int], hidden: str, output: str, dropout: float, dtype: np.dtype
    ) -> None:
        self.hidden, self.dropout = hidden, dropout
        self.graph = _shared_graph(tuple(sizes), hidden, output, dropout, dtype)
        self.engine = Engine(self.graph.planner)
        self.coefs, self.intercepts = self.split(self.engine.vector)

    @classmethod
    def holding(
        cls, coefs: Arrays, intercepts: Arrays, hidden: str, output: str, dropout: float
    ) -> "Perceptron":
        """Return a perceptron with a copy of these weights, which may come from anywhere."""
        coefs = [saved_array(each, "each of coefs_", (None, None)) for each in coefs]
        if not coefs:
            raise InputError("coefs_ must hold an array for each layer, but it is empty")
        sizes = [len(coefs[0]), *(each.shape[1] for each in coefs)]
        perceptron = cls(sizes, hidden, output, dropout, coefs[0].dtype)
        perceptron.assign(perceptron.engine.vector, coefs, intercepts)
        return perceptron

    def split(self, vector: NDArray[Any]) -> tuple[Arrays, Arrays]:
        """Return views of the layers' weights and biases in a vector laid out like the engine's."""
        view = self.engine.layout.view
        weights = [view(layer.weights, vector) for layer in self.graph.layers]
        return weights, [view(layer.bias, vector)[0] for layer in self.graph.layers]

    def assign(self, vector: NDArray[Any], coefs: Arrays, intercepts: Arrays) -> None:
        """Undo `split`, checking every array."""
        named = zip(("coefs_", "intercepts_"), self.split(vector), (coefs, intercepts), strict=True)
        for name, views, arrays in named:
            if len(arrays) != len(views):
                raise InputError(f"{name} must hold {len(views)} arrays, got {len(arrays)}")
            for layer, (view, array) in enumerate(zip(views, arrays, strict=True)):
                view[:] = saved_array(array, f"{name}[{layer}]", view.shape)

    def randomize(self, rng: np.random.Generator) -> None:
        """Draw weights and biases uniformly: as scikit-learn does, or to suit the activation."""
        for index, layer in enumerate(zip(self.coefs, self.intercepts, strict=True), 1):
            bound = math.sqrt((2 if self.hidden == "logistic" else 6) / sum(layer[0].shape))
            if self.hidden not in _AS_SCIKIT_LEARN and index < len(self.coefs):
                bound = math.sqrt(3 * ACTIVATIONS[self.hidden].variance(*layer[0].shape))
            for values in layer:
                rng.random(out=values, dtype=values.dtype)
                values *= 2 * bound
                values -= bound

    def owns(self, coefs: Arrays, intercepts: Arrays) -> bool:
        """Return whether these very arrays are the ones that the network computes with."""
        pairs = itertools.zip_longest((*coefs, *intercepts), self.coefs + self.intercepts)
        return all(theirs is ours for theirs, ours in pairs)

    def sum_of_squares(self) -> float:
        """Return the squared norm of the weights, without the biases."""
        # einsum, since a dot product would wake BLAS's threads to spin beside ours.
        return sum(float(np.einsum("ij,ij->", each, each)) for each in self.coefs)


def _loss(last: lumps.Lump, output: str) -> lumps.Lump:
    match choice(output, "out_activation_", ("identity", "logistic", "softmax")):
        case "softmax":
            return lumps.SoftmaxCrossEntropy(last, lumps.Input(1, TARGET))
        case "logistic":
            return lumps.BinaryCrossEntropy(last, lumps.Input(last.size, TARGET))
    return 0.5 * lumps.SquaredDifference(last, lumps.Input(last.size, TARGET))
