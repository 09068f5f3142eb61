"""Cells that are plain numbers or missing marks, inside kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.pointers import Pointer
from pyml_data._reading.scanning.decimals import (
    MOST_DIGITS,
    U,
    leading_digits,
    nearest_float,
    trailing_digits,
    with_digits,
)
from pyml_data._reading.scanning.words import first_bits, word_at
from pyml_data._reading.spelling import MISSING_MARKS

GAP_IN_WHOLE = -(2**63)  # among floats, NaN stands for a missing number
# What a cell may be found to be. Each of `MARKS` has a further bit, from `FIRST_MARK` on.
NUMBER, FRACTION, SURE_POINT, OTHER, FIRST_MARK = 1, 2, 4, 8, 16
MARKS = sorted(MISSING_MARKS)
LONGEST_SHORT = 16

_MARK_WORDS = np.array([int.from_bytes(mark.encode(), "little") for mark in MARKS], U)
_MARK_LENGTHS = np.array([len(mark.encode()) for mark in MARKS])
_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
_LOWER_CASE = 32
_MOST_WHOLE_DIGITS = 15  # a float may not hold more


@subroutine
def read_short(words: NDArray[Any], found: NDArray[np.int64], is_whole: bool, out: Pointer) -> None:
    """Read numbers with at most 7 digits before a point and 8 after it, a vector at a time.

    `words` has a row of the cells' first eight bytes, and one of their last. `found` comes with
    their lengths. It leaves with what each is, or with 0 if that takes `read_any`.
    """
    for row in range(len(found)):
        is_negative = words[0, row] & U(255) == U(_MINUS)
        word, length = words[0, row] >> U(8 * is_negative), found[row] - is_negative
        whole, before = leading_digits(word)
        has_point = word >> U(8 * before & 63) & U(255) == U(_POINT)
        after = min(max(length - before - 1, 0), 8)
        fraction, fits = trailing_digits(words[1, row], after)
        fits &= (before > 0) & (before + has_point + after == length) & (has_point | (after == 0))
        fits &= (before == 1) | (word & U(255) != U(_ZERO))
        scale = (10.0 if after & 1 else 1.0) * (1e2 if after & 2 else 1.0)
        scale *= (1e4 if after & 4 else 1.0) * (1e8 if after & 8 else 1.0)
        value = (np.int32(whole) * scale + np.int32(fraction)) / scale  # all but this is exact
        as_whole = -np.int64(whole) if is_negative else np.int64(whole)
        out[row] = as_whole if is_whole else _bits(-value if is_negative else value)
        found[row] = fits * (NUMBER | has_point * _of_point(before, after, whole == U(0)))


@inlined
def read_any(text: Pointer, start: int, stop: int, is_whole: bool) -> tuple[int, int]:
    """Return a cell's value as its 64 bits, and what it is."""
    is_negative = text[start] == _MINUS
    lead = start + is_negative
    digits, point = with_digits(U(0), text, lead)
    if point - lead == 8:
        digits, point = with_digits(digits, text, point)
    at, power, before, found = point, 0, point - lead, NUMBER
    is_number = (before <= 1) | (text[lead] != _ZERO)  # a leading zero makes it a code
    if at == stop:
        is_number &= (before > 0) & (before <= _MOST_WHOLE_DIGITS)
    else:
        found |= FRACTION
        if text[at] == _POINT:
            is_below_1 = digits == U(0)
            at += 1
            for _ in range(3):  # always, since nothing can predict whether 16 digits are all
                digits, at = with_digits(digits, text, at)
            power = point + 1 - at
            found |= _of_point(before, -power, is_below_1)
        is_number &= before - power > 0
        if before - power > MOST_DIGITS:
            is_number &= before - power - _zeros_at(text, lead) <= MOST_DIGITS
        if text[at] | _LOWER_CASE == _E:
            exponent, at = _exponent(text, at + 1)
            power += exponent
    if not is_number or at != stop:
        return GAP_IN_WHOLE if is_whole else _bits(np.nan), _mark(text, start, stop)
    if is_whole:
        return (1 - 2 * is_negative) * np.int64(digits), found
    value = nearest_float(digits, power)
    return _bits(value) | is_negative << 63, OTHER if np.isnan(value) else found


@inlined
def _of_point(before: int, after: int, is_below_1: bool) -> int:
    """In 1.234 the point might set off thousands."""
    return FRACTION | SURE_POINT * ((after != 3) | (before > 3) | is_below_1)


@inlined
def _bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@subroutine
def _zeros_at(text: Pointer, at: int) -> int:
    zeros = 0
    while text[at] == _ZERO or text[at] == _POINT:
        zeros, at = zeros + (text[at] == _ZERO), at + 1
    return zeros


@subroutine
def _exponent(text: Pointer, at: int) -> tuple[int, int]:
    """Return it and where it ends, which is -1 unless it has one to three digits."""
    lead = at + ((text[at] == _MINUS) | (text[at] == _PLUS))
    size, end = with_digits(U(0), text, lead)
    sign = -1 if text[at] == _MINUS else 1
    return sign * int(np.int64(size)), end if 0 < end - lead <= 3 else -1


@subroutine
def _mark(text: Pointer, start: int, stop: int) -> int:
    word = word_at(text, start) & first_bits(8 * (stop - start))
    for index in range(len(_MARK_WORDS)):
        if word == _MARK_WORDS[index] and stop - start == _MARK_LENGTHS[index]:
            return FIRST_MARK << index
    return OTHER
