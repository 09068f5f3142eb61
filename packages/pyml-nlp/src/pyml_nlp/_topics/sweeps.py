"""The passes over tokens of the direct-assignment sampler (Teh, Jordan, Beal and Blei, 2006)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import equal, where
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance, prefetch, recast, unpacked, widened
from pyml_array.machine.vector import lanes, load, native, splat, store, total
from pyml_array.shuffling import random_bits
from pyml_nlp._topics.corpus import Corpus

SLOT_MULTIPLE = 16  # no vector has more lanes
AHEAD = 6  # tokens


class Assignment(NamedTuple):
    """Each token's topic, and the counts that follow from it. A topic's slot may be empty."""

    topics: NDArray[np.int16]
    word_counts: NDArray[np.float32]  # words by slots
    sizes: NDArray[np.int64]


@kernel
def resample(
    corpus: Corpus,
    state: Assignment,
    block: tuple[int, int],
    prior: NDArray[np.float32],
    beta: float,
    seed: int,
    sizes: NDArray[np.int64],
    scratch: NDArray[np.float32],
) -> None:
    """Draw a topic for each token in one part of the documents and one part of the words.

    `sizes` is this block's own copy of the topics' sizes. `scratch` has seven rows of zeros.
    """
    slots, smoothing = len(prior), np.float32(beta)
    padding, kind = beta * len(state.word_counts), native(scratch)
    text, (topics, word_counts, _) = unpacked(corpus), unpacked(state)
    low, high = text.word_cuts[block[1]], text.word_cuts[block[1] + 1]
    numbers, counts = advance(scratch, 0), advance(scratch, slots)
    inverses, factors = advance(scratch, 2 * slots), advance(scratch, 3 * slots)
    chances, sums = advance(scratch, 4 * slots), advance(scratch, 5 * slots)
    for topic in range(slots):
        numbers[topic], inverses[topic] = topic, 1 / (sizes[topic] + padding)
    step, tallies = lanes(kind), recast(advance(scratch, 6 * slots), np.int32)
    for document in range(text.document_cuts[block[0]], text.document_cuts[block[0] + 1]):
        start, stop = text.starts[document], text.starts[document + 1]
        first, last = start, start
        for token in range(start, stop):
            first += text.words[token] < low
            last += text.words[token] < high
        if first == last:
            continue
        for token in range(start, stop):
            tallies[topics[token]] += 1
        for topic in range(slots):
            counts[topic], tallies[topic] = tallies[topic], 0
        for topic in range(0, slots, step):
            share = load(kind, counts, topic, step) + load(kind, prior, topic, step)
            store(factors, topic, share * load(kind, inverses, topic, step), step)
        for token in range(first, last):
            row, old = advance(word_counts, text.words[token] * slots), widened(topics[token])
            coming = text.words[min(token + AHEAD, len(corpus.words) - 1)] * slots
            # Most tokens stay, so the old topic is tried first, before anything is changed.
            others, its_number = splat(kind, 0), splat(kind, np.float32(old))
            for topic in range(0, slots, step):
                prefetch(word_counts, coming + topic)
                chance = (load(kind, row, topic, step) + smoothing) * load(
                    kind, factors, topic, step
                )
                chance = where(equal(load(kind, numbers, topic, step), its_number), 0.0, chance)
                store(chances, topic, chance, step)
                others += chance
            count, repeats = counts[old] - np.float32(1), row[old] - np.float32(1)
            inverse = np.float32(1) / np.float32(sizes[old] - 1 + padding)
            factor = (count + prior[old]) * inverse
            staying, leaving = factor * (repeats + smoothing), total(others)
            drawn = _uniform(seed, token) * (staying + leaving)
            if drawn >= leaving:
                continue
            store(sums, 0, others, step)
            lane, drawn = _passing(sums, step, 1, drawn)
            new = lane + step * _passing(advance(chances, lane), slots // step, step, drawn)[0]
            if not chances[new]:  # rounding has taken the draw past the last chance
                continue
            counts[old], row[old], inverses[old], factors[old] = count, repeats, inverse, factor
            sizes[old] -= 1
            sizes[new] += 1
            counts[new] += np.float32(1)
            row[new] += np.float32(1)
            inverses[new] = np.float32(1) / np.float32(sizes[new] + padding)
            factors[new] = (counts[new] + prior[new]) * inverses[new]
            topics[token] = new


@inlined
def _uniform(seed: int, position: int) -> np.float32:
    """Return a number in (0, 1)."""
    bits = widened(random_bits(seed, position) >> np.uint64(41))
    return (np.float32(bits) + np.float32(0.5)) * np.float32(2.0**-23)


@inlined
def _passing(values: Any, count: int, stride: int, target: Any) -> tuple[int, Any]:
    """Return which value takes the running sum past `target`, and what was left of `target`."""
    index, running, before = 0, np.float32(0), np.float32(0)
    for position in range(count - 1):
        running += values[position * stride]
        index += running <= target
        before = running if running <= target else before
    return index, target - before


@kernel
def count_tables(
    corpus: Corpus,
    topics: NDArray[np.int16],
    part: int,
    prior: NDArray[np.float32],
    seed: int,
    tables: NDArray[np.int64],
) -> None:
    """Seat some documents' tokens as in a Chinese restaurant, and add up each topic's tables."""
    seated, text = np.zeros(len(prior), np.float32), unpacked(corpus)
    for document in range(text.document_cuts[part], text.document_cuts[part + 1]):
        seated[:] = 0
        for token in range(text.starts[document], text.starts[document + 1]):
            topic = np.uint16(topics[token])
            tables[topic] += _uniform(seed, token) * (seated[topic] + prior[topic]) <= prior[topic]
            seated[topic] += np.float32(1)


@kernel
def relabel(corpus: Corpus, state: Assignment, labels: NDArray[np.int16], part: int) -> None:
    """Give some documents' tokens their topic's new label, and count them."""
    text, (topics, word_counts, sizes) = unpacked(corpus), unpacked(state)
    first, last = text.document_cuts[part], text.document_cuts[part + 1]
    for token in range(text.starts[first], text.starts[last]):
        topics[token] = new = labels[topics[token]]
        word_counts[text.words[token] * len(state.sizes) + new] += np.float32(1)
        sizes[new] += 1


@kernel
def add_shares(
    corpus: Corpus, topics: NDArray[np.int16], alpha: float, shares: NDArray[np.float64]
) -> None:
    """Add each document's counts over its length plus `alpha`."""
    for document in range(len(corpus.starts) - 1):
        start, stop = corpus.starts[document], corpus.starts[document + 1]
        weight = 1 / (stop - start + alpha)
        for token in range(start, stop):
            shares[np.uint16(topics[token])] += weight
