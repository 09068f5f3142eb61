"""The dendrogram."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.estimator import Estimator
from pyml_array.parameters import whole
from pyml_cluster._hierarchy.cutting import cut_tree
from pyml_cluster._hierarchy.merges import leaf_spans, read_linkage

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 150
_LETTER_WIDTH = 0.72  # of the font size


def plot_dendrogram(
    Z: Any,
    *,
    labels: Any = None,
    n_clusters: int | None = None,
    height: float | None = None,
    max_leaves: int | None = 60,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a linkage matrix or a fitted `AgglomerativeClustering`. It needs the extra `plot`.

    Args:
        labels: A name for each row.
        n_clusters: A cut, as for `cut_tree`, whose clusters get colours. A model has its
            own.
        height: The same, for a cut at this height.
        max_leaves: Only the last merges are drawn. A leaf of several rows shows how many.
    """
    import matplotlib.pyplot as plt
    from matplotlib.collections import LineCollection
    from matplotlib.font_manager import FontProperties

    children, heights = read_linkage(Z)
    rows = len(children) + 1
    names = list(map(str, range(rows) if labels is None else np.ravel(labels)))
    if len(names) != rows:
        raise InputError(f"labels must name each of the {rows:,} rows, got {len(names):,}")
    clusters = getattr(Z, "labels_", None) if isinstance(Z, Estimator) else None
    if n_clusters is not None or height is not None:
        clusters = cut_tree(Z, n_clusters, height)
    first = 0 if max_leaves is None else max(0, rows - whole(max_leaves, "max_leaves", 2))
    starts, sizes = leaf_spans(children)
    drawn = children[first:]
    leaves = drawn[drawn < rows + first]
    leaves = leaves[np.argsort(starts[leaves])]
    x, y = np.zeros((2, 2 * rows - 1))
    x[leaves], y[rows + first :] = np.arange(len(leaves)), heights[first:]
    lines = []
    for node, (a, b) in enumerate(drawn.tolist(), rows + first):
        x[node] = (x[a] + x[b]) / 2
        lines.append([(x[a], y[a]), (x[a], y[node]), (x[b], y[node]), (x[b], y[b])])
    colours = ["0.35"] * len(lines)
    if clusters is not None:
        in_order = clusters[np.argsort(starts[:rows])]
        runs = np.cumsum(np.diff(in_order, prepend=in_order[0]) != 0)
        ends = runs[starts[rows + first :]], runs[(starts + sizes - 1)[rows + first :]]
        colours = [f"C{a % 7}" if a == b else "0.35" for a, b in zip(*ends, strict=True)]
    ax = plt.subplots(figsize=(9, 4.5), layout="constrained")[1] if ax is None else ax
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=1.2))
    if height is not None and height < np.inf:
        ax.axhline(height, color="0.2", linestyle="--", linewidth=1)
    ticks = [names[leaf] if leaf < rows else f"({sizes[leaf]:,})" for leaf in leaves]
    ticks = ticks if len(ticks) <= _MOST_LABELS else []
    room = ax.bbox.width * 72 / ax.figure.dpi / (len(leaves) + 0.4)  # points for each leaf
    size = FontProperties(size=plt.rcParams["xtick.labelsize"]).get_size_in_points()
    is_crowded = _LETTER_WIDTH * size * max(map(len, ticks), default=0) > room
    style: dict[str, Any] = {"rotation": 90, "fontsize": min(9, 0.9 * room)} if is_crowded else {}
    ax.set_xticks(range(len(ticks)), ticks, parse_math=False, **style)
    ax.set(xlim=(-0.7, len(leaves) - 0.3), ylim=(0, 1.05 * y.max() or 1), ylabel="height")
    return ax
