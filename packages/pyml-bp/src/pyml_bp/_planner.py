"""The plans of one graph, made once for all the engines that hold weights for it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyml_bp._weights import WeightLayout
from pyml_bp.cpu.workload import Workload
from pyml_bp.lumps._base import Weight
from pyml_bp.plan.lowering import Job, lower
from pyml_bp.plan.operations import Plan

_MOST_PLANS = 64


class Planner:
    """Lowers jobs on a set of weights, and remembers the plans."""

    def __init__(self, weights: Iterable[Weight], dtype: np.dtype) -> None:
        self.layout, self.dtype = WeightLayout(weights), dtype
        self._plans: dict[tuple[Job, int], tuple[Plan, Workload]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}}  # a copied expression would not be the interned one

    def plan(self, job: Job, capacity: int) -> tuple[Plan, Workload]:
        """Return the plan for batches of up to `capacity` rows, and the work that it takes."""
        known = self._plans.get((job, capacity))
        if known is None:
            plan = lower(job, self.layout, capacity, 1, self.dtype)
            workload = Workload.of(plan)
            if job.optimizer is not None and (stripes := workload.stripes(capacity)) > 1:
                plan = lower(job, self.layout, capacity, stripes, self.dtype)
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            known = self._plans[job, capacity] = plan, workload
        return known
