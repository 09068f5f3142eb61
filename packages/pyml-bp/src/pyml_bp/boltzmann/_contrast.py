"""The gradient of learning: the model's statistics less the data's, and the pull of sparsity."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyml_array import InputError
from pyml_array.errors import quoted
from pyml_array.formula import Expr, as_expr, to_real, where
from pyml_bp.boltzmann._field import Field, added
from pyml_bp.boltzmann._lumps import Clamped, state
from pyml_bp.boltzmann._methods import CD, PCD, Chain, Sparsity
from pyml_bp.boltzmann._tables import Form, scale_name
from pyml_bp.boltzmann._wiring import IMPORTANCE, Link, Wiring
from pyml_bp.boltzmann.chunks import Chunk
from pyml_bp.lumps import Input, Weight
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH, BATCH_ROWS

_ONE = as_expr(1.0)


@dataclass(frozen=True)
class Pull:
    """Sparsity for one chunk through one link."""

    sparsity: Sparsity
    link: Link
    chunk: Chunk


@dataclass(frozen=True)
class _Pair:
    """Adds `factor` times the sum of the outer products of so many rows to a link's gradient."""

    first: Expr
    second: Expr
    rows: int
    factor: Expr


@dataclass(frozen=True)
class _Phase:
    """The end of a chain, or the data.

    Attributes:
        counted: What stands for each chunk in the statistics.
        drawn: The values by which a chunk fed the chunks of its own side that came after it.
    """

    counted: Mapping[Chunk, Expr]
    drawn: Mapping[Chunk, Expr]

    def ends(self, link: Link, wiring: Wiring) -> list[Expr]:
        ends = [self.counted.get(each, _ONE) for each in link.ends]
        for side in (wiring.visible, wiring.hidden):
            if link.first in side and link.second in side:
                # The product of two means would leave out how the later depends on the earlier.
                earlier = side.index(link.second) < side.index(link.first)
                ends[earlier] = self.drawn.get(link.ends[earlier], ends[earlier])
        return ends


