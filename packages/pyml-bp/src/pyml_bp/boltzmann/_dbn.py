"""The deep belief network."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from pyml_array import InputError, register
from pyml_array.cuda.arrays import placed_like
from pyml_bp._feeds import Results
from pyml_bp.boltzmann._monitors import measured
from pyml_bp.boltzmann._stacks import Stack
from pyml_bp.boltzmann._tables import Tables
from pyml_bp.boltzmann._wiring import (
    Cloud,
    Layer,
)
from pyml_opt import Monitor, Run
from pyml_opt.loop import as_list
from pyml_opt.stepping import Observer


@register("bp.DBN")
class DBN(Stack):
    """A deep belief network: each restricted machine's hidden chunks are the next one's visible.

    Args:
        layers: From the bottom up, each as a side of a `BoltzmannMachine`. Numbers stand for
            sigmoid chunks named "visible", "hidden1" and so on. A chunk with no cloud to the layer
            below is visible, so `without` can put labels in an upper layer.
        clouds: As for `BoltzmannMachine`, like the other arguments.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        *,
        clouds: Sequence[Cloud] = (),
        without: Sequence[tuple[str, str]] = (),
        bias: bool = True,
        dtype: DTypeLike = "float32",
        random_state: int | np.random.Generator | None = None,
        device: str = "auto",
        precision: str = "exact",
    ) -> None:
        levels = self._build(layers, clouds, without, bias)
        self._hold(levels, dtype, random_state, device, precision)

    @property
    def run_(self) -> Run | None:
        """The `Run` of the level that `fit` trained last. Each of `rbms` has its own."""
        return self._levels[self._last_level].run_

    def fit(
        self,
        data: Any,
        optimizer: Any = None,
        *,
        levels: int | Sequence[int] | None = None,
        **options: Any,
    ) -> Self:
        """Train `rbms` one at a time from the bottom, each on the means of those below it.

        Args:
            levels: The numbers of those to train, from 0. By default all.
            options: Those of `BoltzmannMachine.fit`, for each level.
        """
        self._fit_levels(data, optimizer, levels, options)
        return self

    def reconstruct(self, data: Any) -> dict[str, Any]:
        """Return the visible chunks' means after a pass up and a pass down."""
        self._up(tables := self._read(data), self._levels)
        means = self._down(tables)
        return placed_like(data, {x.name: means[x.name] for x in self._wiring.visible})  # type: ignore[no-any-return]

    def sample(self, data: Any, steps: int = 1000, *, seed: int | None = None) -> dict[str, Any]:
        """Return samples of all chunks but the fixed ones: after `steps` Gibbs sweeps in the top
        machine, each layer is drawn from the one above.

        Args:
            data: The number of samples, or tables to hold fixed: of conditioning chunks, scales,
                or the top machine's chunks, such as a label.
        """
        is_count, top = isinstance(data, int | np.integer), self._levels[-1]
        tables, rng = Tables() if is_count else self._read(data), self._store.noise(seed)
        for chunk in self._wiring.free:
            if chunk.name in tables and chunk not in top._wiring.free:
                raise InputError(f"{chunk.name!r} is below the top machine, so it can't be fixed")
        drawn = Results()
        for level in reversed(self._levels):
            fixed = level.own(tables) or (tables.rows if tables else data)
            own = level.sample(fixed, steps if level is top else 1, seed=int(rng.integers(2**32)))
            for name, values in own.items():
                tables.fill(name, drawn.setdefault(name, values))
        return placed_like(data, drawn)  # type: ignore[no-any-return]

    def monitors(self, **attributes: Any) -> list[Monitor]:
        """Return the `monitors` of all levels. Each counts only while its own level trains."""
        return [each for level in self._levels for each in level.monitors(**attributes)]

    def evaluate(self, data: Any, monitors: Sequence[Observer] | Observer = ()) -> dict[str, float]:
        """Return what each level's `evaluate` gives for the means from below."""
        return measured(data, self.monitors(), as_list(monitors), self._show)

    def _show(self, data: Any, monitors: Sequence[Observer]) -> Iterable[str]:
        for index, level in enumerate(self._levels):
            yield from level._show(self._feeder(index)(data), monitors)
