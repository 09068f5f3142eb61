"""From documents to their terms: tokens without stop words, and the n-grams of those."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.parameters import choice, whole
from pyml_nlp._text.documents import Chunk
from pyml_nlp._text.lexicon import Lexicon, TermLists
from pyml_nlp._text.spans import Spans, lengths_of, offsets_of, packed
from pyml_nlp._text.spelling import Spelling
from pyml_nlp._text.stop_words import ENGLISH
from pyml_nlp._text.tokenizers import Tokenizer

_LONGEST_NGRAM = 1000
_LEADING_POINT = re.compile(r"(?<!\S)[.,](?=\d)")


class Analyzer(NamedTuple):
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
        return cls(unit, splitter, low, high, _word_set(stop_words, splitter.spelling))

    def is_compiled(self, chunk: Chunk) -> bool:
        """Whether `spans` takes this chunk. If not, `lists` does."""
        return chunk.is_text and self.tokenizer.is_built_in

    def spans(self, chunk: Chunk) -> Spans:
        tokens = self.tokenizer.spans(chunk.documents)
        if self.unit != "word":
            return self._character_grams(tokens.rejoined())
        if self.stop_words:
            tokens = tokens.where(_stop_lexicon(self.stop_words, self.tokenizer).find(tokens) < 0)
        return tokens if self.high == 1 else tokens.rejoined().runs(self.low, self.high)

    def lists(self, chunk: Chunk) -> TermLists:
        return self.grams(self.tokens(chunk))

    def tokens(self, chunk: Chunk) -> list[Any]:
        if self.unit != "word":
            raise InputError(f"analyzer={self.unit!r} takes texts, not lists of tokens")
        lists = chunk.documents
        if chunk.is_text:
            lists = list(map(self.tokenizer.called, lists))
        if self.stop_words:
            is_stop_word = self.stop_words.__contains__
            lists = [list(itertools.filterfalse(is_stop_word, tokens)) for tokens in lists]
        return lists

    def packed_grams(self, lists: list[Any]) -> Spans | None:
        """Like `grams`, without a string for each, if there are n-grams and all are of strings."""
        if self.high == 1:
            return None
        try:
            tokens = packed(list(itertools.chain.from_iterable(lists)))
        except TypeError:
            return None
        tokens = tokens._replace(offsets=offsets_of(lengths_of(lists)))
        return tokens.rejoined().runs(self.low, self.high)

    def grams(self, lists: list[Any]) -> TermLists:
        if self.high > 1:
            lists = list(map(self._word_grams, lists))
        return TermLists(lists, offsets_of(lengths_of(lists)))

    def require_possible(self, terms: list[str]) -> None:
        """Refuse a respelt term that no text can yield, with a built-in tokenizer."""
        if self.unit != "word":
            faults = map(self._character_fault, terms)
        else:
            if self.tokenizer.rule == "13a":  # which yields ".5" only after another point
                terms = [_LEADING_POINT.sub("", term) for term in terms]
            faults = map(self._word_fault, terms, self.tokenizer.lists(terms))
        for term, fault in zip(terms, faults, strict=True):
            if fault:
                raise InputError(f"the vocabulary has {term!r}, which can never match: {fault}")

    def _word_fault(self, term: str, tokens: list[str]) -> str | None:
        if " ".join(tokens) != term:
            return f"the tokenizer makes {tokens!r:.80} of it. Change the term or the tokenizer"
        if not self.stop_words.isdisjoint(tokens):
            return "it holds a stop word"
        return self._size_fault(len(tokens), "word")

    def _character_fault(self, term: str) -> str | None:
        if re.search(r"[^\S ]|  " + (r"|. ." if self.unit == "char_wb" else ""), term):
            return f"analyzer={self.unit!r} never yields such white space"
        is_whole_word = self.unit == "char_wb" and len(term) > 2 and term[0] == term[-1] == " "
        return self._size_fault(max(len(term), self.low * is_whole_word), "character")

    def _size_fault(self, size: int, unit: str) -> str | None:
        if self.low <= size <= self.high:
            return None
        return f"it has {counted(size, unit)}, and ngram_range is {self.low, self.high}"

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
            shifted = [tokens[start:] for start in range(size)]
            try:
                terms += list(map(" ".join, zip(*shifted, strict=False)))
            except TypeError:
                terms += map(_gram_name, zip(*shifted, strict=False))
        return terms


def _gram_name(gram: tuple[Any, ...]) -> Any:
    return " ".join(gram) if all(isinstance(token, str) for token in gram) else gram


def _word_set(stop_words: Any, spelling: Spelling) -> frozenset[Any]:
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str):
        if stop_words == "english":
            return _both_spellings(ENGLISH, spelling)
    # An iterator would be used up by `fit`, and leave `transform` with other terms.
    elif isinstance(stop_words, Iterable) and iter(stop_words) is not stop_words:
        try:
            return _both_spellings(tuple(stop_words), spelling)
        except TypeError:
            pass
    raise InputError(f"stop_words must be 'english' or a list of words, got {stop_words!r:.60}")


@lru_cache(8)
def _both_spellings(words: Iterable[Any], spelling: Spelling) -> frozenset[Any]:
    """Token lists are matched as given, and texts as the tokenizer spells them."""
    return frozenset(words) | {spelling.of(word) for word in words if isinstance(word, str)}


@lru_cache(8)
def _stop_lexicon(words: frozenset[Any], tokenizer: Tokenizer) -> Lexicon:
    """A stop word that is no token is harmless only if it leaves nothing behind, as "," does."""
    texts = sorted(word for word in words if isinstance(word, str))
    for word, tokens in zip(texts, tokenizer.lists(texts), strict=True):
        if not words.issuperset(tokens) and word not in ENGLISH:
            raise InputError(
                f"the stop word {word!r} can never match: the tokenizer makes {tokens!r:.80} of "
                "it. List those, or change the tokenizer"
            )
    lexicon = Lexicon()
    lexicon.add(packed(texts))
    return lexicon
