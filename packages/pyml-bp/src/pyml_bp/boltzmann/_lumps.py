"""The lumps by which a machine enters a plan."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyml_array.formula import Expr, leaf, where
from pyml_bp.boltzmann._field import Field, without_diagonal
from pyml_bp.boltzmann._tables import Form, scale_name
from pyml_bp.boltzmann._wiring import START, Wiring
from pyml_bp.boltzmann.chunks import Chunk, Label, Temporal
from pyml_bp.lumps import Input, Lump, Weight
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Buffer


class Clamped(Lump):
    """A machine that holds the data. Its own value is nothing: `Reading`s look into its `field`.

    A temporal chunk that the data lacks is read from a state with so many `lanes`: row i of each
    batch follows row i of the one before.

    Attributes:
        unknown: The free chunks that the data lacks.
        states: The weights that are not trained, but carry something from step to step.
    """

    def __init__(
        self,
        wiring: Wiring,
        inputs: Mapping[str, Input],
        form: Form,
        lanes: int = 1,
        states: Mapping[Any, Weight] | None = None,
    ) -> None:
        self.wiring, self.form = wiring, form
        self.unknown = [each for each in wiring.free if each.name not in form.names]
        self._memories = {
            each: state(f"{each.name}.previous", lanes, each.size)
            for each in wiring.given
            if isinstance(each, Temporal) and each.name not in form.names
        }
        self.states: dict[Any, Weight] = {**self._memories, **(states or {})}
        if self.states:
            self.rows_together, self.takes_stripes = None, False
        tables = [inputs[name] for name in sorted(form.names)]
        super().__init__([*tables, *wiring.weights, *self.states.values()], (BATCH, 1))

    def arguments(self) -> dict[str, Any]:
        return {}

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        named = {lump.name: value for lump, value in zip(self.inputs, inputs, strict=True)}
        weights = {
            x: value for x, value in zip(self.inputs, inputs, strict=True) if isinstance(x, Weight)
        }
        for link in (each for each in self.wiring.links if each.first == each.second):
            (own,) = link.weights
            weights[own] = without_diagonal(plan, weights[own], own.shape)
        field = Field(plan, self.wiring, self, weights)
        for name, chunk in self.wiring.chunks.items():
            if scale := scale_name(chunk):
                field.scales[chunk] = named[scale]
            if name in self.form.names:
                field.clamp(chunk, named[name], name in self.form.gappy)
            if scale in self.form.implied and chunk in field.present:
                field.summed[chunk] = field.present[chunk]
        lanes = {chunk: _by_lane(weights[own].label) for chunk, own in self._memories.items()}
        for chunk, memory in lanes.items():
            field.values[chunk] = field.stored(chunk, where(named[START] > 0, 0, leaf(memory)))
        value = self.compute(plan.once(self, lambda: field), named)
        for chunk, memory in lanes.items():
            plan.write([memory], [field.values[self.wiring.chunks[chunk.source]]])
        return value

    def compute(self, field: Field, tables: Mapping[Any, Expr]) -> Expr:
        """Give the unknown chunks their values, and return the lump's own."""
        field.settle(self.unknown)
        return field.plan.constant(0.0)

    def field(self, plan: Builder) -> Field:
        field: Field = plan.recall(self)
        return field

    def values(self, chunks: Sequence[Chunk]) -> dict[str, Lump]:
        """Return a lump with each chunk's values, by its name."""
        return {x.name: Reading(self, x, lambda field, chunk: field.values[chunk]) for x in chunks}

    def activation(self, chunk: Chunk) -> Lump:
        """Return a lump with the sum of what a chunk's clouds send it."""
        return Reading(self, chunk, lambda field, x: field.activation(self.wiring.arrivals(x)))

    def reconstructions(self, fills_gaps: bool) -> dict[str, Lump]:
        """Return the visible chunks' means, given those of the hidden ones."""
        wiring = self.wiring

        def settled(field: Field) -> Field:
            present = {} if fills_gaps else field.present
            down = field.keeping(wiring.hidden + wiring.given, present=present)
            down.settle(wiring.visible)
            return down

        def read(field: Field, chunk: Chunk) -> Expr:
            return field.plan.once((self, "down"), lambda: settled(field)).values[chunk]

        return {each.name: Reading(self, each, read) for each in wiring.visible}

    def watched(self) -> dict[str, Lump]:
        """Return all that monitors see besides the data."""
        wiring = self.wiring
        labels = [each for each in wiring.visible if isinstance(each, Label)]

        def settled(field: Field) -> Field:
            others = (x for x in field.values if x not in labels and x not in self.unknown)
            blind = field.keeping(others, present={})
            blind.settle([x for x in (*wiring.hidden, *wiring.visible) if x not in blind.values])
            return blind

        def predict(field: Field, chunk: Chunk) -> Expr:
            return field.plan.once((self, "blind"), lambda: settled(field)).values[chunk]

        return (
            self.values(wiring.hidden)
            | {f"{name}.reconstruction": x for name, x in self.reconstructions(False).items()}
            | {f"{each.name}.prediction": Reading(self, each, predict) for each in labels}
        )


class Energy(Clamped):
    """The free energy."""

    def compute(self, field: Field, tables: Mapping[Any, Expr]) -> Expr:
        field.settle(self.unknown)
        return field.free_energy(self.unknown)


class Sampler(Clamped):
    """Takes Gibbs sweeps over the `moving` chunks: as the table `SWEEPS` says, up to `most`."""

    SWEEPS, MOST_SWEEPS = ".sweeps", 32

    def __init__(
        self,
        wiring: Wiring,
        inputs: Mapping[str, Input],
        form: Form,
        moving: Sequence[Chunk],
        most: int,
    ) -> None:
        super().__init__(wiring, {**inputs, self.SWEEPS: Input(1, self.SWEEPS)}, form)
        self._moving, self._most = moving, most

    def compute(self, field: Field, tables: Mapping[Any, Expr]) -> Expr:
        for chunk in self._moving:
            field.present.pop(chunk, None)
        field.sweep(self._moving, tables[self.SWEEPS], self._most)
        return field.plan.constant(0.0)


class Reading(Lump):
    """What `read` finds for a chunk in a clamped machine."""

    def __init__(self, source: Clamped, chunk: Chunk, read: Callable[[Field, Chunk], Expr]) -> None:
        super().__init__((source,), (BATCH, chunk.size))
        self._source, self._chunk, self._read = source, chunk, read

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return self._read(self._source.field(plan), self._chunk)


def state(name: str, rows: int, columns: int) -> Weight:
    """Return a matrix that starts at zero, and that a plan keeps from step to step."""
    return Weight(rows, columns, initial=0.0, penalised=False, trainable=False, name=name)


def _by_lane(memory: Buffer) -> Buffer:
    return Buffer((BATCH, memory.shape[1]), memory.region, memory.offset, memory.stride)
