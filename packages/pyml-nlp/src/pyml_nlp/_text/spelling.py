"""One spelling for each word: in lower case, and with accents joined to their letters.

Python's string methods define the result, but hold the GIL. So a kernel respells the texts in which
each character can be judged alone, which is nearly all of them, and leaves Python the rest.
"""

import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, widened
from pyml_nlp._text.characters import decoded
from pyml_nlp._text.spans import Bytes, Indices, Spans, packed

_CASED_OR_COMPOSED = (
    range(0x3400),
    range(0xA640, 0xAC00),
    range(0xF900, 0x20000),
    range(0x2F800, 0x2FA20),
)
_JAMO = range(0x1161, 0x11C3)  # these join the Hangul letter before them
_SIGMA = "\u03a3"  # its lower case depends on its place in the word
# A table entry holds up to four bytes of UTF-8, then how many they are, then the combining class.
_SIZE, _CLASS, _ASK_PYTHON = 32, 40, -1


class Spelling(NamedTuple):
    """With `plain_words`, a typesetter's apostrophe becomes ', and the soft hyphen goes."""

    lowercase: bool
    composes: bool
    plain_words: bool

    def of(self, text: str) -> str:
        if self.plain_words:
            text = text.replace("\u2019", "'").replace("\u00ad", "")
        text = text.lower() if self.lowercase else text
        return unicodedata.normalize("NFC", text) if self.composes else text

    def packed(self, texts: Sequence[str], only_ascii: bool) -> Spans:
        """Return `packed` texts in this spelling."""
        spans = packed(texts, self.lowercase)
        if only_ascii or not any(self):
            return spans
        is_done = np.empty(len(texts), np.bool_)
        _respell(spans.data, spans.edges, _table(self), is_done)
        if is_done.all():
            return spans
        rest = packed([self.of(texts[index]) for index in np.flatnonzero(~is_done).tolist()])
        spans.edges[~is_done] = rest.edges + len(spans.data)
        return spans._replace(data=np.concatenate([spans.data, rest.data]))


@cache
def _table(spelling: Spelling) -> Indices:
    """Return an entry for each code point. It is 0 for those that stay, whatever is around them."""
    table = np.zeros(sys.maxunicode + 1, np.int64)
    characters = [
        character
        for codes in _CASED_OR_COMPOSED
        for character in map(chr, codes)
        if unicodedata.decomposition(character)
        or unicodedata.combining(character)
        or character.lower() != character
    ]
    # The characters that NFC may join to one before them.
    decompositions = [unicodedata.decomposition(character).split() for character in characters]
    seconds = {
        chr(int(pair[1], 16)) for pair in decompositions if len(pair) == 2 and "<" not in pair[0]
    }
    seconds = seconds | set(map(chr, _JAMO)) if spelling.composes else set()
    for character in {*characters, *seconds, "\u2019", "\u00ad"}:
        new = spelling._replace(composes=False).of(character)
        utf8 = new.encode()
        if (
            len(new) > 1
            or len(utf8) > len(character.encode())
            or new != spelling.of(character)
            or unicodedata.normalize("NFD", new)[:1] in seconds
            or (character == _SIGMA and spelling.lowercase)
        ):
            table[ord(character)] = _ASK_PYTHON
        else:
            rank = unicodedata.combining(new) if new and spelling.composes else 0
            entry = int.from_bytes(utf8, "little") | (len(utf8) + 1) << _SIZE | rank << _CLASS
            table[ord(character)] = entry if rank or new != character else 0
    return table


@kernel
def _respell(buffer: Bytes, texts: Indices, table: Indices, is_done: NDArray[np.bool_]) -> None:
    """Work in place, since no character grows. Give up on a text that needs more than that."""
    data, entries = advance(buffer, 0), advance(table, 0)
    for text in range(len(texts)):
        at, to, stop, last_rank = texts[text, 0], texts[text, 0], texts[text, 1], 0
        while at < stop:
            if data[at] < 0x80:
                data[to] = data[at]
                at, to, last_rank = at + 1, to + 1, 0
                continue
            code, after = decoded(data, at)
            entry = entries[code]
            rank = entry >> _CLASS
            if entry == _ASK_PYTHON or 0 < rank < last_rank:
                break
            size = widened(np.uint8(entry >> _SIZE)) - 1 if entry else after - at
            if entry or to != at:
                for byte in range(size):
                    data[to + byte] = entry >> 8 * byte if entry else data[at + byte]
            at, to, last_rank = after, to + size, rank if size else last_rank
        is_done[text], texts[text, 1], data[to] = at == stop, to, 10
