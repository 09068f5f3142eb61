"""Blocks and matrices of distances, for any metric."""

from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, prefetch
from pyml_array.machine.vector import load, native, store
from pyml_array.memory import aligned_zeros, read_only, require_memory
from pyml_array.slices import in_slices
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import (
    LANES,
    MANY,
    PANEL,
    Floats,
    Norm,
    as_panels,
    finish,
    many_to_panel,
)

_SQUARE = 256  # rows and columns of a block that is compared with its mirror image
_SMALL_POWER = 1e-30


def distance_block(metric: Metric, rows: Floats, others: Floats) -> Floats:
    """Return the distances between two sets of prepared rows, shape (rows, others)."""
    if not metric.is_compiled:
        return _by_scipy(metric, rows, others)
    block, panels = np.empty((len(rows), len(others))), as_panels(others)
    starts = np.arange(len(rows)) * len(others)
    _fill(metric, block.reshape(-1), starts, np.zeros_like(starts), rows, panels, len(others))
    return block


def condensed_distances(metric: Metric, rows: Floats) -> Floats:
    """Return the distances of all pairs of prepared rows, in the order of SciPy's `pdist`."""
    count = len(rows)
    pairs = count * (count - 1) // 2
    require_memory(8 * pairs, f"the distances between {count:,} rows", "Use fewer rows.")
    out, firsts = np.empty(pairs), np.arange(1, count + 1)
    starts = (firsts - 1) * (2 * count - firsts) // 2
    if metric.is_compiled:
        _fill(metric, out, starts - firsts, firsts, rows, as_panels(rows), count)
        return out
    for row in range(count - 1):
        out[starts[row] : starts[row + 1]] = _by_scipy(metric, rows[row : row + 1], rows[row + 1 :])
    return out


def require_nonnegative(distances: Floats, name: str = "X") -> None:
    """Raise unless `distances` could be distances."""
    if distances.min() < 0:
        place = tuple(map(int, np.unravel_index(distances.argmin(), distances.shape)))
        raise InputError(
            f"Negative values in data: {name} must hold distances, but {name}{list(place)} is "
            f"{distances[place]:g}"
        )


def require_distance_matrix(matrix: Floats, name: str = "X") -> None:
    """Raise unless `matrix` is square, symmetric, not negative, and 0 on its diagonal."""
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"with metric='precomputed', {name} must be a square matrix, got shape {matrix.shape}"
        )
    require_nonnegative(matrix, name)
    slack = 1e-5 * matrix.max()  # for a matrix that was computed in float32
    for row in np.flatnonzero(matrix.diagonal() > slack)[:1]:
        raise InputError(
            f"{name} must hold distances, not similarities, but {name}[{row}, {row}] is "
            f"{matrix[row, row]:g} and not 0"
        )

    def compare(start: int, stop: int) -> None:
        tops = range(start * _SQUARE, stop * _SQUARE, _SQUARE)
        for top, left in ((i, j) for i in tops for j in range(i, len(matrix), _SQUARE)):
            down, across = slice(top, top + _SQUARE), slice(left, left + _SQUARE)
            gaps = matrix[down, across] - matrix[across, down].T
            if np.abs(gaps, out=gaps).max() > slack:
                i, j = np.argwhere(gaps > slack)[0] + (top, left)
                raise InputError(
                    f"{name} must be symmetric, but {name}[{i}, {j}] is {matrix[i, j]:g} and "
                    f"{name}[{j}, {i}] is {matrix[j, i]:g}"
                )

    in_slices(-(-len(matrix) // _SQUARE), 16 * _SQUARE * len(matrix), compare)


def _by_scipy(metric: Metric, rows: Floats, others: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    unit = _unit(metric, rows, others)
    if unit != 1:
        rows, others = rows / unit, others / unit
    try:
        block: Floats = cdist(rows, others, metric.function, **metric.parameters)
    except (TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]  # SciPy goes on to print the data
        origin = error if callable(metric.function) else None
        raise InputError(f"metric failed on a pair of rows: {cause}") from origin
    for value in block[~((block >= 0) & (block < np.inf))][:1]:
        raise InputError(f"metric must give finite distances of at least 0, but gave {value}")
    return block if unit == 1 else block * unit


def _unit(metric: Metric, rows: Floats, others: Floats) -> float:
    """Return a power of 2 in whose multiples SciPy's powers of gaps stay in range."""
    if metric.name not in ("euclidean", "minkowski"):
        return 1.0
    least = _SMALL_POWER ** (1 / max(metric.parameters.get("p", 2), 1))
    if least < np.abs(rows).max() < 1 / least:
        return 1.0
    peak = max(np.abs(rows).max(), np.abs(others).max())
    return (
        float(2.0 ** (np.frexp(peak)[1] - 1)) if peak > 0 and not least < peak < 1 / least else 1.0
    )


def _fill(
    metric: Metric, out: Floats, starts: Any, firsts: Any, rows: Floats, panels: Floats, count: int
) -> None:
    norm, rows = metric.norm(rows.shape[1]), read_only(rows)

    def fill(a: int, b: int) -> None:
        room = aligned_zeros(MANY * PANEL, np.float64)
        _fill_rows(norm, out, starts, firsts, rows, np.arange(a, b), panels, count, room)

    in_slices(len(rows), count * rows.shape[1] * metric.cost / 2, fill, MANY)


@kernel
def _fill_rows(
    norm: Norm,
    out: Floats,
    starts: Any,
    firsts: Any,
    rows: Floats,
    which: Any,
    panels: Floats,
    count: int,
    room: Floats,
) -> None:
    """Set `out[starts[i] + j]` to the distance of row i and slot j, for j from `firsts[i]` on."""
    found = advance(room, 0)
    for top in range(0, len(which), MANY):
        some, height = advance(which, top), min(MANY, len(which) - top)
        for left in range(firsts[some[0]] // PANEL * PANEL, count, PANEL):
            panel = advance(panels, left * norm.columns)
            many_to_panel(norm, found, advance(rows, 0), some, height, panel)
            finish(norm, found, height * PANEL)
            for i in range(height):
                first, start = max(left, firsts[some[i]]), starts[some[i]]
                prefetch(out, start + left + 2 * PANEL)
                for j in range(first, min(count, left + PANEL), LANES):
                    wanted = min(count, left + PANEL) - j
                    values = load(native(room), found, i * PANEL + j - left, wanted)
                    store(out, start + j, values, wanted)
