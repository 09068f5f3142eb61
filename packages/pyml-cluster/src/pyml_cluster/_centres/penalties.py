"""Mixins on the centres: terms such as pyml-opt's `L1`, known here only by what they offer."""

from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.parameters import real
from pyml_cluster._centres.space import Space
from pyml_cluster._distances.tiles import Floats

_STEPS = 10
_HALVINGS = 20
_BESIDE_ZERO = 1e-100


def as_list(mixins: Any) -> list[Any]:
    """Return an argument that may be None, one mixin or several."""
    return list(mixins) if isinstance(mixins, list | tuple) else [] if mixins is None else [mixins]


class Penalties:
    """Objects with `strength`, `score(matrix)` and its gradient `compute(matrix)`."""

    def __init__(self, mixins: Any) -> None:
        listed = as_list(mixins)
        for mixin in listed:
            if isinstance(mixin, type) or not all(
                hasattr(mixin, name) for name in ("strength", "score", "compute")
            ):
                raise InputError(
                    "mixins must hold objects with strength, score and compute, such as "
                    f"pyml_opt.L1(0.01), got {mixin!r}"
                )
            if getattr(mixin, "on", None) is not None:
                raise InputError(f"mixins apply to the centres, so leave out on= in {mixin!r}")
        self._mixins = listed

    def __bool__(self) -> bool:
        return bool(self._mixins)

    def value(self, centres: Floats, step: int) -> float:
        """Return what the mixins add to the mean cost of a row."""
        return sum(
            strength * float(np.asarray(mixin.score(centres)).item())
            for strength, mixin in self._due(step)
        )

    def pulled(
        self,
        start: Floats,
        anchors: Floats,
        stiffness: Floats,
        step: int,
        space: Space,
    ) -> Floats:
        """Descend from `start` on the mixins plus `stiffness` times each squared gap to an anchor.

        Steps are halved until they gain, so no strength can make the centres diverge. A mixin may
        have a kink at 0, so an entry stops there, and leaves only if the slope beyond leads on.
        """

        def cost(centres: Floats) -> float:
            held = (stiffness * np.square(centres - anchors).sum(axis=1)).sum()
            return float(held) + self.value(centres, step)

        def aim(centres: Floats) -> Floats:
            pull = sum(strength * mixin.compute(centres) for strength, mixin in self._due(step))
            if np.shape(pull) not in ((), centres.shape) or not np.isfinite(pull).all():
                raise InputError("a mixin's compute must return a finite number for each entry")
            return np.asarray(anchors - give[:, np.newaxis] * pull)

        centres = min(start, space.projected(anchors), key=cost)
        lowest = cost(centres)
        give = np.divide(0.5, stiffness, out=np.zeros_like(stiffness), where=stiffness > 0)
        for _ in range(_STEPS):
            target = aim(centres)
            sides = np.sign(np.where(centres == 0, target, centres))
            if not centres.all():
                target = aim(np.where(centres == 0, sides * _BESIDE_ZERO, centres))
            for halving in range(_HALVINGS):
                moved = centres + (target - centres) / 2**halving
                trial = np.where(moved * sides > 0, moved, 0.0)
                if space.is_cosine:  # a direction needs an entry, so the least opposed one stays
                    lost = np.flatnonzero(~trial.any(axis=1))
                    last = np.where(sides != 0, moved * sides, -np.inf)[lost].argmax(axis=1)
                    trial[lost, last] = sides[lost, last]
                trial = space.projected(trial)
                if (reached := cost(trial)) < lowest:
                    break
            else:
                break
            lowest, centres = reached, trial
        return centres

    def _due(self, step: int) -> list[tuple[float, Any]]:
        return [
            (real(m.strength(step) if callable(m.strength) else m.strength, "strength", 0), m)
            for m in self._mixins
            if step % getattr(m, "every", 1) == 0
        ]
