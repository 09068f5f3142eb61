"""The built-in tokenizers, as kernels over UTF-8.

Most bytes are plainly inside a token or outside one. Those take no branch: each writes its position
as the next edge, and the count of edges moves on only where inside and outside change.
"""

import string

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import Pointer, advance, widened
from pyml_nlp._text.characters import (
    GAP,
    JOINER,
    LETTER,
    MARK,
    SPACE,
    UNSPACED,
    decoded,
    roles,
)
from pyml_nlp._text.spans import Bytes, Indices, Spans, empty_edges

# What else a byte can be, besides GAP and LETTER.
_LOOK_CLOSER, _ALONE, _POINT, _DASH = 2, 3, 4, 5
_MALAYALAM_VIRAMA = 0x0D4D


def _byte_table(inside: str, special: dict[int, str]) -> Bytes:
    table = np.full(256, _LOOK_CLOSER, np.uint8)
    table[:128] = GAP
    for kind, characters in ({LETTER: inside} | special).items():
        table[list(characters.encode())] = kind
    return table


_VISIBLE = "".join(chr(code) for code in range(128) if not chr(code).isspace())
_WORD_BYTES = _byte_table(string.ascii_letters + string.digits + "_", {_LOOK_CLOSER: "'"})
_SPACED_BYTES = _byte_table(_VISIBLE, {})
BYTES_13A = _byte_table(
    _VISIBLE, {_ALONE: string.punctuation.replace("'", ""), _POINT: ".,", _DASH: "-"}
)


def scanned(texts: Spans, tokenizer: str, only_ascii: bool) -> Spans:
    """Return the tokens of `packed` texts, with a group for each text."""
    if tokenizer == "characters":
        words = scanned(texts, "whitespace", only_ascii)
        characters = words.characters()
        return characters._replace(offsets=characters.offsets[words.offsets])
    if tokenizer == "words":
        scan, table = _find_words, _WORD_BYTES
    else:
        scan, table = find_spaced, BYTES_13A if tokenizer == "13a" else _SPACED_BYTES
    edges = empty_edges(len(texts.data) // (1 if tokenizer == "13a" else 2))
    offsets = np.zeros(len(texts.edges) + 1, np.int64)
    scan(texts.data, texts.edges, table, roles(only_ascii), edges, offsets)
    edges = edges[: offsets[-1]]
    if tokenizer == "words" and not only_ascii:
        _trim_joiners(texts.data, edges)
    return Spans(texts.data, edges, offsets)


@kernel
def _trim_joiners(buffer: Bytes, edges: Indices) -> None:
    """At a word's end, U+200C and U+200D shape nothing, except U+200D after a Malayalam virama."""
    data = advance(buffer, 0)
    for word in range(len(edges)):
        start, end = edges[word, 0], edges[word, 1]
        while end - start > 3 and data[end - 3] == 0xE2 and data[end - 2] == 0x80:
            is_chillu = (
                end - start > 6
                and data[end - 6] == 0xE0
                and decoded(data, end - 6)[0] == _MALAYALAM_VIRAMA
            )
            if data[end - 1] != 0x8C and (data[end - 1] != 0x8D or is_chillu):
                break
            end -= 3
        edges[word, 1] = end


@inlined
def _step(edges: Pointer, count: int, at: int, inside: int) -> int:
    """Return the new number of edges, which is odd within a token."""
    edges[count] = at
    return count + ((count ^ inside) & 1)


@inlined
def _plain_bytes(
    data: Pointer, at: int, stop: int, table: Pointer, edges: Pointer, count: int
) -> tuple[int, int]:
    """Scan up to the first byte that needs a closer look. Return its place and the edge count."""
    inside = count & 1
    while at < stop:
        kind = widened(table[data[at]])
        if kind > LETTER:
            break
        edges[count] = at
        count += kind ^ inside
        inside = kind
        at += 1
    return at, count


@kernel
def _find_words(
    buffer: Bytes, texts: Indices, kinds: Bytes, role_table: Bytes, found: Indices, offsets: Indices
) -> None:
    data, table, edges = advance(buffer, 0), advance(kinds, 0), advance(found, 0)
    role_of, count = advance(role_table, 0), 0
    for text in range(len(texts)):
        at, stop = texts[text, 0], texts[text, 1]
        while True:
            at, count = _plain_bytes(data, at, stop, table, edges, count)
            if at == stop:
                break
            code, after = decoded(data, at)
            role = role_of[code]
            if role == UNSPACED:
                at, count = _pairs(data, at, role_of, edges, _step(edges, count, at, 0))
                continue
            goes_on = role == MARK or (
                role == JOINER and role_of[decoded(data, after)[0]] == LETTER
            )
            count = _step(edges, count, at, 1 if role == LETTER else count & goes_on)
            at = after
        count = _step(edges, count, stop, 0)
        offsets[text + 1] = count // 2


@inlined
def _pairs(data: Pointer, at: int, role_of: Pointer, edges: Pointer, count: int) -> tuple[int, int]:
    """Add each two neighbours in a run of unspaced letters, or its only letter. Marks go along."""
    first = before = last = at
    while True:
        code, after = decoded(data, at)
        role = role_of[code]
        if role != MARK:
            if before != last or (role != UNSPACED and last == first):
                edges[count], edges[count + 1] = before, at
                count += 2
            if role != UNSPACED:
                return at, count
            before, last = last, at
        at = after


@inlined
def _is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@kernel
def find_spaced(
    buffer: Bytes, texts: Indices, kinds: Bytes, role_table: Bytes, found: Indices, offsets: Indices
) -> None:
    """Split at white space, and set apart the punctuation that `kinds` names."""
    data, table, edges, count = advance(buffer, 0), advance(kinds, 0), advance(found, 0), 0
    for text in range(len(texts)):
        at, stop = texts[text, 0], texts[text, 1]
        start, last_paired = at, -2
        while True:
            at, count = _plain_bytes(data, at, stop, table, edges, count)
            if at == stop:
                break
            kind = table[data[at]]
            code, after = decoded(data, at)
            follows_digit = at > start and _is_digit(data[at - 1])
            is_alone = kind == _ALONE or (kind == _DASH and follows_digit)
            if kind == _POINT:
                # 13a matches a point together with the character before it, and matches don't
                # overlap. So in "a..5" the second point stays with the digit.
                if not follows_digit and last_paired != at - 1:
                    last_paired = at
                is_alone = last_paired == at or not _is_digit(data[after])
            if is_alone:
                count = _step(edges, count, at, 0)
                edges[count], edges[count + 1] = at, after
                count += 2
            else:
                count = _step(edges, count, at, 0 if role_table[code] == SPACE else 1)
            at = after
        count = _step(edges, count, stop, 0)
        offsets[text + 1] = count // 2
