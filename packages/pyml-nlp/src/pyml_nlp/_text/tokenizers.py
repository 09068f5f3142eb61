"""Splitting texts into tokens, and sequences into n-grams."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

from pyml_array import InputError
from pyml_array.errors import suggestion
from pyml_array.parameters import choice, flag, whole
from pyml_array.registry import FunctionNames
from pyml_nlp._text.scanning import scanned
from pyml_nlp._text.spans import Spans
from pyml_nlp._text.spelling import Spelling

TokenizerChoice = str | Callable[[str], Iterable[Any]]

_Function = TypeVar("_Function", bound=Callable[[str], Iterable[Any]])

_MOST_ZIPPED = 32  # starting so many iterators takes the square of their number
_NAMES = ("words", "whitespace", "13a", "characters")
OWN_TOKENIZERS = FunctionNames("pyml_nlp.register_tokenizer", _NAMES)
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


def register_tokenizer(name: str) -> Callable[[_Function], _Function]:
    """Name a tokenizer of your own, so that a `BagOfWords` that uses it can be saved and loaded."""
    return OWN_TOKENIZERS.register(name)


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
    if n > _MOST_ZIPPED:
        return _windows(iter(items), n)
    copies = [items] * n if isinstance(items, list | tuple) else itertools.tee(items, n)
    return zip(*(itertools.islice(each, at, None) for at, each in enumerate(copies)), strict=False)


def _windows(items: Iterator[Any], n: int) -> Iterator[tuple[Any, ...]]:
    window = deque(itertools.islice(items, n - 1), maxlen=n)
    for item in items:
        window.append(item)
        yield tuple(window)


class Tokenizer(NamedTuple):
    """A rule for splitting, and the spelling that texts get before it."""

    rule: Any
    spelling: Spelling

    @classmethod
    def checked(cls, tokenizer: object, lowercase: object, composes: bool = True) -> Self:
        rule, own = "whitespace" if tokenizer is str.split else tokenizer, OWN_TOKENIZERS.functions
        if not callable(tokenizer):
            names = (*_NAMES, *own)
            if isinstance(tokenizer, str) and tokenizer not in names:
                raise InputError(
                    f"there is no tokenizer {tokenizer!r}. {suggestion(tokenizer, names)} "
                    "One of your own must be named with register_tokenizer first"
                )
            name = choice(tokenizer, "tokenizer", names)
            rule = own.get(name, name)
        return cls(rule, Spelling(flag(lowercase, "lowercase"), composes, rule == "words"))

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.rule, str)

    def spans(self, texts: Sequence[str]) -> Spans:
        """Apply a built-in rule."""
        if self.rule == "13a":
            texts = self._without_markup(texts)
        only_ascii = all(map(str.isascii, texts))
        return scanned(self.spelling.packed(texts, only_ascii), self.rule, only_ascii)

    def lists(self, texts: Sequence[str]) -> list[list[str]]:
        """Apply a built-in rule, and return each text's tokens."""
        spans = self.spans(texts)
        tokens = spans.texts()
        return [tokens[start:end] for start, end in itertools.pairwise(spans.offsets.tolist())]

    def called(self, text: str) -> list[Any]:
        """Apply the user's function."""
        tokens = self.rule(self.spelling.of(text))
        if type(tokens) is list:
            return tokens.copy()
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise InputError(f"tokenizer must return a list of tokens, got {tokens!r:.60}")
        return list(tokens)

    def _without_markup(self, texts: Sequence[str]) -> Sequence[str]:
        joined = "".join(texts)
        if any(sign in joined for sign in "<\n&"):
            texts = [(text.lower() if self.spelling.lowercase else text).rstrip() for text in texts]
            for old, new in _13A_REPLACEMENTS:
                texts = [text.replace(old, new) for text in texts]
        return texts
