"""Telling free text from labels, names and codes."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from pyml_array.schema import Column
from pyml_easy._preparing.roles import is_key

_FEWEST_TEXTS = 12
_MOST_LABELS = 100  # up to here, phrases that repeat five times each are labels
_MANY_REPEATS = 20  # if most phrases come so often, they are labels however many there are
_SAMPLE = 300
_FEWEST_WORDS = 2.5  # on average; a first and a last name are two
_FEWEST_PAIRS = 5  # of characters, where words have no spaces between them
_SHARED_WORDS = 0.2
_ITEM = re.compile(r"[^\s,;|]+")  # a word, or one of a list of tags
_LONG_WORDS, _LONG_CHARACTERS = 6, 16  # two writers seldom agree on so much by chance
_STOCK_SHARE = 0.05  # of the rows; a text this common is a form's default, not a copy


def is_free_text(column: Column) -> bool:
    """Whether the column holds many different phrases, which have words in common."""
    if column.kind != "category" or is_key(column):
        return False
    codes, counts = column.distinct()
    if len(codes) < max(_FEWEST_TEXTS, min(_MOST_LABELS, counts.sum() / 5)):
        return False
    if np.median(counts) >= _MANY_REPEATS:
        return False
    sample = codes[np.linspace(0, len(codes) - 1, min(_SAMPLE, len(codes))).astype(int)]
    texts = [str(column.labels[int(code)]) for code in sample]
    is_spaced = np.mean([len(_ITEM.findall(text)) for text in texts]) >= _FEWEST_WORDS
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


def has_words(column: Column) -> bool:
    """Whether a column that is no free text might be meant as such, as paths and addresses are."""
    sample = [re.findall(r"\b[^\W\d]{2,}\b", str(label)) for label in column.labels[:_SAMPLE]]
    return bool(sample) and sum(map(len, sample)) >= _FEWEST_WORDS * len(sample)


def repeated_texts(column: Column) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the codes of the texts that repeat: first the labels, commonest first, then copies.

    A label, such as a job's title, will come again in new rows. A copy, such as a repost, won't.
    """
    from pyml_nlp import tokenize

    codes, counts = column.distinct()
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    codes, counts = codes[order].astype(np.intp), counts[order]
    texts = (str(column.labels[code]) for code in codes)
    is_long = [len(t) >= _LONG_CHARACTERS and len(tokenize(t)) >= _LONG_WORDS for t in texts]
    is_rare = counts < max(_MANY_REPEATS, _STOCK_SHARE * len(column.values))
    is_copy = np.array(is_long, bool) & is_rare
    return codes[~is_copy], codes[is_copy]
