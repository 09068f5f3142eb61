"""Giving nodes their numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.threads import interruptible
from pyml_graph._adjacency import SLICE, Nodes, inverse

Names = NDArray[Any]  # int64, or else Python objects
Numbered = tuple[Names, list[Nodes]]  # the distinct names, and each column as positions in them
OBJECT_SLICE = 2**18
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


def number(columns: Sequence[Any]) -> Numbered:
    """Number the names in some columns: in sorted order if they have one, else as they come.

    A column is a list, an array or a narwhals series.
    """
    integers = [_as_integers(column) for column in columns]
    if all(column is not None for column in integers):
        return _number_integers(integers)
    if numbered := _number_in_frame(columns):
        return numbered
    codes: dict[Any, int] = defaultdict(count().__next__)
    coded = [_coded(column, codes) for column in columns]
    names = list(codes)
    for code in _missing(names):
        row = min(int(np.argmax(column == code)) for column in coded if code in column)
        raise InputError(f"the edge in row {row} lacks a node: it has {names[code]!r}")
    order = np.arange(len(names), dtype=np.uint32)
    with suppress(TypeError):
        order[:] = sorted(range(len(names)), key=names.__getitem__)
    positions = inverse(order)
    return _name_array(names)[order], [positions[column] for column in coded]


def listed_names(nodes: Any) -> Names:
    """Return the argument `nodes` as a new array, after checking that they can be told apart."""
    if isinstance(nodes, str | bytes) or not isinstance(nodes, Iterable):
        raise InputError(f"nodes must list the nodes' names, such as range(5); got {nodes!r}")
    if isinstance(nodes, range):
        return np.arange(nodes.start, nodes.stop, nodes.step)
    names = _objects(nodes)
    try:
        distinct = len(set(names))
    except TypeError as error:
        raise InputError(f"nodes must be hashable, like numbers or text ({error})") from None
    for position in _missing(names):
        raise InputError(f"nodes has the missing value {names[position]!r} at position {position}")
    if distinct < len(names):
        raise InputError(f"nodes lists {Counter(names).most_common(1)[0][0]!r} more than once")
    return _name_array(names)


def renumber(numbered: Numbered, nodes: Any) -> Numbered:
    """Number the columns by the caller's own list of nodes."""
    (found, columns), names = numbered, listed_names(nodes)
    if np.array_equal(found, names):
        return names, columns
    known = positions_by_name(names)
    try:
        positions = np.fromiter(map(known.__getitem__, found.tolist()), np.uint32, len(found))
    except KeyError as error:
        raise InputError(f"an edge has the node {error.args[0]!r}, which is not in nodes") from None
    return names, [positions[column] for column in columns]


def positions_by_name(names: Names) -> dict[Any, int]:
    return dict(zip(names.tolist(), count()))


def _name_array(names: list[Any]) -> Names:
    kinds = set(map(type, names)) - {int}
    # NumPy counts its durations among its integers.
    if np.timedelta64 not in kinds and all(issubclass(kind, np.integer) for kind in kinds):
        with suppress(OverflowError):
            return np.array(list(map(int, names)), np.int64)
    return np.fromiter(names, object, len(names))


def _missing(names: list[Any]) -> Iterator[int]:
    """Yield the positions of None, NaN, NaT and pandas' NA."""
    if set(map(type, names)) <= {int, str, tuple}:
        return
    for position, name in enumerate(names):
        if name is None or type(name).__name__ == "NAType" or name != name:
            yield position


