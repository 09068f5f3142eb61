"""Finding the topics that explain the corpus better as one than apart.

Merging two topics changes the joint probability of words and assignments by a known factor. That
alone favours merging, since the tokens of two topics could be assigned in many other ways. The
*doubt* about each token's assignment estimates those ways, as in Chib's (1995) marginal likelihood.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import log
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance, prefetch, unpacked, widened
from pyml_array.machine.vector import lanes, load, native, store
from pyml_array.threads import parallel_for, threads_for
from pyml_nlp._topics.corpus import Corpus, even_cuts
from pyml_nlp._topics.sweeps import AHEAD, Assignment

_PAIRS_PER_TOPIC = 64  # the rest can wait for the next merge
_REMEMBERED = 48  # counts below this have their term looked up


class Columns(NamedTuple):
    """Topic `k` has `counts[starts[k]:starts[k + 1]]` tokens of the words or documents `places`."""

    starts: NDArray[np.int64]
    places: NDArray[np.int32]
    counts: NDArray[np.int32]
    length: int


def merging_gains(
    corpus: Corpus,
    state: Assignment,
    used: NDArray[np.int64],
    prior: NDArray[np.float32],
    beta: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the log factor of merging and the doubt, for each pair of the `used` slots."""
    slots, lengths, parts = len(prior), np.diff(corpus.starts), len(corpus.word_cuts) - 1
    documents = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    labels = np.zeros(slots, np.int16)
    labels[used] = np.arange(len(used))
    topics = labels[state.topics]
    by_word = _tally(corpus.words, topics, len(used), len(state.word_counts))
    by_document = _tally(documents, topics, len(used), len(lengths))
    gains = _joint_gains(by_word, by_document, prior[used].astype(np.float64), beta)
    cuts, doubts = even_cuts(corpus.starts, parts**2), np.zeros((parts, slots, slots))

    def add(turn: int, part: int) -> None:
        first, last = cuts[turn * parts + part :][:2]
        _add_doubts(corpus, state, (first, last), prior, beta, doubts[part])

    for turn in range(parts):
        parallel_for(parts, partial(add, turn))
    doubt = doubts.sum(0)[np.ix_(used, used)]
    return gains, doubt + doubt.T


def _joint_gains(
    by_word: Columns, by_document: Columns, prior: NDArray[np.float64], beta: float
) -> NDArray[np.float64]:
    """Return how much each pair's merging adds to the log probability of words and topics."""
    from scipy.special import gammaln

    smoothing, padding = np.full(len(prior), beta), beta * by_word.length
    sizes = np.diff(np.concatenate([[0], np.cumsum(by_word.counts)])[by_word.starts])
    own = _own_terms(by_word, smoothing) + _own_terms(by_document, prior)
    own -= gammaln(sizes + padding) - gammaln(padding)
    joint = np.full((len(prior), len(prior)), -np.inf)

    def run(topic: int) -> None:
        terms = _joint_terms(by_word, topic, smoothing)
        terms += _joint_terms(by_document, topic, prior + prior[topic])
        joint[topic, :topic] = joint[:topic, topic] = terms

    parallel_for(len(prior), run, threads_for(len(by_word.counts) + len(by_document.counts), 2e4))
    joint -= gammaln(sizes + sizes[:, None] + padding) - gammaln(padding)
    return np.asarray(joint - own - own[:, None])


