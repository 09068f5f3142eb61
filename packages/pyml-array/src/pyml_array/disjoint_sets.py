"""Union-find inside kernels. Each item has a parent, and the root of a set is its own."""

from typing import Any

from pyml_array.jit import inlined


@inlined
def root_of(parents: Any, item: int) -> int:
    """Return the root of an item's set, and shorten the way there."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@inlined
def join(parents: Any, root: int, other_root: int) -> int:
    """Join two sets, and return the root of the union, which is the lower of the two."""
    parents[max(root, other_root)] = min(root, other_root)
    return min(root, other_root)


@inlined
def flatten(parents: Any) -> None:
    """Make each item's parent its root. After `join`, a parent comes before its children."""
    for item in range(len(parents)):
        parents[item] = parents[parents[item]]
