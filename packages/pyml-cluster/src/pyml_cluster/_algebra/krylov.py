"""A few eigenvectors of a large symmetric matrix, of which only products are needed."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyml_array.memory import require_memory
from pyml_cluster._algebra.lapack import eigenpairs, one_blas_thread
from pyml_cluster._algebra.products import Floats, product

Operator = Callable[[Floats], Floats]
_BLOCKS = 6  # in the basis, besides twice the wanted vectors
_CHECKED_EVERY = 3  # passes, where blocks are narrow
_ROUNDING = 1e-14  # of a residual, beside the largest eigenvalue


class Eigenpairs(NamedTuple):
    """Eigenvalues, largest first, and a column of `vectors` for each."""

    values: Floats
    vectors: Floats
    converged: bool = True


def leading_eigenpairs(
    apply: Operator,
    shape: tuple[int, int],
    rng: np.random.Generator,
    tolerance: float,
    passes: int,
    width: int,
) -> Eigenpairs:
    """Return the largest eigenpairs, whose vectors have `shape`, by restarted block Lanczos.

    It calls `apply` up to `passes` times on `width` columns, and stops once each residual is
    within `tolerance` of its eigenvalue. Narrow blocks need the fewest columns in all.
    """
    size, count = shape
    room = min(size, 2 * count + _BLOCKS * width)
    job = f"Finding {count:,} eigenvectors of length {size:,}"
    require_memory(32 * size * room, job, "Ask for fewer.")
    if room + width >= size:
        values, vectors = eigenpairs(apply(np.eye(size)), count)
        return Eigenpairs(values[:count], vectors[:, :count])
    with one_blas_thread(min(room, passes * width)):
        found = _lanczos(apply, np.empty((size, room)), count, rng, tolerance, passes, width)
    # A block finds no more copies of an eigenvalue than it is wide.
    values = found.values[np.abs(found.values) > _ROUNDING * np.abs(found.values).max()]
    if width < count and np.isclose(values[width - 1 :], values[: 1 - width], 1e-6, 0).any():
        return leading_eigenpairs(apply, shape, rng, tolerance, passes, count)
    return found


def _lanczos(
    apply: Operator,
    basis: Floats,
    count: int,
    rng: np.random.Generator,
    tolerance: float,
    passes: int,
    width: int,
) -> Eigenpairs:
    size, room = basis.shape
    projected, used = np.zeros((room, room)), 0
    block = orthonormal(rng.random((size, width)) - 0.5, basis[:, :0], rng)
    for step in itertools.count(1):
        new, used = slice(used, used + width), used + width
        basis[:, new], mapped = block, apply(block)
        overlaps = product(basis[:, :used].T, mapped)
        projected[new, :used] = overlaps.T
        rest, is_full = mapped - product(basis[:, :used], overlaps), used + width > room
        if used >= count and (is_full or width >= count or step % _CHECKED_EVERY == 0):
            values, turns = eigenpairs(projected[:used, :used])
            # Only the last block's part of a vector leads out of the basis.
            last = turns[new, :count]
            squares = np.einsum("ik,ij,jk->k", last, product(rest.T, rest), last)
            allowed = tolerance * np.abs(values[:count]) + _ROUNDING * np.abs(values).max()
            if (converged := bool(np.all(squares <= allowed**2))) or step >= passes:
                break
        block = orthonormal(_whitened(_unit(rest), rng)[0], basis[:, :used], rng)
        if is_full:
            kept = count + (room - count) // 3
            basis[:, :kept], used = product(basis[:, :used], turns[:, :kept]), kept
            projected[:kept, :kept] = np.diag(values[:kept])
    return Eigenpairs(values[:count], product(basis[:, :used], turns[:, :count]), converged)


def orthonormal(block: Floats, basis: Floats, rng: np.random.Generator) -> Floats:
    """Return orthonormal columns that span what `block` adds to an orthonormal `basis`.

    Where it adds too little, random directions fill in.
    """
    block, is_exact = _unit(block), False
    while not is_exact:
        block, is_exact = _whitened(without(block, basis), rng)
    return block


def _whitened(block: Floats, rng: np.random.Generator) -> tuple[Floats, bool]:
    """Return about orthonormal columns for ones of length up to 1, and whether they are exactly."""
    values, turns = eigenpairs(product(block.T, block))
    lost = values < 1e-14 * max(values[0], 1e-10)
    block = product(block, turns / np.sqrt(np.where(lost, 1, values)))
    block[:, lost] = rng.normal(0, len(block) ** -0.5, (len(block), lost.sum()))
    return block, values[-1] > 0.1


def _unit(block: Floats) -> Floats:
    return block / np.maximum(column_norms(block), np.finfo(float).tiny)


def without(block: Floats, basis: Floats) -> Floats:
    """Return the part of each column that is at right angles to an orthonormal `basis`."""
    return block - product(basis, product(basis.T, block)) if basis.size else block


def column_norms(block: Floats) -> Floats:
    """Return each column's length."""
    return np.sqrt(np.einsum("ij,ij->j", block, block))  # type: ignore[no-any-return]
