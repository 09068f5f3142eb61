"""The Kalman filter and smoother, for a sum of parts that each follow an autoregression.

A part's state is its last few values, kept in a ring: a step overwrites the oldest, at the ring's
*head*, and nothing else moves. So a step costs one pass over the covariance, not two products.
Each part starts on a vector's boundary, and matrices are stored in strips one vector wide.

The variances are the noise's, the level's, and each part's. The first part is the trend, and a
shock to the level moves all of its state alike. The state starts at 0 with unit covariance.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.control import atomic_read
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.vector import load, native, splat, store, total
from pyml_array.memory import aligned_zeros, round_up
from pyml_ts._series import Floats

NOISE, LEVEL, PARTS = 0, 1, 2
_LANES = VECTOR_BYTES // 8


class Filter(NamedTuple):
    """A model's structure and scratch arrays. Subroutines take it `unpacked`."""

    parts: int
    width: int
    sizes: Any
    offsets: Any  # of each part in a state
    rings: Any  # each part's coefficients, oldest first and twice over, at twice its offset
    heads: Any
    matrix: Any
    rows: Any  # a state's worth for each part
    pending: Any
    state: Any
    gains: Any  # a state's worth for each time
    spreads: Any  # the variance of each one-step error
    flag: Any

    @classmethod
    def of(cls, coefficients: list[Floats], length: int, flag: Any) -> Self:
        """Make room for series of up to `length` values. Coefficients are oldest first."""
        sizes = np.array([len(each) for each in coefficients], np.int64)
        ends = np.cumsum([round_up(size, _LANES) for size in sizes], dtype=np.int64)
        parts, width, offsets = len(sizes), int(ends[-1]), np.append(0, ends[:-1])
        rings = np.zeros(2 * width)
        for each, offset in zip(coefficients, offsets, strict=True):
            rings[2 * offset :][: 2 * len(each)] = np.tile(each, 2)
        shapes = width * width, parts * width, width, width, length * width, length
        scratch = (aligned_zeros(size, np.float64) for size in shapes)
        return cls._make((parts, width, sizes, offsets, rings, sizes * 0, *scratch, flag))

    @staticmethod
    def bytes_for(sizes: list[int], length: int) -> int:
        width = sum(round_up(size, _LANES) for size in sizes)
        return 8 * (width + 1) * (width + length)


@inlined
def _cell(work: Any, row: int, column: int) -> int:
    lane = column & (_LANES - 1)
    return (column - lane) * work.width + row * _LANES + lane  # type: ignore[no-any-return]


@inlined
def _turn_to(work: Any, t: int) -> None:
    for part in range(work.parts):
        work.heads[part] = work.offsets[part] + np.uint32(t) % np.uint32(work.sizes[part])


@inlined
def _ring(work: Any, part: int) -> int:
    """Return the place in `rings` that, plus a place in the state, has that one's coefficient."""
    return 2 * work.offsets[part] + work.sizes[part] - work.heads[part]  # type: ignore[no-any-return]


@inlined
def _next_value(work: Any, part: int, states: Any, start: int) -> float:
    """Apply a part's autoregression to the state at `states[start:]`."""
    kind, ring, end = native(states), _ring(work, part), work.offsets[part] + work.sizes[part]
    sums = splat(kind, 0.0)
    for j in range(work.offsets[part], end, _LANES):
        sums += load(kind, work.rings, ring + j, end - j) * load(kind, states, start + j, _LANES)
    return total(sums)  # type: ignore[no-any-return]


@inlined
def _clear(array: Any, size: int) -> None:
    for i in range(size):
        array[i] = 0.0


