"""Finding the columns that follow from others, in a table whose unit is each column's rounding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, qr, solve_triangular

from pyml_data._linear.design import Floats

Indices = NDArray[np.intp]


class Pivoted(NamedTuple):
    """A QR decomposition with a row for each independent column.

    Attributes:
        order: The columns of `triangle`, with the independent ones first.
        inverse: That of their part of `triangle`.
        targets: Q' times the targets.
    """

    order: Indices
    triangle: Floats
    inverse: Floats
    targets: Floats


class Group(NamedTuple):
    """The `dependent` columns are the `basic` ones times `shares`. Both are places in `order`.

    Attributes:
        slack: How far rounding may keep each dependent column from that.
    """

    basic: Indices
    dependent: Indices
    shares: Floats
    slack: Floats


def pivoted(table: Floats, targets: Floats) -> Pivoted:
    """Unlike an SVD, this keeps each column's error in proportion to its own length."""
    factors: Any = qr(table, mode="economic", pivoting=True)
    basis, triangle, order = factors
    rank = int(np.cumprod(np.abs(triangle.diagonal()) > 1).sum())
    inverse = lapack.dtrtri(triangle[:rank, :rank])[0] if rank else np.zeros((0, 0))
    # What is new in a column must also exceed the rounding of those that explain the rest.
    rank = int(np.cumprod(np.square(inverse).sum(axis=0) < 1).sum())
    return Pivoted(order, triangle[:rank], inverse[:rank, :rank], basis[:, :rank].T @ targets)


def groups(factored: Pivoted) -> Iterator[Group]:
    """Yield the sets of columns that depend on each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rank, columns = factored.triangle.shape
    if rank == columns:
        return
    triangle = factored.triangle[:, :rank]
    shares = solve_triangular(triangle, factored.triangle[:, rank:])
    slack = np.sqrt(1 + np.square(shares).sum(axis=0))
    matters = np.abs(shares) > np.outer(np.linalg.norm(factored.inverse, axis=1), slack)
    # Of nearly equal columns each can be spared, but not all.
    is_short = np.linalg.norm(triangle @ (shares * ~matters), axis=0) > 4 * slack
    matters |= is_short & (np.abs(shares) * np.linalg.norm(triangle, axis=0)[:, np.newaxis] > slack)
    shares *= matters
    basic, dependent = np.nonzero(matters)
    links = coo_array((np.ones(len(basic)), (basic, rank + dependent)), (columns, columns))
    labels = connected_components(links, directed=False)[1]
    for label in np.unique(labels[rank:]):
        basic, own = np.flatnonzero(labels[:rank] == label), np.flatnonzero(labels[rank:] == label)
        yield Group(basic, rank + own, shares[np.ix_(basic, own)], slack[own])