class Contrast(Clamped):
    """A loss whose gradient is that of CD or PCD. No cost exists, so its value is zero."""

    def __init__(
        self,
        wiring: Wiring,
        inputs: Mapping[str, Input],
        form: Form,
        lanes: int,
        method: Chain,
        pulls: Sequence[Pull],
    ) -> None:
        self._method, self._pulls = method, pulls
        states: dict[Hashable, Weight] = {}
        for index, chunk in enumerate(wiring.free if isinstance(method, PCD) else ()):
            # A chunk that is drawn before anything reads it need not be kept.
            if any(each.source in wiring.free[:index] for each in wiring.arrivals(chunk)):
                rows = getattr(method, "n_particles", 0)
                states[chunk] = state(f"{chunk.name}.particles", rows, chunk.size)
        for pull in pulls:
            sizes = [each.size for each in pull.link.ends]
            shape = sizes if pull.sparsity.exact else [1, pull.chunk.size]
            states[pull] = state(f"{pull.link.name}.sparsity of {pull.chunk.name}", *shape)
        super().__init__(wiring, inputs, form, lanes, states)

    def compute(self, field: Field, tables: Mapping[Any, Expr]) -> Expr:
        plan, wiring, importance = field.plan, self.wiring, tables.get(IMPORTANCE)
        field.settle(wiring.hidden)
        chain, data = field.keeping(field.values), _Phase(field.values, {})
        if self._method.hidden_sampling == "on" or not isinstance(self._method, PCD):
            counted = self._draw(chain, {each: field.values[each] for each in wiring.hidden})
            data = _Phase(field.values | counted, {})
        if isinstance(self._method, PCD):
            kept = {x: field.weights[self.states[x]] for x in wiring.free if x in self.states}
            chain = replace(field, rows=self._method.n_particles, values=dict(kept), present={})
        model = self._run(chain)
        if isinstance(self._method, PCD):
            plan.revised |= {own: chain.values[chunk] for chunk, own in kept.items()}
        plan.once((self, "phases"), lambda: (data, model, importance))
        # A value that is not finite still shows, and so ends the run.
        return 0 * field.row_sums(wiring.hidden[-1], field.values[wiring.hidden[-1]])

    def backward(self, plan: Builder, index: int, slope: Expr, value: Expr, *inputs: Expr) -> Expr:
        field, weight = self.field(plan), self.inputs[index]
        link = next(each for each in self.wiring.links if weight in each.weights)
        pairs, matrices = plan.once((self, link), lambda: self._terms(field, link))
        place = link.weights.index(weight)
        terms = [pair.factor * _statistic(field, link, place, pair) for pair in pairs]
        return added(terms + [factor * _chained(field, link, place, x) for factor, x in matrices])

    def uses(self, plan: Builder, index: int, *inputs: Expr) -> Expr | None:
        field = self.field(plan)
        for link in self.wiring.links:
            is_pulled = any(pull.link == link for pull in self._pulls)
            if link.weights[0] is self.inputs[index] and link.first in field.present:
                counts = where(field.present[link.first], 1, 0), field.shape(link.first)
                return (
                    None if is_pulled else plan.product(counts, (_ONE, (BATCH, 1)), (True, False))
                )
        return None

    def _run(self, chain: Field) -> _Phase:
        counted = dict(chain.values)
        for _ in range(self._method.n_gibbs):
            for chunk in self.wiring.free:
                counted |= self._draw(chain, {chunk: chain.mean(chunk)})
        return _Phase(counted, chain.values)

    def _draw(self, chain: Field, means: Mapping[Chunk, Expr]) -> dict[Chunk, Expr]:
        """Set the chunks to their samples or means, and return what counts in the statistics."""
        counted, method = {}, self._method
        for chunk, mean in means.items():
            how = method.hidden_sampling if chunk in self.wiring.hidden else method.visible_sampling
            own = counted[chunk] = chain.stored(
                chunk, chain.sample(chunk, mean) if how == "on" else mean
            )
            chain.values[chunk] = chain.sample(chunk, own) if how == "half" else own
        return counted

    def _terms(self, field: Field, link: Link) -> tuple[list[_Pair], list[tuple[Expr, Expr]]]:
        """Return a link's gradient as outer products, and whole matrices with their factors."""
        plan, share = field.plan, as_expr(1 / to_real(BATCH_ROWS))
        data, model, importance = plan.recall((self, "phases"))

        def of_batch(ends: Sequence[Expr], factor: Expr) -> _Pair:
            second = ends[1] if importance is None else ends[1] * importance
            return _Pair(ends[0], second, BATCH, factor)

        def batch_mean(chunk: Chunk | None, value: Expr) -> Expr:
            size, weights = (
                1 if chunk is None else chunk.size,
                _ONE if importance is None else importance,
            )
            return share * plan.product(
                (weights, (BATCH, 1)), (value, (BATCH, size)), (True, False)
            )

        pairs, ends = (
            [of_batch(data.ends(link, self.wiring), -share)],
            model.ends(link, self.wiring),
        )
        if isinstance(self._method, PCD):
            factor = plan.constant(1 / self._method.n_particles)
            # Particles have no gaps, so each unit counts as much as the batch has of it.
            gappy = [i for i, chunk in enumerate(link.ends) if chunk in field.present]
            for i in gappy:
                ends[i] *= batch_mean(link.ends[i], where(field.present[link.ends[i]], 1, 0))
            if importance is not None and len(gappy) != 1:
                level = batch_mean(None, _ONE)
                factor *= where(level > 0, 1 / level, 0) if gappy else level
            pairs.append(_Pair(ends[0], ends[1], self._method.n_particles, factor))
        else:
            pairs.append(of_batch(ends, share))
        matrices = []
        for pull in (each for each in self._pulls if each.link == link):
            own, settings = self.states[pull], pull.sparsity
            ends, side = [field.values.get(x, _ONE) for x in link.ends], link.ends.index(pull.chunk)
            ends[side] = ends[side] - plan.constant(settings.target)
            if pull.chunk in field.present:
                ends[side] = where(field.present[pull.chunk], ends[side], 0)
            if settings.exact:
                latest = share * _outer(
                    plan, link.first.size, link.second.size, of_batch(ends, share)
                )
            else:
                latest = batch_mean(pull.chunk, ends[side])
            damping, cost = plan.constant(settings.damping), plan.constant(settings.cost)
            (running,) = plan.kept(
                [damping * field.weights[own] + (1 - damping) * latest], own.shape
            )
            plan.revised[field.weights[own]] = running
            if settings.exact:
                matrices.append((cost, running))
                continue
            other = link.ends[1 - side]
            ends[1 - side] = batch_mean(other, ends[1 - side]) if other in field.values else _ONE
            ends[side] = running
            pairs.append(_Pair(ends[0], ends[1], 1, cost))
        return pairs, matrices