@subroutine
def filter_covariances(work: Any, y: Any, length: int, variances: Floats, parts: Floats) -> bool:
    """Fill `gains` and `spreads`, which depend only on where `y` is missing. Return if it could.

    If `parts` has rows, `smooth` must have run, and their predictions become smoothed values.
    """
    matrix, rows, pending, width = work.matrix, work.rows, work.pending, work.width
    kind = native(matrix)
    _clear(matrix, width * width)
    _clear(pending, width)
    for part in range(work.parts):
        for i in range(work.offsets[part], work.offsets[part] + work.sizes[part]):
            matrix[_cell(work, i, i)] = 1.0
    for t in range(length):
        _turn_to(work, t)
        # Finish the last update, and in the same pass form each head's new row.
        for j in range(0, width, _LANES):
            update = load(kind, pending, j, _LANES)
            for part in range(work.parts):
                sums, ring = splat(kind, 0.0), _ring(work, part)
                for i in range(work.offsets[part], work.offsets[part] + work.sizes[part]):
                    at = j * width + i * _LANES
                    cells = load(kind, matrix, at, _LANES) - update * pending[i]
                    store(matrix, at, cells, _LANES)
                    sums += cells * work.rings[ring + i]
                store(rows, part * width + j, sums, _LANES)
                store(matrix, j * width + work.heads[part] * _LANES, sums, _LANES)
        for part in range(work.parts):
            column = _cell(work, 0, work.heads[part])
            for other in range(work.parts):
                for i in range(work.offsets[other], work.offsets[other] + work.sizes[other]):
                    matrix[column + i * _LANES] = rows[part * width + i]
        for part in range(work.parts):
            head = work.heads[part]
            for other in range(part + 1):
                corner = _next_value(work, other, rows, part * width)
                corner += variances[PARTS + part] if other == part else 0.0
                matrix[_cell(work, head, work.heads[other])] = corner
                matrix[_cell(work, work.heads[other], head)] = corner
        for i in range(work.sizes[0] if variances[LEVEL] else 0):
            for j in range(work.sizes[0]):
                matrix[_cell(work, i, j)] += variances[LEVEL]

        spread = variances[NOISE]
        for part in range(work.parts):
            for other in range(work.parts):
                spread += matrix[_cell(work, work.heads[part], work.heads[other])]
        if not 0 < spread < np.inf or atomic_read(work.flag, 0):
            return False
        for part in range(len(parts)):
            for j in range(width):
                parts[part, t] += (
                    matrix[_cell(work, work.heads[part], j)] * work.gains[t * width + j]
                )
        work.spreads[t] = spread
        root = 0.0 if math.isnan(y[t]) else 1 / math.sqrt(spread)
        for j in range(0, width, _LANES):
            sums = splat(kind, 0.0)
            for part in range(work.parts):
                sums += load(kind, matrix, j * width + work.heads[part] * _LANES, _LANES)
            store(pending, j, sums * root, _LANES)  # a root on each side keeps exact symmetry
            store(work.gains, t * width + j, sums * root * root, _LANES)
    return True


@subroutine
def filter_means(work: Any, y: Any, length: int, errors: Any, parts: Floats) -> None:
    """Fill `errors` with one-step errors, 0 where missing, and any rows of `parts` with theirs."""
    state, width = work.state, work.width
    kind = native(state)
    _clear(state, width)
    for t in range(length):
        _turn_to(work, t)
        error = y[t]
        for part in range(work.parts):
            value = state[work.heads[part]] = _next_value(work, part, state, 0)
            error -= value
            if len(parts):
                parts[part, t] = value
        error = errors[t] = 0.0 if math.isnan(error) else error
        for j in range(0, width, _LANES):
            gain = load(kind, work.gains, t * width + j, _LANES)
            store(state, j, load(kind, state, j, _LANES) + gain * error, _LANES)


