"""Random numbers as a hash of their position, the same on any device and number of threads."""

import math

from pyml_array.formula._expr import Value
from pyml_array.formula._functions import log, sin, sqrt, to_real

_GOLDEN_RATIO = 0x9E3779B9


def uniform(*counters: Value) -> Value:
    """Return a number in [0, 1) that depends only on the 32-bit `counters`.

    Put the counter that changes fastest last: compilers hoist the rest out of the loop.
    """
    return _fraction(_hash(counters))


def normal(*counters: Value) -> Value:
    """Return a standard normal number likewise, by Box and Muller's method."""
    state = _hash(counters)
    radius = sqrt(abs(2 * log(1 - _fraction(state))))
    return radius * sin(2 * math.pi * _fraction(_scramble(state + _GOLDEN_RATIO)))


def _hash(counters: tuple[Value, ...]) -> Value:
    state = _scramble(counters[0])
    for counter in counters[1:]:
        state = _scramble(state + counter * _GOLDEN_RATIO)
    return state


def _fraction(bits: Value) -> Value:
    return to_real(bits >> 8) * 2.0**-24


def _scramble(bits: Value) -> Value:
    # The multipliers are those of MurmurHash3's finaliser.
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)
