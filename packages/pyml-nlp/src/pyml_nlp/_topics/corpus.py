"""A matrix of counts, spelt out as tokens and cut into blocks that threads can share."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.memory import require_memory
from pyml_nlp._text.spans import offsets_of

MOST_REPEATS = 2**24  # of a word in the corpus; up to here float32 counts exactly


class Corpus(NamedTuple):
    """Document `d` is `words[starts[d]:starts[d + 1]]`, in rising order.

    The cuts divide the documents, and the words, into equally many parts of about equal size.
    """

    words: NDArray[np.int32]
    starts: NDArray[np.int64]
    document_cuts: NDArray[np.int64]
    word_cuts: NDArray[np.int64]


def spell_out(counts: Any) -> Corpus:
    """`counts` is a canonical CSR matrix of whole numbers."""
    frequencies = np.bincount(counts.indices, counts.data, counts.shape[1])
    if frequencies.max() > MOST_REPEATS:
        raise InputError(
            f"the word in column {frequencies.argmax()} occurs {frequencies.max():,.0f} times, and "
            f"the most is {MOST_REPEATS:,}. Leave out such common words, or use fewer documents"
        )
    tokens = int(frequencies.sum())
    if not tokens:
        raise InputError("X has no words: every document is empty")
    require_memory(32 * tokens, f"sampling {tokens:,} tokens", "Use fewer documents.")
    repeats = counts.data.astype(np.int64)
    starts = offsets_of(repeats)[counts.indptr]
    # The size alone decides, so that the number of threads changes no result.
    parts = 2 ** max(0, int(math.log(tokens / 5000, 8)), math.ceil(math.log(tokens / 2**19, 4)))
    return Corpus(
        np.repeat(counts.indices.astype(np.int32), repeats),
        starts,
        even_cuts(starts, parts),
        even_cuts(offsets_of(frequencies.astype(np.int64)), parts),
    )


def even_cuts(preceding: NDArray[Any], parts: int) -> NDArray[np.int64]:
    """Cut items into runs of about equal size, given the total size before each and after all."""
    cuts = preceding.searchsorted(np.arange(parts) * preceding[-1] / parts)
    return np.append(cuts, len(preceding) - 1).astype(np.int64)
