"""Telling the forms of input apart, and reading the plainest: an iterable of baskets."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pyml_array.checks import is_sparse
from pyml_array.errors import InputError
from pyml_array.schema import is_frame
from pyml_trees._itemsets.baskets import Ints, Lists, Purchases, check_size
from pyml_trees._itemsets.matrices import read_dense, read_sparse
from pyml_trees._itemsets.tables import read_frame

_PLAIN_BASKETS = frozenset({list, tuple, set, frozenset})
_ZEROS = frozenset({0, "0"})
_FLAGS = _ZEROS | {1, "1"}
_BATCH = 2**16  # items that are numbered in one go
_FORMS = "baskets such as [['tea', 'milk'], ['tea']], a data frame or a 0/1 matrix"


def read_purchases(transactions: Any, key: object, item: object) -> Purchases:
    """Read baskets, a table or a 0/1 matrix."""
    if is_frame(transactions):
        return read_frame(transactions, key, item)
    kind = type(transactions).__name__
    if key is not None or item is not None:
        raise InputError(f"key and item name columns of a data frame, but transactions is a {kind}")
    if is_sparse(transactions):
        return read_sparse(transactions)
    if isinstance(transactions, np.ndarray) and transactions.dtype.kind in "biufc":
        return read_dense(transactions)
    if isinstance(transactions, Mapping):
        raise InputError(
            f"transactions is a {kind}. Pass its values() if they are baskets, or make it a "
            "data frame if they are columns"
        )
    if isinstance(transactions, str | bytes | os.PathLike):
        raise InputError(f"transactions must be {_FORMS}. Read a file with read_table first")
    try:
        baskets = iter(transactions)
    except TypeError:
        raise InputError(f"transactions must be {_FORMS}, got a {kind}") from None
    return _read_baskets(baskets)


def _read_baskets(baskets: Iterable[Any]) -> Purchases:
    codes: dict[Any, int] = defaultdict(itertools.count().__next__)
    batches, starts, numbered = [], [0], 0
    batch: list[Any] = []
    for basket in baskets:
        batch += basket if type(basket) in _PLAIN_BASKETS else _items(basket, len(starts) - 1)
        starts.append(numbered + len(batch))
        if len(batch) > _BATCH:
            batches.append(_numbered(batch, codes))
            batch, numbered = [], starts[-1]
    lists = Lists(np.array(starts, np.int64), np.concatenate([*batches, _numbered(batch, codes)]))
    check_size(len(starts) - 1, len(codes))
    names = [None if _is_missing(name) else name for name in codes]
    if _looks_like_matrix(lists, names):
        raise InputError(
            "transactions has equally long rows of zeros or ones, which could be a matrix or "
            "baskets. Pass numpy.array(rows, dtype=float) for a matrix, or sets for baskets"
        )
    return Purchases(len(starts) - 1, names, lists)


def _items(basket: Any, position: int) -> Iterable[Any]:
    if isinstance(basket, str | bytes | bytearray):
        raise InputError(
            f"basket {position} is the single string {basket[:40]!r}. Split it into a list of "
            "items, or put it in a list if it is one item"
        )
    if isinstance(basket, Mapping):
        raise InputError(
            f"basket {position} is a {type(basket).__name__}. Pass its keys(), values() or "
            "items(), whichever are the items"
        )
    if is_frame(basket) or is_sparse(basket):
        raise InputError(f"basket {position} is a table. Pass one whole table or matrix instead")
    try:
        items: Iterable[Any] = basket.tolist() if isinstance(basket, np.ndarray) else basket
        return iter(items)
    except TypeError:
        raise InputError(
            f"basket {position} is {basket!r:.40}, not a collection of items. An empty basket is []"
        ) from None


def _numbered(items: list[Any], codes: dict[Any, int]) -> Ints:
    try:
        return np.fromiter(map(codes.__getitem__, items), np.int32, len(items))
    except TypeError as error:
        raise InputError(
            f"items must be hashable, as strings, numbers and tuples are ({error})"
        ) from None


def _is_missing(name: Any) -> bool:
    if isinstance(name, str):
        return not name.strip()
    try:
        return name is None or bool(name != name)
    except TypeError:  # pandas.NA
        return True


def _looks_like_matrix(lists: Lists, names: list[Any]) -> bool:
    """Whether these are equally long rows of truth values, of 0 and 1, or mostly of zeros."""
    lengths = np.diff(lists.starts)
    if lengths.min() < lengths.max() or all(name is None for name in names):
        return False
    rows = lists.values.reshape(len(lengths), -1)
    if all(name is None or name in _FLAGS for name in names):
        rows = np.sort(rows)
        repeats = bool((rows[:, 1:] == rows[:, :-1]).any())
        return repeats or any(isinstance(name, bool | np.bool_) for name in names)
    is_zero = np.array([name in _ZEROS for name in names])
    return rows.shape[1] > 2 and bool(is_zero[rows].mean() > 0.5)
