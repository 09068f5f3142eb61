"""From lumps to a plan: the forward pass, the backward pass and the update."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyml_array import InputError
from pyml_array.formula import Expr, as_expr, leaf, to_real
from pyml_bp._weights import WeightLayout
from pyml_bp.lumps._base import Lump, Weight, ancestry
from pyml_bp.plan.builder import Builder, SparseUseError
from pyml_bp.plan.layout import place_buffers
from pyml_bp.plan.operations import (
    ARENA,
    BATCH,
    BATCH_ROWS,
    GRADIENT,
    SETTINGS,
    STEP,
    WEIGHTS,
    Buffer,
    Emit,
    Operation,
    Plan,
)
from pyml_opt import Optimizer

COST = "cost"  # the result that holds each row's loss


@dataclass(frozen=True)
class Job:
    """What a plan is for. Equal jobs share a plan.

    Attributes:
        results: The lumps to emit, each with a name.
        loss: Emitted as `COST`, summed over its columns.
        backward: Whether to compute the gradient of the batch's mean cost.
        optimizer: The update that follows, if any.
        training: Whether dropout is on.
        sparse: The names of the inputs that are sparse.
    """

    results: tuple[tuple[str, Lump], ...] = ()
    loss: Lump | None = None
    backward: bool = False
    optimizer: Optimizer | None = None
    training: bool = False
    sparse: frozenset[str] = frozenset()

    def reading(self, sparse: frozenset[str]) -> "Job":
        """Return this job for when the inputs named in `sparse` are sparse."""
        return self if sparse == self.sparse else replace(self, sparse=sparse)

    def lumps(self) -> list[Lump]:
        """Return every lump that the job computes, inputs first."""
        roots = [lump for _, lump in self.results]
        return ancestry(roots if self.loss is None else [self.loss, *roots])


def lower(job: Job, layout: WeightLayout, capacity: int, stripes: int, dtype: np.dtype) -> Plan:
    """Return the plan that does `job` for batches of up to `capacity` rows."""
    builder = Builder(job.training, job.sparse)
    lumps = job.lumps()
    values: dict[Lump, Expr] = {}
    try:
        for lump in lumps:
            if isinstance(lump, Weight):
                values[lump] = leaf(layout.buffer(lump, WEIGHTS))
            else:
                values[lump] = lump.forward(builder, *(values[each] for each in lump.inputs))
        results = {name: builder.store(values[lump], lump.shape) for name, lump in job.results}
        if job.loss is not None:
            cost = builder.sum_to(values[job.loss], job.loss.shape, (BATCH, 1))
            results[COST] = builder.store(cost, (BATCH, 1))
        builder.operations += [Emit((buffer,), (), name) for name, buffer in results.items()]
        if job.loss is not None and job.backward:
            _backward(builder, job.loss, lumps, values, layout)
    except SparseUseError as error:
        raise InputError(
            f"input '{error}' is sparse, so only Dense and MatMul can read it. Pass it dense"
        ) from None
    update = [] if job.optimizer is None else _update(job.optimizer, layout, stripes)
    size = place_buffers(builder.operations, math.ceil(capacity / stripes), dtype)
    widths = {name: buffer.shape[1] for name, buffer in results.items()}
    operations = tuple(builder.operations)
    return Plan(operations, tuple(update), capacity, stripes, size, widths, job.backward)


def _backward(
    builder: Builder,
    loss: Lump,
    lumps: Sequence[Lump],
    values: Mapping[Lump, Expr],
    layout: WeightLayout,
) -> None:
    trainable: set[Lump] = set()  # nobody reads the gradient of any other lump
    for lump in lumps:
        if isinstance(lump, Weight) or not trainable.isdisjoint(lump.inputs):
            trainable.add(lump)
    slopes: dict[Lump, Expr] = {loss: 1 / to_real(BATCH_ROWS)}
    for lump in reversed(lumps):
        if isinstance(lump, Weight):
            _deliver(builder, slopes.get(lump, as_expr(0.0)), layout.buffer(lump, GRADIENT))
        elif lump in slopes:
            operands = [values[each] for each in lump.inputs]
            for index, source in enumerate(lump.inputs):
                if source in trainable:
                    share = lump.backward(builder, index, slopes[lump], values[lump], *operands)
                    slopes[source] = slopes[source] + share if source in slopes else share


def _deliver(builder: Builder, value: Expr, target: Buffer) -> None:
    """Put a gradient in its place: if an operation computes just that, let it write there."""
    source = value.label
    movable = isinstance(source, Buffer) and source.region == ARENA and source.fill is None
    if movable and source.shape == target.shape:
        source.region, source.offset, source.stride = target.region, target.offset, target.stride
    else:
        builder.write([target], [value])


def slot_region(name: str) -> str:
    """Return the name of the region that holds one of the optimizer's slots."""
    return f"slot {name}"


def run_time_settings(optimizer: Optimizer, penalty: float) -> list[float]:
    """Return the contents of the `SETTINGS` region. The biases' penalty is a zero from memory, so
    that they share the other weights' kernel."""
    return [0.0, penalty, *optimizer.settings().values()]


def _update(optimizer: Optimizer, layout: WeightLayout, stripes: int) -> list[Operation]:
    builder = Builder(training=True, sparse=())
    count = len(run_time_settings(optimizer, 0.0))
    no_penalty, penalty, *settings = (leaf(Buffer((1, 1), SETTINGS, i, 1)) for i in range(count))
    rule = optimizer.with_settings(dict(zip(optimizer.settings(), settings, strict=True))).rule
    for start, stop, penalised in layout.segments():
        shape = 1, stop - start
        regions = WEIGHTS, *map(slot_region, optimizer.slots)
        state = [Buffer(shape, region, start) for region in regions]
        shares = (leaf(Buffer(shape, GRADIENT, start + i * layout.size)) for i in range(stripes))
        weight, *slots = map(leaf, state)
        decay = (penalty if penalised else no_penalty) / to_real(BATCH_ROWS) * weight
        gradient = functools.reduce(operator.add, shares) + decay
        updated = rule(weight, gradient, to_real(STEP), *slots)
        builder.write(state, [as_expr(value) for value in updated])
    return builder.operations