def _objects(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype.kind not in "Mm":
        return column.tolist()  # type: ignore[no-any-return]
    return column.to_list() if hasattr(column, "to_list") else list(column)


def _coded(column: Any, codes: dict[Any, int]) -> Nodes:
    starts = range(0, len(column), OBJECT_SLICE)
    names = chain.from_iterable(_objects(column[at : at + OBJECT_SLICE]) for at in starts)
    try:
        return np.fromiter(map(codes.__getitem__, names), np.uint32, len(column))
    except TypeError as error:
        raise InputError(f"nodes must be hashable, like numbers or text ({error})") from None


def _number_in_frame(columns: Sequence[Any]) -> Numbered | None:
    """Let pandas or polars number text and categories, without a Python object for each cell."""
    if not all(hasattr(column, "to_native") and len(column) for column in columns):
        return None
    import narwhals as nw

    natives, library = (
        [column.to_native() for column in columns],
        nw.get_native_namespace(columns[0]),
    )
    if columns[0].implementation.is_polars():
        if not all(column.dtype in (nw.String, nw.Categorical, nw.Enum) for column in columns):
            return None
        cells = library.concat([native.cast(library.String) for native in natives])
        distinct = interruptible(lambda: cells.unique().sort())
        codes = interruptible(lambda: cells.cast(library.Enum(distinct)).to_physical().to_numpy())
    elif not columns[0].implementation.is_pandas():
        return None
    elif all(native.dtype == "category" for native in natives):
        used = [_number_integers([native.cat.codes.to_numpy()]) for native in natives]
        kinds = [
            native.cat.categories.take(at) for native, (at, _) in zip(natives, used, strict=True)
        ]
        names, positions = number(
            [nw.from_native(kind.to_series(), series_only=True) for kind in kinds]
        )
        return names, [own[codes] for own, (_, (codes,)) in zip(positions, used, strict=True)]
    elif not all(column.dtype == nw.String for column in columns):
        return None
    elif all(getattr(native.dtype, "storage", "") == "pyarrow" for native in natives):
        codes, distinct = interruptible(lambda: library.concat(natives).factorize(sort=True))
    else:
        cells = np.concatenate([native.to_numpy(object) for native in natives])
        if library.api.types.infer_dtype(cells) != "string":
            return None
        codes, distinct = interruptible(lambda: library.factorize(cells))
        if not np.array_equal(distinct[codes], cells):  # pandas ends Python's strings at a NUL
            return None
        names, positions = number([distinct])
        return names, np.split(positions[0][codes], [len(columns[0])])
    names = np.asarray(distinct.to_numpy(), object)
    return names, np.split(codes.astype(np.uint32), [len(columns[0])])


def _as_integers(column: Any) -> Any:
    """Return an array of whole numbers with a type that int64 holds, and anything else as None."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf" or not len(column):
        return None
    if np.can_cast(column.dtype, np.int64):
        return column
    with np.errstate(invalid="ignore"):
        integers = column.astype(np.int64)
    return integers if np.array_equal(integers, column) else None


def _number_integers(columns: list[Any]) -> Numbered:
    low = min(int(column.min()) for column in columns)
    high = max(int(column.max()) for column in columns)
    coded = [np.empty(len(column), np.uint32) for column in columns]
    if high - low < min(4 * len(columns[0]) + 1024, 2**32):
        present = np.zeros(high - low + 1, bool)
        for values, codes in _pieces(columns, coded):
            _mark(values, low, present, codes)
        names = np.flatnonzero(present) + low
        if len(names) == len(present):
            return names, coded
        positions = present.cumsum(dtype=np.uint32) - np.uint32(1)
        return names, [positions[codes] for codes in coded]
    names = _distinct(np.concatenate([_distinct(values) for values, _ in _pieces(columns, coded)]))
    table = np.full(2 ** (2 * len(names)).bit_length(), -1, np.int32)
    for start in range(0, len(names), SLICE):
        piece = names[start : start + SLICE]
        _look_up(piece, names, table, start, np.empty(len(piece), np.uint32))
    for values, codes in _pieces(columns, coded):
        _look_up(values, names, table, 0, codes)
    return names, coded


def _pieces(columns: list[Any], coded: list[Nodes]) -> Iterator[tuple[NDArray[np.int64], Nodes]]:
    step = OBJECT_SLICE
    for column, codes in zip(columns, coded, strict=True):
        for start in range(0, len(column), step):
            yield column[start : start + step].astype(np.int64), codes[start : start + step]


def _distinct(values: NDArray[np.int64]) -> NDArray[np.int64]:
    values.sort()  # several times as fast as numpy.unique, which hashes
    return values.compress(np.append(True, values[1:] != values[:-1]))


@kernel
def _mark(values: NDArray[np.int64], low: int, present: NDArray[np.bool_], codes: Nodes) -> None:
    for row in range(len(values)):
        codes[row] = values[row] - low
        present[codes[row]] = True


@kernel
def _look_up(values: Names, names: Names, table: Any, first: int, codes: Nodes) -> None:
    """Find values in a hash table of positions. A new one is entered as `first` plus its row."""
    mask = np.uint64(len(table) - 1)
    for row in range(len(values)):
        mixed = np.uint64(values[row]) * _SCRAMBLER
        slot = ((mixed ^ (mixed >> np.uint64(32))) * _SCRAMBLER >> np.uint64(32)) & mask
        while table[slot] >= 0 and names[table[slot]] != values[row]:
            slot = (slot + np.uint64(1)) & mask
        if table[slot] < 0:
            table[slot] = first + row
        codes[row] = table[slot]
