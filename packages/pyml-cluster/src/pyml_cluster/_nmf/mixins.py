"""pyml-opt's mixins on W or H."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_cluster._algebra.products import Floats
from pyml_cluster._centres.penalties import Penalties, as_list

_OFFERED = "strength", "score", "compute", "every"


class ScaledMixins(Penalties):
    """Mixins on a factor that is held divided by `unit`. They count `weight` times in the cost."""

    def __init__(self, mixins: list[Any], unit: float, weight: float) -> None:
        super().__init__(mixins)
        self._unit, self._weight = unit, weight

    def cost(self, values: Floats, step: int) -> float:
        """Return what the mixins add to the cost."""
        return self._weight * self.value(values * self._unit, step)

    def gradient(self, values: Floats, step: int) -> Floats:
        """Return the gradient of `cost`. At 0 it is taken from above, the only way to go."""
        matrix, pull = np.maximum(values, 1e-100) * self._unit, np.zeros(values.shape)
        for strength, mixin in self._due(step):
            own = mixin.compute(matrix)
            if np.shape(own) != matrix.shape or not np.isfinite(own).all():
                raise InputError("a mixin's compute must return a finite number for each entry")
            pull += self._weight * self._unit * strength * own
        return pull


def mixins_on(name: str, mixins: Any) -> list[Any]:
    """Return the mixins that apply to the factor "W" or "H", without their `on`."""
    chosen = []
    for mixin in as_list(mixins):
        if (on := getattr(mixin, "on", None)) is None:
            chosen += [mixin] * (name == "H")
            continue
        names = on if isinstance(on, list | tuple) else [on]
        if not all(each in ("W", "H", "*") for each in names):
            raise InputError(f"a mixin's on= must name the factor 'W' or 'H', got {on!r}")
        if name in names or "*" in names:
            offered = {key: getattr(mixin, key) for key in _OFFERED if hasattr(mixin, key)}
            chosen.append(SimpleNamespace(**offered))
    return chosen
