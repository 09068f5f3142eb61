"""One spelling for each word: in lower case, and with accents joined to their letters.

Python's string methods define the result, but hold the GIL. So a kernel respells the texts in which
each character can be judged alone or by the one before, and leaves Python the rest: chiefly those
with accents still to be joined, or with a capital sigma.
"""

import re
import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_nlp._text.characters import decoded
from pyml_nlp._text.spans import SLACK, Bytes, Indices, Spans, eight_bytes, packed

_CASED_OR_COMPOSED = (
    range(0x3400),
    range(0xA640, 0xAC00),
    range(0xF900, 0x20000),
    range(0x2F800, 0x2FA20),
)
_JAMO = range(0x1161, 0x11C3)  # these join the Hangul letter before them
_SIGMA = "\u03a3"  # its lower case depends on its place in the word
_ACCENTS = range(0x300, 0x370)  # these join so many letters that it isn't worth looking which
_SELECTORS = [*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)]  # of a character's variants
_INVISIBLE = "".join(map(chr, [0xAD, *_SELECTORS]))
_ANY_INVISIBLE = re.compile(f"[{_INVISIBLE}]")
# A table entry holds up to six bytes of UTF-8, then one more than their number, then whether NFC
# may join the character to the next, and to the one before, and then its combining class.
_SIZE, _FIRST, _SECOND, _CLASS, _ASK_PYTHON = 48, 1 << 51, 1 << 52, 53, -1


class Spelling(NamedTuple):
    """With `plain_words`, variants that a reader takes for one word become one.

    A typesetter's apostrophe becomes ', soft hyphens and variation selectors go, and the lower case
    of a dotted capital I is a plain i.
    """

    lowercase: bool
    composes: bool
    plain_words: bool

    def of(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        if text.isascii():
            return text
        if self.plain_words:
            text = _ANY_INVISIBLE.sub("", text).replace("\u2019", "'")
            text = text.replace("i\u0307", "i") if self.lowercase else text
        return unicodedata.normalize("NFC", text) if self.composes else text

    def packed(self, texts: Sequence[str], only_ascii: bool) -> Spans:
        """Return `packed` texts in this spelling."""
        spans = packed(texts, self.lowercase)
        if only_ascii or not any(self):
            return spans
        data, is_done = np.empty(2 * len(spans.data), np.uint8), np.empty(len(texts), np.bool_)
        data = data[: _respell(spans.data, spans.edges, _table(self), data, is_done)]
        if not is_done.all():
            rest = packed([self.of(texts[index]) for index in np.flatnonzero(~is_done).tolist()])
            spans.edges[~is_done] = rest.edges + len(data)
            data = np.concatenate([data, rest.data])
        return spans._replace(data=data)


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
    pairs = list(filter(None, map(_joined_pair, characters))) if spelling.composes else []
    seconds = {second for _, second in pairs} | set(map(chr, _JAMO if spelling.composes else ()))
    hard = {second for second in seconds if ord(second) in _ACCENTS or ord(second) in _JAMO}
    firsts = {_base(first) for first, second in pairs if second not in hard}
    for character in {*characters, *firsts, *seconds, "\u2019", *_INVISIBLE}:
        new = spelling.of(character)
        utf8, last = new.encode(), new[-1:]
        if (
            len(utf8) > min(6, 2 * len(character.encode()))
            or (len(new) > 1 and unicodedata.combining(new[0]))
            or new in hard
            or (_base(new) in seconds and _base(new) != new)
            or (character == _SIGMA and spelling.lowercase)
        ):
            table[ord(character)] = _ASK_PYTHON
        else:
            rank = unicodedata.combining(last) if last and spelling.composes else 0
            traits = rank << _CLASS | _FIRST * (_base(last) in firsts) | _SECOND * (new in seconds)
            entry = int.from_bytes(utf8, "little") | (len(utf8) + 1) << _SIZE | traits
            table[ord(character)] = entry if traits or new != character else 0
    return table


def _joined_pair(character: str) -> tuple[str, str] | None:
    """Return the two characters that NFC joins to this one, if there are such."""
    parts = unicodedata.decomposition(character).split()
    if len(parts) != 2 or "<" in parts[0] or not unicodedata.is_normalized("NFC", character):
        return None
    return chr(int(parts[0], 16)), chr(int(parts[1], 16))


def _base(text: str) -> str:
    return unicodedata.normalize("NFD", text)[:1]


@kernel
def _respell(
    buffer: Bytes, texts: Indices, table: Indices, result: Bytes, is_done: NDArray[np.bool_]
) -> int:
    """Move the texts to `result`, and return its size. No character grows to more than twice."""
    data, entries, out, to = advance(buffer, 0), advance(table, 0), advance(result, 0), 0
    for text in range(len(texts)):
        at, stop, start, before = texts[text, 0], texts[text, 1], to, 0
        while at < stop:
            if data[at] < 0x80:
                out[to] = data[at]
                at, to, before = at + 1, to + 1, 0
                continue
            code, after = decoded(data, at)
            entry = entries[code]
            if not entry:
                eight_bytes(out, to)[0] = eight_bytes(data, at)[0]
                at, to, before = after, to + after - at, 0
                continue
            rank, last_rank = entry >> _CLASS, before >> _CLASS
            may_join = (entry & _SECOND != 0) & ((before & _FIRST != 0) | (rank * last_rank > 0))
            if entry == _ASK_PYTHON or may_join or 0 < rank < last_rank:
                break
            size = (entry >> _SIZE & 7) - 1
            eight_bytes(out, to)[0] = entry
            at, to, before = after, to + size, entry if size else before
        is_done[text] = at == stop
        to = to if at == stop else start
        texts[text, 0], texts[text, 1], out[to] = start, to, 10
        to += 1
    for at in range(to, to + SLACK):
        out[at] = 10
    return to + SLACK
