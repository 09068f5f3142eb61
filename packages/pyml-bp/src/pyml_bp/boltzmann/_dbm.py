"""The deep Boltzmann machine."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from pyml_array import register
from pyml_bp._feeds import Results
from pyml_bp.boltzmann._machine import Machine
from pyml_bp.boltzmann._stacks import Level, Stack
from pyml_bp.boltzmann._tables import Tables
from pyml_bp.boltzmann._unrolling import marginals_name
from pyml_bp.boltzmann._wiring import (
    Cloud,
    Layer,
    Settling,
    Wiring,
)
from pyml_opt import SGD


@register("bp.DBM")
class DBM(Machine, Stack):
    """A deep Boltzmann machine: one machine, in which a layer is fed from below and from above.

    It takes `layers` as `DBN` does, and has the other arguments and the methods of
    `BoltzmannMachine`. In `rbms`, and so in `up`, `down` and `pretrain`, a chunk that is fed from
    both sides gets twice its input from the one.
    """

    _default_optimizer = SGD(0.001)  # larger steps outrun the chains, and undo the pretraining

    def __init__(
        self,
        layers: Sequence[Layer],
        *,
        clouds: Sequence[Cloud] = (),
        without: Sequence[tuple[str, str]] = (),
        bias: bool = True,
        tolerance: float = 1e-7,
        n_sweeps: int = 100,
        n_damped: int = 100,
        dtype: DTypeLike = "float32",
        random_state: int | np.random.Generator | None = None,
        device: str = "auto",
        precision: str = "exact",
    ) -> None:
        levels = self._build(layers, clouds, without, bias)
        middle = [x for a, b in itertools.pairwise(levels) for x in a.hidden if x in b.visible]
        levels = [
            replace(level, links=tuple(link.doubled_into(middle) for link in level.links))
            for level in levels
        ]
        self._hold(levels, dtype, random_state, device, precision)
        settling = Settling(tolerance, n_sweeps, n_damped)
        self._wire(replace(self._wiring, settling=settling, opening=tuple(levels)), self._store)
        self._arguments |= vars(settling)

    def pretrain(
        self,
        data: Any,
        optimizer: Any = None,
        *,
        levels: int | Sequence[int] | None = None,
        **options: Any,
    ) -> Self:
        """Train `rbms` one at a time, as `DBN.fit` does. `fit` then trains all layers together."""
        self._fit_levels(data, optimizer, levels, options)
        return self

    def _trained(self) -> Sequence[Machine]:
        return [self, *self._levels]

    def _encoding(self, level: Level) -> Wiring:
        return self._wiring

    def _network_inputs(self, tables: Tables) -> Results:
        means, wiring = self._inferred(tables), self._wiring
        upper = (each for each in wiring.hidden if self._height[each] > 1)
        temporal = {each.name: means[each.name] for each in wiring.given if each.name in means}
        return temporal | {marginals_name(each): means[each.name] for each in upper}
