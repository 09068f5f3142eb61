"""A machine's weights and settings, which all levels of a stack share, and saving them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array import InputError
from pyml_array.checks import saved_array
from pyml_array.parameters import float_type, generator, whole
from pyml_bp._engine import Engine
from pyml_bp._graph.initial import initialise
from pyml_bp._placement import require_placement
from pyml_bp._planner import Planner
from pyml_bp.boltzmann._tables import Tables, read, table_sizes
from pyml_bp.boltzmann._wiring import Wiring
from pyml_bp.lumps import Input


class Store:
    """Holds the values that every plan of a machine borrows.

    Attributes:
        inputs: A lump for each table, which remembers the names of its columns.
        is_strict: Whether data must lie within its chunk's bounds.
    """

    is_strict = True

    def __init__(
        self, wiring: Wiring, dtype: DTypeLike, random_state: Any, device: str, precision: str
    ) -> None:
        require_placement(device, precision)
        self.device, self.precision, rng = device, precision, generator(random_state)
        self.engine = Engine(Planner(wiring.weights, float_type(dtype)))
        self.inputs = {name: Input(size, name) for name, size in table_sizes(wiring).items()}
        for weight in wiring.weights:
            initialise(values := self.engine.view(weight), weight, str(weight.name), None, rng)
            weight.settle(values, str(weight.name))
        self.seed, self.fits = int(rng.integers(2**32)), 0

    def noise(self, seed: int | None) -> np.random.Generator:
        """Return the source of a sample's noise. Without a seed, each call's is different."""
        return self._noise if seed is None else generator(whole(seed, "seed", 0, 2**32 - 1))

    @cached_property
    def _noise(self) -> np.random.Generator:
        return generator(1 << 64 | self.seed)


def _shared(name: str) -> Any:
    return property(
        lambda self: getattr(self._store, name), lambda self, x: setattr(self._store, name, x)
    )


class Wired:
    """Chunks and clouds whose values lie in a store."""

    _store: Store
    _wiring: Wiring
    device: str = _shared("device")
    precision: str = _shared("precision")

    @property
    def weights(self) -> Mapping[str, NDArray[Any]]:
        """Each weight's values by name. Writing into one of the arrays changes the machine."""
        view = self._store.engine.view
        return MappingProxyType({str(each.name): view(each) for each in self._wiring.weights})

    def __repr__(self) -> str:
        sides = {name: getattr(self._wiring, name) for name in ("visible", "hidden", "given")}
        lines = [
            f"{side:8}{each.name}: {each.size:,} {type(each).__name__}"
            for side, chunks in sides.items()
            for each in chunks
        ]
        lines += [f"{'weights':8}{name}: {values.shape}" for name, values in self.weights.items()]
        return "\n".join(lines)

    def _read(self, data: Any) -> Tables:
        return read(self._wiring, self._store.inputs, data, self._store.is_strict)


class Saved(Wired):
    """A machine that its constructor's `_arguments` and its weights describe."""

    _arguments: dict[str, Any]

    def _trained(self) -> Sequence[Any]:
        """Return the machines whose runs a copy keeps."""
        return [self]

    def to_saved(self) -> dict[str, Any]:
        if not self._store.engine.is_finite():
            raise InputError("can't save a machine whose weights are not all finite")
        return self._described()

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        machine = cls.__new__(cls)
        machine._restore(saved)
        return machine

    def __getstate__(self) -> dict[str, Any]:
        runs = [each.run_ for each in self._trained()]
        return self._described() | {"runs": runs, "placement": (self.device, self.precision)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._restore(state)
        self.device, self.precision = state["placement"]
        for each, run in zip(self._trained(), state["runs"], strict=True):
            each.run_ = run and replace(run, x={**run.x, **each.weights})

    def _described(self) -> dict[str, Any]:
        store = self._store
        return {
            "arguments": self._arguments | {"dtype": store.engine.dtype.name},
            "weights": dict(self.weights),
            "columns": {name: lump.columns for name, lump in store.inputs.items()},
            "seed": store.seed,
            "fits": store.fits,
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        construct: Callable[..., None] = type(self).__init__
        construct(self, **saved["arguments"])
        store = self._store
        for name, values in self.weights.items():
            values[:] = saved_array(saved["weights"][name], name, values.shape)
        for name, lump in store.inputs.items():
            lump.columns = Input(lump.size, name, saved["columns"][name]).columns
        store.seed, store.fits = (whole(saved[name], name, 0) for name in ("seed", "fits"))
