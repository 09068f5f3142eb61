"""A feed-forward network that keeps the best weights of all its attempts and epochs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import saved_array
from pyml_array.schema import require
from pyml_array.targets import class_weights
from pyml_easy._ensembles.base import log
from pyml_easy._ensembles.halt import Halt
from pyml_easy._ensembles.layers import Layer
from pyml_easy._ensembles.network_settings import NetworkSettings
from pyml_easy._ensembles.rows import Rows, progress_of, scaling_of
from pyml_easy._ensembles.target import Floats, logistic, softmax

if TYPE_CHECKING:
    from pyml_array.scaling import Scaling
    from pyml_bp.extending import Feeds
    from pyml_easy._ensembles.perceptron import Attempt, Perceptron

_LEAST_GAIN = 1e-3  # of the loss; a smaller one keeps the weights, but renews no patience
_PERFECT = {"identity": 0.5e-12, "logistic": 1e-3, "softmax": 1e-3}  # losses that end all attempts


@register("easy.NetworkModel")
@dataclass(repr=False, eq=False)
class NetworkModel(NetworkSettings):
    """A network for any task, which scales its data and stops early on held-out rows.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> and_or_xor = [[0, 0, 0], [0, 1, 1], [0, 1, 1], [1, 1, 0]]
    >>> NetworkModel(random_state=0).fit(X, and_or_xor).predict([[1, 0]])
    array([[0, 1, 1]])

    Attributes:
        coefs_: Each layer's weights, on scaled inputs.
        intercepts_: Each layer's biases.
        loss_curves_: For each attempt, the training loss of each epoch.
        validation_curves_: Likewise, the loss that chose the weights.
        best_attempt_: The attempt whose weights were kept, counted from 1.
        best_epoch_: Likewise, the epoch.
    """

    coefs_: list[NDArray[Any]] = field(init=False)
    intercepts_: list[NDArray[Any]] = field(init=False)
    activations_: tuple[str | None, ...] = field(init=False)
    scaling_: "Scaling" = field(init=False)
    target_scaling_: "Scaling | None" = field(init=False)
    loss_curves_: list[Floats] = field(init=False)
    validation_curves_: list[Floats] = field(init=False)
    best_attempt_: int = field(init=False)
    best_epoch_: int = field(init=False)

    def outputs(self, X: Any) -> Floats:
        network = self._network()
        network.engine.place(self.device, "exact")
        last = network.forward(X, self.scaling_)
        if (scaling := self.target_scaling_) is not None:
            return np.asarray(last * scaling.spread + scaling.mean)
        if self._output_layer()[1] == "softmax":
            return softmax(last)
        return logistic(last if self.target_.kind == "flags" else np.hstack([-last, last]))

    def _output_layer(self) -> tuple[int, str]:
        width, kind = self.target_.width, self.target_.kind
        if kind == "classes":
            return (1, "logistic") if width == 2 else (width, "softmax")
        return width, "logistic" if kind == "flags" else "identity"

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        if self.class_weight and rows.target.kind == "numbers":
            raise InputError("class_weight is for classes and flags, but the task is regression")
        held = rows.validation if self.validation_fraction else None
        if held is None and (split := rows.held_out(self.validation_fraction, rng)):
            rows, held = map(rows.take, split)
        self.scaling_, self.target_scaling_ = scaling_of(rows.X), None
        if rows.target.kind == "numbers":
            self.target_scaling_ = scaling_of(rows.y, "y")
        training = self._feeds(rows, rows)
        judging = training if held is None else self._feeds(held, rows)
        self.loss_curves_, self.validation_curves_, lowest = [], [], math.inf
        with progress_of(rows, self.attempts * self.epochs, "epoch") as advance:
            for number in range(1, self.attempts + 1):
                attempt = self._attempt(training, judging, rng, rows.halt or Halt(), advance)
                loss = min(attempt.record.losses)
                log.debug("Attempt %d reached a loss of %.4g.", number, loss)
                if loss < lowest:
                    lowest, self.best_attempt_ = loss, number
                    self.best_epoch_ = attempt.record.best_iteration or 0
                    self.coefs_ = [each.copy() for each in attempt.network.coefs]
                    self.intercepts_ = [each.copy() for each in attempt.network.intercepts]
                if self._is_perfect(self.loss_curves_[-1][-1], loss):
                    break
        self.activations_ = tuple(layer.activation for layer in self._layers(1))
        self._network()
        if held is not None:
            self.confidence_ = self.rate(held)

    def _attempt(
        self,
        training: "Feeds",
        judging: "Feeds",
        rng: np.random.Generator,
        halt: Halt,
        advance: Callable[[int], object],
    ) -> "Attempt":
        from pyml_easy._ensembles.perceptron import Attempt, Perceptron

        width, output = self._output_layer()
        layers = self._layers(width)
        network = Perceptron(self.n_features_in_, layers, output, bool(self.class_weight))
        network.engine.place(self.device, "exact")
        network.randomize(rng)
        attempt = Attempt(network, self._update(layers, 1), self.epochs, int(rng.integers(2**32)))
        order, batch = np.arange(training.rows, dtype=np.int64), self._batch_rows(training.rows)
        patience = self._patience(math.ceil(len(order) / batch))
        losses, bar, last_gain = [], math.inf, 0
        for epoch in range(1, self.epochs + 1):
            if self.throttle_min < 1:
                attempt.trainer.adjust(self._update(layers, epoch))
            losses.append(attempt.epoch(training, order, batch, halt.check))
            if (loss := attempt.judge(judging)) < bar:
                bar, last_gain = loss * (1 - _LEAST_GAIN), epoch
            advance(1)
            if epoch - last_gain >= patience or self._is_perfect(losses[-1], loss):
                break
        attempt.finish()
        advance(self.epochs - len(losses))
        self.loss_curves_.append(np.array(losses))
        self.validation_curves_.append(np.array(attempt.record.losses))
        return attempt

    def _is_perfect(self, *losses: float) -> bool:
        return max(losses) < _PERFECT[self._output_layer()[1]]

    def _feeds(self, rows: Rows, training: Rows) -> "Feeds":
        from pyml_easy._ensembles.perceptron import feeds_of

        y, importance = rows.y.reshape(len(rows), -1), None
        if self.class_weight:
            pairs = zip(training.y.reshape(len(training), -1).T, y.T, strict=True)
            importance = np.column_stack([self._class_weights(seen)[own] for seen, own in pairs])
        targets = np.ascontiguousarray(y, np.float64)
        return feeds_of(rows.X, self.scaling_, targets, self.target_scaling_, importance)

    def _class_weights(self, seen: NDArray[Any]) -> Floats:
        """Return a weight for each class, or for a flag's 0 and 1, given the training rows'."""
        from pyml_bp.lumps import balanced_weights

        classes = np.arange(2) if self.target_.classes is None else self.target_.classes
        if isinstance(self.class_weight, str):
            return balanced_weights(seen, len(classes))
        weights = np.asarray(
            class_weights(self.class_weight, classes, np.arange(len(classes)), None)
        )
        return np.asarray(weights / (weights[seen].mean() or 1))

    def _network(self) -> "Perceptron":
        """Return a network that computes with the very arrays in `coefs_` and `intercepts_`."""
        from pyml_easy._ensembles.perceptron import Perceptron

        network: Perceptron | None = vars(self).get("_cached")
        if network is None or not network.owns(self.coefs_, self.intercepts_):
            sizes = [len(saved_array(b, "each of intercepts_", (None,))) for b in self.intercepts_]
            width, output = self._output_layer()
            counts = {len(sizes), len(self.coefs_), len(self.activations_)}
            require(len(counts) == 1 and sizes[-1:] == [width], "the layers")
            layers = tuple(map(Layer, sizes, self.activations_))
            network = Perceptron(self.n_features_in_, layers, output)
            network.assign(self.coefs_, self.intercepts_)
            self.coefs_, self.intercepts_ = list(network.coefs), list(network.intercepts)
            vars(self)["_cached"] = network
        return network

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cached"}

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        if self.device == "cuda":  # the file must open where there is no GPU
            saved["parameters"]["device"] = "auto"
        return saved

    def _check_learnt(self) -> None:
        super()._check_learnt()
        outputs = (self.target_.width,) if self.target_.kind == "numbers" else None
        scaled = self.target_scaling_ and self.target_scaling_.mean.shape
        require((self.scaling_.mean.shape, scaled) == ((self.n_features_in_,), outputs), "scaling")
        self._network()
