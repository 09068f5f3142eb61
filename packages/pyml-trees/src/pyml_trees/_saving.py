"""Trees as the plain arrays of a model file, and back. All trees share each array.

| array | an entry per |
| --- | --- |
| `sizes` (in nodes), `weight_scales` (the unit of `weight`) | tree |
| `column` (-1 for a leaf), `rows`, `weight`, `impurity` | node |
| `left_child` (within its tree; the right one follows it), `missing_left` | split |
| `threshold` (NaN where categories are listed) | split |
| `category_counts`, which divides up `categories` | split by categories |
| `value_counts`, which divides up `outputs` and `values` | leaf |

`scale` is the unit of `values`, and its square that of `impurity`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.parameters import real, whole
from pyml_array.schema import require
from pyml_trees._nodes import (
    BY_CATEGORY,
    FLAG_BITS,
    IN_POOL,
    INLINE_CATEGORIES,
    LEAF,
    MOST_COLUMNS,
    NODE,
)
from pyml_trees._tree import IMPURITY, ROWS, WEIGHT, Tree, leaf_values, listed_categories, pooled


def to_arrays(trees: Sequence[Tree]) -> dict[str, Any]:
    """Return what the trees mean, with whole numbers in the smallest types that hold them."""
    parts = [_parts(tree) for tree in trees]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    for name, array in arrays.items():
        if array.dtype.kind == "i":
            arrays[name] = array.astype(np.min_scalar_type(-1 - array.max(initial=0)))
    return arrays | {"width": trees[0].width, "scale": trees[0].scale}


def _parts(tree: Tree) -> dict[str, NDArray[Any]]:
    splits = tree.nodes[~tree.is_leaf]
    by_category = splits["test"] & BY_CATEGORY > 0
    category_counts, categories = listed_categories(splits[by_category], tree.pool)
    value_counts, outputs, values = leaf_values(tree.nodes[tree.is_leaf], tree.pool, tree.output)
    return {
        "sizes": np.array([tree.node_count]),
        "weight_scales": np.array([tree.weight_scale]),
        "column": tree.nodes["test"] >> FLAG_BITS,
        "rows": tree.stats[:, ROWS].astype(np.int64),
        "weight": tree.stats[:, WEIGHT],
        "impurity": tree.stats[:, IMPURITY],
        "left_child": splits["link"],
        "missing_left": tree.missing_go_to_left[~tree.is_leaf],
        "threshold": np.where(by_category, np.nan, splits["value"]),
        "category_counts": category_counts,
        "categories": categories,
        "value_counts": value_counts,
        "outputs": outputs,
        "values": values,
    }


def from_arrays(saved: dict[str, Any]) -> list[Tree]:
    """Undo `to_arrays`, and refuse anything on which a walk could go astray."""

    def wholes(name: str, length: int, low: int, high: int = 2**31 - 1) -> NDArray[np.int64]:
        array = np.asarray(saved[name])
        is_whole = array.dtype.kind in "biu" and array.shape == (length,)
        require(is_whole and not np.any((array < low) | (array > high)), "the trees")
        return array.astype(np.int64)

    def floats(name: str, length: int, finite: bool = True) -> NDArray[Any]:
        array = np.asarray(saved[name])
        is_real = array.dtype in (np.float32, np.float64) and array.shape == (length,)
        require(is_real and not (finite and not np.isfinite(array).all()), "the trees")
        return array

    width = whole(saved["width"], "the trees' width", 1, 2**31 - 1)
    scale = real(saved["scale"], "the trees' scale", 0, ends="()")
    sizes = wholes("sizes", max(np.size(saved["sizes"]), 1), 1)
    column = wholes("column", sizes.sum(), -1, MOST_COLUMNS - 1)
    splits, leaves = np.flatnonzero(column >= 0), np.flatnonzero(column < 0)
    roots = np.cumsum(sizes) - sizes
    root_of, size_of = np.repeat(roots, sizes), np.repeat(sizes, sizes)
    left = wholes("left_child", len(splits), 1)
    children = left + root_of[splits]
    require(np.all((children > splits) & (left + 1 < size_of[splits])).item(), "the trees")
    parents = np.bincount(np.concatenate([roots, children, children + 1]), minlength=len(column))
    require(np.all(parents == 1).item(), "the trees")

    nodes = np.zeros(len(column), NODE)
    tests, numbers = nodes["test"], nodes["value"]
    nodes["link"][splits], nodes["link"][leaves] = left, leaves - root_of[leaves]
    missing_right = 1 - wholes("missing_left", len(splits), 0, 1)
    tests[splits], tests[leaves] = column[splits] << FLAG_BITS | missing_right, LEAF
    numbers[splits] = floats("threshold", len(splits), finite=False)
    by_category = np.flatnonzero(np.isnan(numbers))
    counts = wholes("category_counts", len(by_category), 0)
    pool = _list_categories(nodes, by_category, counts, wholes("categories", counts.sum(), 0))

    counts = wholes("value_counts", len(leaves), 1, width)
    outputs, values = wholes("outputs", counts.sum(), 0, width - 1), floats("values", counts.sum())
    own_outputs = outputs[np.cumsum(counts)[np.searchsorted(leaves, roots)] - 1]
    if np.array_equal(outputs, np.repeat(own_outputs, (sizes + 1) // 2)):
        numbers[leaves] = values
    else:
        starts, lists = pooled(counts, outputs, values)
        tests[leaves], numbers[leaves] = LEAF | IN_POOL, len(pool) + starts
        pool = np.concatenate([pool, lists])

    weight, impurity = floats("weight", len(nodes)), floats("impurity", len(nodes))
    stats = np.stack([wholes("rows", len(nodes), 1), weight, impurity], 1, dtype=weight.dtype)
    units = floats("weight_scales", len(sizes)).tolist()
    return [
        Tree(nodes[root:end], pool, stats[root:end], width, scale, unit, int(output))
        for root, end, unit, output in zip(roots, roots + sizes, units, own_outputs, strict=True)
    ]


def _list_categories(
    nodes: NDArray[Any], splits: NDArray[Any], counts: NDArray[Any], codes: NDArray[Any]
) -> NDArray[np.float64]:
    owners = np.repeat(np.arange(len(splits)), counts)
    require(np.all((np.diff(codes) > 0) | (np.diff(owners) > 0)).item(), "the trees")
    is_long = np.bincount(owners, codes >= INLINE_CATEGORIES, len(splits)) > 0
    masks = np.zeros(len(splits), np.int64)
    np.bitwise_or.at(masks, owners, 1 << (codes % INLINE_CATEGORIES))
    starts, pool = pooled(counts[is_long], codes[is_long[owners]])
    nodes["value"][splits] = masks.view(np.float64)
    nodes["value"][splits[is_long]] = starts
    nodes["test"][splits] |= BY_CATEGORY | IN_POOL * is_long
    return pool
