"""What is particular to a graph with time in it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

from pyml_array import InputError
from pyml_array.formula import Expr
from pyml_bp.extending import Structure, rows_text
from pyml_bp.lumps import Add, Input, Loss, Lump
from pyml_bp.plan.builder import Builder
from pyml_bp.plan.operations import BATCH
from pyml_rnn import steps
from pyml_rnn._lag import Lag


def share_feed(rows: int) -> str:
    """Return the name of the feed with the factor for each piece's loss on this kind of rows."""
    return f"\0share {rows}"


class _Share(Lump):
    def __init__(self, rows: int) -> None:
        super().__init__((), (BATCH, 1))
        self.rows = rows

    def forward(self, plan: Builder, *inputs: Expr) -> Expr:
        return plan.feed(share_feed(self.rows), self.shape)


class _PieceSum(steps.Sum):
    """A sum that may be taken piece by piece."""


def mean_loss(terms: Sequence[Lump]) -> Lump:
    """Return a cost per sequence whose mean is the sum of the terms' means over their own rows."""
    parts = []
    for term in map(Loss, terms):
        rows = min(term.shape[0], BATCH)
        parts.append((term if rows == BATCH else _PieceSum(term)) * _Share(rows))
    return Add(*parts)


def counts_ends(loss: Any) -> bool:
    """Return whether a `mean_loss` has a term that has no steps."""
    return any(part.inputs[1].rows == BATCH for part in loss.inputs)


class SequenceStructure(Structure):
    @cached_property
    def terms(self) -> dict[int, Lump | None]:
        parts: Any = getattr(self.loss, "inputs", ())
        kinds = [part.inputs[1].rows for part in parts]
        return {own: Add(*compress(parts, (kind == own for kind in kinds))) for own in kinds}

    def _total(self, terms: list[Lump]) -> Lump:
        return mean_loss(terms)

    def _check(self, lump: Lump) -> None:
        if isinstance(lump, Lag) and lump.later is None:
            raise InputError(f"{lump!r} follows no lump yet: call its method follows(lump)")


def require_lengths(lumps: Sequence[Lump]) -> None:
    """Raise unless each time axis among the lumps has an input that gives its lengths."""
    fed = {lump.shape[0] for lump in lumps if isinstance(lump, Input)}
    for lump in lumps:
        if lump.shape[0] < BATCH and lump.shape[0] not in fed:
            axis = rows_text(lump.shape[0])
            raise InputError(f"{lump!r} needs a steps.Input on the axis {axis!r} to give its steps")


def why_whole(lumps: Sequence[Lump]) -> str:
    """Return why these lumps can't take a sequence piece by piece, or nothing if they can."""
    if len({lump.shape[0] for lump in lumps if lump.shape[0] < BATCH}) != 1:
        return "it must have exactly one time axis"
    final: set[Lump] = set()
    for lump in lumps:
        if isinstance(lump, Lag) and lump.steps < 0:
            return "it looks ahead, as a reversed cell does"
        if type(lump) in (steps.First, steps.Sum):
            return "it takes a sum, a mean or the first of all steps"
        if isinstance(lump, steps.Last) or not final.isdisjoint(lump.inputs):
            if lump.shape[0] < BATCH:
                return "it feeds the last step back into the others"
            final.add(lump)
    return ""
