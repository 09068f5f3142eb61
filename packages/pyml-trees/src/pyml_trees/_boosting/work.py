"""The memory that a team of threads shares while it grows boosted trees.

Each thread has a *stripe* of the rows, which it keeps sorted by node and sums into a histogram of
its own, and a share of the columns, in which it looks for splits. A histogram's cell is two 64-bit
integers: the sum of gradients, and the sum of hessians above the count of rows. Such sums are
exact, so the model is the same for any number of threads.
"""

from typing import NamedTuple

from pyml_array.machine.pointers import Pointer

CHUNK = 2048  # rows; stripes are made of whole chunks
SQUARED, QUANTILE, LOGISTIC, SOFTMAX = range(4)
# What a turn does, and what the leader tells the team about it.
GRADIENTS, ROOT, PARTITION, SEARCH, UPDATE = range(5)
TASK, OUTPUT, PARENT, SMALLER, LARGER, SEARCHES, NODE_COUNT = range(7)
POOL_SIZE, WAITING, FREE, ORDERS_SIZE = range(16, 20)  # the leader's own, in another cache line
# A node's record: its sums, where its histogram lies, and its best split with the left sums.
SUM, PACKED, DEPTH, SLOT, COLUMN, CUT, WAY, LEFT_SUM, LEFT_PACKED, RECORD_SIZE = range(10)
# The ways to cut: gaps to the left or the right, or categories from the lowest or highest on.
GAPS_LEFT, GAPS_RIGHT, RISING, FALLING = range(4)
SCRATCH = 2 * CHUNK  # 64-bit words for each part
FOUND_SIZE = 32  # the same, which keeps the parts off each other's cache lines


class Data(NamedTuple):
    """The binned training set.

    Attributes:
        by_row: Dense codes row by row. `cells` is their sparse form: each stored value's cell.
        cell_starts: Where each column's cells begin in a histogram. Its first is for gaps.
    """

    codes: Pointer
    column_starts: Pointer
    entry_rows: Pointer
    zero_codes: Pointer
    by_row: Pointer
    cells: Pointer
    row_starts: Pointer
    cell_starts: Pointer
    lows: Pointer
    highs: Pointer
    is_category: Pointer
    is_sparse: bool
    rows: int
    columns: int


class Problem(NamedTuple):
    """The targets, and the state of the fit to them.

    Attributes:
        weights: Of mean 1, if `is_weighted`.
        scores: The model's sums so far, output by output.
        gradients: For each output, the rows' gradients and then their hessians.
        peaks: The largest gradient and hessian, for each chunk and output.
        losses: The summed loss of each chunk, if `wants_loss`.
    """

    targets: Pointer
    weights: Pointer
    scores: Pointer
    gradients: Pointer
    peaks: Pointer
    losses: Pointer
    loss: int
    quantile: float
    outputs: int
    rows: int
    is_weighted: bool
    wants_loss: bool


class Rules(NamedTuple):
    """The limits on a tree. Without `is_capped`, the order of the splits doesn't matter."""

    max_leaves: int
    is_capped: bool
    max_depth: int
    min_leaf: int
    column_share: float
    l2: float
    learning_rate: float
    max_change: float
    count_bits: int
    sets_leaves: bool


class Work(NamedTuple):
    """The working memory.

    Attributes:
        units: What a 1 in a histogram stands for: in gradients, and in hessians.
        rows: The rows, stripe by stripe, and as much room again for moving them.
        ranges: For each node and stripe, where its rows start and stop.
        partial: The stripes' histograms. `histograms` has the nodes', as running totals.
        goes_left: For each code of the column being split, 1 or 0.
        found: The best split that each thread found for each child, and `found_gains` its gain.
        allowed: For each child, which columns it may use.
    """

    orders: Pointer
    units: Pointer
    stripe_starts: Pointer
    column_shares: Pointer
    rows: Pointer
    ranges: Pointer
    partial: Pointer
    histograms: Pointer
    free_slots: Pointer
    scratch: Pointer
    expanded: Pointer
    goes_left: Pointer
    records: Pointer
    gains: Pointer
    found: Pointer
    found_gains: Pointer
    waiting: Pointer
    allowed: Pointer
    nodes: Pointer
    stats: Pointer
    pool: Pointer
    parts: int
    slots: int
    cells: int
    most_nodes: int
