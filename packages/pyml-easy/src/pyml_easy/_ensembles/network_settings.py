"""`NetworkModel`'s parameters, and the layers and the update that they stand for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.errors import suggestion
from pyml_array.parameters import choice, flag, real, whole
from pyml_easy._ensembles.base import Model, within
from pyml_easy._ensembles.layers import Layer, activation_named, per_layer

_OPTIMIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "adam": ("Adam", {}),
    "adabelief": ("AdaBelief", {}),
    "adamax": ("Adamax", {}),
    "padam": ("Padam", {}),
    "sgd": ("SGD", {"learning_rate": 1e-4, "momentum": 0.9}),
    "adagrad": ("Adagrad", {}),
    "adadelta": ("Adadelta", {}),
    "rmsprop": ("RMSProp", {}),
    "rprop": ("RProp", {}),
}
_HIDDEN, _ALL = "each hidden layer", "each hidden layer and one for the output"
_PATIENT_EPOCHS, _PATIENT_STEPS = 10, 400
_SMALL_BATCH, _LARGE_BATCH = 32, 128


@dataclass(repr=False, eq=False)
class NetworkSettings(Model):
    """The manual's page on ensembles explains each entry."""

    hidden: int | Sequence[int] = (64, 64)
    _: KW_ONLY
    activation: str | Sequence[str] = "relu"
    dropout: float | Sequence[float] = 0.0
    input_dropout: float = 0.0
    dropout_kind: str | Sequence[str] = "bernoulli"
    l1: float | Sequence[float] = 0.0
    l2: float | Sequence[float] = 0.0
    min_norm: float | Sequence[float | None] | None = None
    max_norm: float | Sequence[float | None] | None = None
    penalise_biases: bool | Sequence[bool] = False
    optimizer: str = "adam"
    learning_rate: float | None = None
    optimizer_settings: Mapping[str, Any] | None = None
    clip_value: float | None = None
    clip_norm: float | None = None
    throttle_min: float = 1.0
    throttle_ratio: float = 1.0
    throttle_slope: float = 0.0
    batch_size: int | str = "auto"
    attempts: int = 1
    epochs: int = 500
    patience: int | None = None
    validation_fraction: float = 0.15
    class_weight: str | Mapping[Any, float] | None = None
    device: str = "auto"

    def _check_own(self) -> None:
        whole(self.attempts, "attempts", 1)
        whole(self.epochs, "epochs", 1)
        real(self.validation_fraction, "validation_fraction", 0, 1)
        if not isinstance(self.class_weight, Mapping):
            choice(self.class_weight, "class_weight", (None, "balanced"))
        choice(self.device, "device", ("auto", "cpu", "cuda"))
        if self.clip_value is not None and self.clip_norm is not None:
            raise InputError("clip_value and clip_norm exclude each other: give one")
        if self.optimizer == "rprop":
            if self.batch_size not in ("auto", "all"):
                raise InputError('rprop takes all rows at once, so batch_size must be "all"')
            if any(layer.dropout for layer in self._layers(1)):
                raise InputError("rprop needs a steady cost, so it takes no dropout")
        self._update(self._layers(1), 1)
        self._batch_rows(1)
        self._patience(1)

    def _layers(self, outputs: int) -> tuple[Layer, ...]:
        hidden: Any = self.hidden
        count = len(hidden) if isinstance(hidden, list | tuple | np.ndarray) else 1
        rate = partial(real, low=0, high=1)
        sizes = per_layer(hidden, "hidden", count, _HIDDEN, partial(whole, low=1, high=2**24))
        activations = per_layer(self.activation, "activation", count, _HIDDEN, _activation)
        rates = per_layer(self.dropout, "dropout", count, _HIDDEN, rate)
        kind = partial(choice, choices=("bernoulli", "gaussian"))
        which = f"the input and one for {_HIDDEN}"
        columns = (
            [*sizes, outputs],
            [*activations, None],
            [rate(self.input_dropout, "input_dropout"), *rates],
            per_layer(self.dropout_kind, "dropout_kind", count + 1, which, kind),
            per_layer(self.penalise_biases, "penalise_biases", count + 1, _ALL, flag),
        )
        return tuple(map(Layer, *columns))

    def _batch_rows(self, rows: int) -> int:
        size: Any = self.batch_size
        if not isinstance(size, str):
            return min(rows, whole(size, "batch_size", 1))
        if choice(size, "batch_size", ("auto", "all")) == "all" or self.optimizer == "rprop":
            return rows
        if self.optimizer == "sgd":
            return 1
        usual = min(max(round(rows / 100), _SMALL_BATCH), _LARGE_BATCH)
        return math.ceil(rows / math.ceil(rows / usual))  # a last batch of a few rows is all noise

    def _patience(self, steps_per_epoch: int) -> int:
        if self.patience is None:
            return max(_PATIENT_EPOCHS, math.ceil(_PATIENT_STEPS / steps_per_epoch))
        return whole(self.patience, "patience", 1)

    def _update(self, layers: Sequence[Layer], epoch: int) -> Any:
        """Return what a step does in this epoch, counted from 1."""
        from pyml_opt import L1, L2, Segmented
        from pyml_opt.updates import Update

        def each(name: str, check: Any) -> list[Any]:
            return per_layer(getattr(self, name), name, len(layers), _ALL, check)

        penalised: dict[str, bool] = {}
        for number, layer in enumerate(layers):
            penalised |= {f"{number}.weights": True, f"{number}.bias": layer.penalise_bias}
        names = [
            tuple(name for name in penalised if name.startswith(f"{number}."))
            for number in range(len(layers))
        ]
        mixins = [
            kind(factor * strength, on=tuple(name for name in own if penalised[name]))
            for kind, key, factor in (
                (L1, "l1", 1),
                (L2, "l2", 0.5),
            )  # L2 pulls with 2w
            for strength, own in zip(each(key, partial(real, low=0)), names, strict=True)
            if strength
        ]
        bounded: dict[tuple[Any, Any], tuple[str, ...]] = {}
        for *bounds, own in zip(
            each("min_norm", _norm), each("max_norm", _norm), names, strict=True
        ):
            bounded[bounds[0], bounds[1]] = bounded.get((bounds[0], bounds[1]), ()) + own
        if len(bounded) > 1 and self.clip_norm is not None:
            raise InputError("with clip_norm, all layers need the same min_norm and max_norm")
        rule = self._rule(epoch)
        rules = {own: replace(rule, min_norm=a, max_norm=b) for (a, b), own in bounded.items()}
        return Update.of(Segmented(dict(rules.items())), mixins, penalised)

    def _rule(self, epoch: int) -> Any:
        import pyml_opt

        name, defaults = _OPTIMIZERS[choice(self.optimizer, "optimizer", _OPTIMIZERS)]
        kind, own = getattr(pyml_opt, name), self.optimizer_settings
        if not isinstance(own, Mapping | None):
            raise InputError(f"optimizer_settings must be a dict, got {own!r:.60}")
        common = {each.name for each in fields(pyml_opt.Optimizer)}
        known = [each.name for each in fields(kind) if each.name not in common]
        rule = kind(**defaults, clip_value=self.clip_value, clip_norm=self.clip_norm)
        with within("optimizer_settings"):
            for key in (own or {}).keys() - known:
                raise InputError(f"{name} has no setting {key!r}. {suggestion(key, known)}")
        rate = rule.learning_rate if self.learning_rate is None else self.learning_rate
        rule = replace(rule, **own or {}, learning_rate=real(rate, "learning_rate", 0, ends="()"))
        # RProp finds its own steps, so its bounds are what slows it down.
        slowed = ("learning_rate", "min_step", "max_step")[: 3 if name == "RProp" else 1]
        factor = self._throttle(epoch)
        return replace(rule, **{key: getattr(rule, key) * factor for key in slowed})

    def _throttle(self, epoch: int) -> float:
        from pyml_opt.schedules import Throttle

        floor = real(self.throttle_min, "throttle_min", 0, 1, "(]")
        last = round(real(self.throttle_ratio, "throttle_ratio", 0, 1, "(]") * self.epochs)
        slope = real(self.throttle_slope, "throttle_slope", 0)
        return float(Throttle(1.0, max(1, last - 1), floor, slope)(epoch - 1))


def _activation(name: object, key: str) -> str:
    activation_named(name, key)
    return str(name)


def _norm(value: object, key: str) -> float | None:
    return None if value is None else real(value, key, 0, ends="()")
