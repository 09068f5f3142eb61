"""How many threads share a step. The choice changes the speed, and never a result."""

import math
from collections.abc import Sequence

from pyml_array.threads import thread_count, threads_for
from pyml_bp.cpu.workload import SLICE, WORTH_A_THREAD
from pyml_bp.plan.operations import Plan

TRIAL = 200_000_000  # the work on which another size of team is timed
_STINT = 5 * TRIAL
_WORK_BETWEEN_TRIALS = 30 * TRIAL
_WORTH_A_MEMBER = 100_000  # per call; less is outweighed by handing data between cores
_SURE_GAIN = 20_000_000  # per step and member


def team_sizes(plan: Plan, work: float, steps: int) -> list[int]:
    """Return the sizes that are worth trying for steps of this `work`, the likeliest first."""
    if work * steps < 2 * WORTH_A_THREAD:
        return [1]
    by_stripes = min(plan.stripes, thread_count())
    by_calls = threads_for(work / len(plan.operations), _WORTH_A_MEMBER)
    largest = max(by_stripes, by_calls - by_calls % plan.stripes)
    if work > _SURE_GAIN * largest:
        return [largest]
    return sorted({largest, by_stripes, 1}, reverse=True)


class TeamChooser:
    """Keeps to the fastest size so far, and now and then times the others again.

    Handing data to another core can cost four times as much when that core is on another chip,
    and a virtual machine's cores move while it runs, so no fixed rule is right for long.
    """

    def __init__(self) -> None:
        self._pace: dict[int, float] = {}
        self._next_trial: dict[int, float] = {}
        self._work_done = 0.0

    def choose(self, sizes: Sequence[int]) -> tuple[int, float]:
        """Return a size, and how much work to give it before asking again."""
        if len(sizes) == 1:
            return sizes[0], SLICE * sizes[0]
        best = min(sizes, key=lambda size: self._pace.get(size, math.inf))
        for size in sizes:
            if size != best and self._work_done >= self._next_trial.get(size, _STINT):
                return size, TRIAL
        return best, _STINT

    def record(self, size: int, work: float, seconds: float) -> None:
        """Note how long a team took."""
        self._work_done += work
        self._pace[size] = seconds / work
        self._next_trial[size] = self._work_done + _WORK_BETWEEN_TRIALS
