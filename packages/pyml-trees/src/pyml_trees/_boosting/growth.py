"""The leader's bookkeeping between turns: which node to split next, and writing the tree."""

import math

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.pointers import Pointer, advance, widened
from pyml_array.shuffling import random_below, random_bits
from pyml_trees._boosting.splits import MIN_HESSIAN, rank_categories
from pyml_trees._boosting.work import (
    CHUNK,
    COLUMN,
    CUT,
    DEPTH,
    FOUND_SIZE,
    FREE,
    GAPS_LEFT,
    LARGER,
    LEFT_PACKED,
    LEFT_SUM,
    NODE_COUNT,
    OUTPUT,
    PACKED,
    PARENT,
    PARTITION,
    POOL_SIZE,
    RECORD_SIZE,
    RISING,
    ROOT,
    SEARCH,
    SEARCHES,
    SLOT,
    SMALLER,
    SUM,
    TASK,
    UPDATE,
    WAITING,
    WAY,
    Data,
    Problem,
    Rules,
    Work,
)
from pyml_trees._nodes import (
    FLAG_BITS,
    LEAF,
    MISSING_RIGHT,
    between,
    write_category_split,
    write_node,
)


@subroutine
def begin(data: Data, problem: Problem, rules: Rules, work: Work) -> None:
    """Start a tree, with units so large that no sum can overflow."""
    orders, bits = work.orders, rules.count_bits
    for kind in range(2):
        peak = 1e-100
        for chunk in range((data.rows + CHUNK - 1) // CHUNK):
            peak = max(peak, problem.peaks[2 * (chunk * problem.outputs + orders[OUTPUT]) + kind])
        work.units[kind] = math.ldexp(1.0, math.frexp(peak)[1] + (1 + kind) * bits - 62)
    for slot in range(work.slots):
        work.free_slots[slot] = work.slots - 1 - slot
    orders[SMALLER] = orders[LARGER] = orders[POOL_SIZE] = orders[WAITING] = 0
    orders[NODE_COUNT], orders[FREE], orders[SEARCHES] = 1, work.slots - 1, 1
    work.records[DEPTH] = work.records[SLOT] = 0


@subroutine
def proceed(data: Data, rules: Rules, work: Work, seed: int) -> bool:
    """Set the task that follows the one just done, or return False if there is none."""
    orders = work.orders
    task, smaller, larger = orders[TASK], orders[SMALLER], orders[LARGER]
    if task == ROOT:
        work.records[SUM] = work.records[PACKED] = 0
        for stripe in range(work.parts):
            work.records[SUM] += work.partial[2 * (stripe + 1) * work.cells - 2]
            work.records[PACKED] += work.partial[2 * (stripe + 1) * work.cells - 1]
    if task in (ROOT, PARTITION):
        for child in range(2):
            _write_leaf(rules, work, larger if child else smaller)
        if orders[SEARCHES]:
            for child in range(2):
                _allow_columns(data, rules, work, child, seed)
            orders[TASK] = SEARCH
            return True
    elif task == SEARCH:
        if larger != smaller:
            _collect(work, larger, 1)
        _collect(work, smaller, 0)  # last in, first out: few histograms wait
    else:
        return False
    if orders[WAITING] and orders[NODE_COUNT] < 2 * rules.max_leaves - 1:
        _split(data, rules, work, _next_node(rules, work))
        orders[TASK] = PARTITION
        return True
    orders[TASK] = UPDATE
    return rules.sets_leaves


@inlined
def _may_split(rules: Rules, record: Pointer) -> bool:
    rows = record[PACKED] & ((1 << rules.count_bits) - 1)
    return bool(rows >= 2 * rules.min_leaf and record[DEPTH] < rules.max_depth)


@inlined
def _allow_columns(data: Data, rules: Rules, work: Work, child: int, seed: int) -> None:
    node = work.orders[LARGER if child else SMALLER]
    may_split = _may_split(rules, advance(work.records, node * RECORD_SIZE))
    allowed = advance(work.allowed, child * data.columns)
    wanted, own_seed = (
        math.ceil(rules.column_share * data.columns) * may_split,
        widened(random_bits(seed, node)),
    )
    if wanted in (0, data.columns):
        for column in range(data.columns):
            allowed[column] = may_split
        return
    for column in range(data.columns):
        allowed[column] = random_below(own_seed, column, data.columns - column) < wanted
        wanted -= allowed[column]


@inlined
def _collect(work: Work, node: int, child: int) -> None:
    """Let a node wait with the best split that any thread found, or free its histogram."""
    orders, record = work.orders, advance(work.records, node * RECORD_SIZE)
    work.gains[node] = 0
    for part in range(work.parts):
        if work.found_gains[part * FOUND_SIZE + child] > work.gains[node]:
            work.gains[node] = work.found_gains[part * FOUND_SIZE + child]
            for field in range(COLUMN, RECORD_SIZE):
                record[field] = work.found[part * FOUND_SIZE + child * RECORD_SIZE + field]
    if work.gains[node] > 0:
        work.waiting[orders[WAITING]] = node
        orders[WAITING] += 1
    else:
        _free(work, record[SLOT])


@inlined
def _free(work: Work, slot: int) -> None:
    work.free_slots[work.orders[FREE]] = slot
    work.orders[FREE] += 1


@inlined
def _next_node(rules: Rules, work: Work) -> int:
    work.orders[WAITING] -= 1
    last = best = work.orders[WAITING]
    for index in range(last if rules.is_capped else 0):
        if work.gains[work.waiting[index]] > work.gains[work.waiting[best]]:
            best = index
    node, work.waiting[best] = work.waiting[best], work.waiting[last]
    return int(node)


@inlined
def _split(data: Data, rules: Rules, work: Work, node: int) -> None:
    orders, first, mask = work.orders, work.orders[NODE_COUNT], (1 << rules.count_bits) - 1
    record, left = (
        advance(work.records, node * RECORD_SIZE),
        advance(work.records, first * RECORD_SIZE),
    )
    right = advance(left, RECORD_SIZE)
    left[SUM], left[PACKED] = record[LEFT_SUM], record[LEFT_PACKED]
    right[SUM], right[PACKED] = record[SUM] - left[SUM], record[PACKED] - left[PACKED]
    left[DEPTH] = right[DEPTH] = record[DEPTH] + 1
    right_is_larger = left[PACKED] & mask <= right[PACKED] & mask
    _write_split(data, rules, work, node, right_is_larger)
    orders[PARENT], orders[NODE_COUNT] = node, first + 2
    orders[SMALLER], orders[LARGER] = first + 1 - right_is_larger, first + right_is_larger
    smaller, larger = (left, right) if right_is_larger else (right, left)
    orders[SEARCHES] = first + 2 < 2 * rules.max_leaves - 1 and _may_split(rules, larger)
    if orders[SEARCHES]:
        orders[FREE] -= 1
        smaller[SLOT], larger[SLOT] = work.free_slots[orders[FREE]], record[SLOT]
    else:
        _free(work, record[SLOT])


@inlined
def _write_split(data: Data, rules: Rules, work: Work, node: int, right_is_larger: bool) -> None:
    """Write the node, and the table of the codes that go left."""
    record, link = advance(work.records, node * RECORD_SIZE), work.orders[NODE_COUNT]
    column, cut, way = record[COLUMN], record[CUT], record[WAY]
    start, goes_left = data.cell_starts[column], work.goes_left
    size = data.cell_starts[column + 1] - start
    lows, highs = advance(data.lows, start - column - 1), advance(data.highs, start - column - 1)
    flip = data.zero_codes[column] if data.is_sparse else 0  # so that an unstored value is 0
    for code in range(size):
        goes_left[code ^ flip] = way < RISING and code <= cut
    if way >= RISING:
        rank_categories(rules, work, record, (start, size), way, work.scratch)
        for rank in range(cut + 1):
            goes_left[work.scratch[rank]] = 1
    elif way != GAPS_LEFT:
        goes_left[flip] = 0
    sums = advance(work.histograms, (2 * record[SLOT] + 1) * work.cells)
    gaps_left = goes_left[flip] > 0 if sums[start] else not right_is_larger
    test = column << FLAG_BITS | MISSING_RIGHT * (not gaps_left)
    if way < RISING:
        threshold = between(highs[cut], lows[cut + 1]) if cut else -math.inf
        write_node(work.nodes, node, threshold, test, link)
        return
    at, count = work.orders[POOL_SIZE], 0
    for code in range(1, size):
        if goes_left[code] != gaps_left:
            count += 1
            work.pool[at + count] = highs[code]
    work.pool[at] = count
    work.orders[POOL_SIZE] = write_category_split(work.nodes, node, test, link, work.pool, at)


@inlined
def _write_leaf(rules: Rules, work: Work, node: int) -> None:
    """The impurity is the change in the loss, so that differences of it give a split's gain."""
    record, stats = advance(work.records, node * RECORD_SIZE), advance(work.stats, 3 * node)
    gradient = record[SUM] * work.units[0]
    hessian = max((record[PACKED] >> rules.count_bits) * work.units[1], MIN_HESSIAN)
    step = -gradient / (hessian + rules.l2)
    change = min(max(rules.learning_rate * step, -rules.max_change), rules.max_change)
    write_node(work.nodes, node, change if node else 0.0, LEAF, node)
    stats[0] = record[PACKED] & ((1 << rules.count_bits) - 1)
    stats[1], stats[2] = hessian, gradient * step / hessian
