"""Decimal digits to the nearest float, inside kernels."""

from typing import Any

import numpy as np

from pyml_array.jit import inlined
from pyml_array.machine.bits import lowest_one
from pyml_data._reading.scanning.words import high_product, leading_zeros, word_at

U: Any = np.uint64  # numba turns a mix of signed and unsigned words into floats
MOST_DIGITS = 19  # that a word is sure to hold

_EACH_BYTE = 0x0101010101010101
_ZEROS, _ABOVE_NINE, _TOP_BITS = (U(byte * _EACH_BYTE) for byte in (ord("0"), 0x76, 0x80))
_WHOLE_TENS = np.array([10**power for power in range(9)], U)
_LAST_EXACT = 27  # the last power of ten whose bits fit one word
_REACH = 280  # of the powers of ten: no result is subnormal or infinite


def _leading_bits(power: int) -> tuple[int, int, float]:
    """Return 10**power rounded down to two words, and what the upper word counts in."""
    fixed = (10 ** max(power, 0) << 1200) // 10 ** max(-power, 0)
    dropped = fixed.bit_length() - 128
    return *divmod(fixed >> dropped, 2**64), 2.0 ** (dropped + 64 - 1200)


_UPPER, _LOWER, _UNITS = map(
    np.array, zip(*map(_leading_bits, range(-_REACH, _REACH + 1)), strict=True), (U, U, float)
)
_TWOS = 2.0 ** np.arange(76)


@inlined
def leading_digits(word: Any) -> tuple[Any, int]:
    """Return the number that the digits at the start of a word spell, and how many they are."""
    count = lowest_one(_not_digits(word ^ _ZEROS)) >> 3
    half = U(32 - 4 * count)  # a shift by all 64 bits is undefined
    return _spelled((word ^ _ZEROS) << half << half), count


@inlined
def trailing_digits(word: Any, count: int) -> tuple[Any, bool]:
    """Return the number in a word's last `count` bytes, and whether all of them are digits."""
    half = U(32 - 4 * count)
    values = (word ^ _ZEROS) & ~U(0) << half << half
    return _spelled(values), _not_digits(values) == U(0)


@inlined
def with_digits(value: Any, text: Any, at: int) -> tuple[Any, int]:
    """Append up to eight digits from `at` on to `value`. Also return where they end."""
    more, count = leading_digits(word_at(text, at))
    return value * _WHOLE_TENS[U(count)] + more, at + count


@inlined
def _not_digits(values: Any) -> Any:
    return (values + _ABOVE_NINE | values) & _TOP_BITS


@inlined
def _spelled(values: Any) -> Any:
    """Join the digits in eight bytes, by pairs, fours and eights."""
    values = values * U(10 * 2**8 + 1) >> U(8) & U(0x00FF00FF00FF00FF)
    values = values * U(100 * 2**16 + 1) >> U(16) & U(0x0000FFFF0000FFFF)
    return values * U(10_000 * 2**32 + 1) >> U(32)


@inlined
def nearest_float(digits: Any, power: int) -> float:
    """Return digits * 10**power, rightly rounded, or NaN in the rare cases that take more work.

    It is Eisel and Lemire's way: 128 bits of the product settle all but a tie.
    """
    if digits == U(0):
        return 0.0
    if not -_REACH <= power <= _REACH:
        return np.nan
    index, shift = U(power + _REACH), leading_zeros(digits)
    digits <<= U(shift)
    carried = high_product(digits, _LOWER[index])
    low = digits * _UPPER[index] + carried
    high = high_product(digits, _UPPER[index]) + U(low < carried)
    spare = U(10) + (high >> U(63))  # the bits below a float's 53
    half = U(1) << spare - U(1)
    rest = high & half + half - U(1)
    is_tie = (rest == half) & (low == U(0))
    # Unless it is exact, the product is short of the true one by less than 2 in its last place.
    if (is_tie | (rest == half - U(1)) & (low + U(2) < low)) and not 0 <= power <= _LAST_EXACT:
        return np.nan
    kept = np.int64(high >> spare)
    rounded = kept + (kept & 1 if is_tie else np.int64(rest >= half))
    return float(rounded * _TWOS[U(64 - shift) + spare] * _UNITS[index])
