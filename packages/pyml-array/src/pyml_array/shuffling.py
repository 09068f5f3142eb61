"""Shuffling row numbers, fast enough to do before every epoch of a small network."""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel

_MOST_ROWS = 2**24  # up to here, scaling 40 random bits to a row is even to 1 part in 65,536


def shuffle(order: NDArray[np.int64], seed: int) -> None:
    """Put `order` in a random order, given a seed from 0 to below 2**63."""
    if len(order) > _MOST_ROWS:
        np.random.default_rng(seed).shuffle(order)
    else:
        _fisher_yates(order, seed)


@inlined
def random_bits(seed: int, position: int) -> np.uint64:
    """Return word number `position` of the SplitMix64 generator's stream. Use its high bits."""
    state = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@inlined
def random_below(seed: int, position: int, bound: int) -> int:
    """Return a number from 0 to below `bound`, which is far below 2**32."""
    bits = random_bits(seed, position) >> np.uint64(32)
    return int(np.int64((bits * np.uint64(bound)) >> np.uint64(32)))


@kernel
def _fisher_yates(order: NDArray[np.int64], seed: int) -> None:
    for i in range(len(order) - 1, 0, -1):
        bits = random_bits(seed, len(order) - i)
        j = ((bits >> np.uint64(24)) * np.uint64(i + 1)) >> np.uint64(40)
        order[i], order[j] = order[j], order[i]
