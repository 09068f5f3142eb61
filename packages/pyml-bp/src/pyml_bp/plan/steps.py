"""Operations along time.

A stripe's sequences are sorted by falling length into *lanes*. A buffer on a time axis has the rows
of step 0 for all lanes, then those of step 1 for the lanes that have one, and so on. Any other
operation takes such a buffer as a plain matrix, and so never sees padding.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pyml_bp.plan.operations import Operation

Which: TypeAlias = Literal["all", "first", "last"]
# The columns of an axis's feed, which has a row for each piece of a sequence: the row of the other
# feeds at which it starts, its length, the steps that came before it, and its row in the results.
SOURCE, LENGTH, ELAPSED, DESTINATION = range(4)
PIECE_SIZE = DESTINATION + 1
NUMBER_FEED = "\0number"  # tells the sequences apart for their noise, in whatever piece


def axis_feed(axis: int) -> str:
    """Return the name of the feed that describes an axis's pieces."""
    return f"\0axis {axis}"


@dataclass(frozen=True)
class Span:
    """The sequences on one axis, as far as a plan must know them.

    Attributes:
        longest: No piece has more steps.
        most: Nor has any pass, in all.
        typical: About the mean length.
    """

    axis: int
    longest: int
    most: int
    typical: int

    def room(self, lanes: int) -> int:
        """Return the most rows that so many lanes can have."""
        return min(self.most, lanes * self.longest)


@dataclass(frozen=True)
class Arrange(Operation):
    """Sort the stripe's sequences into lanes. It comes before all else on the axis."""

    span: Span


@dataclass(frozen=True)
class Clock(Operation):
    """Write a column with a fact about each step.

    "time" counts from 0, and from `start` on goes round in a cycle of `period`. "step" counts
    from the piece's start and "left" down to its end. "lanes" is the number of sequences under way.
    """

    fact: Literal["time", "step", "left", "lanes"]
    start: int = 0
    period: int = 2**62


@dataclass(frozen=True)
class FromSteps(Operation):
    """Write, for each instance, the sum of `which` of its steps.

    An empty piece leaves the "last" of the piece before it, since what follows may not take zeros.
    """

    which: Which


@dataclass(frozen=True)
class ToSteps(Operation):
    """Write each instance's row to `which` of its steps, and zeros to the others."""

    which: Which


@dataclass(frozen=True)
class Shift(Operation):
    """Write each lane's value of `steps` earlier, or later if that is negative.

    Where there is none, take it from the second result, if an earlier piece left one there; else
    from the second operand, which has a row per instance or only one; else write zeros.
    """

    steps: int


@dataclass(frozen=True)
class Carry(Operation):
    """Keep each instance's last values for its next piece, that of time t in place `t % steps`.

    The second operand is the `Shift`'s result, which must be complete first.
    """

    steps: int


@dataclass(frozen=True)
class StepSums(Operation):
    """Write to each lane the sum over all lanes at that step."""


@dataclass(frozen=True)
class Panels(Operation):
    """Copy a matrix, or its transpose, into the layout that the device multiplies by fastest."""

    transposed: bool


@dataclass(frozen=True)
class PanelProduct(Operation):
    """Multiply a matrix by what `Panels` wrote."""


@dataclass(frozen=True)
class Loop(Operation):
    """Do `body` for each step in turn, on the rows of that step only."""

    body: tuple[Operation, ...]
    axis: int
    backwards: bool


def flattened(operations: tuple[Operation, ...]) -> list[Operation]:
    """Return the operations with each loop replaced by its body."""
    return [each for outer in operations for each in getattr(outer, "body", (outer,))]
