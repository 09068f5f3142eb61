"""A tree as a picture."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.errors import InputError
from pyml_trees._text import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LEAVES = 256
_BOX_INCHES = 1.45, 1.0
_BOX_LETTERS = 19


def plot_tree(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Any = None,
    max_depth: int | None = 4,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the top `max_depth` levels of a fitted tree. It needs the extra `plot`.

    Rows for which a box's test holds go left. Colour shows the class or the predicted number.
    """
    import matplotlib.pyplot as plt

    words = Wording(decision_tree, feature_names, class_names, max_depth)
    tree, sizes = words.tree, words.leaf_counts()
    if sizes[0] > _MOST_LEAVES:
        raise InputError(
            f"{sizes[0]:,} leaves are too many to draw, above {_MOST_LEAVES}. Lower max_depth"
        )
    starts, shown = {0: 0}, [0]
    for node in shown:
        if not words.ends_at(node):
            left = int(tree.children_left[node])
            starts |= {left: starts[node], left + 1: starts[node] + sizes[left]}
            shown += [left, left + 1]
    places = {node: (starts[node] + sizes[node] / 2, -float(tree.depths[node])) for node in shown}
    levels = int(tree.depths[shown].max()) + 1
    inches = np.multiply((sizes[0], levels), _BOX_INCHES)
    if ax is None:
        ax = plt.figure(figsize=tuple(inches)).add_axes((0, 0, 1, 1))
    font_size = 8 * min(1.25, *(np.divide(ax.bbox.size, ax.figure.dpi * inches)))
    colours = _colours(
        tree.value[shown].reshape(len(shown), -1), hasattr(decision_tree, "classes_")
    )
    for node, colour in zip(shown, colours, strict=True):
        lines = words.outcome(node).replace(" (", "\n(").splitlines()
        if not words.ends_at(node):
            lines = [words.condition(node, True), f"({tree.n_node_samples[node]:,} rows)"]
            for side, answer in enumerate(("yes", "no")):
                xs, ys = zip(
                    places[node], places[int(tree.children_left[node]) + side], strict=True
                )
                ax.plot(xs, ys, color="0.6", linewidth=1, zorder=1)
                if node == 0:
                    ax.text(float(np.mean(xs)), -0.4, answer, size=font_size, ha="center")
        text = "\n".join(textwrap.fill(line, _BOX_LETTERS, max_lines=3) for line in lines)
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.4"}
        ax.text(
            *places[node],
            text,
            size=font_size,
            ha="center",
            va="center",
            bbox=box,
            parse_math=False,
        )
    ax.set(xlim=(0, sizes[0]), ylim=(0.5 - levels, 0.5))
    ax.set_axis_off()
    return ax


def _colours(values: Any, classifies: bool) -> Any:
    """Return pale colours, stronger for a purer class or a larger number."""
    from matplotlib import colormaps

    if classifies:
        hues, strengths = colormaps["tab10"](values.argmax(axis=1) % 10), values.max(axis=1) ** 2
    else:
        hues = colormaps["tab10"](np.zeros(len(values), int))
        strengths = (values[:, 0] - values[:, 0].min()) / (np.ptp(values[:, 0]) or 1)
    return 1 - 0.55 * strengths[:, np.newaxis] * (1 - hues)
