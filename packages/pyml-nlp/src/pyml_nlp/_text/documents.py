"""Reading any iterable of documents once, in chunks."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np

from pyml_array import InputError
from pyml_array.checks import is_sparse

_CHUNK_SIZE = 2**20  # characters or tokens
_MOST_AT_ONCE = 4096
_SENTENCE = 5  # words; a token may be a name or an n-gram of fewer


class Chunk(NamedTuple):
    """Some documents, either all texts or all sequences of tokens, and the first one's position."""

    first: int
    documents: list[Any]
    is_text: bool

    def place(self, index: int) -> str:
        return f"documents[{self.first + index}]"


def listed(values: Any, name: str) -> Iterable[Any]:
    """Return the items of a collection, refusing what would silently iterate over others."""
    if isinstance(values, list | tuple):
        return values
    if isinstance(values, str | bytes):
        raise InputError(f"{name} must be a list, not one string. Put it in brackets: [text]")
    if not isinstance(values, np.ndarray) and hasattr(values, "columns"):
        if len(values.columns) != 1:
            raise InputError(
                f"{name} has {len(values.columns)} columns. Pass the one with the text"
            )
        values = values[values.columns[0]]
    is_scalar = not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0
    if is_scalar or isinstance(values, Mapping) or is_sparse(values):
        raise InputError(f"{name} must list texts or token lists, got a {type(values).__name__}")
    for method in "tolist", "to_list", "to_pylist":
        if hasattr(values, method):
            return list(getattr(values, method)())
    return cast(Iterable[Any], values)


def chunks(documents: Any) -> Iterator[Chunk]:
    """Yield the documents in chunks of about one size, however long each is."""
    if (
        isinstance(documents, np.ndarray)
        and documents.shape[1:] == (1,)
        and documents.dtype.kind in "OUT"
    ):
        raise InputError(
            "documents is an array with one column of texts, each of which would count as a single "
            "token. Flatten it with ravel(), or pass lists of tokens"
        )
    stream, wanted = iter(listed(documents, "documents")), 16
    first, size, is_text = 0, 0, None
    held: list[Any] = []
    while part := list(itertools.islice(stream, wanted)):
        if is_text is None:
            is_text = isinstance(part[0], str)
            _refuse_records(part, isinstance(documents, np.ndarray) and documents.ndim == 2)
        part = checked(part, is_text, "documents", first + len(held))
        added = sum(map(len, part)) + 8 * len(part)
        wanted = min(1 + len(part) * _CHUNK_SIZE // (4 * added), 8 * wanted, _MOST_AT_ONCE)
        held += part
        size += added
        if size >= _CHUNK_SIZE:
            yield Chunk(first, held, is_text)
            first, held, size = first + len(held), [], 0
    if held:
        yield Chunk(first, held, bool(is_text))


def _refuse_records(rows: list[Any], is_table: bool) -> None:
    """Rows of one length that have a column of phrases are records, such as (text, label)."""
    if len(rows) < 2 or not all(isinstance(row, list | tuple) for row in rows):
        return
    if len(set(map(len, rows))) > 1:
        return
    fewest = 2 if is_table or isinstance(rows[0], tuple) else _SENTENCE
    for position, cells in enumerate(zip(*rows, strict=True)):
        phrases = [c for c in cells if isinstance(c, str) and len(c.split(None, fewest)) >= fewest]
        if 2 * len(phrases) > len(rows):
            raise InputError(
                f"documents looks like a table with texts in column {position}, such as "
                f"{phrases[0]!r:.60}, each of which would count as a single token. Pass that "
                "column alone or, if they are tokens, map(iter, documents)"
            )


def checked(documents: list[Any], is_text: bool, name: str, first: int = 0) -> list[Any]:
    """Return the documents as all strings, or as all lists and tuples."""
    if set(map(type, documents)) <= ({str} if is_text else {list, tuple}):
        return documents
    return [
        checked_one(document, is_text, f"{name}[{index}]")
        for index, document in enumerate(documents, first)
    ]


def checked_one(document: Any, is_text: bool, place: str) -> Any:
    if isinstance(document, bytes | bytearray):
        raise InputError(f"{place} is bytes. Decode it to a string first")
    is_scalar = not isinstance(document, Iterable) or getattr(document, "ndim", 1) == 0
    if not isinstance(document, str) and (is_scalar or isinstance(document, Mapping)):
        is_gap = str(document) in ("None", "nan", "<NA>")
        advice = ' Drop missing texts, or replace them with "".' if is_gap else ""
        raise InputError(f"{place} is {document!r:.60}, not a text or a list of tokens.{advice}")
    if isinstance(document, str) != is_text:
        found, others = ("a list of tokens", "texts") if is_text else ("a text", "lists of tokens")
        raise InputError(f"{place} is {found}, but others are {others}. Use one form for all")
    return document if is_text else list(listed(document, place))


@contextmanager
def naming_bad_tokens(documents: Sequence[Any], place: Callable[[int], str]) -> Iterator[None]:
    """Turn the `TypeError` of a token that can't be a dictionary's key into an `InputError`."""
    try:
        yield
    except TypeError:
        for index, document in enumerate(documents):
            try:
                set(document)
            except TypeError as error:
                raise InputError(
                    f"{place(index)} holds a list or the like where a token should be ({error})"
                ) from None
        raise
