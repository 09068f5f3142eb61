"""Finding small topics whose tokens the others, together, explain about as well.

A stray borrows from several topics, so merging it with any one of them loses. The gain and the
doubt mean what they do in `merging`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_nlp._topics.corpus import Corpus
from pyml_nlp._topics.sweeps import Assignment


def dissolving_gains(
    corpus: Corpus,
    state: Assignment,
    roles: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    prior: NDArray[np.float32],
    beta: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int16]]:
    """Return each slot's gain and doubt, and each token's likeliest topic without its own.

    `roles` says which slots are tested, and which may take their tokens. The gain leaves out that
    the others also inherit the topic's weight.
    """
    terms, heirs = np.zeros((2, len(prior))), state.topics.copy()
    seen = np.zeros_like(state.word_counts), np.zeros_like(state.sizes)
    for part in range(len(corpus.document_cuts) - 1):
        _add_terms(corpus, state, part, roles, prior, beta, seen, terms, heirs)
    return terms[0], terms[1], heirs


@kernel
def _add_terms(
    corpus: Corpus,
    state: Assignment,
    part: int,
    roles: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    prior: NDArray[np.float32],
    beta: float,
    seen: tuple[NDArray[np.float32], NDArray[np.int64]],
    terms: NDArray[np.float64],
    heirs: NDArray[np.int16],
) -> None:
    """A topic's own probability of its tokens is a product, each given those `seen` before it."""
    (topics, word_counts, sizes), (is_tested, is_heir) = state, roles
    slots, padding = len(prior), beta * len(word_counts)
    factors, counts, seated = np.empty(slots), np.empty(slots), np.empty(slots)
    for document in range(corpus.document_cuts[part], corpus.document_cuts[part + 1]):
        start, stop = corpus.starts[document], corpus.starts[document + 1]
        counts[:], seated[:] = 0, 0
        for token in range(start, stop):
            counts[topics[token]] += 1
        for topic in range(slots):
            factors[topic] = is_heir[topic] * (counts[topic] + prior[topic])
            factors[topic] /= sizes[topic] + padding
        for token in range(start, stop):
            own, word = topics[token], corpus.words[token]
            if not is_tested[own]:
                continue
            others, best, heir = 1e-300, 0.0, 0
            for topic in range(slots):
                chance = factors[topic] * (word_counts[word, topic] + beta) * (topic != own)
                others += chance
                if chance > best:
                    best, heir = chance, topic
            alone = (seated[own] + prior[own]) * (seen[0][word, own] + beta)
            alone /= seen[1][own] + padding
            staying = (counts[own] - 1 + prior[own]) * (word_counts[word, own] - 1 + beta)
            staying /= sizes[own] - 1 + padding
            terms[0, own] += math.log(others / alone)
            # On average, as many tokens would enter a topic as would leave it.
            terms[1, own] += math.log1p(others / staying) + others / (others + staying)
            heirs[token] = heir
            seated[own] += 1
            seen[0][word, own] += 1
            seen[1][own] += 1
