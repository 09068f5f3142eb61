"""From documents to their terms: tokens without stop words, and the n-grams of those."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from pyml_array import InputError
from pyml_array.parameters import choice, whole
from pyml_nlp._text.documents import Chunk
from pyml_nlp._text.lexicon import Lexicon, TermLists
from pyml_nlp._text.spans import Spans, lengths_of, offsets_of, packed
from pyml_nlp._text.stop_words import ENGLISH
from pyml_nlp._text.tokenizers import Tokenizer

_LONGEST_NGRAM = 1000


@dataclass(frozen=True)
class Analyzer:
    """The checked settings of a `BagOfWords` that say what a term is."""

    unit: str
    tokenizer: Tokenizer
    low: int
    high: int
    stop_words: frozenset[Any]

    @classmethod
    def checked(
        cls, unit: object, tokenizer: object, lowercase: object, ngram_range: Any, stop_words: Any
    ) -> Self:
        unit = choice(unit, "analyzer", ("word", "char", "char_wb"))
        if unit != "word" and not (tokenizer is None and stop_words is None):
            raise InputError(f"analyzer={unit!r} takes no tokenizer and no stop_words")
        if tokenizer is None:
            tokenizer = "words" if unit == "word" else "whitespace"
        if not isinstance(ngram_range, tuple | list) or len(ngram_range) != 2:
            raise InputError(f"ngram_range must be a pair such as (1, 2), got {ngram_range!r}")
        low = whole(ngram_range[0], "the start of ngram_range", 1, _LONGEST_NGRAM)
        high = whole(ngram_range[1], "the end of ngram_range", low, _LONGEST_NGRAM)
        splitter = Tokenizer.checked(tokenizer, lowercase)
        return cls(unit, splitter, low, high, _both_spellings(_word_set(stop_words), splitter))

    def is_compiled(self, chunk: Chunk) -> bool:
        """Whether `spans` takes this chunk. If not, `lists` does."""
        return chunk.is_text and self.tokenizer.is_built_in

    def spans(self, chunk: Chunk) -> Spans:
        tokens = self.tokenizer.spans(chunk.documents)
        if self.unit != "word":
            return self._character_grams(tokens.rejoined())
        if self.stop_words:
            tokens = tokens.where(_stop_lexicon(self.stop_words).find(tokens) < 0)
        return tokens if self.high == 1 else tokens.rejoined().runs(self.low, self.high)

    def lists(self, chunk: Chunk) -> TermLists:
        if self.unit != "word":
            raise InputError(f"analyzer={self.unit!r} takes texts, not lists of tokens")
        lists = chunk.documents
        if chunk.is_text:
            lists = list(map(self.tokenizer.called, lists))
        if self.stop_words:
            is_stop_word = self.stop_words.__contains__
            lists = [list(itertools.filterfalse(is_stop_word, tokens)) for tokens in lists]
        if self.high > 1:
            lists = list(map(self._word_grams, lists))
        return TermLists(lists, offsets_of(lengths_of(lists)))

    def _character_grams(self, words: Spans) -> Spans:
        """`words` have a blank on either side."""
        if self.unit == "char_wb":
            padded = words._replace(edges=words.edges + np.array([-1, 1]))
            grams = padded.characters().runs(self.low, self.high, keep_short=True)
            return grams._replace(offsets=grams.offsets[words.offsets])
        texts = np.zeros((len(words.offsets) - 1, 2), np.int64)
        filled = np.flatnonzero(np.diff(words.offsets))
        texts[filled, 0] = words.edges[words.offsets[filled], 0]
        texts[filled, 1] = words.edges[words.offsets[filled + 1] - 1, 1]
        return words._replace(edges=texts).characters().runs(self.low, self.high)

    def _word_grams(self, tokens: Sequence[Any]) -> list[Any]:
        terms = list(tokens) if self.low == 1 else []
        for size in range(max(self.low, 2), min(self.high, len(tokens)) + 1):
            grams = list(zip(*(tokens[start:] for start in range(size)), strict=False))
            try:
                terms += list(map(" ".join, grams))
            except TypeError:
                terms += map(_gram_name, grams)
        return terms


def _gram_name(gram: tuple[Any, ...]) -> Any:
    return " ".join(gram) if all(isinstance(token, str) for token in gram) else gram


def _word_set(stop_words: Any) -> frozenset[Any]:
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str):
        if stop_words == "english":
            return ENGLISH
    # An iterator would be used up by `fit`, and leave `transform` with other terms.
    elif isinstance(stop_words, Iterable) and iter(stop_words) is not stop_words:
        try:
            return frozenset(stop_words)
        except TypeError:
            pass
    raise InputError(f"stop_words must be 'english' or a list of words, got {stop_words!r:.60}")


def _both_spellings(words: frozenset[Any], tokenizer: Tokenizer) -> frozenset[Any]:
    """Token lists are matched as given, and texts as the tokenizer spells them."""
    if words is ENGLISH:
        return words
    return words | {tokenizer.spelling.of(word) for word in words if isinstance(word, str)}


@lru_cache(8)
def _stop_lexicon(words: frozenset[Any]) -> Lexicon:
    lexicon = Lexicon()
    lexicon.add(packed([word for word in words if isinstance(word, str)]))
    return lexicon
