"""Splitting texts into tokens, and sequences into n-grams."""

import itertools
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pyml_array import InputError
from pyml_array.parameters import choice, flag, whole
from pyml_nlp._text.scanning import scanned
from pyml_nlp._text.spans import Spans, packed

TokenizerChoice = str | Callable[[str], Iterable[Any]]

_NAMES = ("words", "whitespace", "13a", "characters")
_13A_REPLACEMENTS = (
    ("<skipped>", ""),
    ("-\n", ""),
    ("&quot;", '"'),
    ("&amp;", "&"),
    ("&lt;", "<"),
    ("&gt;", ">"),
)


def tokenize(text: str, tokenizer: TokenizerChoice = "words", lowercase: bool = True) -> list[Any]:
    """Return the tokens of a text.

    Args:
        tokenizer: "words" keeps words whole in any script that is written with spaces, gives
            overlapping pairs of characters in the others, and drops punctuation. "whitespace"
            splits only there. "13a" also sets punctuation apart, as is usual for BLEU.
            "characters" gives all but white space. Or a function from a text to its tokens.

    >>> tokenize("Don't panic: 東京都, हिन्दी!")
    ["don't", 'panic', '東京', '京都', 'हिन्दी']
    """
    if not isinstance(text, str):
        raise InputError(f"text must be one string, got a {type(text).__name__}")
    splitter = Tokenizer.checked(tokenizer, lowercase)
    return splitter.spans([text]).texts() if splitter.is_built_in else splitter.called(text)


def ngrams(items: Iterable[Any], n: int) -> Iterator[Any]:
    """Yield every `n` neighbours of any iterable as a tuple, or of a string as a string.

    >>> list(ngrams(["a", "b", "c", "d"], 3)), list(ngrams("東京都", 2))
    ([('a', 'b', 'c'), ('b', 'c', 'd')], ['東京', '京都'])
    """
    n = whole(n, "n", 1)
    if isinstance(items, str):
        return (items[start : start + n] for start in range(len(items) - n + 1))
    if not isinstance(items, Iterable):
        raise InputError(f"items must be a string or an iterable, got a {type(items).__name__}")
    return _windows(iter(items), n)


def _windows(items: Iterator[Any], n: int) -> Iterator[tuple[Any, ...]]:
    window = deque(itertools.islice(items, n - 1), maxlen=n)
    for item in items:
        window.append(item)
        yield tuple(window)


@dataclass(frozen=True)
class Tokenizer:
    """A rule for splitting. With `composes`, accents are first joined to their letters (NFC)."""

    rule: Any
    lowercase: bool
    composes: bool

    @classmethod
    def checked(cls, tokenizer: object, lowercase: object, composes: bool = True) -> Self:
        rule = tokenizer if callable(tokenizer) else choice(tokenizer, "tokenizer", _NAMES)
        return cls(rule, flag(lowercase, "lowercase"), composes)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.rule, str)

    def cleaned(self, text: str) -> str:
        """Return the text in the spelling that its tokens have."""
        if self.rule == "words":  # a typesetter's apostrophe, and the invisible soft hyphen
            text = text.replace("\u2019", "'").replace("\u00ad", "")
        text = text.lower() if self.lowercase else text
        return unicodedata.normalize("NFC", text) if self.composes else text

    def spans(self, texts: Sequence[str]) -> Spans:
        """Apply a built-in rule."""
        if self.rule == "13a":
            texts = self._without_markup(texts)
        only_ascii = all(map(str.isascii, texts))
        if not only_ascii:
            texts = [text if text.isascii() else self.cleaned(text) for text in texts]
        return scanned(packed(texts, self.lowercase), self.rule, only_ascii)

    def called(self, text: str) -> list[Any]:
        """Apply the user's function."""
        tokens = self.rule(self.cleaned(text))
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise InputError(f"tokenizer must return a list of tokens, got {tokens!r:.60}")
        return list(tokens)

    def _without_markup(self, texts: Sequence[str]) -> Sequence[str]:
        joined = "".join(texts)
        if any(sign in joined for sign in "<\n&"):
            texts = [(text.lower() if self.lowercase else text).rstrip() for text in texts]
            for old, new in _13A_REPLACEMENTS:
                texts = [text.replace(old, new) for text in texts]
        return texts
