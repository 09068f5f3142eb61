"""What a `metric` argument means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from pyml_array.errors import InputError, suggestion
from pyml_array.features import Features
from pyml_array.memory import read_only
from pyml_array.parameters import real
from pyml_array.registry import FunctionNames
from pyml_array.slices import in_slices
from pyml_cluster._distances.tiles import Floats, Norm, finish_all

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev"}
_MINKOWSKI = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}
_POWERS = {name: power for power, name in _MINKOWSKI.items()} | {"hamming": 1.0}
_POWERS |= dict.fromkeys(("sqeuclidean", "cosine", "correlation"), 2.0)
_NEEDED_PARAMETERS = {"mahalanobis": "VI", "seuclidean": "V"}
_LEFT_TO_SCIPY = (
    *("braycurtis", "canberra", "dice", "jaccard", "jensenshannon", "rogerstanimoto"),
    *("russellrao", "sokalsneath", "yule", *_NEEDED_PARAMETERS),
)
_BUILT_IN = (*_POWERS, "minkowski", "precomputed", *_ALIASES, *_LEFT_TO_SCIPY)
_LARGEST_SUM = 1e290  # leaves room for Ward's factor, which is up to the number of rows
_SAFE_POWERS = 0.1, 50  # beyond these, ordinary distances overflow or vanish
_STEEP_POWER = 8  # above it, the powers of quite ordinary gaps vanish
_LEAST_SUM, _FINEST_GAP = 1e-300, 1e-10  # the gap is a share of the largest value
_named = FunctionNames("pyml_cluster.register_distance", _BUILT_IN)


def register_distance(name: str) -> Callable[[_Function], _Function]:
    """Name a function of two rows, so that models which use it can be saved and loaded.

    The name then also serves as a `metric`.
    """
    return _named.register(name)


def saved_metric(metric: object) -> object:
    """Return a `metric` argument as a model file can hold it."""
    return _named.saved(metric, "metric")


@dataclass(frozen=True)
class Metric:
    """A checked metric.

    Attributes:
        power: That of its `Norm`, or 0 if kernels can't compute it.
        function: What SciPy's `cdist` takes in that case, with `parameters`.
        categories: How many of the last columns hold codes, which are 0 or 1 apart.
        is_relative: As for `Norm`.
    """

    name: str
    power: float = 0.0
    function: Any = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    categories: int = 0
    is_relative: bool = False

    @classmethod
    def of(cls, metric: object, p: object = 2, parameters: object = None) -> Self:
        """Read the arguments `metric`, `p` and `metric_params`."""
        if not isinstance(parameters, Mapping | None):
            raise InputError(f"metric_params must be a dict or None, got {parameters!r}")
        given = dict(parameters or {})
        if callable(metric):
            return cls("function", function=metric, parameters=given)
        if isinstance(metric, str) and metric in _named.functions:
            return cls("function", function=_named.functions[metric], parameters=given)
        if not isinstance(metric, str) or metric not in _BUILT_IN:
            raise InputError(
                f"metric must be a function of two rows or a known name, got {metric!r}. "
                + suggestion(metric, (*_BUILT_IN, *_named.functions))
            )
        name = _ALIASES.get(metric, metric)
        if (needed := _NEEDED_PARAMETERS.get(name)) and needed not in given:
            raise InputError(f"metric={name!r} needs metric_params={{{needed!r}: ...}}")
        _require_known(given, name)
        power = _POWERS.get(name, 0.0)
        if name == "minkowski":
            power = real(given.pop("p", p), "p", 0, np.inf, "(]")
            if power < np.inf:
                real(power, "p, unless it is infinity,", *_SAFE_POWERS, "[]")
            name = _MINKOWSKI.get(power, name)
        if name in _LEFT_TO_SCIPY or given:
            given |= {"p": power} if name == "minkowski" else {}
            return cls(name, function=name.replace("manhattan", "cityblock"), parameters=given)
        return cls(name, power, is_relative=_STEEP_POWER < power < np.inf)

    @property
    def is_compiled(self) -> bool:
        return self.power > 0

    @property
    def is_precomputed(self) -> bool:
        return self.name == "precomputed"

    @property
    def cost(self) -> int:
        """Roughly how many times slower than a Euclidean distance kernels are at it."""
        return 1 if self.power in (1, 2, np.inf) and not self.is_relative else 16

    def read(self, features: Features, copy: bool = False) -> Floats:
        """Return dense float64 rows, unless that would make a gap in a matrix a distance of 0."""
        if self.is_precomputed and features.sparse is not None:
            raise InputError(f"with metric='precomputed', {features.name} must not be sparse")
        return features.dense(np.float64, copy)

    def suited_to(self, rows: Floats) -> Self:
        """Return the metric in a form in which the gaps between these rows don't vanish."""
        if not self._vanishes(rows):
            return self
        if self.name == "sqeuclidean":
            raise self._too_small()
        return replace(self, is_relative=True)

    def prepared(self, rows: Floats, whole: bool = True) -> Floats:
        """Return finite rows as `norm` measures them, read-only.

        They may be tiny if they are not the `whole` data, but are to be compared with other rows.
        """
        if whole and self._vanishes(rows):
            raise self._too_small()
        if self.is_compiled and self.name in ("cosine", "correlation"):
            return read_only(_directions(rows, centred=self.name == "correlation"))
        if self.is_compiled:
            exponent = 1 if self.power == np.inf or self.is_relative else max(self.power, 1)
            limit = (_LARGEST_SUM / rows.shape[1] ** max(1, 1 / self.power)) ** (1 / exponent) / 2
            if _exceeds(rows, limit):
                row, column = np.argwhere(np.abs(rows) > limit)[0]
                raise InputError(
                    f"X holds {rows[row, column]:g} at row {row}, column {column}, which is too "
                    f"large for {self.name} distances. Scale the data"
                )
        return read_only(rows)

    def norm(self, columns: int) -> Norm:
        """Return what kernels need, for prepared rows of so many columns."""
        scale = {"cosine": 0.5, "correlation": 0.5, "hamming": 1 / columns}.get(self.name, 1.0)
        numeric = 0 if self.name == "hamming" else columns - self.categories
        rooted = self.name in ("euclidean", "minkowski") and not self.is_relative
        is_plain = numeric == columns and not self.is_relative
        return Norm(self.power, rooted, scale, columns, numeric, is_plain, self.is_relative)

    def finished(self, reduced: Floats, columns: int) -> Floats:
        """Turn contiguous reduced distances into real ones, in place."""
        finish_all(self.norm(columns), reduced.reshape(-1))
        return reduced

    def _vanishes(self, rows: Floats) -> bool:
        if (
            self.is_relative
            or not 1 < self.power < np.inf
            or self.name in ("cosine", "correlation")
        ):
            return False
        least = _LEAST_SUM ** (1 / self.power) / _FINEST_GAP
        if any(abs(value) > least for value in rows[0, :8].tolist()):
            return False
        return not _exceeds(rows, least) and bool(np.any(np.abs(rows - rows[0]) > 0))

    def _too_small(self) -> InputError:
        return InputError(
            f"the values of X are too small for {self.name} distances. Scale the data"
        )


