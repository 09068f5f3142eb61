"""Choosing how many components to keep, from the variances along all of them."""

import numpy as np

from pyml_cluster._algebra.products import Floats

_NO_VARIANCE = 1e-24  # beside the first component's


def count_for_share(variances: Floats, share: float) -> int:
    """Return the fewest components whose share of the variance reaches `share`.

    >>> count_for_share(np.array([0.7, 0.1, 0.1, 0.1]), 0.8)
    2
    """
    summed = np.cumsum(variances)
    return int(np.searchsorted(summed, (share - 1e-14) * summed[-1])) + 1


def likeliest_count(variances: Floats, rows: int) -> int:
    """Return the count with the most evidence, by Minka's Laplace approximation (2000)."""
    from scipy.special import gammaln

    size = len(variances)
    rank = int(np.count_nonzero(variances > _NO_VARIANCE * variances[0]))
    if rank < max(size, 2) or size == 1:
        return max(rank, 1)  # with no noise at all, the evidence is infinite
    variances = variances / variances[0]
    counts = np.arange(1, size)
    noise = np.cumsum(variances[::-1])[-2::-1] / (size - counts)
    halves = (size - counts + 1) / 2
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    fit = -rows / 2 * (np.cumsum(np.log(variances[:-1])) + (size - counts) * np.log(noise))
    angles = size * counts - counts * (counts + 1) / 2

    def logs(gaps: Floats) -> float:
        return float(np.log(np.maximum(gaps, np.finfo(float).tiny)).sum())

    inverse = 1 / variances
    settled = [
        logs(variances[i] - variances[i + 1 :]) + logs(inverse[i] - inverse[:i])
        for i in range(size - 1)
    ]
    beside_noise = [(size - k) * logs(1 / noise[k - 1] - inverse[:k]) for k in counts]
    curvature = np.cumsum(settled) + beside_noise + angles * np.log(rows)
    volume = (angles + counts) / 2 * np.log(2 * np.pi) - curvature / 2 - counts / 2 * np.log(rows)
    return int(counts[np.argmax(prior + fit + volume)])
