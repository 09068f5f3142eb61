"""What the growing kernels are given: the data, the limits and their working memory.

Kernels see each array as a pointer. A node is a range of `Work.rows`, which stay in ascending
order. Rows are numbered by class, so each class is a range within the node.

A *channel* is a quantity to sum over the rows left of each cut: the weight of one class, the
weighted targets of one output, or the number of rows. A *trial* is one way to order a node's rows
by one column. It gives each row a *key*, and a cut sends the keys up to it to the left.
"""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.machine.pointers import Pointer
from pyml_array.memory import aligned_zeros, round_up
from pyml_trees._lanes import LANES

# The roles of channels. The first three are also the criteria.
GINI, ENTROPY, VARIANCE, WEIGHT, COUNT, BOTH = range(6)
PLAIN, WITH_GAPS, CATEGORY = range(3)
# A channel's amounts are `amounts[AT + START : AT + STOP]`.
AT, START, STOP, ROLE, LABEL, CHANNEL_SIZE = range(6)
# What growing has to remember when it returns to Python.
WAITING, NODES, POOL, STATE_SIZE = range(4)

PACKING_BASE = 512.0
SLOTS = 8  # trials whose keys are kept
SMALL_NODE = 128  # rows, up to which a forest tries only sixteen cuts per column
MOST_BINS, COPIES = 2048, 4
COPY_STRIDE = MOST_BINS + 3 * LANES
NO_CUT, HUGE_KEY = -1, 2**31 - 1


class Data(NamedTuple):
    """The training set, shared by all trees.

    Attributes:
        codes: Column by column, 0 for a gap and otherwise 1 + the place among the column's levels.
        codes_by_row: The same row by row, unless nothing needs it. Nodes of up to `few_rows`
            read that.
        is_wide: Whether a code takes two of those arrays' 16-bit cells. Were that their type, the
            kernel would be compiled for each width.
        entry_rows: If the table is sparse, the row of each code.
        labels: Each row's class, and `class_ends` the row after each class's last.
        targets: For regression, of shape (rows, outputs).
    """

    codes: Pointer
    codes_by_row: Pointer
    column_starts: Pointer
    entry_rows: Pointer
    zero_codes: Pointer
    levels: Pointer
    level_starts: Pointer
    kinds: Pointer
    labels: Pointer
    class_ends: Pointer
    targets: Pointer
    columns: int
    outputs: int
    few_rows: int
    is_wide: bool
    is_sparse: bool
    has_categories: bool


class Limits(NamedTuple):
    """Which splits may be made. Gains are in the units of the scaled targets."""

    criterion: int
    is_exact: bool
    max_features: int
    max_depth: int
    min_split: int
    min_leaf: int
    min_gain: float
    min_decrease: float
    min_weight: float = 1e-30
    tolerance: float = 0.0
    may_pack: bool = False


class Node(NamedTuple):
    """The node being split.

    Attributes:
        at: Where its rows and their weights begin in `Work.rows` and `Work.amounts`.
        impurity: In the units of the channels, which `unit` converts to those of the targets.
    """

    start: int
    size: int
    at: int
    channels: int
    weight: float
    impurity: float
    unit: float


class Work(NamedTuple):
    """One thread's memory. Most arrays are made of sections of `stride` cells.

    Attributes:
        rows: Two sections, which the levels of the tree use in turn.
        amounts: The weights, in the same way; ones; a section per output; and for sparse columns
            a copy of each channel.
        totals: For each channel its sum, and the part of that which lies in a sparse column's 0s.
        keys: A section for each of the `SLOTS`, and three spare ones.
        block: A small node's codes, with a column in each lane.
        tallies: For each sixteen cuts, four vectors: the left weight, the left and the right
            side's score, and the left count.
        order: The columns, in the order in which they are drawn.
        constant_in: For each column, the last range of rows in which it had a single value.
    """

    rows: Pointer
    amounts: Pointer
    channels: Pointer
    totals: Pointer
    means: Pointer
    keys: Pointer
    block: Pointer
    cuts: Pointer
    histogram: Pointer
    tallies: Pointer
    order: Pointer
    constant_in: Pointer
    marks: Pointer
    listed: Pointer
    sums: Pointer
    stack: Pointer
    state: Pointer
    stride: int


def allocate(data: Data, rows: int, real: type[np.floating[Any]]) -> Work:
    """Return memory for trees on up to `rows` rows. Much of it is never touched."""
    stride = round_up(rows + 8 * LANES, 1024) + 5 * LANES  # sections don't share cache sets
    classes = len(data.class_ends)
    channels = 2 * (max(classes, 1 + data.outputs) + 1)
    work = Work(
        rows=aligned_zeros(2 * stride, np.int32),
        amounts=aligned_zeros((3 + data.outputs) * (1 + data.is_sparse) * stride, real),
        channels=np.zeros(channels * CHANNEL_SIZE, np.int64),
        totals=np.zeros(2 * channels),
        means=np.zeros(data.outputs),
        keys=aligned_zeros((SLOTS + 3) * stride, np.int32),
        block=aligned_zeros(SMALL_NODE * LANES, np.int32),
        cuts=aligned_zeros(stride, np.int32),
        histogram=aligned_zeros(max(stride, COPIES * COPY_STRIDE), real),
        tallies=aligned_zeros(4 * stride, real),
        order=np.zeros(data.columns + LANES, np.int32),
        constant_in=np.zeros(2 * data.columns, np.int32),
        marks=np.zeros(3 * (stride // 64 + 1), np.uint64),
        listed=np.zeros(2 * stride, np.int32),
        sums=np.zeros(3 * stride),
        stack=np.zeros(4 * stride, np.int32),
        state=np.zeros(STATE_SIZE, np.int64),
        stride=stride,
    )
    work.amounts[2 * stride : 3 * stride] = 1
    return work
