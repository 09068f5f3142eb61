"""Checks of the regressors that state-space models take, for the past and for the future."""

from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_ts._forecasting.batches import Standardized, standardized
from pyml_ts._series import Floats, Form, Panel, as_panel


def past_regressors(X: Any, panel: Panel) -> tuple[Standardized, list[str] | None]:
    """Return the regressors as rows, and the names of a frame's columns."""
    if X is None:
        nothing = np.empty(0)
        return Standardized(np.empty((0, panel.form.length)), nothing, nothing, nothing > 0), None
    table = panel.beside(X, "X")
    table.require_no_gaps()
    columns = standardized(table)
    patterns = {row.tobytes(): (i, row) for i, row in enumerate(~np.isnan(panel.values))}
    for series, known in patterns.values():
        with_constant = np.column_stack([np.ones(known.sum()), columns.values.T[known]])
        sizes = np.abs(np.diag(np.linalg.qr(with_constant, mode="r")))
        for column in np.flatnonzero(sizes[1:] < 1e-7 * sizes[0])[:1]:
            raise InputError(
                f"{table.subject(column)} is constant, or follows from the columns before it, "
                f"wherever {panel.subject(series)} has values. Its effect can't be told: drop it"
            )
    names = None if table.form.single else table.form.names
    return columns, names and [str(name) for name in names]


def future_regressors(X: Any, form: Form, steps: int, count: int, names: Any) -> Floats:
    """Return `count` regressors for the `steps` after `form`, with a row for each step."""
    if X is None or not count:
        if count:
            raise InputError(f"the model has regressors, so it needs X for the {steps} steps ahead")
        if X is not None:
            raise InputError("X is given, but the model was fitted without regressors")
        return np.empty((steps, 0))
    table = as_panel(X, "X")
    rows = table.table
    if names is not None and table.form.names is not None and not table.form.single:
        rows = rows[:, match_columns(list(names), table.form.names)]
    if rows.shape != (steps, count):
        raise InputError(f"X must have shape {steps, count}, a row a step, but has {rows.shape}")
    form.require_times(table, form.length)
    return rows
