"""Classes of items that pairs declare to be the same."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from pyml_array.errors import InputError

_LABEL_TYPES = int, float, np.bool_, numbers.Real  # the last is slow to test for
_WRITTEN_LABELS = {"true": 1, "false": 0} | {
    f"{n}{end}": n for n in (1, 0, -1) for end in ("", ".0")
}


def equivalence_clustering(pairs: Any) -> list[list[Any]]:
    """Return the groups that chains of equivalent pairs connect, all in order of appearance.

    `pairs` is a data frame or any iterable of rows: `(a, b)`, or `(a, b, ..., label)`. A label of
    1 or True joins `a` and `b`. One of -1, 0 or False only introduces them: it parts nothing.

    >>> equivalence_clustering([("x", "y", 1), ("x", "w", -1), ("y", "z", 1)])
    [['x', 'y', 'z'], ['w']]
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbering: dict[Hashable, int] = {}
    links: list[int] = []
    for position, row in enumerate(_in_one_order(_rows(pairs))):
        a, b, joins = _checked(row, position)
        ends = numbering.setdefault(a, len(numbering)), numbering.setdefault(b, len(numbering))
        if joins:
            links += ends
    if not numbering:
        return []
    starts, stops = np.array(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(starts), bool), (starts, stops)), shape=(len(numbering),) * 2)
    groups: dict[int, list[Any]] = {}
    labels = connected_components(graph, directed=False)[1].tolist()
    for item, label in zip(numbering, labels, strict=True):
        groups.setdefault(label, []).append(item)
    return list(groups.values())


def _rows(pairs: Any) -> Iterable[Any]:
    if hasattr(pairs, "columns"):
        import narwhals

        if hasattr(pairs, "itertuples"):  # in pandas, columns may share a name
            pairs = pairs.itertuples(index=False, name=None)
        else:
            pairs = narwhals.from_native(pairs, eager_only=True).iter_rows()
    if isinstance(pairs, str | bytes | Mapping) or not isinstance(pairs, Iterable):
        raise InputError(f"pairs must be a table or a list of rows, got {pairs!r:.40}")
    return pairs.tolist() if isinstance(pairs, np.ndarray) else pairs


def _in_one_order(rows: Iterable[Any]) -> Iterable[Any]:
    """Give the values of dictionaries, in the order of the first one's keys."""
    keys = None
    for position, row in enumerate(rows):
        if isinstance(row, (tuple, list)) or not isinstance(row, Mapping):
            yield row
            continue
        keys = dict.fromkeys(row) if keys is None else keys
        if row.keys() != keys.keys():
            raise InputError(
                f"row {position} of pairs has the keys {list(row)!r:.60}, "
                f"but earlier rows have {list(keys)!r:.60}"
            )
        yield [row[key] for key in keys]


def _checked(row: Any, position: int) -> tuple[Hashable, Hashable, bool]:
    if row.__class__ is tuple and len(row) == 2 and row[0].__class__ is row[1].__class__ is str:
        return row[0], row[1], True  # the checks below take longer than all the rest
    cells = () if isinstance(row, str | bytes) or not isinstance(row, Iterable) else tuple(row)
    if len(cells) < 2:
        raise InputError(f"row {position} of pairs must be (a, b) or (a, b, label): {row!r:.60}")
    for item in cells[:2]:
        if not isinstance(item, (str, int)) and not (
            isinstance(item, numbers.Real) and item == item
        ):
            raise InputError(
                f"row {position} of pairs has {item!r:.40} where a string or a number belongs"
            )
    label = cells[-1] if len(cells) > 2 else 1
    if isinstance(label, str):  # as from csv.reader, or an array of strings
        label = _WRITTEN_LABELS.get(label.strip().lower(), label)
    if not isinstance(label, _LABEL_TYPES) or label not in (1, 0, -1):
        raise InputError(
            f"row {position} of pairs has the label {label!r:.40}. "
            "It must be 1 or True for the same, and -1, 0 or False otherwise"
        )
    return cells[0], cells[1], bool(label == 1)
