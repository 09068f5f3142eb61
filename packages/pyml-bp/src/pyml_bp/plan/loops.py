"""Finding a plan's recurrences, and making a loop of each.

Lowering treats all steps alike, and leaves each `Shift` wherever its source happens to be ready.
Only the operations on a cycle through one must go step by step. All others stay outside and take
all steps at once: input products, output layers and the weights' gradients.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyml_array import InputError
from pyml_array.memory import round_up
from pyml_bp.plan.fusion import fused, overlap, without_unread
from pyml_bp.plan.operations import BATCH, Buffer, Map, Operand, Operation, Product
from pyml_bp.plan.steps import Loop, PanelProduct, Panels, Shift, StepSums, flattened

Edges = Mapping[int, set[int]]
_WORTH_PANELS = 6  # lanes


def with_loops(
    operations: Sequence[Operation], later: Sequence[Operation], lanes: int
) -> tuple[Operation, ...]:
    """Return `operations` in an order that can be run. `later` ones may read their results."""
    seeds = [i for i, each in enumerate(operations) if isinstance(each, Shift | StepSums)]
    if not seeds:
        return tuple(operations)
    needs, serves = _dependencies(operations)
    leader: dict[int, int] = {}
    for seed in (each for each in seeds if each not in leader):
        cycle = _reached(seed, needs) & _reached(seed, serves)
        leader |= dict.fromkeys(cycle, min(cycle))
    groups, waits = defaultdict(list), defaultdict[int, set[int]](set)
    for index in range(len(operations)):
        groups[own := leader.get(index, index)].append(index)
        waits[own] |= {leader.get(each, each) for each in needs[index]} - {own}
    ordered: list[Operation] = []
    for index in _in_order(waits):
        if index in leader:
            ordered += _loop(operations, groups[index], needs, lanes)
        else:
            ordered.append(operations[index])
    return _trimmed(ordered, later)


def _dependencies(operations: Sequence[Operation]) -> tuple[Edges, Edges]:
    writers: dict[Buffer, list[tuple[int, Operand]]] = defaultdict(list)
    for index, operation in enumerate(operations):
        for written in operation.writes:
            writers[written.root].append((index, written))
    needs, serves = defaultdict(set), defaultdict(set)
    for index, operation in enumerate(operations):
        for read in operation.reads:
            for writer in (i for i, written in writers[read.root] if overlap(read, written)):
                needs[index].add(writer)
                serves[writer].add(index)
    return needs, serves


def _reached(start: int, edges: Edges) -> set[int]:
    found, stack = {start}, [start]
    while stack:
        stack += (new := edges[stack.pop()] - found)
        found |= new
    return found


def _in_order(waits: Edges, early: Sequence[int] = ()) -> list[int]:
    """Return the nodes so that none is before one that it waits for, else `early` and low first."""
    left, followers = {node: len(others) for node, others in waits.items()}, defaultdict(list)
    for node, others in waits.items():
        for other in others:
            followers[other].append(node)
    ready, order = sorted((node not in early, node) for node in waits if not left[node]), []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for node in followers[order[-1]]:
            left[node] -= 1
            if not left[node]:
                heapq.heappush(ready, (node not in early, node))
    return order


def _loop(
    operations: Sequence[Operation], members: list[int], needs: Edges, lanes: int
) -> list[Operation]:
    """Return a loop, after what it needs done once."""
    own = {index: operations[index] for index in members}
    directions = {each.steps < 0 for each in own.values() if isinstance(each, Shift)}
    axes = {each.writes[0].shape[0] for each in own.values()}
    if len(directions) > 1 or len(axes) > 1:
        raise InputError(
            "a lump depends on itself at the same step: a cycle of lags must look all back or all "
            "ahead, and must not lead through a lump that has a row per sequence"
        )
    shifts = [own.pop(i) for i in members if isinstance(own[i], Shift)]  # they read other steps
    waits = {i: needs[i] & own.keys() for i in own}
    # With the products as early as can be, or as late, the maps come together and can be fused.
    firsts = ([i for i in own if isinstance(own[i], kind)] for kind in (Product, Map))
    orders = (fused([own[i] for i in _in_order(waits, early)]) for early in firsts)
    body, before = [*shifts, *min(orders, key=len)], []
    for index, operation in enumerate(body):
        if isinstance(operation, Product) and (lanes > _WORTH_PANELS or operation.transposed[1]):
            (left, right), (result,) = operation.reads, operation.writes
            panels = Buffer((round_up(left.shape[1], 16), round_up(result.shape[1], 64)))
            before.append(Panels((right,), (panels,), operation.transposed[1]))
            body[index] = PanelProduct((left, panels), (result,))
    return [*before, Loop((), (), tuple(body), axes.pop(), True in directions)]


def _trimmed(operations: list[Operation], later: Sequence[Operation]) -> tuple[Operation, ...]:
    """Drop results that nobody reads, and keep for one step only what no other step reads."""
    read = {each.root for op in flattened((*operations, *later)) for each in op.reads}
    operations = [
        replace(each, body=without_unread(each.body, read)) if isinstance(each, Loop) else each
        for each in operations
    ]
    users: dict[Buffer, set[int | None]] = defaultdict(set)
    for index, outer in enumerate((*operations, *later)):
        for operation in flattened((outer,)):
            for operand in (*operation.reads, *operation.writes):
                users[operand.root].add(index if isinstance(outer, Loop) else None)
            if isinstance(operation, Shift):
                users[operation.reads[0].root].add(None)
    for buffer, own in users.items():
        if buffer.shape[0] < BATCH and len(own) == 1 and None not in own:
            buffer.is_transient = True
    return tuple(operations)
