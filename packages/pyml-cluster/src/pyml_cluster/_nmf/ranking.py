"""The strongest entries of factors, by name."""

from typing import Any, TypeAlias

import numpy as np

from pyml_array.errors import InputError
from pyml_array.parameters import whole
from pyml_cluster._algebra.products import Floats

Ranking: TypeAlias = list[tuple[Any, float]]


def strongest(factors: Floats, count: object, names: Any) -> list[Ranking]:
    """Return up to `count` (name, weight) pairs for each row, leaving out weights of 0."""
    names, count = listed_names(names, factors.shape[1], "names"), whole(count, "count", 1)
    orders = np.argsort(-factors, axis=1, kind="stable")[:, :count].tolist()
    return [
        [(names[i], float(row[i])) for i in order if row[i] > 0]
        for row, order in zip(factors, orders, strict=True)
    ]


def listed_names(names: Any, size: int, argument: str) -> list[Any]:
    """Return a name for each of `size` items. By default they are numbered."""
    if names is None:
        return list(range(size))
    if isinstance(names, dict):  # a vocabulary, from each name to its number
        if set(names.values()) == set(range(size)):
            return sorted(names, key=names.__getitem__)
    elif np.iterable(names) and not isinstance(names, str):
        listed = list(names.tolist() if hasattr(names, "tolist") else names)
        if len(listed) == size:
            return listed
    raise InputError(f"{argument} must hold {size:,} names, or map each to its number")


def row_names(X: Any) -> Any:
    """Return the index of a pandas frame, and None for anything else."""
    return getattr(X, "index", None) if hasattr(X, "columns") else None
