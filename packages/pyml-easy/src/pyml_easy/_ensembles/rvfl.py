"""The deep random vector functional link network."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.checks import is_sparse, saved_array
from pyml_array.errors import suggestion
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import flag, real, whole
from pyml_array.schema import Record, require
from pyml_array.threads import parallel_for, without_blas_threads
from pyml_easy._ensembles.base import Model, within
from pyml_easy._ensembles.layers import activation_named
from pyml_easy._ensembles.members import Order
from pyml_easy._ensembles.readout import Readout
from pyml_easy._ensembles.routing import routed
from pyml_easy._ensembles.rows import Rows, scaling_of
from pyml_easy._ensembles.target import Floats

if TYPE_CHECKING:
    from pyml_array.scaling import Scaling

_BLOCK_CELLS = 2**20
_CACHED_CELLS, _FEWEST_ROWS = 2**15, 64  # of a block, over which a formula makes several passes
_COPIES_IN_TRAINING = 4  # the pools' outputs, side by side, scaled, and a fold's part of those


@dataclass(frozen=True)
class _PoolSettings:
    size: int = 100
    activation: str = "elu"
    scale_w: float = 1.0
    scale_b: float = 1.0
    use_output: bool = True

    def __post_init__(self) -> None:
        whole(self.size, "size", 1, 2**24)
        activation_named(self.activation)
        real(self.scale_w, "scale_w", 0, 1e6, "(]")
        real(self.scale_b, "scale_b", 0, 1e6, "[]")
        flag(self.use_output, "use_output")

    @classmethod
    def of(cls, given: Any) -> Self:
        if not isinstance(given, Mapping):
            return cls(given)
        known = [each.name for each in fields(cls)]
        for key in given.keys() - known:
            raise InputError(f"a pool has no setting {key!r}. {suggestion(key, known)}")
        return cls(**given)

    def drawn(self, inputs: int, rng: np.random.Generator) -> "Pool":
        bound = self.scale_w / math.sqrt(inputs)  # or a wide input would saturate every neuron
        weights = rng.uniform(-bound, bound, (inputs, self.size))
        biases = rng.uniform(-self.scale_b, self.scale_b, self.size)
        return Pool(weights, biases, self.activation, bool(self.use_output))


@register("easy.Pool")
@dataclass(frozen=True, eq=False)
class Pool(Record):
    """Neurons with fixed weights, and whether the end model reads them."""

    weights: Floats
    biases: Floats
    activation: str
    use_output: bool

    def __post_init__(self) -> None:
        saved_array(
            self.biases, "biases", saved_array(self.weights, "weights", (None, None)).shape[1:]
        )
        activation_named(self.activation)
        flag(self.use_output, "use_output")

    def __call__(self, inputs: Any) -> Floats:
        function = activation_named(self.activation).function
        outputs = np.empty((inputs.shape[0], len(self.biases)))
        step = max(_FEWEST_ROWS, _CACHED_CELLS // len(self.biases))

        def block(index: int) -> None:
            rows = slice(index * step, (index + 1) * step)
            with np.errstate(over="ignore"):
                outputs[rows] = function(inputs[rows] @ self.weights + self.biases)

        parallel_for(math.ceil(len(outputs) / step), block)
        return outputs


@register("easy.RVFLModel")
@dataclass(repr=False, eq=False)
class RVFLModel(Model):
    """Layers of neurons with fixed random weights, whose activations an end model learns from.

    Args:
        layers: Each is a pool or a list of pools, and each pool reads the whole layer before. A
            pool is a size, or a dict with any of `size` (100), `activation` ("elu"), `scale_w`
            and `scale_b` (1), and `use_output` (True).
        end_model: Any estimator; by default a linear model that chooses its penalty.
        route_input: Whether the end model also gets the input, in front of the activations.

    Attributes:
        layers_: For each layer, its pools with their `weights` and `biases`.
        end_model_: The fitted end model.
    """

    layers: Sequence[Any] = (200,)
    end_model: Any = None
    _: KW_ONLY
    route_input: bool = False

    scaling_: "Scaling" = field(init=False)
    layers_: tuple[tuple[Pool, ...], ...] = field(init=False)
    end_model_: Model = field(init=False)
    route_input_: bool = field(init=False)

    def outputs(self, X: Any) -> Floats:
        size = max(1, _BLOCK_CELLS // sum(self._widths()))
        blocks = (X[start : start + size] for start in range(0, X.shape[0], size))
        return np.concatenate([self.end_model_.outputs(self._predictors(b)) for b in blocks])

    def _templates(self) -> dict[str, Any]:
        return {"end_model": Readout() if self.end_model is None else self.end_model}

    def _check_own(self) -> None:
        flag(self.route_input, "route_input")
        if not any(pool.use_output for layer in self._settings() for pool in layer):
            raise InputError("layers must hold at least one pool with use_output")

    def _settings(self) -> list[list[_PoolSettings]]:
        if not isinstance(self.layers, list | tuple):
            raise InputError(f"layers must be a list such as [200, 100], got {self.layers!r:.60}")
        settings = []
        for index, layer in enumerate(self.layers):
            with within(f"layers[{index}]"):
                pools = layer if isinstance(layer, list | tuple) and layer else [layer]
                settings.append([_PoolSettings.of(pool) for pool in pools])
        return settings

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        settings = self._settings()
        widths = [self.n_features_in_, *(sum(pool.size for pool in layer) for layer in settings)]
        cells = sum(a * b for a, b in pairwise(widths))
        cells += _COPIES_IN_TRAINING * len(rows) * sum(widths[1:])
        require_memory(8 * cells, f"an RVFL of {sum(widths[1:]):,} neurons", "Use smaller pools.")
        self.scaling_, self.route_input_ = scaling_of(rows.X), bool(self.route_input)
        self.layers_ = tuple(
            tuple(pool.drawn(inputs, rng) for pool in layer)
            for inputs, layer in zip(widths, settings, strict=False)
        )
        order = Order.of("end_model", self._templates()["end_model"], rng)
        self.end_model_ = order.fitted(rows.reading(self._predictors(rows.X)))
        self.confidence_ = self.end_model_.confidence_

    def _predictors(self, X: Any) -> Floats:
        if is_sparse(X) and not self.scaling_.centred:
            signal = X.multiply(self.scaling_.factor).tocsr()
        else:
            signal = self.scaling_.apply(Features(X), np.float64)
        used = []
        with without_blas_threads():  # members already run side by side
            for layer in self.layers_:
                activations = [pool(signal) for pool in layer]
                used += [a for a, pool in zip(activations, layer, strict=True) if pool.use_output]
                signal = np.hstack(activations) if len(layer) > 1 else activations[0]
        return routed(X if self.route_input_ else None, used)

    def _widths(self) -> list[int]:
        sizes = (sum(len(pool.biases) for pool in layer) for layer in self.layers_)
        return [self.n_features_in_, *sizes]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.scaling_.mean.shape == (self.n_features_in_,), "the scaling")
        inputs = flag(self.route_input_, "route_input_") * self.n_features_in_
        for width, layer in zip(self._widths(), self.layers_, strict=False):
            require(all(len(pool.weights) == width for pool in layer), "the pools")
            inputs += sum(len(pool.biases) for pool in layer if pool.use_output)
        self._require_member(self.end_model_, inputs)
