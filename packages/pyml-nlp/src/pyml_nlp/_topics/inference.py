"""The topics of new documents, with the topics' words held fixed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import lanes, load, native, splat, store, total
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.progress import progress
from pyml_array.threads import parallel_for
from pyml_nlp._topics.corpus import even_cuts

_MOST_ROUNDS = 100
_TOLERANCE = 1e-3  # a round that moves less than this share of a document is its last
_CELLS_PER_JOB = 2**18


def topic_shares(
    counts: Any, components: NDArray[np.float64], prior: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each document's expected share of each topic.

    Each word keeps its chances of the topics in place of a sample (CVB0; Asuncion et al., 2009).
    So the answer has no noise, and does not depend on the other documents.
    """
    rows, topics, slots = counts.shape[0], len(prior), round_up(len(prior), 8)
    starts = counts.indptr.astype(np.int64)
    present, words = _renumbered(counts)
    size = 8 * slots * (rows + 3 * len(present))
    require_memory(size, "inferring the topics", "Take fewer documents at a time.")
    table, padded = (
        aligned_zeros((len(present), slots), np.float64),
        aligned_zeros(slots, np.float64),
    )
    table[:, :topics], padded[:topics] = components.T[present], prior
    shares, repeats = np.empty((rows, topics)), counts.data.astype(np.float64)
    work = starts + np.arange(rows + 1)
    cuts = np.unique(even_cuts(work, 1 + int(work[-1]) * slots // _CELLS_PER_JOB))

    def run(job: int) -> None:
        own = starts[cuts[job] : cuts[job + 1] + 1]
        scratch = aligned_zeros((int(np.diff(own).max()) + 1, slots), np.float64)
        _infer(own, words, repeats, table, padded, scratch, shares[cuts[job] : cuts[job + 1]])
        advanced(len(own) - 1)

    with progress(rows, "inferring topics", "documents") as advanced:
        parallel_for(len(cuts) - 1, run)
    return shares


def log_likelihood(
    counts: Any, shares: NDArray[np.float64], components: NDArray[np.float64]
) -> float:
    """Return the logarithm of the probability of all words, given their documents' shares."""
    present, words = _renumbered(counts)
    table, starts = np.ascontiguousarray(components.T[present]), counts.indptr.astype(np.int64)
    repeats = counts.data.astype(np.float64)
    return sum(
        _log_likelihood(starts[row : row + 1025], words, repeats, table, shares[row:])
        for row in range(0, len(shares), 1024)
    )


def _renumbered(counts: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the words that occur, and each entry's position among them."""
    is_present = np.zeros(counts.shape[1], bool)
    is_present[counts.indices] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[counts.indices]


@kernel
def _infer(
    starts: NDArray[np.int64],
    words: NDArray[np.int64],
    repeats: NDArray[np.float64],
    table: NDArray[np.float64],
    prior: NDArray[np.float64],
    scratch: NDArray[np.float64],
    shares: NDArray[np.float64],
) -> None:
    slots, counts = len(prior), advance(scratch, 0)
    for document in range(len(shares)):
        start, stop = starts[document], starts[document + 1]
        for cell in range((stop - start + 1) * slots):
            counts[cell] = 0
        length = 0.0
        for entry in range(start, stop):
            length += repeats[entry]
        for attempt in range(_MOST_ROUNDS):
            moved = 0.0
            for entry in range(start, stop):
                word, chances = (
                    advance(table, words[entry] * slots),
                    advance(scratch, (entry - start + 1) * slots),
                )
                moved += _update(word, repeats[entry], chances, counts, prior, attempt == 0)
            if moved <= _TOLERANCE * length:
                break
        weight = 0.0
        for topic in range(shares.shape[1]):
            shares[document, topic] = max(counts[topic], 0.0) + prior[topic]
            weight += shares[document, topic]
        for topic in range(shares.shape[1]):
            shares[document, topic] /= weight


@inlined
def _update(
    word: Any, repeats: float, chances: Any, counts: Any, prior: NDArray[np.float64], is_first: bool
) -> Any:
    """Renew a word's chances and the document's counts, and return how many tokens have moved.

    The first round looks at no other word, so that the order of the words favours no topic.
    """
    kind = native(prior)
    step, weight, moved = lanes(kind), splat(kind, 0), splat(kind, 0)
    for topic in range(0, len(prior), step):
        weight += _chance(kind, topic, word, chances, counts, prior, is_first)
    scale = 1 / total(weight)
    for topic in range(0, len(prior), step):
        chance = scale * _chance(kind, topic, word, chances, counts, prior, is_first)
        change = repeats * (chance - load(kind, chances, topic, step))
        store(chances, topic, chance, step)
        store(counts, topic, load(kind, counts, topic, step) + change, step)
        moved += abs(change)
    return total(moved)


@inlined
def _chance(
    kind: Any, topic: int, word: Any, chances: Any, counts: Any, prior: Any, is_first: bool
) -> Any:
    step = lanes(kind)
    rest = maximum(load(kind, counts, topic, step) - load(kind, chances, topic, step), 0.0)
    return load(kind, word, topic, step) * (
        rest * (0.0 if is_first else 1.0) + load(kind, prior, topic, step)
    )


@kernel
def _log_likelihood(
    starts: NDArray[np.int64],
    words: NDArray[np.int64],
    repeats: NDArray[np.float64],
    table: NDArray[np.float64],
    shares: NDArray[np.float64],
) -> float:
    result = 0.0
    for document in range(len(starts) - 1):
        for entry in range(starts[document], starts[document + 1]):
            chance = 0.0
            for topic in range(table.shape[1]):
                chance += shares[document, topic] * table[words[entry], topic]
            result += repeats[entry] * np.log(chance)
    return result
