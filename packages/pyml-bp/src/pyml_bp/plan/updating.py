"""Lowering what pyml-opt's optimizers and mixins do with the gradient."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from pyml_array.formula import Expr, leaf, to_real, without_reductions
from pyml_bp._weights import WeightLayout
from pyml_bp.lumps._base import Weight
from pyml_bp.plan.job import Job
from pyml_bp.plan.operations import (
    BATCH_ROWS,
    SETTINGS,
    STEP,
    Buffer,
    Fetch,
    Largest,
    Shape,
    columns_of,
)
from pyml_bp.plan.recorder import Recorder, natural_shape
from pyml_bp.plan.sums import Sums
from pyml_opt.updates import Segment, Treatment, Update


def slot_region(name: str) -> str:
    """Return the name of the region that holds one of the optimizer's slots."""
    return f"slot {name}"


def settings_row(recorder: Recorder, job: Job) -> Buffer:
    """Return the buffer that holds this step's settings."""
    shape = 1, len(_update(job).settings())
    if not job.scheduled:
        return Buffer(shape, SETTINGS, 0, shape[1])
    recorder.operations.append(Fetch((), (row := Buffer(shape),)))
    return row


def counted_weights(job: Job) -> list[Weight]:
    """Return the weights whose uses the optimizer reads, or whose unused rows it can skip."""
    update = _update(job)
    return [
        weight
        for weight, how in zip(job.trained, job.treatments, strict=True)
        if "uses" in update.optimizers[how.optimizer].needs or _spares_unused(update, how)
    ]


def _spares_unused(update: Update, how: Treatment) -> bool:
    return bool(update.optimizers[how.optimizer].spares_unused) and not how.mixins


@dataclass
class _Stretch:
    """One weight in its own shape, or several neighbours as a single row."""

    first: Weight
    treatment: Treatment
    shape: Shape
    is_flat: bool


def lower_update(
    recorder: Recorder,
    job: Job,
    places: Mapping[Weight, Buffer],
    sums: Sums,
    settings: Buffer,
    joins: bool,
) -> None:
    """Record one step of the job's update."""
    numbers = (leaf(columns_of(settings, index, 1)) for index in range(settings.shape[1]))
    update, rows = _update(job).with_values(numbers), to_real(BATCH_ROWS)
    units = {weight: key for lump in job.lumps() for weight, key in lump.units().items()}
    cost = None if sums.cost is None else sums.whole((1, 1), sums.cost.offset) / rows
    treated, changed, guards = [], [], []
    for stretch in _stretches(job, places, sums, joins):
        weight, how, shape = stretch.first, stretch.treatment, stretch.shape
        optimizer, offset = update.optimizers[how.optimizer], sums.layout.offset(weight)
        state = [Buffer(shape, places[weight].region, places[weight].offset, shape[1])]
        state += [Buffer(shape, slot_region(name), offset, shape[1]) for name in optimizer.slots]
        counts = sums.uses.get(weight)
        uses = rows if counts is None else sums.whole(counts.shape, counts.offset)
        own_units: tuple[Hashable, int] = units.get(weight, (weight, 0))
        facts = to_real(STEP), rows, uses, cost, how.penalised, own_units
        values, gradient = [leaf(each) for each in state], sums.whole(shape, offset)
        gradient = sums.put_off.get(weight, gradient)
        treated.append((how, Segment(values[0], gradient, tuple(values[1:]), *facts)))
        changed.append(state)
        can_skip = counts is not None and _spares_unused(update, how)
        guards.append(uses > 0 if can_skip and shape[1] > 1 else None)
    # Every reduction comes before the first weight is overwritten.
    reduced: dict[Expr, Expr] = {}

    def compute(node: Expr) -> Expr:
        if node not in reduced:
            reduced[node] = _reduction(recorder, node)
        return reduced[node]

    moved = [without_reductions(each, compute) for each in update.apply(treated)]
    for state, values, guard in zip(changed, moved, guards, strict=True):
        recorder.write(state, values, guard)


def _update(job: Job) -> Update:
    assert job.update is not None
    return job.update


def _stretches(
    job: Job, places: Mapping[Weight, Buffer], sums: Sums, joins: bool
) -> list[_Stretch]:
    """Join neighbours that are treated alike, so that the usual update is one or two passes."""
    update, stretches = _update(job), list[_Stretch]()
    for weight, how in zip(job.trained, job.treatments, strict=True):
        is_bounded = how.penalised and "units" in update.optimizers[how.optimizer].needs
        is_elementwise = all(update.mixins[index].elementwise for index in how.mixins)
        is_apart = weight in sums.uses or weight in sums.put_off
        if is_bounded or not is_elementwise or is_apart or not joins:
            stretches.append(_Stretch(weight, how, weight.shape, is_flat=False))
            continue
        last, length = stretches[-1] if stretches else None, WeightLayout.padded(weight.shape)
        if last and last.is_flat and last.treatment == how:
            start, own = places[last.first], places[weight]
            if (own.region, own.offset) == (start.region, start.offset + last.shape[1]):
                last.shape = 1, last.shape[1] + length
                continue
        stretches.append(_Stretch(weight, how, (1, length), is_flat=True))
    return stretches


def _reduction(recorder: Recorder, node: Expr) -> Expr:
    (operand,), axis = node.args, node.label[-1]
    rows, columns = shape = natural_shape(operand)
    if node.op == "nth_largest":
        count, source = min(node.label[0], shape[axis]), recorder.store(operand, shape)
        largest = Buffer((rows if axis else columns, count))
        result = Buffer((rows, 1) if axis else (1, columns))
        recorder.operations.append(Largest((source,), (result, largest), of_rows=bool(axis)))
        return leaf(result)
    if (
        axis != 0 and rows == 1 < columns and operand.op == "mul"
    ):  # a norm needs no array of squares
        left, right = operand.args
        return recorder.product((left, shape), (right, shape), (False, True))
    return recorder.sum_to(operand, shape, (rows if axis else 1, columns if axis == 0 else 1))
