"""exp, log and their relatives as plain arithmetic, because libm's versions don't vectorise."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pyml_array.formula import Expr, Value, equal, exp, log, maximum, minimum, where
from pyml_array.formula._expr import apply

_LN2_HIGH = 355 / 512  # so few bits that its product with any exponent is exact
_LN2_LOW = -2.1219444005469058e-4
# Each adds up to pi, and all but the last part are short enough for exact products.
_PI_PARTS = {
    32: (3.140625, 9.675025939941406e-4, 1.5099067240953445e-7, 5.126688303189038e-12),
    64: (3.1415926218032837, 3.1786509424591713e-8, 1.2246467991473532e-16),
}


def _horner(x: Expr, coefficients: Sequence[float]) -> Value:
    total: Value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _reduced_exp(x: Expr, bits: int) -> tuple[Expr, Expr]:
    """Return n and q such that exp(x) = 2**n * (1 + q)."""
    n = apply("rint", x * math.log2(math.e))
    rest = x - n * _LN2_HIGH - n * _LN2_LOW
    terms = range(1, 8 if bits == 32 else 14)
    return n, rest * _horner(rest, [1 / math.factorial(k) for k in terms])


def _times_power_of_two(x: Expr, n: Expr) -> Expr:
    half = apply("rint", n * 0.5)  # two factors, since 2**n alone may be out of range
    return x * apply("power_of_two", half) * apply("power_of_two", n - half)


def _exp(x: Expr, bits: int) -> Value:
    limit = 105 if bits == 32 else 750
    n, q = _reduced_exp(minimum(maximum(x, -limit), limit), bits)
    return _times_power_of_two(1 + q, n)


def _tanh(x: Expr, bits: int) -> Value:
    n, q = _reduced_exp(minimum(maximum(x + x, -40), 40), bits)
    power = apply("power_of_two", n)
    exp_minus_one = power * q + (power - 1)
    return exp_minus_one / (exp_minus_one + 2)


def _log(x: Expr, bits: int) -> Value:
    denormal = x < float(np.finfo(f"float{bits}").tiny)
    normal = where(denormal, x * 2.0**64, x)
    n = apply("exponent", normal * math.sqrt(2))
    mantissa = _times_power_of_two(normal, -n)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _horner(ratio * ratio, [2 / (2 * k + 1) for k in range(5 if bits == 32 else 11)])
    result = where(denormal, n - 64, n) * math.log(2) + ratio * series
    return where(x > 0, where(x < math.inf, result, x), where(equal(x, 0), -math.inf, math.nan))


def _is_whole(x: Expr) -> Value:
    return equal(apply("rint", x), x)


def _power(a: Expr, b: Expr, bits: int) -> Value:
    parity = where(_is_whole(b * 0.5), 1, where(_is_whole(b), -1, math.nan))
    return where(equal(b, 0), 1, exp(b * log(abs(a))) * where(a < 0, parity, 1))


def _softplus(x: Expr, bits: int) -> Value:
    small = exp(-abs(x))
    rounded = 1 + small
    return maximum(x, 0) + (log(rounded) + (small - (rounded - 1)) / rounded)


def _wave(x: Expr, bits: int, lead: float) -> Value:
    """Return sin(x + lead * pi)."""
    n = apply("rint", x * (1 / math.pi) + lead)
    rest = x
    for part in _PI_PARTS[bits]:
        rest = rest - (n - lead) * part
    # Where x is too large for its rounding to leave a phase, the result is at least in range.
    rest = minimum(maximum(rest, -2), 2)
    terms = range(7 if bits == 32 else 12)
    value = rest * _horner(rest * rest, [(-1) ** k / math.factorial(2 * k + 1) for k in terms])
    return where(_is_whole(n * 0.5), value, -value)


# op -> (*operands, precision in bits) -> the same value from simpler operations
EXPANSIONS: dict[str, Callable[..., Expr]] = {
    "exp": _exp,
    "log": _log,
    "power": _power,
    "tanh": _tanh,
    "sin": lambda x, bits: _wave(x, bits, 0.0),
    "cos": lambda x, bits: _wave(x, bits, 0.5),
    "softplus": _softplus,
    "sigmoid": lambda x, bits: 1 / (1 + exp(-x)),
    "maximum": lambda a, b, bits: where(a < b, b, a),
    "minimum": lambda a, b, bits: where(b < a, b, a),
}
