"""The code that brings rows in from feeds, and out to results."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyml_array.cuda.code import Term, cast, choose
from pyml_bp.cuda import facts
from pyml_bp.cuda.block import FACTS, Block
from pyml_bp.plan import operations as ops
from pyml_bp.plan.operations import BATCH
from pyml_bp.plan.steps import DESTINATION, SOURCE


class Source:
    """A feed, whose rows are of the given kind."""

    def __init__(self, block: Block, name: str, rows: int) -> None:
        self._block, self._rows = block, rows
        self._port = FACTS + block.scope.ports.feed(name, rows)

    def row(self, i: Term) -> Term:
        """Return the feed's row for a row of the pass."""
        if self._rows != BATCH:
            return _of_piece(self._block, self._rows, i, SOURCE)
        order = cast("const long long*", FACTS[facts.ORDER])
        return choose(order, order[i], FACTS[facts.FIRST] + i)

    def value(self, index: Term, column: Term, is_centred: bool = True) -> Term:
        """Return one of its values, scaled in float64."""
        port = self._port
        single, double = (cast(f"const {t}*", port[facts.VALUES]) for t in ("float", "double"))
        value = choose(
            port[facts.ITEM_BYTES].equals(4), cast("double", single[index]), double[index]
        )
        shift, factor = (cast("const double*", port[k]) for k in (facts.SHIFT, facts.FACTOR))
        return cast("real", (value - shift[column] if is_centred else value) * factor[column])

    @contextmanager
    def stored(self, i: Term) -> Iterator[tuple[Term, Term]]:
        """Go through the entries of a sparse row. Yield the column and the value."""
        code, row = self._block.code, self._block.code.let(self.row(i))
        starts = cast("const long long*", self._port[facts.INDPTR])
        with code.loop(starts[row], starts[row + 1], kind="long long") as k:
            column = code.let(cast("const int*", self._port[facts.INDICES])[k])
            yield column, self.value(k, column, is_centred=False)


def gather(block: Block, operation: ops.Gather) -> None:
    (target,), (rows, columns) = operation.writes, operation.writes[0].shape
    source = Source(block, operation.feed, rows)
    with block.elements(columns) as (i, j):
        index = block.code.let(source.row(i) * columns + j)
        block.code.set(block.matrix(target).row(i)[j], source.value(index, j))


def sparse_gather(block: Block, operation: ops.SparseGather) -> None:
    code, (rows, columns) = block.code, operation.writes[0].shape
    target = block.matrix(operation.writes[0])
    with block.elements(columns) as (i, j):
        code.set(target.row(i)[j], 0.0)
    code.barrier()
    # One thread takes a whole row, since a column may be stored twice.
    with block.elements(1) as (i, _), Source(block, operation.feed, rows).stored(i) as (j, value):
        code.set(target.row(i)[j], target.row(i)[j] + value)


def fetch(block: Block, operation: ops.Fetch) -> None:
    with block.elements(operation.writes[0].shape[1]) as (_, j):
        value = cast("const double*", FACTS[facts.SCHEDULE])[j]
        block.code.set(block.matrix(operation.writes[0]).start[j], value)


def emit(block: Block, operation: ops.Emit) -> None:
    (source,), (rows, columns) = operation.reads, operation.reads[0].shape
    result = cast("real*", FACTS[block.scope.ports.result(operation.result, source.shape)])
    with block.elements(columns) as (i, j):
        row = cast("long long", i) if rows == BATCH else _of_piece(block, rows, i, DESTINATION)
        block.code.set(result[row * columns + j], block.matrix(source).row(i)[j])


def _of_piece(block: Block, axis: int, i: Term, column: int) -> Term:
    table = block.scope.table(axis)
    return block.scope.piece(axis, table.owners[i])[column] + table.times[i]
