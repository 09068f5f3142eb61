"""Packing a plan's operations into as few kernels as their dependencies allow.

A launch costs as much as a small layer's arithmetic. Threads of one block can wait for each other
almost for free, and blocks can't at all. So a *task* is a chain of operations in which each block
needs only what it has written itself, and a *stage* is any number of tasks that need nothing of
each other. A stage's tasks make one kernel.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pyml_bp.cuda.places import Place, Places
from pyml_bp.cuda.sharing import Share, Way, share_of
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import ARENA, BATCH, Operand, Operation, Shape
from pyml_bp.plan.steps import Arrange, flattened


@dataclass(eq=False)
class Task:
    """A chain of operations that are shared out alike.

    Attributes:
        ahead: The operations from this one on are for a loop's next step, in `direction`.
    """

    way: Way
    shape: Shape
    stage: int
    operations: list[Operation] = field(default_factory=list)
    ahead: int | None = None
    direction: int = 1


@dataclass(frozen=True)
class _Access:
    """Some memory: columns of a buffer in the arena, a range of another region, or a table."""

    memory: Hashable
    start: int
    stop: int
    writes: bool
    operand: Operand | None = None
    place: Place | None = None

    def conflicts(self, other: "_Access") -> bool:
        overlaps = max(self.start, other.start) < min(self.stop, other.stop)
        return (self.writes or other.writes) and self.memory == other.memory and overlaps


def _accesses(outer: Operation, places: Places) -> Iterator[_Access]:
    if isinstance(outer, Arrange):
        yield _Access(outer.span.axis, 0, 1, True)
    for operation in flattened((outer,)):
        for index, operand in enumerate((*operation.reads, *operation.writes)):
            (rows, columns), place = operand.shape, places[operand]
            if operand.root.region == ARENA:
                memory = operand.root, operand.column, operand.column + columns
            else:
                end = place.offset + (max(rows, 1) - 1) * place.stride + columns
                memory = place.region, place.offset, end  # type: ignore[assignment]
            yield _Access(*memory, index >= len(operation.reads), operand, place)
            if rows < BATCH:
                yield _Access(rows, 0, 1, False)


def depends(later: Operation, earlier: Sequence[Operation], places: Places) -> bool:
    """Return whether an operation must wait for any of some others."""
    own = list(_accesses(later, places))
    return any(a.conflicts(b) for each in earlier for b in _accesses(each, places) for a in own)


def scheduled(
    operations: Sequence[Operation], places: Places, room: Mapping[int, int]
) -> list[list[Task]]:
    """Return the stages, with each operation as early as it can be."""
    stages: list[list[Task]] = []
    past: dict[Hashable, list[tuple[_Access, Task, Share]]] = defaultdict(list)
    for operation in operations:
        share, accesses = share_of(operation, room), list(_accesses(operation, places))
        ties = [
            (task, _stays_in_a_block(task, (theirs, own), (earlier, share), operation))
            for own in accesses
            for theirs, task, earlier in past[own.memory]
            if own.conflicts(theirs)
        ]
        latest = max((task.stage for task, _ in ties), default=-1)
        binding = {(task, is_local) for task, is_local in ties if task.stage == latest}
        if len(binding) == 1 and (tie := binding.pop())[1]:
            task = tie[0]
        else:
            task = _task_in(stages, latest + 1, share)
        task.operations.append(operation)
        for own in accesses:
            past[own.memory].append((own, task, share))
    return stages


def _stays_in_a_block(
    task: Task, accesses: tuple[_Access, _Access], shares: tuple[Share, Share], later: Operation
) -> bool:
    """Return whether, with `later` added to the task, both accesses would be the same block's."""
    pairs = zip(accesses, shares, strict=True)
    if not all(access.operand in share.local for access, share in pairs):
        return False
    first, second = accesses
    if task.way == Way.ROWS:
        is_alike = isinstance(first.memory, ops.Buffer) or first.place == second.place
        return is_alike and shares[1].way == Way.ROWS and shares[1].shape[0] == task.shape[0]
    shapes = {
        task.shape,
        shares[1].shape,
        *(each.operand.shape for each in accesses if each.operand),
    }
    is_alike = len(shapes) == 1 and first.place == second.place
    return is_alike and task.way == Way.TILES and isinstance(later, ops.Map)


def _task_in(stages: list[list[Task]], number: int, share: Share) -> Task:
    """Return a new task, or the stage's one for this kind of rows, which others may then join."""
    stages += [[] for _ in range(number + 1 - len(stages))]
    if share.way == Way.ROWS and share.shape[0] < 0:
        for task in stages[number]:
            if (task.way, task.shape[0]) == (Way.ROWS, share.shape[0]):
                return task
    stages[number].append(Task(share.way, share.shape, number))
    return stages[number][-1]


def wrapped_round(stages: list[list[Task]], backwards: bool) -> bool:
    """Let a loop's last kernel begin the next step too, if it can. Return whether it does."""
    ends = [*stages[0], *stages[-1]]
    if len(stages) < 2 or [task.way for task in ends] != [Way.ROWS] * 2:
        return False
    first, last = stages.pop(0)[0], ends[1]
    last.ahead, last.operations = len(last.operations), last.operations + first.operations
    last.direction = -1 if backwards else 1
    return True
