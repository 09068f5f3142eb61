"""Where a map's units lie, and sums over their neighbourhoods."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.parameters import choice, whole
from pyml_cluster._centres.screening import MOST_CENTRES
from pyml_cluster._distances.tiles import Floats

SLACK = 1 + 1e-9  # a unit exactly on a bubble's edge is inside, however the distance rounds
_FARTHEST = 30  # radii; the Gaussian is 1e-196 there


@dataclass(frozen=True)
class Grid:
    """Units numbered row by row, 1 apart. A hexagonal grid shifts its odd rows by a half."""

    rows: int
    columns: int
    is_hexagonal: bool

    @classmethod
    def of(cls, shape: Any, topology: object) -> Self:
        """Read the arguments `shape` and `topology`."""
        if not isinstance(shape, tuple | list) or len(shape) != 2:
            raise InputError(f"shape must be a pair (rows, columns), got {shape!r}")
        rows, columns = (whole(size, "each size in shape", 1) for size in shape)
        whole(rows * columns, "the number of units in shape", 1, MOST_CENTRES)
        kind = choice(topology, "topology", ("hexagonal", "rectangular"))
        return cls(rows, columns, kind == "hexagonal")

    @property
    def units(self) -> int:
        return self.rows * self.columns

    @property
    def row_gap(self) -> float:
        return math.sqrt(3) / 2 if self.is_hexagonal else 1.0

    @cached_property
    def positions(self) -> Floats:
        """Each unit's x and y."""
        row, column = np.divmod(np.arange(self.units), self.columns)
        return np.column_stack([column + row % 2 * self.is_hexagonal / 2, row * self.row_gap])

    def edges(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return both ends of each pair of units that are 1 apart."""
        units = np.arange(self.units).reshape(self.rows, self.columns)
        pairs = [(units[:, :-1], units[:, 1:]), (units[:-1], units[1:])]
        if self.is_hexagonal:
            pairs += [(units[:-1:2, 1:], units[1::2, :-1]), (units[1:-1:2, :-1], units[2::2, 1:])]
        first, second = (np.concatenate(ends, axis=None) for ends in zip(*pairs, strict=True))
        return first, second

    def blurred(self, values: Floats, radius: float, is_bubble: bool) -> Floats:
        """Return for each unit the sum of all units' `values`, weighted by its neighbourhood."""
        # With a place for each half step, a hexagonal grid is a rectangular one with holes.
        per_unit = 1 + self.is_hexagonal
        row = np.arange(self.units) // self.columns
        column = (self.positions[:, 0] * per_unit).astype(int)
        plane = np.zeros((self.rows, self.columns * per_unit, values.shape[1]))
        plane[row, column] = values
        blur = _bubble if is_bubble else _gaussian
        return np.asarray(blur(plane, (self.row_gap, 1 / per_unit), radius)[row, column])


def _gaussian(plane: Floats, gaps: tuple[float, float], radius: float) -> Floats:
    """A Gaussian is a product of one along each axis."""
    from scipy.ndimage import correlate1d

    for axis, gap in enumerate(gaps):
        reach = int(min(plane.shape[axis] - 1, _FARTHEST * radius / gap))
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) * gap / radius) ** 2)
        plane = correlate1d(plane, weights, axis, mode="constant")
    return plane


def _bubble(plane: Floats, gaps: tuple[float, float], radius: float) -> Floats:
    """A disc covers a run of each row, and the runs widen towards its middle."""
    height, width = plane.shape[:2]
    radius = min(radius, height + width) * SLACK
    sums, runs, covered = np.zeros_like(plane), plane.copy(), 0
    for down in range(min(height - 1, int(radius / gaps[0])), -1, -1):
        reach = int(math.sqrt(max(radius**2 - (down * gaps[0]) ** 2, 0)) / gaps[1])
        while covered < min(reach, width - 1):
            covered += 1
            runs[:, covered:] += plane[:, :-covered]
            runs[:, :-covered] += plane[:, covered:]
        sums[down:] += runs[: height - down]
        if down:
            sums[:-down] += runs[down:]
    return sums