def _require_known(parameters: Mapping[str, Any], metric: str) -> None:
    known = [] if metric in ("precomputed", "jensenshannon") else ["w"]
    known = [_NEEDED_PARAMETERS[metric]] if metric in _NEEDED_PARAMETERS else known
    known += ["p"] * (metric == "minkowski")
    for name in parameters:
        if name not in known:
            takes = " and ".join(map(repr, known)) or "none"
            raise InputError(f"metric={metric!r} has no parameter {name!r}. It takes {takes}")


def _exceeds(rows: Floats, limit: float) -> bool:
    peaks = []

    def look(start: int, stop: int) -> None:
        some = rows[start:stop]
        peaks.append(max(np.fmax.reduce(some, None), -np.fmin.reduce(some, None)))

    in_slices(len(rows), 8 * rows.shape[1], look)
    return bool(max(peaks) > limit)


def _directions(rows: Floats, centred: bool) -> Floats:
    """Return unit vectors. A row with no direction gets an extra axis, at right angles to all."""
    units = np.zeros((len(rows), rows.shape[1] + 1))
    body = units[:, :-1]
    if centred:
        np.subtract(rows / 2, rows[:, :1] / 2, out=body)  # leaves a constant row exactly 0
    else:
        body[:] = rows
    peaks = np.maximum(body.max(axis=1), -body.min(axis=1))
    body /= np.where(peaks > 0, peaks, 1)[:, np.newaxis]
    if centred:
        body -= body.mean(axis=1, keepdims=True)
    units[:, -1] = peaks == 0
    units /= np.sqrt(np.einsum("ij,ij->i", units, units))[:, np.newaxis]
    return units
