"""PARCOR filtering: how predictable each stretch of a series is."""

from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.memory import require_memory
from pyml_array.parameters import whole
from pyml_ts._autoregression.model import AutoRegression
from pyml_ts._series import as_panel
from pyml_ts._statistics.partial import MOST_LAGS, partials


def parcor_filter(y: Any, block: int = 15, order: int = 1, steps: int = 10) -> Any:
    """Return the size of the partial autocorrelation at lag `order`, in each `block` rows.

    A shorter rest is dropped, a constant block gives 0, and one with too many gaps NaN. `steps`
    more rows follow, forecast by autoregression. pandas rows carry their block's first time.
    """
    panel, block, steps = as_panel(y, gaps=True), whole(block, "block", 2), whole(steps, "steps", 0)
    order = whole(order, "order", 1, min(block - 1, MOST_LAGS))
    purpose = f"forecasting blocks of {block}" if steps else "one block"
    panel.require_values(2 * block if steps else block, purpose)
    count, blocks = panel.form.count, panel.form.length // block
    require_memory(8 * steps * (block + 8 * count), f"{steps:,} steps", "Ask for fewer")
    cut = panel.values[:, : blocks * block].reshape(-1, block)
    sizes = np.abs(partials(cut, order, "burg").correlations[:, -1]).reshape(count, blocks).T
    if steps:
        for series in np.flatnonzero((~np.isnan(sizes)).sum(axis=0) < 2)[:1]:
            raise InputError(f"{panel.subject(series)} has too many gaps for blocks of {block}")
        sizes = np.vstack([sizes, AutoRegression().fit(sizes).forecast(steps).clip(0, 1)])
    if panel.form.names is None:
        return panel.form.labelled(sizes, 0)
    return panel.form.labelled(sizes, 0, panel.form.times(0, len(sizes) * block)[::block])
