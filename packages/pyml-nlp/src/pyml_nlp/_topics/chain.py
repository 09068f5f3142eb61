"""The state of the Gibbs sampler, and its moves."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.threads import parallel_for
from pyml_nlp._topics import sweeps
from pyml_nlp._topics.corpus import Corpus
from pyml_nlp._topics.merging import best_pairs, merging_gains
from pyml_nlp._topics.splitting import second_halves
from pyml_nlp._topics.strays import dissolving_gains

MOST_TOPICS = 1000
_SPARE_SLOTS = 4
_STRICT_DOUBT = 0.5
_SMALL_SHARE = 0.04
_LEAST_OWNED = 0.1  # the mean share of its words' tokens that a tiny topic must hold
_FLAT, _FLATTEST = 0.2, 1.0  # the range of betas that the search takes of its own accord
_LEAST_PRIOR = 1e-12  # keeps products clear of denormals
_CONCENTRATION_RATE = 0.1  # of the exponential prior of alpha and gamma


class Chain:
    """Topics live in slots. Unless their number is `fixed`, the empty slots stand for new ones.

    Attributes:
        weights: The corpus's weight of each slot, which Teh et al. call beta.
    """

    def __init__(
        self,
        corpus: Corpus,
        topics: int,
        fixed: bool,
        priors: tuple[float, float, float],
        rng: np.random.Generator,
    ) -> None:
        self.corpus, self.fixed, self.rng = corpus, fixed, rng
        self.alpha, self.beta, self.gamma = priors
        self._grows, self._initial, self._tables = not fixed, topics, 0
        self._lengths = np.unique(np.diff(corpus.starts), return_counts=True)
        self._distinct_words = np.count_nonzero(np.bincount(corpus.words))
        self._parts = len(corpus.word_cuts) - 1
        start = rng.integers(topics, size=len(corpus.words), dtype=np.int16)
        self.state = sweeps.Assignment(start, np.empty((0, 0), np.float32), np.empty(0, np.int64))
        self.weights = np.full(topics, 1 / topics)
        self._relabel(np.arange(topics))

    @property
    def used(self) -> NDArray[np.int64]:
        """The slots that hold a topic."""
        return np.arange(self._count) if self.fixed else np.flatnonzero(self.state.sizes)

    def sweep(self, learn_alpha: bool, learn_gamma: bool) -> None:
        """Draw every token's topic, then the tables, the concentrations and the weights."""
        prior, seed = self._prior(), self._seed()
        for turn in range(self._parts):
            sizes = [self.state.sizes.copy() for _ in range(self._parts)]
            parallel_for(self._parts, partial(self._resample, turn, prior, seed, sizes))
            self.state.sizes[:] = sum(sizes) - (self._parts - 1) * self.state.sizes
        tables, seed = [np.zeros(len(prior), np.int64) for _ in range(self._parts)], self._seed()
        parallel_for(
            self._parts,
            lambda part: sweeps.count_tables(
                self.corpus, self.state.topics, part, prior, seed, tables[part]
            ),
        )
        served = np.sum(tables, axis=0)
        self._tables = int(served.sum())
        if learn_alpha:
            self.alpha = self._concentration(self.alpha, served.sum(), *self._lengths)
        if learn_gamma:
            franchise = served.sum(keepdims=True), np.ones(1, np.int64)
            self.gamma = self._concentration(self.gamma, len(self.used), *franchise)
        self._draw_weights(served)

    def split(self) -> None:
        """Cut every topic in two."""
        slots = len(self.weights)
        self.state.topics[:] += second_halves(self.corpus, self.state, self.rng) * np.int16(slots)
        self.weights = np.tile(self.weights / 2, 2)
        self._keep(np.concatenate([self.used, self.used + slots]))

    def merge(self, wanted: int | None, is_last: bool = False) -> bool:
        """Join pairs that are better as one, or on the way to `wanted`. Says if there were any."""
        used = self.used
        if len(used) <= (wanted or 1):
            return False
        gains, doubts = merging_gains(self.corpus, self.state, used, self._prior(), self.beta)
        # The posterior is nearly indifferent to near-copies of a topic, so those that splitting
        # has added must earn their place. So must small ones at the end. Applied to all, that
        # test can fuse every weak topic.
        is_strict = not self.fixed and len(used) > self._initial
        is_small = self.state.sizes[used] < _SMALL_SHARE * len(self.corpus.words)
        is_tested = is_strict | (is_small & (is_last and not self.fixed))
        gains -= doubts * np.where(is_tested | is_tested[:, None], _STRICT_DOUBT, 1)
        fewest = self._initial if is_strict else wanted or 1
        pairs = best_pairs(gains, len(used) - fewest, forced=wanted is not None)
        if len(pairs):
            joined, labels = np.arange(len(used)), np.zeros(len(self.weights), np.int64)
            joined[pairs[:, 1]] = pairs[:, 0]
            labels[used] = np.unique(joined, return_inverse=True)[1]
            self._relabel(labels)
        return len(pairs) > 0

    def suit_beta(self, least: float) -> None:
        """Set `beta` to `least`, or higher if flat topics are better explained so.

        With too small a value, any random shard of a flat topic passes for a topic of its own.
        """
        from scipy.special import gammaln

        counts, sizes = self.state.word_counts, self.state.sizes[self.used, None]
        # Most cells are empty, so it goes by the tokens, which meet a count of c just c times.
        cells = counts.ravel()[self.corpus.words * np.int64(counts.shape[1]) + self.state.topics]
        met = np.bincount(cells.astype(np.int64))
        values, words = np.flatnonzero(met), self._distinct_words
        tried = np.geomspace(least, max(least, _FLATTEST), 24)
        heights = (met[values] // values) @ (gammaln(values[:, None] + tried) - gammaln(tried))
        heights -= (gammaln(sizes + words * tried) - gammaln(words * tried)).sum(0)
        best = float(tried[heights.argmax()])
        self.beta = best if best >= _FLAT else least

    def dissolve(self) -> bool:
        """Share out the small topics that don't earn their place. Says if there were any."""
        sizes, is_used = self.state.sizes, self.state.sizes > 0
        is_stray = is_used & (sizes < min(_SMALL_SHARE * len(self.corpus.words), sizes.max()))
        inherited = -self._tables * np.log1p(-self.weights * is_stray * (1 - 1e-9))
        # Two copies of a real topic could each stand in for the other. So the second test leaves
        # only those that have passed the first to take the tokens.
        for is_first in True, False:
            if not is_stray.any():
                return False
            roles = is_stray, is_used if is_first else is_used & ~is_stray
            gains, doubts, heirs = dissolving_gains(
                self.corpus, self.state, roles, self._prior(), self.beta
            )
            is_stray = is_stray & (gains + inherited > _STRICT_DOUBT * doubts)
        np.copyto(self.state.topics, heirs, where=is_stray[self.state.topics])
        self.weights = self.weights * ~is_stray / self.weights[~is_stray].sum()
        self._keep(np.flatnonzero(is_used & ~is_stray))
        return bool(is_stray.any())

    def stop_growing(self) -> None:
        """Drop stray topics and open no further one, so that each slot keeps its meaning.

        A Dirichlet process always carries a few passing topics, however large the corpus. They
        are tiny, and only borrow the words of others.
        """
        if not self._grows:
            return
        topics, counts, sizes = self.state
        tiny = np.flatnonzero(sizes < min(math.sqrt(len(topics)), sizes.max()))
        owned = (counts[:, tiny] ** 2 / np.maximum(counts.sum(1, keepdims=True), 1)).sum(0)
        is_kept = np.ones(len(sizes), bool)
        is_kept[tiny] = owned > _LEAST_OWNED * sizes[tiny]
        kept, strays = np.flatnonzero(is_kept), np.flatnonzero(~is_kept[topics])
        topics[strays] = kept[counts[self.corpus.words[strays]][:, kept].argmax(1)]
        self._grows = False
        self.weights = self.weights * is_kept / self.weights[kept].sum()
        self._keep(kept)

    def shares(self) -> NDArray[np.float64]:
        """Return each slot's share of a document, averaged over the documents."""
        lengths, repeats = self._lengths
        shares = self.alpha * self.weights * np.sum(repeats / (lengths + self.alpha))
        sweeps.add_shares(self.corpus, self.state.topics, self.alpha, shares)
        return np.asarray(shares / repeats.sum())

    def _prior(self) -> NDArray[np.float32]:
        prior = np.maximum(self.alpha * self.weights, _LEAST_PRIOR) * (self.weights > 0)
        return np.asarray(prior, np.float32)

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))

    def _resample(
        self,
        turn: int,
        prior: NDArray[np.float32],
        seed: int,
        sizes: list[NDArray[np.int64]],
        part: int,
    ) -> None:
        """The blocks of a turn share no document and no word."""
        block = part, (part + turn) % self._parts
        scratch = aligned_zeros((7, len(prior)), np.float32)
        sweeps.resample(
            self.corpus, self.state, block, prior, self.beta, seed, sizes[part], scratch
        )

    def _draw_weights(self, tables: NDArray[np.int64]) -> None:
        used, weights = self.used, np.zeros(len(tables))
        shapes = tables[used] + (self.gamma / len(used) if self.fixed else 0)
        weights[used] = self.rng.standard_gamma(shapes) + _LEAST_PRIOR
        self.weights = weights / weights.sum()
        if not self._grows:
            return
        if len(tables) - len(used) < _SPARE_SLOTS and len(used) < MOST_TOPICS:
            self._keep(used)
        # The weight of all unseen topics is broken like a stick over the empty slots.
        empty = np.flatnonzero(self.state.sizes == 0)
        unseen = self.rng.beta(self.gamma, tables.sum())
        left = np.cumprod(np.append(1.0, self.rng.random(len(empty)) ** (1 / self.gamma)))
        left[-1] = 0
        self.weights *= 1 - unseen
        self.weights[empty] = unseen * (left[:-1] - left[1:])

    def _keep(self, slots: NDArray[np.int64]) -> None:
        """Close the gaps between these slots. The others must be empty."""
        labels = np.zeros(len(self.weights), np.int64)
        labels[slots] = np.arange(len(slots))
        self._relabel(labels)

    def _relabel(self, labels: NDArray[np.int64]) -> None:
        """Move each slot's tokens and weight to the slot that is its label."""
        self._count, words = int(labels.max()) + 1, int(self.corpus.word_cuts[-1])
        slots = round_up(self._count + _SPARE_SLOTS * self._grows, sweeps.SLOT_MULTIPLE)
        require_memory(
            24 * words * slots + 8 * (self._parts + 6) * slots**2,
            f"counting {words:,} words in {self._count:,} topics",
            "Use a smaller vocabulary, or fewer topics.",
        )
        self.weights = np.bincount(labels, self.weights, slots)
        counts = aligned_zeros((words, slots), np.float32), np.zeros(slots, np.int64)
        self.state = sweeps.Assignment(self.state.topics, *counts)
        for part in range(self._parts):
            sweeps.relabel(self.corpus, self.state, labels.astype(np.int16), part)

    def _concentration(
        self, value: float, clusters: int, sizes: NDArray[np.int64], repeats: NDArray[np.int64]
    ) -> float:
        steps = self.rng.standard_normal(8) * 2.5 / math.sqrt(clusters)
        return _metropolis(value, int(clusters), sizes, repeats, steps, self.rng.random(8))


@kernel
def _metropolis(
    value: float,
    clusters: int,
    sizes: NDArray[np.int64],
    repeats: NDArray[np.int64],
    steps: NDArray[np.float64],
    chances: NDArray[np.float64],
) -> float:
    """Move the concentration of restaurants of `sizes`, which have `clusters` tables in all.

    `steps` are on its logarithm, whose density has one more factor of the value.
    """
    height = -np.inf
    for attempt in range(len(steps)):
        tried = value * math.exp(steps[attempt]) if attempt else value
        own = math.lgamma(tried)
        new_height = (clusters + 1) * math.log(tried) - _CONCENTRATION_RATE * tried
        for index in range(len(sizes)):
            new_height += repeats[index] * (own - math.lgamma(tried + sizes[index]))
        if math.log(chances[attempt]) < new_height - height:
            value, height = tried, new_height
    return value