def best_pairs(gains: NDArray[np.float64], most: int, forced: bool) -> NDArray[np.int64]:
    """Return up to `most` pairs that gain and share no topic.

    If none gains, `forced` takes a few that lose least.
    """
    is_wanted = gains > 0
    if forced and not is_wanted.any():
        is_wanted, most = np.ones_like(is_wanted), -(-most // 3)
    is_wanted = np.triu(is_wanted, 1)
    is_taken = [False] * len(gains)
    pairs: list[tuple[int, int]] = []
    best = np.argsort(-gains[is_wanted], kind="stable")[: _PAIRS_PER_TOPIC * len(gains)]
    for a, b in np.argwhere(is_wanted)[best].tolist():
        if len(pairs) == most:
            break
        if not is_taken[a] and not is_taken[b]:
            is_taken[a] = is_taken[b] = True
            pairs.append((a, b))
    return np.array(pairs, np.int64).reshape(-1, 2)


@kernel
def _add_doubts(
    corpus: Corpus,
    state: Assignment,
    documents: tuple[int, int],
    prior: NDArray[np.float32],
    beta: float,
    doubts: NDArray[np.float64],
) -> None:
    """Add to `doubts[a, b]` the surprise that some documents' tokens of `a` are not of `b`."""
    slots, smoothing, kind = len(prior), np.float32(beta), native(prior)
    text, (topics, word_counts, sizes) = unpacked(corpus), unpacked(state)
    counts, inverses = np.empty(slots, np.float32), np.empty(slots, np.float32)
    padding, step, wide = beta * len(state.word_counts), lanes(kind), native(doubts)
    factors, logarithms = np.empty(slots, np.float32), np.empty(slots, np.float32)
    for topic in range(slots):
        inverses[topic] = 1 / (sizes[topic] + padding)
    for document in range(*documents):
        start, stop, repeats = text.starts[document], text.starts[document + 1], 0
        counts[:] = 0
        for token in range(start, stop):
            counts[topics[token]] += np.float32(1)
        for topic in range(slots):
            factors[topic] = (counts[topic] + prior[topic]) * inverses[topic]
        for token in range(start, stop):
            word, own, repeats = text.words[token], widened(topics[token]), repeats + 1
            if token + 1 < stop and (text.words[token + 1] == word) & (topics[token + 1] == own):
                continue  # the last of equal tokens stands for all
            row = advance(word_counts, word * slots)
            coming = text.words[min(token + AHEAD, len(corpus.words) - 1)] * slots
            staying = (counts[own] - 1.0 + prior[own]) * (row[own] - 1.0 + beta)
            scale = np.float32((sizes[own] - 1 + padding) / staying)
            for topic in range(0, slots, step):
                prefetch(word_counts, coming + topic)
                chance = load(kind, row, topic, step) + smoothing
                chance *= load(kind, factors, topic, step)
                store(logarithms, topic, np.float32(repeats) * log(1.0 + chance * scale), step)
            for topic in range(0, slots, lanes(wide)):
                cell = own * slots + topic
                added = load(wide, doubts, cell, lanes(wide)) + load(
                    wide, logarithms, topic, lanes(wide)
                )
                store(doubts, cell, added, lanes(wide))
            repeats = 0


@kernel
def _tally(
    places: NDArray[np.int32], topics: NDArray[np.int16], count: int, length: int
) -> Columns:
    """Count the tokens of each topic at each place."""
    ends = np.zeros(count + 1, np.int64)
    for topic in topics:
        ends[topic + 1] += 1
    for topic in range(count):
        ends[topic + 1] += ends[topic]
    grouped = np.empty(len(places), np.int32)
    for token in range(len(places)):
        grouped[ends[topics[token]]] = places[token]
        ends[topics[token]] += 1
    starts, counts = np.zeros(count + 1, np.int64), np.empty(len(places), np.int32)
    dense, kept = np.zeros(length, np.int32), 0
    for topic in range(count):
        for token in range(ends[topic - 1] if topic else 0, ends[topic]):
            place = grouped[kept] = grouped[token]
            kept += dense[place] == 0
            dense[place] += 1
        starts[topic + 1] = kept
        for entry in range(starts[topic], kept):
            counts[entry], dense[grouped[entry]] = dense[grouped[entry]], 0
    return Columns(starts, grouped[:kept], counts[:kept], length)


@kernel
def _own_terms(columns: Columns, priors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each topic's sum of the logarithms of its prior's rising factorials."""
    terms, known = np.zeros(len(priors)), np.empty(_REMEMBERED)
    for topic in range(len(priors)):
        offset = _remember(known, priors[topic])
        for entry in range(columns.starts[topic], columns.starts[topic + 1]):
            terms[topic] += _log_rising(columns.counts[entry], priors[topic], known, offset)
    return terms


@kernel
def _joint_terms(columns: Columns, topic: int, priors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return what `_own_terms` would be, were `topic` merged into each earlier one."""
    starts, places, counts, length = columns
    dense, terms, known = np.zeros(length, np.int32), np.zeros(topic), np.empty(_REMEMBERED)
    for entry in range(starts[topic], starts[topic + 1]):
        dense[places[entry]] = counts[entry]
    prior, alone, offset = -1.0, 0.0, 0.0
    for other in range(topic):
        if priors[other] != prior:
            prior, alone = priors[other], 0.0
            offset = _remember(known, prior)
            for entry in range(starts[topic], starts[topic + 1]):
                alone += _log_rising(counts[entry], prior, known, offset)
        term = alone
        for entry in range(starts[other], starts[other + 1]):
            before = dense[np.uint32(places[entry])]
            after = _log_rising(before + counts[entry], prior, known, offset)
            term += after - _log_rising(before, prior, known, offset)
        terms[other] = term
    return terms


@inlined
def _remember(known: NDArray[np.float64], prior: float) -> float:
    known[0] = 0
    for count in range(1, _REMEMBERED):
        known[count] = known[count - 1] + math.log(prior + (count - 1))
    return math.lgamma(prior)


@inlined
def _log_rising(count: int, prior: float, known: Any, offset: float) -> Any:
    return known[np.uint32(count)] if count < _REMEMBERED else math.lgamma(prior + count) - offset
