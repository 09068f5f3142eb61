"""The code of element-wise formulas."""

from pyml_array.cuda.code import QUAD, THREADS, Term, cast
from pyml_array.formula import COLUMN, ROW, Expr, leaf, walk
from pyml_bp.cuda import facts
from pyml_bp.cuda.block import FACTS, Block
from pyml_bp.plan import operations as ops

_FACTS = {
    **{getattr(ops, n): getattr(facts, n) for n in ("SEED", "STEP", "POSITION", "BATCH_ROWS")},
    ops.PASS: facts.PASS,
    ops.PASS_ROWS: facts.ROWS,
}


def compute(block: Block, operation: ops.Map) -> None:
    code, columns = block.code, operation.writes[0].shape[1]
    reads = {leaf(index): operand for index, operand in enumerate(operation.reads)}
    wide = {node: operand for node, operand in reads.items() if operand.shape[1] > 1}
    known = {node: cast("unsigned", FACTS[place]) for node, place in _FACTS.items()}
    known[ops.FIRST_ROW] = Term("0u")
    for node, operand in reads.items():
        if operand.shape == (1, 1):
            known[node] = code.let(block.matrix(operand).start[0])
    code.formula(_steady(operation.formulas, known), known)

    width = block.width or columns
    is_aligned = all(block.matrix(x).place.has_quads for x in (*wide.values(), *operation.writes))
    is_long = block.height * width >= 2 * THREADS and columns % QUAD == width % QUAD == 0
    run = QUAD if is_aligned and is_long else 1
    with block.elements(columns, run) as (i, j):

        def row(operand: ops.Operand) -> Term:
            return block.matrix(operand).row(0 if operand.shape[0] == 1 else i)

        known[ROW] = cast("unsigned", i)
        for node, operand in reads.items():
            if node not in known and node not in wide:
                known[node] = code.let(row(operand)[0])
        with code.when(operation.guard is None or code.formula([operation.guard], known)[0]):
            loaded = {node: code.load(row(operand) + j, run) for node, operand in wide.items()}
            results = []
            for k in range(run):
                own = {node: values[k] for node, values in loaded.items()}
                own[COLUMN] = cast("unsigned", j + k)
                results.append(code.formula(operation.formulas, known | own))
            for target, *values in zip(operation.writes, *results, strict=True):
                code.store(row(target) + j, values)


def _steady(formulas: tuple[Expr, ...], known: dict[Expr, Term]) -> list[Expr]:
    """Return the terms that are the same for all elements, such as Adam's corrections."""
    found: dict[Expr, None] = {}
    for node in walk(formulas):
        if node in known or (node.op != "leaf" and all(each in found for each in node.args)):
            found[node] = None
    return list(found)
