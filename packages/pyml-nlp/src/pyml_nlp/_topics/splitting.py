"""Cutting every topic in two, along the main contrast among the documents that use it."""

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked
from pyml_nlp._topics.corpus import Corpus
from pyml_nlp._topics.sweeps import Assignment

_ROUNDS = 6
_DAMPING = 2  # added to each count, so that a few rare words can't make the main contrast


def second_halves(corpus: Corpus, state: Assignment, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return which tokens belong to the second half of their topic.

    This is power iteration within each topic: a document's score is the mean of its words',
    and a word's is the mean of its documents'.
    """
    counts, halves = state.word_counts, np.empty(len(corpus.words), np.bool_)
    scores = np.zeros_like(counts)
    held = np.flatnonzero(counts)
    repeats, slots = counts.ravel()[held], held % counts.shape[1]
    values, sums = rng.standard_normal(len(held)), np.zeros_like(counts)
    for _ in range(_ROUNDS):
        means = np.bincount(slots, values * repeats, counts.shape[1]) / np.maximum(state.sizes, 1)
        scores.ravel()[held], sums.ravel()[held] = values - means[slots], 0
        for part in range(len(corpus.document_cuts) - 1):
            _pass_scores(corpus, state.topics, part, scores, sums, halves)
        values[:] = sums.ravel()[held] / (repeats + _DAMPING)
    return halves


@kernel
def _pass_scores(
    corpus: Corpus,
    topics: NDArray[np.int16],
    part: int,
    scores: NDArray[np.float32],
    sums: NDArray[np.float32],
    halves: NDArray[np.bool_],
) -> None:
    text, slots = unpacked(corpus), scores.shape[1]
    own, counts = np.empty(slots, np.float32), np.empty(slots, np.int32)
    for document in range(text.document_cuts[part], text.document_cuts[part + 1]):
        own[:], counts[:] = 0, _DAMPING
        for token in range(text.starts[document], text.starts[document + 1]):
            topic = np.uint16(topics[token])
            own[topic] += scores[np.uint32(text.words[token]), topic]
            counts[topic] += 1
        for token in range(text.starts[document], text.starts[document + 1]):
            topic = np.uint16(topics[token])
            sums[np.uint32(text.words[token]), topic] += own[topic] / np.float32(counts[topic])
            halves[token] = own[topic] > 0
