"""Cleaning whole tables: in one go, or with what was learnt from training rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import match_columns, saved_array
from pyml_array.features import require_table_shape
from pyml_array.parameters import choice
from pyml_array.schema import require
from pyml_array.transformer import Transformer
from pyml_data._cleaning.rules import FILL_METHODS, OUTLIER_METHODS, Rule, outlier_setting

if TYPE_CHECKING:
    import pandas as pd

    from pyml_data._cleaning.columns import Column, Table


def find_outliers(data: Any, method: Any = "std", threshold: Any = None) -> Any:
    """Return True for each outlier, in the shape and kind of `data`. A gap is no outlier.

    Args:
        data: A column, or a frame or matrix whose columns are judged one by one.
        method: "std" or "mean_deviation": more than `threshold` (3) such deviations from the
            mean. "grubbs": rejected by the repeated test at the level `threshold` (0.05).
            "frequency": a category with less than that share (0.01) of the values. "value": equal
            to `threshold`, or to one in that list. For a table, one method goes to each column
            that it suits; a dict gives columns their own, as in `{"age": ("std", 2)}`.

    >>> find_outliers([5, 6, 40, 7, 5, 6], "grubbs").nonzero()
    (array([2]),)
    """
    if isinstance(method, Mapping | tuple | list) and threshold is not None:
        raise InputError("give the threshold with its method, as in {'age': ('std', 2)}")
    table = _table(data, "data")
    rules = _learnt(table, method if threshold is None else (method, threshold), None, "method")
    pairs = enumerate(zip(rules, table.columns, strict=True))
    return table.with_columns({j: rule.flagged(column) for j, (rule, column) in pairs})


def impute(data: Any, method: Any = "auto") -> Any:
    """Return a copy of `data` with its gaps filled.

    Args:
        data: A column, or a frame or matrix whose columns are filled one by one.
        method: "zero", "min", "max", "mean", "median", "mode" (a tie goes to the value seen
            first), "spline" (natural cubic, over the row number), or "auto": the median of
            numbers and the mode of categories. For a table, one method goes to each column that
            it suits; a dict gives columns their own.

    >>> impute([1, None, 3, 8], "mean")
    array([1., 4., 3., 8.])
    """
    table = _table(data, "data")
    return _cleaned(table, dict(enumerate(_learnt(table, None, method, "method"))))


@register("data.Cleaner")
class Cleaner(Transformer):
    """Turns outliers into gaps and fills all gaps, with limits and values from the training rows.

    It takes frames or matrices, and returns the same kind. Columns that it has not learnt pass
    through. Only a spline depends on the rows at hand.

    Args:
        outliers: As `method` in `find_outliers`, such as `"std"`, `("std", 2)` or a dict.
        fill: As `method` in `impute`. With None, outliers stay as gaps.

    Attributes:
        rules_: Each column's methods, limits and fill value.
        counts_: For each column, the number of outliers and of gaps among the training rows.
    """

    def __init__(self, outliers: Any = None, fill: Any = "auto") -> None:
        self.outliers = outliers
        self.fill = fill

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's limits, and its fill value from the values within them."""
        return self._fit(_rows(X))

    def _fit(self, table: "Table") -> Self:
        rules = _learnt(table, self.outliers, self.fill)
        pairs = zip(rules, table.columns, strict=True)
        counts = np.array([[*map(np.count_nonzero, (r.flagged(c), c.missing))] for r, c in pairs])
        self._forget()
        self.rules_, self.counts_, self.n_features_in_ = rules, counts, len(table.columns)
        if table.names is not None:
            self.feature_names_in_ = np.array(table.names, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """Return a cleaned copy of `X`."""
        self._require_fitted()
        return self._transform(_rows(X), X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from `X`, and return a cleaned copy of it."""
        table = _rows(X)
        return self._fit(table)._transform(table, X)

    def _transform(self, table: "Table", X: Any) -> Any:
        cleaned = _cleaned(table, self._rules_for(table))
        return cleaned if hasattr(cleaned, "columns") else self._output(cleaned, X)

    def changes(self, X: Any) -> "pd.DataFrame":
        """Return a row for each cell that `transform` changes: row, column, reason, old and new.

        Rows are positions, counted from 0. The reason is "outlier" or "missing".
        """
        import pandas as pd

        self._require_fitted()
        rules = self._rules_for(table := _rows(X))
        parts = [pd.DataFrame({"row": np.arange(0)}, columns=_CHANGE_COLUMNS)]
        for position, rule in sorted(rules.items()):
            column = table.columns[position]
            flagged, rows, new = rule.cleaned(column)
            if new is not None:
                reasons = np.where(flagged[rows], "outlier", "missing")
                cells = (series[rows].to_numpy(object) for series in (column.series, new))
                fields = [np.flatnonzero(rows), column.name, reasons, *cells]
                parts.append(pd.DataFrame(dict(zip(_CHANGE_COLUMNS, fields, strict=True))))
        return pd.concat(parts[1:] or parts).sort_values("row", kind="stable", ignore_index=True)

    @property
    def report_(self) -> "pd.DataFrame":
        """Each column's rule, and its number of outliers and gaps among the training rows."""
        import pandas as pd

        self._require_fitted()
        has_limits = [rule.outliers not in (None, "value", "frequency") for rule in self.rules_]
        names = pd.Index(self.get_feature_names_out(), name="column")
        report = pd.DataFrame(list(map(vars, self.rules_)), names).drop(columns="listed")
        report.loc[np.logical_not(has_limits), ["low", "high"]] = np.nan
        return report.assign(n_outliers=self.counts_[:, 0], n_missing=self.counts_[:, 1])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the columns' names, which cleaning does not change."""
        self._require_fitted()
        numbered = [f"x{j}" for j in range(self.n_features_in_)]
        own = getattr(self, "feature_names_in_", numbered)
        return np.array(own if input_features is None else input_features, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = True
        return tags

    def _rules_for(self, table: "Table") -> dict[int, Rule]:
        if table.names is not None and hasattr(self, "feature_names_in_"):
            # A column with nothing to do, such as the target, may be absent.
            pairs = zip(self.feature_names_in_, self.rules_, strict=True)
            wanted = {name: rule for name, rule in pairs if rule != Rule()}
            positions = match_columns(list(wanted), table.names)
            return dict(zip(positions, wanted.values(), strict=True))
        self._require_width(len(table.columns))
        return dict(enumerate(self.rules_))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        saved_array(self.counts_, "counts_", (self.n_features_in_, 2))
        are_rules = all(isinstance(rule, Rule) for rule in self.rules_)
        require(are_rules and len(self.rules_) == self.n_features_in_, "the cleaning rules")


_CHANGE_COLUMNS = ["row", "column", "reason", "old", "new"]


def _table(data: Any, name: str) -> "Table":
    from pyml_data._cleaning.columns import Table

    return Table(data, name)


def _rows(X: Any) -> "Table":
    table = _table(X, "X")
    require_table_shape(table.shape, "X")
    return table


def _learnt(table: "Table", outliers: Any, fill: Any, name: str | None = None) -> list[Rule]:
    outliers_name, fill_name = name or "outliers", name or "fill"
    own_outliers = table.per_column(outliers, outliers_name)
    own_fills = table.per_column(fill, fill_name)
    shared = outlier_setting(None if isinstance(outliers, Mapping) else outliers, outliers_name)
    fills = (*FILL_METHODS, None)
    shared_fill = choice(None if isinstance(fill, Mapping) else fill, fill_name, fills)
    rules = []
    for position, column in enumerate(table.columns):
        method, threshold = outlier_setting(own_outliers.get(position), outliers_name)
        if shared[0] and (table.is_vector or _suits(shared[0], column)):
            method, threshold = shared
        filling = choice(own_fills.get(position), fill_name, fills)
        if shared_fill and (table.is_vector or column.kind in FILL_METHODS[shared_fill]):
            filling = shared_fill
        rules.append(Rule.learn(column, method, threshold, filling))
    if shared[0] and not any(rule.outliers for rule in rules):
        raise InputError(
            f"the method {shared[0]!r} suits none of the columns. To apply it anyway, name them: "
            f"{{{table.columns[0].name!r}: {shared[0]!r}}}"
        )
    return rules


def _suits(method: str, column: "Column") -> bool:
    """The rarer value of a 0/1 flag lies far from its mean, and is all that it has to say."""
    if column.kind not in OUTLIER_METHODS[method][1]:
        return False
    if method == "value" or column.kind != "number":
        return True
    values = column.numbers(f"the method {method!r}")
    is_low, is_high = values == 0, values == 1
    return not (is_low.any() and is_high.any() and (is_low | is_high | column.missing).all())


def _cleaned(table: "Table", rules: dict[int, Rule]) -> Any:
    new = {position: rule.cleaned(table.columns[position])[2] for position, rule in rules.items()}
    return table.with_columns({j: series for j, series in new.items() if series is not None})
