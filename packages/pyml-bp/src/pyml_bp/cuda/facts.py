"""All that differs from pass to pass: a row of 64-bit integers, which the host works out.

A graph's replay repeats every argument, so kernels read these from memory.
"""

from dataclasses import dataclass, field

from pyml_bp.plan.operations import Shape

# The pass has ROWS rows: those that the list at ORDER names or, if that is 0, those from FIRST on.
# SCHEDULE is the address of the step's settings. `plan.operations` explains the others.
ROWS, ORDER, FIRST, SCHEDULE, SEED, STEP, POSITION, BATCH_ROWS, PASS = range(9)
# Then come the ports. A feed's has the size of its numbers and five addresses; a result's, one.
ITEM_BYTES, VALUES, SHIFT, FACTOR, INDICES, INDPTR = range(6)


@dataclass
class Ports:
    """The place in the row of each feed and result, and the kind of rows that the feed has."""

    feeds: dict[str, tuple[int, int]] = field(default_factory=dict)
    results: dict[str, tuple[int, Shape]] = field(default_factory=dict)
    axes: dict[int, int] = field(default_factory=dict)  # of the address of the pass's pieces
    width: int = PASS + 1

    def feed(self, name: str, rows: int) -> int:
        if name not in self.feeds:
            self.feeds[name] = self._claim(INDPTR + 1), rows
        return self.feeds[name][0]

    def result(self, name: str, shape: Shape) -> int:
        self.results[name] = self._claim(1), shape
        return self.results[name][0]

    def axis(self, axis: int) -> int:
        if axis not in self.axes:
            self.axes[axis] = self._claim(1)
        return self.axes[axis]

    def _claim(self, count: int) -> int:
        self.width += count
        return self.width - count