def _outer(plan: Builder, height: int, width: int, pair: _Pair) -> Expr:
    first, second = (pair.first, (pair.rows, height)), (pair.second, (pair.rows, width))
    return plan.product(first, second, (True, False))


def _statistic(field: Field, link: Link, place: int, pair: _Pair) -> Expr:
    """Return what a pair adds to the gradient of one of a link's weights, before its factor."""
    for weight in link.weights[:place]:
        pair = replace(pair, first=field.through(pair.first, weight, False, pair.rows))
    for weight in link.weights[place + 1 :]:
        pair = replace(pair, second=field.through(pair.second, weight, True, pair.rows))
    return _outer(field.plan, *link.weights[place].shape, pair)


def _chained(field: Field, link: Link, place: int, whole: Expr) -> Expr:
    """Return the gradient of one of a link's weights, given that of their product."""
    if len(link.weights) == 1:
        return whole
    (left, right), shape = link.weights, (link.first.size, link.second.size)
    if place == 0:
        return field.through(whole, right, True, shape[0])
    return field.plan.product((field.weights[left], left.shape), (whole, shape), (True, False))


def chosen_method(wiring: Wiring, method: Any) -> Chain:
    """Return the method, by default the one that suits the machine, if it can train that."""
    require_gibbs(wiring, wiring.free)
    varying = [each.name for each in (*wiring.given, *filter(scale_name, wiring.free))]
    is_restricted = not wiring.linked(wiring.visible) and not wiring.linked(wiring.hidden)
    if method is None:
        return CD() if is_restricted or varying else PCD()
    if not isinstance(method, CD | PCD):
        raise InputError(f"method must be CD() or PCD(), got {method!r}")
    if isinstance(method, PCD) and varying:
        raise InputError(
            f"the model differs from instance to instance by {quoted(varying)}, so no chain can "
            "persist. Use CD()"
        )
    if isinstance(method, CD) and not is_restricted and not varying:
        raise InputError("CD is for machines with no cloud within a side. Use PCD()")
    return method


def require_gibbs(wiring: Wiring, chunks: Sequence[Chunk]) -> None:
    """Raise unless each of these chunks can be drawn all at once."""
    for link in wiring.links:
        if link.first == link.second and link.first in chunks:
            raise InputError(
                f"{link.first.name!r} has a cloud to itself, so it can't be sampled or trained. "
                "Split it into several chunks"
            )


def pulls_of(wiring: Wiring, sparsity: Sparsity) -> Iterator[Pull]:
    """Yield the pulls that one setting stands for in a machine."""
    if not isinstance(sparsity, Sparsity):
        raise InputError(f"sparsity must be a Sparsity or a list of them, got {sparsity!r}")
    named = [each for each in wiring.free if each.name == sparsity.chunk]
    for chunk in wiring.hidden if sparsity.chunk is None else named:
        for link in wiring.links:
            if chunk in link.ends and sparsity.cloud in (None, link.name):
                yield Pull(sparsity, link, chunk)


def all_pulls(wiring: Wiring, settings: Sequence[Sparsity]) -> tuple[Pull, ...]:
    """Return the pulls of all settings. For a chunk and a link, the last one holds."""
    pulls: dict[tuple[Link, Chunk], Pull] = {}
    for sparsity in settings:
        own = {(pull.link, pull.chunk): pull for pull in pulls_of(wiring, sparsity)}
        if not own:
            names = quoted(link.name for link in wiring.links)
            raise InputError(f"{sparsity!r} fits no chunk and cloud. The clouds are {names}")
        pulls |= own
    return tuple(pulls.values())
