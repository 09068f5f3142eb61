"""What is learnt about one column: which values are outliers, and what fills a gap."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.errors import counted
from pyml_array.parameters import choice, real
from pyml_array.schema import Record, require
from pyml_data import stats
from pyml_data.stats._samples import LARGEST

if TYPE_CHECKING:
    from pyml_data._cleaning.columns import Column

Mask = NDArray[np.bool_]
# Each method, its threshold by default, and the kinds of column that it suits unless asked by name.
OUTLIER_METHODS: dict[str, tuple[float | None, tuple[str, ...]]] = {
    "std": (3.0, ("number",)),
    "mean_deviation": (3.0, ("number",)),
    "grubbs": (0.05, ("number",)),
    "frequency": (0.01, ("category",)),
    "value": (None, ("number", "category")),
}
_STATISTICS: dict[str, Callable[[Any], Any]] = {
    "zero": lambda values: 0.0,
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
    "median": stats.median,
    "spline": stats.median,  # for a later table with too few values to draw one through
}
FILL_METHODS = {
    **dict.fromkeys(_STATISTICS, ("number",)),
    **dict.fromkeys(("mode", "auto"), ("number", "category")),
}
_ROUNDING = 8 * np.finfo(np.float64).eps


@register("data.CleaningRule")
@dataclass(frozen=True)
class Rule(Record):
    """How one column is cleaned.

    Attributes:
        outliers: The method that finds outliers, if any.
        low: For the methods of numbers, values below this are outliers.
        high: Values above this are outliers.
        listed: The values that are outliers for "value", or that are not for "frequency".
        fill: The method that fills gaps, if any.
        fill_value: What fills them.
    """

    outliers: str | None = None
    low: float = -LARGEST
    high: float = LARGEST
    listed: tuple[Any, ...] = ()
    fill: str | None = None
    fill_value: Any = None

    def __post_init__(self) -> None:
        is_known = self.outliers in (None, *OUTLIER_METHODS) and self.fill in (None, *FILL_METHODS)
        kinds = float | int if self.fill in _STATISTICS else str | float | int
        has_value = self.fill is None or isinstance(self.fill_value, kinds)
        is_listed = isinstance(self.listed, tuple)
        require(is_known and has_value and is_listed and self.low <= self.high, "a cleaning rule")

    @classmethod
    def learn(cls, column: "Column", method: str | None, threshold: Any, fill: str | None) -> Self:
        rule = cls() if method is None else cls(method, **_limits(column, method, threshold))
        if fill is None:
            return rule
        if fill == "auto":
            fill = "median" if column.kind == "number" else "mode"
        kept = ~(column.missing | rule.flagged(column))
        return replace(rule, fill=fill, fill_value=_fill_value(column, kept, fill))

    def flagged(self, column: "Column") -> Mask:
        """Return which rows are outliers. A gap is none."""
        if self.outliers is None:
            return np.zeros_like(column.missing)
        if self.outliers in ("value", "frequency"):
            listed = list(self.listed)
            if column.series.dtype.name.lower() == "float32":  # in which -99.9 is another number
                listed += [float(np.float32(value)) for value in listed if isinstance(value, float)]
            is_listed = column.series.isin(listed).to_numpy(bool)
            return np.asarray((is_listed == (self.outliers == "value")) & ~column.missing)
        values = column.numbers(f"the method {self.outliers!r}")
        return (values < self.low) | (values > self.high)

    def cleaned(self, column: "Column") -> tuple[Mask, Mask, Any]:
        """Return the outliers, all rows that change, and the new column; None if none do."""
        flagged = self.flagged(column)
        if self.fill is None:
            return flagged, flagged, column.replaced(flagged, np.nan) if flagged.any() else None
        gaps, filling = flagged | column.missing, self.fill_value
        if self.fill in _STATISTICS:
            values = _finite(column, ~gaps, self.fill)
            if self.fill == "spline" and 0 < gaps.sum() < len(gaps) - 1:
                filling = _spline(values[~gaps], gaps)
        return flagged, gaps, column.replaced(gaps, filling) if gaps.any() else None


def outlier_setting(setting: Any, name: str) -> tuple[str | None, Any]:
    """Return the method and threshold in `"std"` or `("std", 2)`."""
    is_pair = isinstance(setting, tuple | list) and len(setting) == 2
    method, threshold = setting if is_pair else (setting, None)
    method = choice(method, name, (*OUTLIER_METHODS, None))
    if method == "value" and threshold is None:
        raise InputError("the method 'value' needs the value that is an outlier: ('value', -999)")
    return method, OUTLIER_METHODS[method][0] if method and threshold is None else threshold


def _limits(column: "Column", method: str, threshold: Any) -> dict[str, Any]:
    if column.kind == "date":
        raise column.error("holds dates, which are not cleaned")
    if method == "value":
        is_many = isinstance(threshold, Iterable) and not isinstance(threshold, str)
        return {"listed": tuple(threshold) if is_many else (threshold,)}
    if method == "frequency":
        counts = column.series.value_counts()
        is_common = counts / counts.sum() >= real(threshold, "the least frequency", 0, 1, "[]")
        return {"listed": tuple(counts.index[is_common].tolist())}
    values = column.numbers(f"the method {method!r}")
    values = values.compress(np.abs(values) <= LARGEST)
    if method == "grubbs":
        return _grubbs_limits(values, real(threshold, "the significance level", 0, 1, "()"))
    factor = real(threshold, "the number of deviations", 0, ends="()")
    if len(values) < 2:
        return {}
    centre = stats.mean(values)
    spread = (stats.standard_deviation if method == "std" else stats.mean_deviation)(values)
    reach = max(factor * spread, _ROUNDING * abs(centre))
    return {"low": max(centre - reach, -LARGEST), "high": min(centre + reach, LARGEST)}


def _grubbs_limits(values: NDArray[np.float64], alpha: float) -> dict[str, Any]:
    limits = {}
    for name, side in (("low", "min"), ("high", "max")):
        if len(values) >= 3:
            test = stats.smirnov_grubbs(values, alpha, side, recursive=True)
            limits[name], values = min(max(test.limit, -LARGEST), LARGEST), test.kept
    return limits


def _fill_value(column: "Column", kept: Mask, method: str) -> Any:
    if column.kind == "date":
        raise column.error("holds dates, which are not cleaned")
    if method != "zero" and not kept.any():
        cause = "has only gaps" if column.missing.all() else "has only gaps and outliers"
        raise column.error(
            f"{cause} in its {counted(len(kept), 'row')}, so nothing can fill it. Drop the column, "
            "or fill it with 'zero'"
        )
    if method != "mode":
        return float(_STATISTICS[method](_finite(column, kept, method).compress(kept)))
    codes, values = column.series[kept].factorize()
    commonest = values.tolist()[np.bincount(codes).argmax()]
    if not isinstance(commonest, str | float | int):
        raise column.error(
            f"holds values such as {commonest!r}, which are neither text nor numbers"
        )
    return commonest


def _finite(column: "Column", rows: Mask, method: str) -> NDArray[np.float64]:
    """Return all of the column's numbers, having checked those in `rows`."""
    values = column.numbers(f"the method {method!r}")
    for row in np.flatnonzero(rows & (np.abs(values) > LARGEST))[:1]:
        shown = "infinity" if math.isinf(values[row]) else f"{values[row]:g}"
        raise column.error(
            f"holds {shown} in row {row}. Correct it, or have an outlier method such as 'std' "
            "take it out"
        )
    return values


def _spline(known: NDArray[np.float64], gaps: Mask) -> NDArray[np.float64]:
    from scipy.interpolate import CubicSpline

    curve = CubicSpline(np.flatnonzero(~gaps), known, bc_type="natural")
    return np.asarray(curve(np.flatnonzero(gaps)), np.float64)
