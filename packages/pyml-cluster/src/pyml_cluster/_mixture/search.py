"""The burn-in: moves of whole clusters, which Gibbs sampling would take ages to make row by row.

A split is judged by the probability of all the ways in which it could part its rows. That of one
way alone would count against clusters that overlap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyml_cluster._centres.assignment import Labels
from pyml_cluster._centres.lloyd import Lloyd
from pyml_cluster._centres.seeding import spread_seeds
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._mixture.gibbs import Chain
from pyml_cluster._mixture.moments import Moments, compacted
from pyml_cluster._mixture.prior import Prior, PriorWishes

_LEAST_MARGIN, _MARGIN_PER_PARAMETER = 2.0, 0.1
_MOST_ROUNDS = 12
_UNCHANGED = 0.1  # of a cluster's size
_MOST_FIRST_CLUSTERS = 256
_ROWS_PER_FIRST_CLUSTER = 3
_SETTLING_SWEEPS = 4
_SPLIT_SWEEPS = 8
_LLOYD_ITERATIONS = 10
_RENEWED_EVERY = 25  # sweeps; it clears the rounding that updates leave behind


class Draw(NamedTuple):
    """A partition, the prior that it was drawn under, and the course of the sampling."""

    labels: Labels
    prior: Prior
    log_posteriors: Floats
    counts: list[int]


def sample_partition(
    rows: Floats,
    wishes: PriorWishes,
    sweeps: int,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> Draw:
    """Burn in, sample, and return the likeliest partition that came up, less its splinters."""
    chain = _burnt_in(rows, wishes, rng)
    standings, best, highest = [], chain.labels, -np.inf
    for sweep in range(1, sweeps + 1):
        chain.sweep(rng)
        if sweep % _RENEWED_EVERY == 0:
            chain.renew()
        standings.append(chain.standing())
        if standings[-1][0] > highest:
            best, highest = chain.labels.copy(), standings[-1][0]
        advance(1)
    values, counts = zip(*standings, strict=True)
    chain.labels = best
    return Draw(_merged(chain), chain.prior, np.array(values), list(counts))


def _burnt_in(rows: Floats, wishes: PriorWishes, rng: np.random.Generator) -> Chain:
    def chain_from(labels: Labels) -> Chain:
        return Chain(rows, labels, wishes.fitted(Moments.of(rows, *compacted(labels)))[0])

    labels, tried = _first_partition(rows, wishes, rng), np.zeros(len(rows))
    for _ in range(_MOST_ROUNDS):
        chain = chain_from(labels)
        count = labels.max()
        for _ in range(_SETTLING_SWEEPS):
            chain.sweep(rng)
        merged = _merged(chain)
        labels = _split(rows, merged, tried, wishes.loosened(chain.prior), rng)
        if labels.max() == merged.max() >= count:
            break
    return chain_from(labels)


def _k_means(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Labels, int]:
    weights = np.ones(len(rows))
    seeds = spread_seeds(rows, weights, count, False, rng)
    return compacted(Lloyd(rows, weights).run(seeds, _LLOYD_ITERATIONS, 0.0).labels)


def _first_partition(rows: Floats, wishes: PriorWishes, rng: np.random.Generator) -> Labels:
    """Return the likeliest of k-means' partitions into 1, 2, 3, 4, 6, 9 ... clusters.

    Splits alone would miss many even clusters, of which no one split gains anything.
    """
    best = np.zeros(len(rows), np.int32)
    highest, count = wishes.fitted(Moments.of(rows, best, 1))[1], 2
    most = len(rows) // max(_ROWS_PER_FIRST_CLUSTER, rows.shape[1] // 4)
    most = min(most, _MOST_FIRST_CLUSTERS, int(2 * len(rows) ** 0.5))
    while count <= most:
        labels, found = _k_means(rows, count, rng)
        if (evidence := wishes.fitted(Moments.of(rows, labels, found))[1]) > highest:
            best, highest = labels, evidence
        count += max(1, count // 2)
    return best


def _margin(prior: Prior) -> float:
    """Return the log odds that a cluster needs in order to stay apart.

    A prior that was fitted to the data flatters small clusters, the more so the more they learn.
    """
    columns = len(prior.mean)
    return _LEAST_MARGIN + _MARGIN_PER_PARAMETER * columns * (columns + 3) / 2


def _merged(chain: Chain) -> Labels:
    """Join clusters pair by pair into one tree, and keep its likeliest cut.

    A cluster in three pieces is thus made whole even where no two of them belong together.
    """
    overlaps, prior = chain.overlaps(), chain.prior
    count = len(overlaps)
    moments = Moments.of(chain.rows, chain.labels, count)
    evidence, gains = prior.evidence(moments), np.full((count, count), -np.inf)

    def judge(a: int, others: Labels) -> None:
        joined = prior.evidence(moments.take([a]).joined(moments.take(others)))
        gain = joined - evidence[a] - evidence[others] + overlaps[a, others] + _margin(prior)
        gains[a, others] = gains[others, a] = gain

    roots = np.arange(count, dtype=np.int32)
    for a in range(1, count):
        judge(a, roots[:a])
    owners, as_one, at_best = roots.copy(), np.zeros(count), np.zeros(count)
    for _ in range(count - 1):
        a, b = map(int, np.unravel_index(gains.argmax(), gains.shape))
        roots[roots == b] = a
        as_one[a] += as_one[b] + gains[a, b]
        at_best[a] += at_best[b]
        if as_one[a] > at_best[a]:
            at_best[a], owners[roots == a] = as_one[a], a
        union = moments.take([a]).joined(moments.take([b]))
        for field, value in zip(moments, union, strict=True):
            field[a] = value[0]
        evidence[a] = prior.evidence(union)[0]
        overlaps[a] = overlaps[:, a] = overlaps[a] + overlaps[b]
        gains[b] = gains[:, b] = -np.inf
        judge(a, np.unique(roots[roots != a]))
    return compacted(owners[chain.labels])[0]


def _split(
    rows: Floats, labels: Labels, tried: Floats, prior: Prior, rng: np.random.Generator
) -> Labels:
    """Return the labels after trying to split each cluster in two.

    `tried` keeps the size at which each row's cluster was last tried, to spare it a repeat.
    """
    labels, sizes = labels.copy(), np.bincount(labels)
    count = len(sizes)
    for members in np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1]):
        if len(members) < 4 or np.abs(tried[members] / len(members) - 1).mean() < _UNCHANGED:
            continue
        tried[members] = len(members)
        if (sides := _halves(rows[members], prior, rng)) is not None:
            labels[members[sides > 0]] = count
            count += 1
    return labels


def _halves(rows: Floats, prior: Prior, rng: np.random.Generator) -> Labels | None:
    """Return each row's side, 0 or 1, if two clusters are likelier than one."""
    whole = Moments.of(rows, np.zeros(len(rows), np.int32), 1)
    needed = prior.evidence(whole)[0] + _margin(prior)

    def gain(sides: Labels) -> float:
        return float(prior.evidence(Moments.of(rows, sides, 2)).sum() - needed)

    # k-means would cut across two long clusters that lie side by side, unless they are made round.
    variances, axes = np.linalg.eigh(prior.updated(whole)[1][0])
    rounded = rows @ (axes / np.sqrt(np.maximum(variances, variances[-1] * 1e-15)))
    rounded -= rounded.mean(axis=0)
    # Two humps have shorter tails than one, so also cut where the fourth moment is least.
    tails = (rounded * np.square(rounded).sum(axis=1, keepdims=True)).T @ rounded
    starts = [compacted(1 * (rounded @ np.linalg.eigh(tails)[1][:, 0] > 0))]
    starts += [_k_means(points, 2, rng) for points in (rows, rounded)]
    judged = [(gain(sides), sides) for sides, found in starts if found == 2]
    if not judged:
        return None
    gained, sides = max(judged, key=lambda pair: pair[0])
    if gained > 0:
        return sides
    chain = Chain(rows, sides, prior, is_closed=True)
    for _ in range(_SPLIT_SWEEPS):
        chain.sweep(rng)
    overlaps = chain.overlaps()
    return chain.labels if len(overlaps) == 2 and gain(chain.labels) > overlaps[0, 1] else None
