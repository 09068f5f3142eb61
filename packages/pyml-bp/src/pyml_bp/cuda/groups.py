"""The code for groups of neighbouring columns, and for the order of a row's values."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from pyml_array.cuda.code import THREAD, THREADS, Code, Term, call, cast, choose, least
from pyml_bp.cuda.block import Block, power_of_two
from pyml_bp.plan import operations as ops

_MOST_ALONE = 16  # values; for more, threads share a group


@dataclass(frozen=True)
class _Team:
    """Neighbouring threads that share `length` values. A spare team has none, but keeps step."""

    code: Code
    size: int
    length: int
    is_needed: Term

    def leading(self) -> AbstractContextManager[None]:
        return self.code.when(self.is_needed & (THREAD % self.size).equals(0))

    @contextmanager
    def places(self) -> Iterator[Term]:
        first = THREAD % self.size if self.size > 1 else 0
        with self.code.when(self.is_needed), self.code.loop(first, self.length, self.size) as k:
            yield k

    def reduced(self, combine: Callable[..., Any], start: float, term: Callable[..., Any]) -> Term:
        """Return, to all its threads, the combination of `term(k)` for each place."""
        code, total = self.code, self.code.variable("real", start)
        with self.places() as k:
            code.set(total, combine(total, code.let(term(k))))
        if self.size > 1:
            code.set((shared := code.shared(THREADS))[THREAD], total)
            code.barrier()
            code.set(total, start)
            with code.loop(0, self.size, unroll=8) as other:
                code.set(total, combine(total, shared[THREAD - THREAD % self.size + other]))
        return total


@contextmanager
def _teams(block: Block, groups: int, length: int) -> Iterator[tuple[_Team, Term, Term]]:
    """Give each group of each of the block's rows to a team. Yield that, the row and the group."""
    size = 1 if length <= _MOST_ALONE else min(THREADS, power_of_two(2 * math.sqrt(length)))
    code, count = block.code, (block.bottom - block.top) * groups
    with code.loop(0, count, THREADS // size) as first:
        item = code.let(first + THREAD // size)
        yield _Team(code, size, length, item < count), block.top + item // groups, item % groups


def _larger(a: Term, b: Term) -> Term:
    return choose(a < b, b, a)


def softmax(block: Block, operation: ops.Softmax) -> None:
    code, (source, *labels), (result, sums, margins) = block.code, operation.reads, operation.writes
    groups, length = sums.shape[1], source.shape[1] // sums.shape[1]
    with _teams(block, groups, length) as (team, i, group):
        logits, shares = (block.matrix(each).row(i) + group * length for each in (source, result))
        peak = team.reduced(_larger, -math.inf, lambda k: logits[k])
        total = team.reduced(operator.add, 0.0, lambda k: call("exp", logits[k] - peak))
        with team.places() as k:
            code.set(shares[k], call("exp", logits[k] - peak) / total)
        with team.leading():
            for each in labels:
                label = call("max", cast("int", block.matrix(each).row(i)[group]), 0)
                peak = peak - logits[least(label, length - 1)]
            code.set(block.matrix(sums).row(i)[group], total)
            code.set(block.matrix(margins).row(i)[group], peak)


def pool(block: Block, operation: ops.Pool) -> None:
    code, (source,), (result, *places) = block.code, operation.reads, operation.writes
    length = source.shape[1] // result.shape[1]
    with block.elements(result.shape[1]) as (i, j):
        values = block.matrix(source).row(i) + j * length
        best, place = code.variable("real", values[0]), code.variable("real", 0.0)
        with code.loop(1, length) as k:
            value = code.let(values[k])
            if operation.how == "sum":
                code.set(best, best + value)
            else:
                is_better = value > best if operation.how == "max" else value < best
                with code.when(is_better | value.differs(value)):
                    code.set(best, value)
                    code.set(place, k)
        for target, outcome in zip((result, *places), (best, place), strict=False):
            code.set(block.matrix(target).row(i)[j], outcome)


def unpool(block: Block, operation: ops.Unpool) -> None:
    (source, *places), (result,) = operation.reads, operation.writes
    length = result.shape[1] // source.shape[1]
    with block.elements(result.shape[1]) as (i, j):
        value = block.matrix(source).row(i)[j // length]
        for each in places:
            value = choose(block.matrix(each).row(i)[j // length].equals(j % length), value, 0.0)
        block.code.set(block.matrix(result).row(i)[j], value)


def pick(block: Block, operation: ops.Pick) -> None:
    code, (source, given), (result,) = block.code, operation.reads, operation.writes
    with block.elements(result.shape[1]) as (i, j):
        values, numbers = block.matrix(source).row(i), block.matrix(given).row(i)
        total = code.variable("real", 0.0)
        if operation.reverse:
            with code.loop(0, given.shape[1]) as k, code.when(numbers[k].equals(j)):
                code.set(total, total + values[k])
        else:
            with code.when((numbers[j] >= 0) & (numbers[j] < source.shape[1])):
                code.set(total, values[cast("int", numbers[j])])
        code.set(block.matrix(result).row(i)[j], total)


def nth_largest(block: Block, operation: ops.Largest) -> None:
    """The block's rows are the lines. A bound falls from value to value until n lie above it."""
    code, (source,), (result, kept) = block.code, operation.reads, operation.writes
    with _teams(block, 1, source.shape[operation.of_rows]) as (team, line, _):

        def element(operand: ops.Operand, k: Any) -> Term:
            matrix = block.matrix(operand)
            return matrix.row(line)[k] if operation.of_rows else matrix.row(k)[line]

        bound = code.variable("real", math.inf)
        with code.loop(0, kept.shape[1]):
            above = team.reduced(
                operator.add, 0.0, lambda k: choose(element(source, k) >= bound, 1.0, 0.0)
            )
            below = team.reduced(
                _larger,
                -math.inf,
                lambda k: choose((x := element(source, k)) < bound, x, -math.inf),
            )
            code.set(bound, choose(above < kept.shape[1], below, bound))
        with team.leading():
            code.set(element(result, 0), bound)