@subroutine
def smooth(work: Any, y: Any, length: int, errors: Any, score: Floats) -> None:
    """Go backwards, for the log-likelihood's gradient by each variance (Koopman and Shephard).

    Each gain is replaced by the weighted sum of later errors, r, from which smoothed states
    follow. `matrix` holds r's variance, N, less an update that waits in `rows`.
    """
    matrix, rows, product, r, width = work.matrix, work.rows, work.pending, work.state, work.width
    kind = native(matrix)
    _clear(matrix, width * width)
    _clear(rows, work.parts * width)
    _clear(r, width)
    _clear(score, len(score))
    _turn_to(work, length)
    for t in range(length - 1, -1, -1):
        if atomic_read(work.flag, 0):
            return
        # Finish the step back from t + 1, and in the same pass multiply N by the gain.
        gain, explained, curved = t * width, splat(kind, 0.0), splat(kind, 0.0)
        for owner in range(work.parts):
            end = work.offsets[owner] + work.sizes[owner]
            for j in range(work.offsets[owner], end, _LANES):
                coefficients = load(kind, work.rings, _ring(work, owner) + j, end - j)
                sums = splat(kind, 0.0)
                for part in range(work.parts):
                    update, ring = load(kind, rows, part * width + j, _LANES), _ring(work, part)
                    for i in range(work.offsets[part], work.offsets[part] + work.sizes[part]):
                        at = j * width + i * _LANES
                        change = (
                            update * work.rings[ring + i] + coefficients * rows[owner * width + i]
                        )
                        cells = load(kind, matrix, at, _LANES) + change
                        store(matrix, at, cells, _LANES)
                        sums += cells * work.gains[gain + i]
                store(product, j, sums, _LANES)
                gains = load(kind, work.gains, gain + j, _LANES)
                explained += gains * load(kind, r, j, _LANES)
                curved += gains * sums
        _turn_to(work, t)
        precision = 0.0 if math.isnan(y[t]) else 1 / work.spreads[t]
        residual, weight = errors[t] * precision - total(explained), precision + total(curved)
        score[NOISE] += (residual * residual - weight) / 2

        # The observation changes only the heads' rows and columns, which now move to `rows`.
        for part in range(work.parts):
            head = work.heads[part]
            r[head] += residual
            for j in range(0, width, _LANES):
                cells = load(kind, matrix, j * width + head * _LANES, _LANES)
                store(rows, part * width + j, cells - load(kind, product, j, _LANES), _LANES)
            for other in range(work.parts):
                rows[part * width + work.heads[other]] += weight - product[head]
            score[PARTS + part] += (r[head] * r[head] - rows[part * width + head]) / 2
        shock, variance = 0.0, weight
        for i in range(work.sizes[0]):
            shock += r[i]
            variance -= 2 * product[i]
            for j in range(work.sizes[0]):
                variance += matrix[_cell(work, i, j)]
        score[LEVEL] += (shock * shock - variance) / 2
        for j in range(0, width, _LANES):
            store(work.gains, gain + j, load(kind, r, j, _LANES), _LANES)
        _step_back(work)


@inlined
def _step_back(work: Any) -> None:
    """Multiply r by the transition, and leave in `rows` what the next pass must add to N."""
    matrix, rows, r, width = work.matrix, work.rows, work.state, work.width
    kind = native(matrix)
    for part in range(work.parts):
        head = work.heads[part]
        _spread_head(work, part, r, 0, 1.0)
        column = _cell(work, 0, head)
        for other in range(work.parts):
            _spread_head(work, other, rows, part * width, 0.5)
            for i in range(work.offsets[other], work.offsets[other] + work.sizes[other]):
                matrix[column + i * _LANES] = 0.0
        for j in range(0, width, _LANES):
            store(matrix, j * width + head * _LANES, splat(kind, 0.0), _LANES)


@inlined
def _spread_head(work: Any, part: int, states: Any, start: int, share: float) -> None:
    """Take the head's entry out of a state, and add `share` of it times the coefficients."""
    kind, ring, end = native(states), _ring(work, part), work.offsets[part] + work.sizes[part]
    amount = share * states[start + work.heads[part]]
    states[start + work.heads[part]] = 0.0
    for j in range(work.offsets[part], end, _LANES):
        added = load(kind, work.rings, ring + j, end - j) * amount
        store(states, start + j, load(kind, states, start + j, _LANES) + added, _LANES)


@subroutine
def read_state(work: Any, length: int, state: Floats, covariance: Floats) -> None:
    """Copy out the last state, each part oldest first, and its covariance if there is room."""
    places, count = np.empty(len(state), np.int64), 0
    for part in range(work.parts):
        for age in range(work.sizes[part]):
            places[count] = work.offsets[part] + (length + age) % work.sizes[part]
            state[count] = work.state[places[count]]
            count += 1
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            update = work.pending[places[i]] * work.pending[places[j]]
            covariance[i, j] = work.matrix[_cell(work, places[i], places[j])] - update
