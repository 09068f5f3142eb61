"""A few eigenvectors of a large symmetric matrix, of which only products are needed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyml_array.memory import require_memory
from pyml_cluster._algebra.lapack import eigenpairs, one_blas_thread
from pyml_cluster._algebra.products import Floats, product

Operator = Callable[[Floats], Floats]
_BLOCKS = 5  # in the basis, before it is cut back to two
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
    spare: int = 6,
    noise: float = 0.0,
) -> Eigenpairs:
    """Return the largest eigenpairs, whose vectors have `shape`, by restarted block Lanczos.

    It calls `apply` up to `passes` times, with `spare` more columns than are wanted, and stops
    once each residual is within `tolerance` of its eigenvalue, plus `noise` times its root.
    """
    size, count = shape
    width = count + spare
    room = min(size, _BLOCKS * width)
    job = f"Finding {count:,} eigenvectors of length {size:,}"
    require_memory(32 * size * room, job, "Ask for fewer.")
    if room == size:
        values, vectors = eigenpairs(apply(np.eye(size)), count)
        return Eigenpairs(values[:count], vectors[:, :count])
    basis, images = np.empty((2, size, room))
    projected, used = np.zeros((room, room)), 0
    block = rng.random((size, width)) - 0.5
    with one_blas_thread(room):
        for _ in range(passes):
            block = orthonormal(block, basis[:, :used], rng)
            new, used = slice(used, used + block.shape[1]), used + block.shape[1]
            basis[:, new], images[:, new] = block, apply(block)
            projected[new, :used] = product(basis[:, :used].T, images[:, new]).T
            values, turns = eigenpairs(projected[:used, :used])
            kept = 2 * width if used + width > room else width
            vectors = product(basis[:, :used], turns[:, :kept])
            mapped = product(images[:, :used], turns[:, :kept])
            residuals = mapped[:, :width] - vectors[:, :width] * values[:width]
            allowed = tolerance * np.abs(values[:width]) + _ROUNDING * np.abs(values).max()
            unsettled = column_norms(residuals) > allowed + noise * np.abs(values[:width]) ** 0.5
            if not unsettled[:count].any():
                break
            block = residuals[:, unsettled]
            if kept > width:
                basis[:, :kept], images[:, :kept], used = vectors, mapped, kept
                projected[:kept, :kept] = np.diag(values[:kept])
    return Eigenpairs(values[:count], vectors[:, :count], not unsettled[:count].any())


def orthonormal(block: Floats, basis: Floats, rng: np.random.Generator) -> Floats:
    """Return orthonormal columns that span what `block` adds to an orthonormal `basis`.

    Where it adds too little, random directions fill in.
    """
    block = block / np.maximum(column_norms(block), np.finfo(float).tiny)
    while True:
        block = without(block, basis)
        values, turns = eigenpairs(product(block.T, block))
        lost = values < 1e-14 * max(values[0], 1e-10)
        block = product(block, turns / np.sqrt(np.where(lost, 1, values)))
        if values[-1] > 0.1:
            return block
        block[:, lost] = rng.normal(0, len(block) ** -0.5, (len(block), lost.sum()))


def without(block: Floats, basis: Floats) -> Floats:
    """Return the part of each column that is at right angles to an orthonormal `basis`."""
    return block - product(basis, product(basis.T, block)) if basis.size else block


def column_norms(block: Floats) -> Floats:
    """Return each column's length."""
    return np.sqrt(np.einsum("ij,ij->j", block, block))  # type: ignore[no-any-return]
