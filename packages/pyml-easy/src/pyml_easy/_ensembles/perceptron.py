"""The layers of a `NetworkModel` on pyml-bp's engine. Importing this loads the compiler."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import saved_array
from pyml_array.features import Features
from pyml_array.scaling import Scaling
from pyml_array.shuffling import shuffle
from pyml_bp import lumps
from pyml_bp.estimators.model import IMPORTANCE, OUTPUT, TARGET, Graph, Model, X, loss_for
from pyml_bp.estimators.validation import Validation
from pyml_bp.extending import ONE_EPOCH, VECTORS_FOR_TRAINING, Feeds, Trainer, whole_feed
from pyml_bp.plan.job import COST
from pyml_easy._ensembles.layers import Layer, activation_named
from pyml_easy._ensembles.target import Floats

_SINGLE = np.dtype(np.float32)
_LARGEST_WEIGHT = 1e10
_WORK_BETWEEN_CHECKS = 2**30  # rows times weights


class _Dense(lumps.Dense):
    """A bias that is penalised also counts in its neuron's norm."""

    def units(self) -> Mapping[lumps.Lump, tuple[Hashable, int]]:
        both: tuple[Any, ...] = self.weights, self.bias
        return dict.fromkeys((each for each in both if each.penalised), (self, 0))


@lru_cache(maxsize=32)  # all folds then share one plan
def _graph(inputs: int, layers: tuple[Layer, ...], output: str, is_weighted: bool) -> Graph:
    signal: Any = lumps.Input(inputs, X)
    weights, previous = dict[str, lumps.Weight](), None
    for number, layer in enumerate(layers):
        drop = lumps.AlphaDropout if previous == "selu" else lumps.Dropout
        drop = lumps.GaussianDropout if layer.dropout_kind == "gaussian" else drop
        bias = lumps.Weight(1, layer.size, penalised=layer.penalise_bias)
        signal = _Dense(drop(signal, layer.dropout), layer.size, bias=bias)
        weights |= {f"{number}.weights": signal.weights, f"{number}.bias": bias}
        if previous := layer.activation:
            signal = activation_named(previous)(signal)
    loss = loss_for(signal, output, lumps.Input)
    if is_weighted:
        loss = loss * lumps.Input(loss.size, IMPORTANCE)
    return Graph(signal, loss, weights, _SINGLE)


class Perceptron(Model):
    """Dense layers, whose `output` is "identity", "logistic" or "softmax"."""

    def __init__(
        self, inputs: int, layers: tuple[Layer, ...], output: str, is_weighted: bool = False
    ) -> None:
        super().__init__(_graph(inputs, layers, output, is_weighted), 0.0)
        values, self._layers = list(self.values.values()), layers
        self.coefs, self.intercepts = values[::2], [bias[0] for bias in values[1::2]]

    def randomize(self, rng: np.random.Generator) -> None:
        """Draw Glorot's uniform weights and biases. He's larger ones overfit small tables."""
        self.engine.require_room(VECTORS_FOR_TRAINING, len(self.engine.vector))
        for layer, weights, biases in zip(self._layers, self.coefs, self.intercepts, strict=True):
            kind = lumps.SELU if layer.activation == "selu" else lumps.Linear  # SELU needs its own
            bound = math.sqrt(3 * kind.variance(*weights.shape))
            for values in (weights, biases):
                rng.random(out=values, dtype=_SINGLE)
                values -= 0.5
                values *= 2 * bound

    def assign(self, coefs: Sequence[Any], intercepts: Sequence[Any]) -> None:
        """Copy in weights that may come from anywhere."""
        for view, given in zip(self.coefs + self.intercepts, (*coefs, *intercepts), strict=True):
            view[:] = saved_array(given, "each of coefs_ and intercepts_", view.shape)

    def owns(self, coefs: Sequence[Any], intercepts: Sequence[Any]) -> bool:
        """Return whether these very arrays are the ones that it computes with."""
        return [*map(id, (*coefs, *intercepts))] == [*map(id, self.coefs + self.intercepts)]

    def forward(self, table: Any, scaling: Scaling) -> Floats:
        """Return the last layer, before any softmax or sigmoid."""
        results = self.engine.forward(self.graph.predicting, {X: (Features(table), scaling)})
        return results[OUTPUT].astype(np.float64)


def feeds_of(
    inputs: Any, scaling: Scaling, targets: Any, target_scaling: Scaling | None, importance: Any
) -> Feeds:
    """Return rows in the form that a `Perceptron` trains on."""
    tables = {X: (inputs, scaling), TARGET: (targets, target_scaling)}
    if importance is not None:
        tables[IMPORTANCE] = importance, None
    return Feeds({n: whole_feed(Features(t), own, _SINGLE) for n, (t, own) in tables.items()})


class Attempt:
    """One run of training from new weights, which remembers its best epoch."""

    def __init__(self, network: Perceptron, update: Any, epochs: int, seed: int) -> None:
        graph, limits = network.graph, ONE_EPOCH._replace(epochs=epochs)
        self.network, self._seed = network, seed
        self.trainer = Trainer(network.engine, graph.weights, graph.costing, update, limits=limits)
        self.record = Validation(network.engine, "loss")

    def epoch(
        self, feeds: Feeds, order: NDArray[np.int64], batch: int, check: Callable[[], None]
    ) -> float:
        """Shuffle `order`, step through it with a `check` now and then; return the mean loss."""
        if batch < len(order):
            shuffle(order, self._seed << 31 | self.trainer.steps % 2**31)
        size = batch * math.ceil(_WORK_BETWEEN_CHECKS / (batch * self.network.engine.size))
        total = 0.0
        for start in range(0, len(order), size):
            check()
            part = order[start : start + size]
            total += len(part) * self.trainer.run(feeds, part, batch, self._seed, start)[0]
        return total / len(order)

    def judge(self, feeds: Feeds) -> float:
        """Return the mean loss on these rows, and keep the weights if it is the lowest so far."""
        engine, count = self.network.engine, feeds.rows
        gpu = engine.gpu_for(feeds.demand(count, count))
        costs = engine.evaluate(self.network.graph.costing, feeds, np.arange(count), gpu)[COST]
        if not math.isfinite(loss := float(np.einsum("ij->", costs, dtype=np.float64)) / count):
            raise InputError(
                "the validation loss overflows: lower learning_rate, or look for a huge value in X"
            )
        self.record.note(-loss, loss)
        return loss

    def finish(self) -> None:
        """Go back to the best weights."""
        self.record.restore_best()
        if not np.abs(self.network.engine.vector).max() < _LARGEST_WEIGHT:
            raise self.trainer.update.diverged(self.trainer.steps)
