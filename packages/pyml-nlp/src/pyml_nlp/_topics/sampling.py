"""A whole run of the sampler: a search for the topics, and then an average over the last sweeps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.progress import progress
from pyml_nlp._topics.chain import MOST_TOPICS, Chain

_FIRST_SPLIT = 6
_SHORTEST_ROUND = 14  # sweeps from one split to the next
_SETTLING = 8  # sweeps from a split to the first merge
_BETWEEN_MERGES = 2
_BETWEEN_BETAS = 3
_LAST_MERGES = 3  # few, because with no sweep between them, each makes the next more likely
_SWEEPS_AT_FIRST_ALPHA = 4  # learnt from a random start, it would grow and blur the topics


class Estimate(NamedTuple):
    """Means over the last sweeps. Topics are in falling order of `shares`."""

    word_counts: NDArray[np.float64]
    weights: NDArray[np.float64]
    shares: NDArray[np.float64]
    alpha: float
    gamma: float


def sample(chain: Chain, sweeps: int, learn_alpha: bool, learn_gamma: bool) -> Estimate:
    """Moving one token at a time, a chain hardly ever parts two topics, or joins two copies.

    So during the burn-in, rounds of splitting and merging do that for it.
    """
    kept = max(1, sweeps // 5)
    burn_in, wanted = sweeps - kept, len(chain.used) if chain.fixed else None
    period = max(_SHORTEST_ROUND, burn_in // 8)
    # The last split leaves time for merging, but even a short run has one.
    last_split = max(burn_in - 2 * period, min(burn_in - 4, _FIRST_SPLIT))
    splits = range(_FIRST_SPLIT, last_split + 1, period)
    next_merge, beta = None, chain.beta
    with progress(sweeps, "sampling", "sweeps") as advance:
        for sweep in range(burn_in):
            if not wanted and sweep % _BETWEEN_BETAS == 0:
                chain.suit_beta(beta)
            if sweep == next_merge:
                next_merge = sweep + _BETWEEN_MERGES if chain.merge(wanted) else None
            if sweep in splits and (wanted or 2 * len(chain.used) <= MOST_TOPICS):
                while wanted and chain.merge(wanted):
                    pass
                chain.split()
                next_merge = sweep + _SETTLING
            chain.sweep(learn_alpha and sweep >= _SWEEPS_AT_FIRST_ALPHA, learn_gamma)
            advance(1)
        for _ in range((wanted or _LAST_MERGES) if splits else 0):
            if not chain.merge(wanted, is_last=True):
                break
        for _ in range(_LAST_MERGES if splits and not wanted else 0):
            if not chain.dissolve():
                break
        chain.beta = beta
        chain.stop_growing()
        counts, means = np.zeros(chain.state.word_counts.shape), []
        for _ in range(kept):
            chain.sweep(learn_alpha, learn_gamma)
            counts += chain.state.word_counts
            means.append((chain.weights, chain.shares(), chain.alpha, chain.gamma))
            advance(1)
    weights, shares, alpha, gamma = (np.mean(each, axis=0) for each in zip(*means, strict=True))
    order = chain.used[np.argsort(-shares[chain.used], kind="stable")]
    weights, shares = (each[order] / each[order].sum() for each in (weights, shares))
    return Estimate(counts.T[order] / kept, weights, shares, float(alpha), float(gamma))
