"""The part that each Unicode character plays in a word."""

import sys
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined
from pyml_array.machine.pointers import Pointer, widened

GAP, LETTER = 0, 1  # digits count as letters
MARK = 2  # belongs to the letter before it
JOINER = 3  # belongs to a word if it stands between two letters
UNSPACED = 4  # a letter of a script that has no spaces between words
SPACE = 5

_ROLE_OF_CATEGORY = {"L": LETTER, "N": LETTER, "M": MARK}
_OTHER_ROLES = {
    LETTER: "_",
    # Zero-width joiners shape Persian and Indic words, and a geresh changes a Hebrew letter.
    MARK: "\u200c\u200d\u05f3",
    # Apostrophe, Catalan dot, Hebrew gershayim, Armenian stress marks, and invisible glue.
    JOINER: "'\u00b7\u05f4\u055a\u055b\u055c\u055e\u180e\u2060",
}
_UNSPACED_BLOCKS = (
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le and New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3005, 0x312F),  # kana and Bopomofo
    (0x31A0, 0x31FF),
    (0x3400, 0xA4CF),  # Han and Yi
    (0xA980, 0xA9FF),  # Javanese
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # half-width kana
    (0x20000, 0x3FFFF),
)
_ASSIGNED = (range(0x40000), range(0xE0000, 0xE1000))


@cache
def roles(only_ascii: bool) -> NDArray[np.uint8]:
    """Return the role of each code point. The whole table takes a twentieth of a second to make."""
    table = np.zeros(128 if only_ascii else sys.maxunicode + 1, np.uint8)
    for codes in (range(128),) if only_ascii else _ASSIGNED:
        table[codes.start : codes.stop] = [
            _ROLE_OF_CATEGORY.get(unicodedata.category(character)[0], SPACE * character.isspace())
            for character in map(chr, codes)
        ]
    for role, characters in _OTHER_ROLES.items():
        table[[code for code in map(ord, characters) if code < len(table)]] = role
    for first, last in _UNSPACED_BLOCKS:
        block = table[first : last + 1]
        block[block == LETTER] = UNSPACED
    return table


@inlined
def decoded(data: Pointer, at: int) -> tuple[int, int]:
    """Return the code point that starts at a byte of UTF-8, and where the next one starts."""
    lead = widened(data[at])
    if lead < 0x80:
        return lead, at + 1
    code = (lead & 0x1F) << 6 | data[at + 1] & 0x3F
    if lead < 0xE0:
        return code, at + 2
    code = (code & 0x3FF) << 6 | data[at + 2] & 0x3F
    if lead < 0xF0:
        return code, at + 3
    return (code & 0x7FFF) << 6 | data[at + 3] & 0x3F, at + 4
