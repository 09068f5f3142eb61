"""Sums of products of two series at many lags."""

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import lanes, load, native, splat, total
from pyml_array.memory import read_only
from pyml_ts._series import Floats

_BLOCK = 1024  # values that stay in the first-level cache while every lag passes over them
_MOST_DIRECT_LAGS = 600  # beyond this, Fourier transforms are quicker
_PRODUCTS_PER_CALL = 2**29


def lag_products(later: Floats, earlier: Floats, max_lag: int) -> Floats:
    """Return the sum over t of `later[t + lag] * earlier[t]`, for each lag up to `max_lag`."""
    if max_lag > _MOST_DIRECT_LAGS:
        from scipy import fft

        size = fft.next_fast_len(len(later) + max_lag, real=True)
        spectrum = fft.rfft(later, size)
        spectrum *= (spectrum if earlier is later else fft.rfft(earlier, size)).conj()
        return np.array(fft.irfft(spectrum, size)[: max_lag + 1])
    sums = np.zeros(max_lag + 4)  # lags go in fours
    later, earlier, step = read_only(later), read_only(earlier), _PRODUCTS_PER_CALL // len(sums)
    for start in range(0, len(later), step):
        _add_products(later[start:], earlier[start : start + step], sums)
    return sums[: max_lag + 1]


def own_lag_products(series: Floats, counts: Floats, max_lag: int) -> Floats:
    """Return `lag_products` of each row with itself, over its last `counts` values."""
    sums = np.zeros((len(series), max_lag + 4))
    if max_lag <= _MOST_DIRECT_LAGS and series.size * max_lag <= _PRODUCTS_PER_CALL:
        _add_own_products(read_only(series), counts, sums)
    else:
        for own, row, count in zip(sums, series, counts.astype(int), strict=True):
            own[: max_lag + 1] = lag_products(row[-count:], row[-count:], max_lag)
    return sums


@kernel
def _add_own_products(series: Floats, counts: Floats, sums: Floats) -> None:
    for own in range(len(series)):
        row = series[own, series.shape[1] - int(counts[own]) :]
        _add_products(row, row, sums[own])


@kernel
def _add_products(later: Floats, earlier: Floats, sums: Floats) -> None:
    kind = native(sums)
    width = lanes(kind)
    for start in range(0, len(earlier), _BLOCK):
        count, fixed = min(_BLOCK, len(earlier) - start), advance(earlier, start)
        for lag in range(0, len(sums) - 3, 4):
            moved, left = advance(later, start + lag), len(later) - start - lag
            whole = max(0, min(count, left - 3)) // width * width
            a = b = c = d = splat(kind, 0.0)
            for t in range(0, whole, width):
                value = load(kind, fixed, t, width)
                a += value * load(kind, moved, t, width)
                b += value * load(kind, moved, t + 1, width)
                c += value * load(kind, moved, t + 2, width)
                d += value * load(kind, moved, t + 3, width)
            for extra, part in enumerate((total(a), total(b), total(c), total(d))):
                for t in range(whole, min(count, left - extra)):
                    part += fixed[t] * moved[t + extra]
                sums[lag + extra] += part
