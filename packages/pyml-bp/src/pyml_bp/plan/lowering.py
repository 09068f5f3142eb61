"""From lumps to a plan: the forward pass, the backward pass, and what follows them."""

import functools
import operator
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from pyml_array.formula import Expr, as_expr, leaf, to_real
from pyml_bp.lumps._base import Lump, Weight
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.layout import place_buffers
from pyml_bp.plan.loops import with_loops
from pyml_bp.plan.operations import BATCH, BATCH_ROWS, Buffer, Emit, Plan
from pyml_bp.plan.recorder import Recorder
from pyml_bp.plan.steps import flattened
from pyml_bp.plan.sums import Sums
from pyml_bp.plan.updating import counted_weights, lower_update, settings_row

_MOST_OPERANDS, _MOST_TERMS = 24, 4  # of a formula that is put off


def lower(
    job: Job,
    places: Mapping[Weight, Buffer],
    streams: Mapping[Hashable, int],
    dtype: np.dtype,
    capacity: int,
    stripes: int = 1,
    has_passes: bool = False,
    joins_weights: bool = True,
) -> Plan:
    """Return the plan that does `job` on the weights at `places`, `capacity` rows at a time.

    `streams` numbers the lumps, so that each draws the same noise in every job. With
    `joins_weights`, neighbours that are treated alike are updated as one row.
    """
    builder, lumps = Builder(job, capacity, stripes, streams), job.lumps()
    values = _forward(builder, job, lumps, places)
    results = {name: builder.store(values[lump], lump.shape) for name, lump in job.results}
    if job.loss is not None:
        cost = builder.sum_to(values[job.loss], job.loss.shape, (BATCH, 1))
        results[COST] = builder.store(cost, (BATCH, 1))
    builder.operations += [Emit((buffer,), (), name) for name, buffer in results.items()]

    accumulates = bool(job.trained) and (has_passes or job.update is None)
    sums, merge, update = Sums(job.trained, stripes, accumulates), Recorder(), Recorder()
    if job.trained:
        _backward(builder, job, lumps, values, sums)
    if job.update is not None:
        _count_uses(builder, counted_weights(job), lumps, values, sums)
        if any("cost" in each.needs for each in job.update.optimizers):
            cost = builder.sum_to(leaf(results[COST]), (BATCH, 1), (1, 1))
            sums.cost = sums.count(builder, cost, 1)
        lower_update(update, job, places, sums, settings_row(builder, job), joins_weights)
    if accumulates:
        sums.accumulate(merge)
    for statistic, value in builder.revised.items():
        merge.write([statistic.label], [value])

    later = tuple(merge.operations), tuple(update.operations)
    phases = with_loops(builder.operations, sum(later, ()), builder.room[BATCH]), *later
    size = place_buffers(flattened(sum(phases, ())), builder.room, dtype)
    shapes = {name: buffer.shape for name, buffer in results.items()}
    return Plan(*phases, capacity, stripes, accumulates, size, sums.size, shapes, builder.room)


def _forward(
    builder: Builder, job: Job, lumps: Sequence[Lump], places: Mapping[Weight, Buffer]
) -> dict[Lump, Expr]:
    values: dict[Lump, Expr] = {}
    lagged = {lump.later for lump in lumps}
    learning = set(Job(loss=job.loss).lumps()) if job.learning else ()
    for lump in lumps:
        builder.learning = lump in learning  # what is computed only to be watched changes nothing
        if isinstance(lump, Weight):
            values[lump] = leaf(places[lump])
        else:
            value = lump.forward(builder, *(values[each] for each in lump.inputs))
            value = builder.state(value, lump.shape) if lump in lagged else value
            values[lump] = builder.short(value, lump.shape, _MOST_OPERANDS)
    for lump in lumps:
        if lump.later is not None:
            lump.connect(builder, values[lump], *(values[x] for x in (lump.later, *lump.inputs)))
    return values


def _depending_on(weights: Sequence[Weight], lumps: Sequence[Lump]) -> set[Lump]:
    found, count = set[Lump](weights), 0
    while count < len(found):  # a lag may come before the lump that it reads
        count = len(found)
        found.update(x for x in lumps if x.later in found or not found.isdisjoint(x.inputs))
    return found


def _backward(
    builder: Builder, job: Job, lumps: Sequence[Lump], values: Mapping[Lump, Expr], sums: Sums
) -> None:
    wanted = _depending_on(job.trained, lumps)  # nobody reads the gradient of any other lump
    slopes = {job.loss: 1 / to_real(BATCH_ROWS)}

    def credit(lump: Lump | None, share: Expr | None) -> None:
        if lump is not None and share is not None:
            if lump in slopes:  # a residual chain would otherwise sum anew at each link
                share = builder.short(builder.added(slopes[lump], share), lump.shape, _MOST_TERMS)
            slopes[lump] = builder.short(share, lump.shape, _MOST_OPERANDS)

    lags = {lump: leaf(Buffer(lump.shape)) for lump in lumps if lump.later in wanted}
    for lump, returned in lags.items():
        credit(lump.later, returned)
    for lump in (each for each in reversed(lumps) if each in slopes and each in wanted):
        if isinstance(lump, Weight):
            sums.take(builder, lump, as_expr(slopes[lump]))
        operands = [values[each] for each in lump.inputs]
        for index, source in enumerate(lump.inputs):
            if source in wanted:
                credit(source, lump.backward(builder, index, slopes[lump], values[lump], *operands))
    for lump, returned in lags.items():
        lump.connect_back(builder, returned, slopes.get(lump, as_expr(0.0)))


def _count_uses(
    builder: Builder,
    weights: Sequence[Weight],
    lumps: Sequence[Lump],
    values: Mapping[Lump, Expr],
    sums: Sums,
) -> None:
    counts: dict[Lump, list[Expr | None]] = {weight: [] for weight in weights}
    for lump in lumps:
        for index, source in enumerate(lump.inputs):
            if source in counts:
                counts[source].append(lump.uses(builder, index, *(values[x] for x in lump.inputs)))
    for weight in weights:
        known = [each for each in counts[weight] if each is not None]
        if known and len(known) == len(counts[weight]):
            total = functools.reduce(operator.add, known)
            sums.uses[weight] = sums.count(builder, total, weight.shape[0])
