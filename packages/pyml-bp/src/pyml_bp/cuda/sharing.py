"""How each operation is shared among a GPU's blocks, and what of it stays within one block."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from pyml_array.cuda.code import QUAD, THREADS
from pyml_bp.cuda.block import power_of_two
from pyml_bp.plan import operations as ops
from pyml_bp.plan import steps as along
from pyml_bp.plan.operations import BATCH, Operand, Operation, Shape, View

BLOCKS = 128  # about as many as a large GPU has processors. A constant, so that all round alike
# Elements of a right factor that each block may read for itself, and of all those in a loop.
_FEW_WEIGHTS, _FEW_IN_A_LOOP = 2**15, 5 * 2**14
_WORTH_BLAS, _DEEPEST = 2**27, 2**14  # multiply-adds; and the depth that one block should take
_OVERDRAFT, _WAVES = 1.1, 3
_LARGEST_TILE, _SMALLEST_TILE = 64, 32  # a side; and its area
_WIDEST_ROW, _MOST_ROWS, _MOST_ELEMENTS = 2048, 32, 8 * THREADS  # for a block


class Way(Enum):
    ROWS = auto()  # a block takes some whole rows
    TILES = auto()  # a block takes a rectangle
    OWN = auto()  # the operation's code shares out the work
    LANES = auto()  # a block takes some sequences through a whole loop
    BLAS = auto()  # cuBLAS does it
    STEPS = auto()  # a loop whose every step takes launches of its own


@dataclass(frozen=True)
class Share:
    """How an operation's work is shared out.

    Attributes:
        shape: That of the work.
        local: The operands of which a block touches only its own part.
    """

    way: Way
    shape: Shape = (1, 1)
    local: tuple[Operand, ...] = ()


def plain(operation: Operation) -> Operation:
    """Return the operation with its panels read as the matrices that they are here."""
    if isinstance(operation, along.Loop):
        return replace(operation, body=tuple(map(plain, operation.body)))
    if not isinstance(operation, along.PanelProduct):
        return operation
    (left, panels), (result,) = operation.reads, operation.writes
    right = View(panels.root, (left.shape[1], result.shape[1]))
    return ops.Product((left, right), (result,), (False, False))


def share_of(operation: Operation, room: Mapping[int, int]) -> Share:
    """`room` has the most rows of each kind at hand."""
    operands = *operation.reads, *operation.writes
    match operation:
        case along.Loop(body=body):
            factors = (each.reads[1].shape for each in body if isinstance(each, ops.Product))
            is_small = sum(map(math.prod, factors)) <= _FEW_IN_A_LOOP
            is_apart = not any(isinstance(each, along.StepSums) for each in body)
            return Share(Way.LANES if is_small and is_apart else Way.STEPS, (BATCH, 1))
        case ops.Repeat(body=body):
            used = [x for each in body for x in (*each.reads, *each.writes) if x.shape[0] == BATCH]
            return Share(Way.ROWS, (BATCH, max(each.shape[1] for each in used)), tuple(used))
        case ops.Product():
            return _product_share(operation, room)
        case along.Arrange():
            return Share(Way.OWN)
        case ops.Scatter() | ops.SparseProduct(transposed=True):
            return Share(Way.OWN, (min(BLOCKS, operation.writes[0].shape[0]), 1))
        case along.StepSums():
            return Share(Way.OWN, (math.ceil(operands[0].shape[1] / THREADS), 1))
        case ops.Largest():
            return Share(
                Way.ROWS, (operation.writes[1].shape[0], operands[0].shape[operation.of_rows])
            )
        case ops.GaussianCost():
            return Share(Way.ROWS, operation.reads[1].shape, operands)
        case along.Panels():
            return Share(Way.ROWS, operation.writes[0].shape, operation.writes)
    rows, columns = shape = (operation.writes or operation.reads)[0].shape
    if isinstance(operation, ops.Map) and columns > _WIDEST_ROW and room.get(rows, rows) < BLOCKS:
        return Share(Way.TILES, shape, operands)
    return Share(Way.ROWS, shape, tuple(each for each in operands if each.shape[0] == rows))


def product_shape(operation: ops.Product, rows: Mapping[int, int]) -> tuple[int, int, int]:
    """Return the rows, columns and depth, given the number of `rows` of each kind."""
    (height, width), left = operation.writes[0].shape, operation.reads[0]
    depth = left.shape[not operation.transposed[0]]
    return rows.get(height, height), width, rows.get(depth, depth)


def _product_share(operation: ops.Product, room: Mapping[int, int]) -> Share:
    (a, b), (c,), (flip_a, _) = operation.reads, operation.writes, operation.transposed
    if not flip_a and c.shape[0] < 0 and math.prod(b.shape) <= _FEW_WEIGHTS:
        return Share(Way.ROWS, c.shape, (a, c))
    # cuBLAS must know the number of rows. Ragged batches can then share no graph, so on a time
    # axis it has to be worth that for a single step.
    sizes = product_shape(operation, dict.fromkeys(room, room[BATCH]))
    is_large = math.prod(sizes) >= _WORTH_BLAS or sizes[2] > _DEEPEST
    return Share(Way.BLAS) if is_large else Share(Way.TILES, c.shape, (c,))


def rows_per_block(rows: int, width: int, multiplies: bool) -> int:
    """Return enough rows to keep a block busy, and few enough to keep all processors so."""
    if multiplies:
        return min(_MOST_ROWS, power_of_two(rows / BLOCKS))
    elements = min(_MOST_ELEMENTS, max(THREADS, rows * width / BLOCKS))
    return min(power_of_two(elements / width), power_of_two(rows))


def product_work(operation: Operation, room: Mapping[int, int]) -> tuple[int, int]:
    """Return a product's depth and about its cost, or zeros for any other operation."""
    if not isinstance(operation, ops.Product):
        return 0, 0
    sizes = product_shape(operation, room)
    return sizes[2], math.prod(max(QUAD, each) for each in sizes)


def blocks_for(work: int, stage_work: int) -> float:
    """Return a product's share of its stage's blocks. In a long stage, several waves even out."""
    return BLOCKS * (_WAVES if stage_work > _WORTH_BLAS else _OVERDRAFT) * work / max(1, stage_work)


def tile_for(rows: int, columns: int, depth: int, blocks: float) -> Shape:
    """Return the tile of a map, or the smallest one of a product that takes so many `blocks`."""
    if not depth:
        return 1, min(_MOST_ELEMENTS, max(QUAD * THREADS, power_of_two(rows * columns / BLOCKS)))
    height, width = (min(_LARGEST_TILE, power_of_two(each)) for each in (rows, columns))
    while height * width > _SMALLEST_TILE and height * width * depth > THREADS * QUAD**3:
        if 2 * math.ceil(rows / height) * math.ceil(columns / width) > blocks:
            break
        height, width = (height // 2, width) if height >= width else (height, width // 2)
    return height, width
