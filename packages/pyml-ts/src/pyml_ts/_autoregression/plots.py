"""The PARCOR picture."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_ts._autoregression.parcor import parcor_filter
from pyml_ts._series import as_panel
from pyml_ts._series.drawing import wide_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMES = 40


def plot_parcor(
    y: Any, block: int = 15, order: int = 1, steps: int = 10, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw `parcor_filter` with a row for each series; forecasts lie right of the line.

    It needs the extra `plot`.
    """
    panel = as_panel(y, gaps=True)
    sizes, count = np.asarray(parcor_filter(panel, block, order, steps)), panel.form.count
    height = 2 + 0.14 * min(count, _MOST_NAMES)
    ax = wide_axes(ax, height)
    cells = sizes.reshape(-1, count).T
    extent = 0, len(sizes) * block, count - 0.5, -0.5
    image = ax.imshow(cells, vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="nearest")
    if steps:
        ax.axvline((len(sizes) - steps) * block, color="C3")
    named = range(0, count, -(-count // _MOST_NAMES))
    names = [str(row) if panel.form.names is None else str(panel.form.names[row]) for row in named]
    ax.set_yticks(named, names, parse_math=False, fontsize="small")
    ax.set(xlabel="step")
    ax.figure.colorbar(image, ax=ax, label=f"|partial autocorrelation| at lag {order}")
    return ax
