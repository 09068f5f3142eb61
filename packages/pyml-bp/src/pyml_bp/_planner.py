"""The plans of one graph, made once for all the engines that hold weights for it."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from pyml_array.cuda.device import Gpu
from pyml_array.memory import round_up
from pyml_bp._weights import WeightLayout
from pyml_bp.cpu.workload import Workload
from pyml_bp.cuda.program import Program
from pyml_bp.lumps import Embedding
from pyml_bp.lumps._base import Lump, Weight
from pyml_bp.plan.job import Job
from pyml_bp.plan.lowering import lower
from pyml_bp.plan.operations import WEIGHTS, Buffer, Plan

_MOST_PLANS = 64
_LONGEST_PASS = 1024  # rows; more would gain no speed, and only take memory
_MOST_STEPS, _FEWEST_LANES = 2**16, 64  # likewise, for sequences
_LONGEST_ON_GPU, _MOST_CELLS_ON_GPU = 2**16, 2**30  # rows; and values in all lumps


class Planner:
    """Lowers jobs on some of its lumps, and remembers the plans.

    Attributes:
        layout: Places the weights that no other network holds already.
        borrowed: The values of the others, each as a region.
        places: Where every weight lies, in the order of memory.
        multiplied: The number of weights that are not merely looked up.
    """

    def __init__(self, lumps: Sequence[Lump], dtype: np.dtype) -> None:
        self._streams: dict[Hashable, int] = {lump: number for number, lump in enumerate(lumps)}
        weights = [lump for lump in lumps if isinstance(lump, Weight)]
        # Neighbours that are treated alike are updated in one pass.
        weights = sorted(weights, key=lambda weight: (not weight.trainable, not weight.penalised))
        own = [weight for weight in weights if weight.values is None]
        self.layout, self.dtype = WeightLayout(own), dtype
        self.places = {weight: self.layout.buffer(weight, WEIGHTS) for weight in own}
        self.borrowed = {}
        for index, weight in enumerate(weights):
            if weight.values is not None:
                self.borrowed[region := f"borrowed {index}"] = weight.values
                self.places[weight] = Buffer(weight.shape, region, 0, weight.shape[1])
        self._plans: dict[tuple[Job, int, bool], tuple[Plan, Workload]] = {}
        self._programs: dict[tuple[Job, int, bool], Program] = {}
        tables = {lump.table for lump in lumps if isinstance(lump, Embedding)}
        self.multiplied = sum(math.prod(each.shape) for each in weights if each not in tables)

    def plan(self, job: Job, batch: int, max_rows: int | None = None) -> tuple[Plan, Workload]:
        """Return the plan for batches of up to `batch` rows, and the work that it takes."""
        capacity = min(batch, max_rows or _pass_rows(job, batch))
        key = job, capacity, capacity < batch
        known = self._plans.get(key)
        if known is None:
            plan = lower(job, self.places, self._streams, self.dtype, capacity, 1, capacity < batch)
            workload = Workload.of(plan, job.spans)
            can_split = job.trained and all(lump.takes_stripes for lump in job.lumps())
            if can_split and (stripes := workload.stripes(capacity)) > 1:
                plan = lower(
                    job, self.places, self._streams, self.dtype, capacity, stripes, capacity < batch
                )
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            known = self._plans[key] = plan, workload
        return known

    def program(self, job: Job, batch: int, max_rows: int | None, gpu: Gpu) -> Program:
        """Return such a plan's kernels for a GPU."""
        capacity = min(batch, max_rows or _pass_rows(job, batch, self._most_cells(gpu)))
        key = job, capacity, capacity < batch
        if (known := self._programs.get(key)) is None:
            # In its own shape, a weight's update can follow its gradient in the same kernel.
            sizes = capacity, 1, capacity < batch
            plan = lower(job, self.places, self._streams, self.dtype, *sizes, joins_weights=False)
            if len(self._programs) >= _MOST_PLANS:
                self._programs.clear()
            known = self._programs[key] = Program(plan, self.dtype)
        return known

    def _most_cells(self, gpu: Gpu) -> int:
        """Return how many values a pass's lumps may have. Their gradients take as many again."""
        fitting = gpu.free_bytes() // (4 * self.dtype.itemsize)
        return min(_MOST_CELLS_ON_GPU, 1 << max(0, fitting.bit_length() - 1))


def size_class(batch: int) -> int:
    """Round a number of rows up by at most a quarter, so that batches of like size share a plan."""
    return round_up(batch, 1 << max(0, batch.bit_length() - 3))


def room_for(batch: int, max_rows: int | None) -> tuple[int, int | None]:
    """Return the arguments of `Planner.plan` that serve this batch and as many others as can be."""
    if max_rows is None:
        return size_class(batch), None
    return (min(size_class(batch), max_rows) if batch <= max_rows else 2 * max_rows), max_rows


def _pass_rows(job: Job, batch: int, cells_on_gpu: int = 0) -> int:
    """Return a length of passes that changes nothing but the rounding."""
    lumps, steps = job.lumps(), max((span.typical for span in job.spans), default=1)
    width = steps * sum(lump.size for lump in lumps if lump.shape[0] < 0)
    longest = _LONGEST_ON_GPU if cells_on_gpu and not job.spans else _LONGEST_PASS
    fitting = cells_on_gpu // width if cells_on_gpu else _MOST_STEPS // steps
    if batch <= (longest := min(longest, max(_FEWEST_LANES, fitting))):
        return batch
    together = [lump.rows_together or batch for lump in lumps] if job.training else []
    # Each pass sweeps the whole gradient, so it should hold at least as many values itself.
    longest = max(longest, sum(math.prod(each.shape) for each in job.trained) // width)
    return round_up(math.ceil(batch / math.ceil(batch / longest)), math.lcm(*together))
