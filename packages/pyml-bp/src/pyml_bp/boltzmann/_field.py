"""The state of a machine's chunks inside a plan: activations, mean field and Gibbs sweeps."""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pyml_array import InputError
from pyml_array.formula import (
    COLUMN,
    ROW,
    Expr,
    Value,
    as_expr,
    equal,
    leaf,
    to_bits,
    to_real,
    where,
)
from pyml_bp.boltzmann._wiring import Arrival, Wiring
from pyml_bp.boltzmann.chunks import Chunk, Constant, Grouped, Site
from pyml_bp.lumps import Weight
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, Buffer, Operand, Shape

_DAMPING = 0.9
_TYPICAL_SWEEPS = 30


def added(terms: Iterable[Value]) -> Expr:
    """Return the sum, with no term of zero to begin with."""
    return as_expr(functools.reduce(operator.add, list(terms) or [0.0]))


@dataclass
class Field:
    """What is known of each chunk, for `rows` instances or particles.

    Attributes:
        owner: The lump whose stream of random numbers it draws from.
        values: What each chunk sends. One that is not here sends nothing.
        present: For a chunk with gaps, which units have a value.
        scales: For a chunk whose scale is each instance's own, that column.
        summed: Where that column is the sum of data with gaps, which units it counts.
    """

    plan: Builder
    wiring: Wiring
    owner: Hashable
    weights: Mapping[Weight, Expr]
    rows: int = BATCH
    values: dict[Chunk, Expr] = field(default_factory=dict)
    present: dict[Chunk, Expr] = field(default_factory=dict)
    scales: dict[Chunk, Expr] = field(default_factory=dict)
    summed: dict[Chunk, Expr] = field(default_factory=dict)
    _draws: Any = field(default_factory=itertools.count)

    def keeping(self, chunks: Iterable[Chunk], **changes: Any) -> Self:
        """Return a field that knows the values of only these chunks."""
        return replace(self, values={each: self.values[each] for each in chunks}, **changes)

    def shape(self, chunk: Chunk) -> Shape:
        return self.rows, chunk.size

    def stored(self, chunk: Chunk, value: Expr) -> Expr:
        return leaf(self.plan.store(value, self.shape(chunk)))

    def clamp(self, chunk: Chunk, table: Expr, has_gaps: bool) -> None:
        if has_gaps:
            table = self.stored(chunk, table)
            self.present[chunk] = equal(table, table)
            table = self.stored(chunk, where(self.present[chunk], table, 0))
        self.values[chunk] = chunk.clamped(self._site(chunk), table)

    def through(self, value: Expr, weight: Weight, is_backward: bool, rows: int) -> Expr:
        """Return so many rows times a weight, or times its transpose."""
        left, right = (
            (value, (rows, weight.shape[is_backward])),
            (self.weights[weight], weight.shape),
        )
        key = "through", left, right, is_backward
        return self.plan.once(key, lambda: self.plan.product(left, right, (False, is_backward)))

    def activation(self, arrivals: Iterable[Arrival]) -> Expr:
        return added(self.message(each) for each in arrivals if self._is_known(each.source))

    def message(self, arrival: Arrival) -> Expr:
        """Return what a link sends."""
        if isinstance(arrival.source, Constant):
            value = self.weights[arrival.weights[0]]
        else:
            value = self.values[arrival.source]
            for weight in arrival.weights:
                value = self.through(value, weight, arrival.is_backward, self.rows)
        return value if arrival.multiplier == 1 else value * self.plan.constant(arrival.multiplier)

    def mean(self, chunk: Chunk, activation: Expr | None = None) -> Expr:
        """Return a chunk's mean, by default given all the others' values."""
        site = self._site(chunk)
        if activation is None:
            activation = self.activation(self.wiring.arrivals(chunk))
        mean = chunk.mean(site, activation)
        if isinstance(chunk, Grouped) and chunk in self.summed:
            # The units that had a value get back their total, and the others as much per share.
            mean = self.stored(chunk, as_expr(mean))
            held = self.row_sums(chunk, as_expr(where(self.summed[chunk], mean, 0)))
            total = site.scale * self.plan.constant(chunk.size // chunk.group)
            mean = mean * where(equal(held, 0), 0, total / held)
        return site.masked(mean)

    def sample(self, chunk: Chunk, mean: Expr, *counters: Expr) -> Expr:
        """Return a sample. In a repeated body, `counters` must tell the turns apart."""
        site = self._site(chunk, *counters)
        return site.masked(chunk.sample(site, mean))

    def settle(self, chunks: Sequence[Chunk]) -> None:
        """Give these chunks their mean-field values."""
        linked = self.wiring.linked(chunks)
        for chunk in (each for each in chunks if each not in linked):
            self.values[chunk] = self.stored(chunk, self.mean(chunk))
        for level in self.wiring.opening:
            for chunk in (each for each in level.hidden if each in linked):
                self.values[chunk] = self.mean(chunk, self.activation(level.arrivals(chunk)))
        if linked:
            self._iterate(linked)

    def sweep(self, chunks: Sequence[Chunk], count: Expr, most: int) -> None:
        """Sample these chunks in turn, `count` times, which is a column of at `most` so many."""
        left, (states, activation) = self._state(count, (BATCH, 1)), self._in_motion(chunks)
        with self.plan.repeated(left, most, most):
            for chunk, state in states.items():
                sample = self.sample(
                    chunk, self.mean(chunk, activation(chunk)), to_bits(leaf(left))
                )
                self.plan.write([state], [sample])
            self.plan.write([left], [leaf(left) - 1])

    def free_energy(self, inferred: Sequence[Chunk]) -> Expr:
        """Return the column of expected energies, less the entropy of the `inferred` chunks."""
        terms, columns = {chunk: list[Expr]() for chunk in self.wiring.free}, []
        for chunk, own in terms.items():
            if isinstance(energy := chunk.energy(self.values[chunk], chunk in inferred), Expr):
                own.append(self._site(chunk).masked(energy))
        for link in self.wiring.links:
            receivers = [each for each in link.ends if each in terms]
            if len(receivers) > 1 and link.forward != link.backward:
                raise InputError(f"{link.name!r} has unequal multipliers, so there is no energy")
            arrival = next(link.arrivals(chunk := receivers[-1]))
            if isinstance(arrival.source, Constant):  # in a product, sparse data stays sparse
                row, shape = self.weights[link.weights[0]].label, (chunk.size, 1)
                bias = leaf(Buffer(shape, row.region, row.offset, 1)), shape
                total = self.plan.product((self.values[chunk], self.shape(chunk)), bias)
                columns.append(total * self.plan.constant(-arrival.multiplier))
            else:
                terms[chunk].append(-self.values[chunk] * self.message(arrival))
        return added(columns + [self.row_sums(x, added(own)) for x, own in terms.items() if own])

    def row_sums(self, chunk: Chunk, value: Expr) -> Expr:
        return self.plan.sum_to(value, self.shape(chunk), (self.rows, 1))

    def _iterate(self, chunks: Sequence[Chunk]) -> None:
        plan, settling = self.plan, self.wiring.settling
        most = settling.n_sweeps + settling.n_damped
        left = self._state(plan.constant(most), (BATCH, 1))
        states, activation = self._in_motion(chunks)
        enough = plan.constant(settling.tolerance * sum(each.size for each in chunks))
        is_early, changes = leaf(left) > plan.constant(settling.n_damped), []
        with plan.repeated(left, most, min(most, _TYPICAL_SWEEPS)):
            for chunk, state in states.items():
                old, mean = leaf(state), self.mean(chunk, activation(chunk))
                new = where(is_early, mean, _DAMPING * old + (1 - _DAMPING) * mean)
                new, change = where(leaf(left) > 0, new, old), Buffer(state.shape)
                plan.write([state, change], [new, abs(new - old)])
                changes.append(self.row_sums(chunk, leaf(change)))
            plan.write([left], [where(added(changes) >= enough, leaf(left) - 1, 0)])

    def _in_motion(
        self, chunks: Sequence[Chunk]
    ) -> tuple[dict[Chunk, Operand], Callable[[Chunk], Expr]]:
        """Give each chunk a buffer to change. Return those, and what gives an activation.

        What the other chunks send stays the same, and so is worked out only once.
        """
        arrivals = {chunk: self.wiring.arrivals(chunk) for chunk in chunks}
        steady = {
            chunk: self.stored(chunk, self.activation(x for x in own if x.source not in chunks))
            for chunk, own in arrivals.items()
        }
        states = {x: self._state(self.values.get(x, as_expr(0.0)), self.shape(x)) for x in chunks}
        self.values |= {chunk: leaf(state) for chunk, state in states.items()}

        def activation(chunk: Chunk) -> Expr:
            moving = (each for each in arrivals[chunk] if each.source in chunks)
            return added([steady[chunk], *map(self.message, moving)])

        return states, activation

    def _state(self, start: Expr, shape: Shape) -> Operand:
        self.plan.write([state := Buffer(shape)], [start])
        return state

    def _is_known(self, chunk: Chunk) -> bool:
        return isinstance(chunk, Constant) or chunk in self.values

    def _site(self, chunk: Chunk, *counters: Expr) -> Site:
        plan, shape = self.plan, self.shape(chunk)

        def random(kind: Callable[..., Value]) -> Expr:
            own = to_bits(plan.constant(next(self._draws))), *counters
            # These replace the lump's number, which would change with the tables in the data.
            return plan.random(self.owner, shape, lambda seed, _, *rest: kind(seed, *own, *rest))

        scale: Value = 1.0
        if isinstance(chunk, Grouped) and chunk.scale != 1:
            scale = self.scales[chunk] if chunk.scale is None else plan.constant(chunk.scale)
        return Site(plan, shape, scale, self.present.get(chunk), chunk in self.summed, random)


def without_diagonal(plan: Builder, weight: Expr, shape: Shape) -> Expr:
    """Return the weights from a chunk to itself, by which no unit feeds itself."""
    return plan.kept([where(equal(to_real(ROW), to_real(COLUMN)), 0, weight)], shape)[0]
