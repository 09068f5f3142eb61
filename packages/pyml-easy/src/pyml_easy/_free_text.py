"""Telling free text from labels, names and codes."""

from collections import Counter

import numpy as np

from pyml_array.schema import Column
from pyml_easy._roles import is_key

_FEWEST_TEXTS = 12
_MOST_LABELS = 100  # up to here, phrases that repeat five times each are labels
_SAMPLE = 300
_FEWEST_WORDS = 2.5  # on average; a first and a last name are two
_FEWEST_PAIRS = 5  # of characters, where words have no spaces between them
_SHARED_WORDS = 0.2


def is_free_text(column: Column) -> bool:
    """Whether the column holds many different phrases, which have words in common."""
    if column.kind != "category" or is_key(column):
        return False
    codes, counts = column.distinct()
    if len(codes) < max(_FEWEST_TEXTS, min(_MOST_LABELS, counts.sum() / 5)):
        return False
    sample = codes[np.linspace(0, len(codes) - 1, min(_SAMPLE, len(codes))).astype(int)]
    texts = [str(column.labels[int(code)]) for code in sample]
    is_spaced = np.mean([len(text.split()) for text in texts]) >= _FEWEST_WORDS
    if not is_spaced and all(map(str.isascii, texts)):
        return False
    from pyml_nlp import tokenize

    words = [set(tokenize(text)) for text in texts]
    holders = Counter(word for own in words for word in own if not word.isdigit())
    foreign = sum(count for word, count in holders.items() if not word.isascii())
    if not is_spaced and foreign < _FEWEST_PAIRS * len(texts):
        return False
    shared = sum(count for count in holders.values() if count > 1)
    return shared > _SHARED_WORDS * sum(map(len, words))
