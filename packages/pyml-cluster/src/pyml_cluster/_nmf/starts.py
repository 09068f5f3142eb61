"""The factors that NMF starts from, scaled as in `Data`, each with a row per component."""

import numpy as np

from pyml_cluster._algebra.krylov import leading_eigenpairs
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._algebra.scatter import gram
from pyml_cluster._nmf.data import Data
from pyml_cluster._nmf.sides import Side

_PASSES = 6
_SPARE = 4
_FAINT = 1 / 50  # of the first singular value
_DOMINANT = 0.99  # of the sum of squares


def random_start(data: Data, count: int, rng: np.random.Generator) -> list[Floats]:
    """Return factors whose product is of the data's size."""
    size = np.sqrt(data.total / np.prod(data.shape, dtype=float) / count)
    return [size * np.abs(rng.standard_normal((count, items))) for items in data.shape]


def singular_start(
    data: Data, sides: list[Side], count: int, init: str, rng: np.random.Generator
) -> list[Floats]:
    """Return the larger half of each singular pair (Boutsidis and Gallopoulos, 2008).

    "nndsvda" and "nndsvdar" fill the zeros in.
    """
    pair = _singular_pairs(sides, count, rng)
    halves = [[np.maximum(sign * vectors, 0) for vectors in pair] for sign in (1, -1)]
    lengths = np.array([[np.sqrt(np.square(v).sum(axis=1)) for v in half] for half in halves])
    positive = lengths[0].prod(axis=0) >= lengths[1].prod(axis=0)
    chosen = np.where(positive, lengths[0], lengths[1])
    scales = np.sqrt(chosen.prod(axis=0)) / np.maximum(chosen, np.finfo(float).tiny)
    mean = data.total / np.prod(data.shape, dtype=float)
    # The data's own mean is the usual fill, but it is out of proportion for large or tiny data.
    factors, fill = [], np.clip(mean * data.unit, mean, np.sqrt(mean))
    is_faint = chosen.prod(axis=0)[:, np.newaxis] < _FAINT * chosen.prod(axis=0).max()
    for up, down, scale in zip(*halves, scales, strict=True):
        factor = np.where(positive[:, np.newaxis], up, down) * scale[:, np.newaxis]
        empty = factor < 1e-7 * factor.max()
        # A fill that suits the first component would drown one that is far weaker.
        fills = np.where(is_faint, np.minimum(fill, factor.mean(axis=1, keepdims=True)), fill)
        if init == "nndsvdar":
            noise = np.abs(rng.standard_normal(np.count_nonzero(empty)))
            factor[empty] = np.broadcast_to(fills / 100, empty.shape)[empty] * noise
        else:
            np.copyto(factor, fills if init == "nndsvda" else 0, where=empty)
        factors.append(factor)
    return factors


def excesses(own: Floats, other: Floats) -> Floats:
    """Return by how much each item of a factor is too large, if a few dwarf all the rest; else 1.

    Both factors have a row for each component.
    """
    squares = np.einsum("ij,ji->i", product(own.T, gram(other.T)), own)
    ordered = np.sort(squares[squares > 0])[::-1]
    few = min(len(own), len(ordered) // 2)
    if not few or ordered[:few].sum() < _DOMINANT * ordered.sum():
        return np.ones(len(squares))
    return np.sqrt(np.maximum(squares / ordered[few], 1))  # type: ignore[no-any-return]


def _singular_pairs(sides: list[Side], count: int, rng: np.random.Generator) -> list[Floats]:
    """Return rough left and right singular vectors; those of the longer side carry the values."""
    short, long = sorted(sides, key=lambda side: side.items)

    def apply(block: Floats) -> Floats:
        return short.times(long.times(short.factor(block.T)))[:, : short.items].T.astype(float)

    vectors = leading_eigenpairs(
        apply, (short.items, count), rng, 1e-3, _PASSES, count + _SPARE
    ).vectors.T
    mapped = long.times(short.factor(vectors))[:, : long.items].astype(float)
    return [vectors, mapped] if short is sides[0] else [mapped, vectors]
