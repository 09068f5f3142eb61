"""The values that weights start from."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, saved_array
from pyml_bp.lumps import Lump, MatMul, Weight
from pyml_bp.lumps._activations import Activation, glorot


def suitable_variances(lumps: Sequence[Lump]) -> dict[Lump, float]:
    """Return, for each matrix that feeds units, the variance that suits their activation."""
    rules: dict[Lump, Callable[[int, int], float]] = {}
    for lump in reversed(lumps):
        rule = type(lump).variance if isinstance(lump, Activation) else None
        if rule := rule or (rules.get(lump) if lump.keeps_scale else None):
            for source in lump.inputs[1:] if isinstance(lump, MatMul) else lump.inputs:
                rules.setdefault(source, rule)
    units = {weight: key for lump in lumps for weight, key in lump.units().items()}
    fans_in: Counter[Hashable] = Counter()
    for weight, key in units.items():
        fans_in[key] += weight.shape[key[1]]
    return {
        weight: rules.get(weight, glorot)(fans_in[key], weight.shape[key[1] + 1])
        for weight, key in units.items()
    }


def initialise(
    values: NDArray[Any],
    weight: Weight,
    name: str,
    variance: float | None,
    rng: np.random.Generator,
) -> None:
    """Fill `values` as the weight asks."""
    start: Any = weight.initial(rng, weight.shape) if callable(weight.initial) else weight.initial
    if weight.initial is None:
        rng.standard_normal(out=values, dtype=values.dtype)
        values *= math.sqrt(variance or glorot(*weight.shape))
        return
    what = f"the initial value of {name!r}"
    array = np.atleast_2d(as_array(start, what))
    with np.errstate(over="ignore"):
        values[:] = saved_array(array, what, weight.shape if np.ndim(start) else (1, 1))
    saved_array(values, f"{what}, as {values.dtype},", weight.shape)
