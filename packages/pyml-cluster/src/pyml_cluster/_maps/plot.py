"""A self-organising map as a picture."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.checks import match_columns, saved_array
from pyml_array.errors import InputError
from pyml_array.parameters import choice
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._maps.som import SelfOrganizingMap, grid_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LETTER_WIDTH = 0.6  # of the font's size


def plot_map(
    som: SelfOrganizingMap,
    X: Any = None,
    labels: Any = None,
    *,
    layout: str = "grid",
    color: Any = "distance",
    max_labels: int | None = 1,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a fitted map, with the `labels` of the rows `X` on their units. It needs `plot`.

    Args:
        layout: "grid" draws cells. "sammon" draws the Sammon map of the codebook, with a line
            between each two neighbours.
        color: "distance" (the U-matrix), "hits", a column's name or number, or a value per unit.
        max_labels: How many labels a unit may show, the commonest first.
    """
    import matplotlib.pyplot as plt
    from matplotlib.collections import LineCollection, PolyCollection
    from matplotlib.patheffects import withStroke

    if not isinstance(som, SelfOrganizingMap):
        raise InputError(f"som must be a SelfOrganizingMap, got {type(som).__name__}")
    if (X is None) != (labels is None):
        raise InputError("X and labels go together: units take the labels of the rows they win")
    grid, is_grid = grid_of(som), choice(layout, "layout", ("grid", "sammon")) == "grid"
    values, meaning = _shades(som, color)
    names = [[]] * grid.units if X is None else som.unit_labels(X, labels, max_labels)
    places = grid.positions if is_grid else som.sammon_map().positions
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    if is_grid:
        sides = 6 if grid.is_hexagonal else 4
        angles = (2 * np.arange(sides) + 1) * np.pi / sides
        cell = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
        shaded: Any = PolyCollection(list(places[:, np.newaxis] + cell), array=values, ec="face")
        ax.add_collection(shaded)
    else:
        lines = list(places[np.column_stack(grid.edges())])
        ax.add_collection(LineCollection(lines, colors="0.75", linewidths=0.5, zorder=1))
        shaded = ax.scatter(places[:, 0], places[:, 1], s=14, c=values, zorder=2)
    letters = max((len(str(name)) for own in names for name in own), default=1)
    points = ax.bbox.width * 72 / ax.figure.dpi / (grid.columns + 1)  # for one cell
    fitting = np.clip(points / (_LETTER_WIDTH * max(letters, 1)), 5, 10)
    style = {"ha": "center", "va": "center", "fontsize": fitting}
    outline = [withStroke(linewidth=fitting / 4, foreground="white")]
    for (x, y), own in zip(places, names, strict=True):
        if own:
            ax.text(x, y, "\n".join(map(str, own)), style, path_effects=outline, parse_math=False)
    ax.set_aspect("equal")
    ax.autoscale_view()
    ax.set_axis_off()
    ax.figure.colorbar(shaded, ax=ax, label=meaning, shrink=0.7)
    return ax


def _shades(som: SelfOrganizingMap, color: Any) -> tuple[Floats, str]:
    if not np.isscalar(color):
        return saved_array(np.ravel(color), "color", som.hits_.shape), ""
    if color == "distance":
        return som.u_matrix().ravel(), "mean distance to neighbours"
    if color == "hits":
        return som.hits_, "rows"
    columns = list(getattr(som, "feature_names_in_", range(som.n_features_in_)))
    if isinstance(color, int | np.integer) and 0 <= color < len(columns):
        color = columns[color]
    (column,) = match_columns([color], columns)
    return som.cluster_centers_[:, column], str(columns[column])
