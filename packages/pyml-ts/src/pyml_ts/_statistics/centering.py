"""Series less their means, at a scale whose squares neither overflow nor vanish."""

import math
from typing import NamedTuple

import numpy as np

from pyml_array.formula import equal, maximum, where
from pyml_array.jit import kernel
from pyml_array.machine.vector import first, lanes, largest, load, native, splat, store, total
from pyml_array.memory import read_only
from pyml_ts._series import Floats


class Centered(NamedTuple):
    """Each series is `mean + scale * values`, and has `counts` values that are not NaN."""

    values: Floats
    mean: Floats
    scale: Floats
    counts: Floats


def centered(series: Floats, demean: bool = True) -> Centered:
    """Centre the rows of `series`. A constant one becomes exactly 0, and gaps stay NaN."""
    values, facts = np.empty(series.shape), np.empty((3, len(series)))
    _center(read_only(series), demean, values, facts)
    return Centered(values, facts[0], facts[1], facts[2])


@kernel
def _center(series: Floats, demean: bool, values: Floats, facts: Floats) -> None:
    kind, length = native(values), series.shape[1]
    width = lanes(kind)
    for own in range(len(series)):
        origin, start = 0.0, own * length
        for t in range(length if demean else 0):
            if not math.isnan(series[own, t]):
                origin = series[own, t]
                break
        sums = counts = peaks = splat(kind, 0.0)
        for t in range(0, length, width):
            value = load(kind, series, start + t, length - t) - origin
            present = equal(value, value) & first(kind, length - t)
            value = where(present, value, 0.0)
            sums, peaks = sums + value, maximum(peaks, abs(value))
            counts += where(present, splat(kind, 1.0), 0.0)
        shift = total(sums) / total(counts) if demean else 0.0
        scale = math.ldexp(1.0, min(max(math.frexp(largest(peaks))[1], -1000), 1000))
        for t in range(0, length, width):
            value = load(kind, series, start + t, length - t) - origin
            store(values, start + t, (value - shift) * (1 / scale), length - t)
        facts[0, own], facts[1, own], facts[2, own] = origin + shift, scale, total(counts)
