"""Kernels that find each row's nearest centre.

Rows are screened in float32, a panel at a time with a row in each lane. Where rounding could have
changed the winner, the row is measured again in float64. So the answer is that of float64, at the
speed of float32.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum, minimum, sqrt, where
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import Pointer, advance, prefetch, unpacked
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, multiply_tile, transpose_square
from pyml_array.machine.vector import lanes, load, native, splat, store, total
from pyml_cluster._distances.tiles import LANES, Floats

MOST_CENTRES = 2**24  # float32 counts exactly up to here
_LANES = VECTOR_BYTES // 4
_WIDTH = TILE_VECTORS * _LANES
_CENTRES_AT_ONCE = 8 * TILE_ROWS
_SCANNED = 2048  # rows whose margins are looked at in one go
_ROUNDING = 2.0**-24
_UNDERFLOW = 1e-30


class Targets(NamedTuple):
    """Centres, and their float32 images `(centre - origin) * scale`.

    Attributes:
        images: For Euclidean distance they are multiplied by -2.
        squares: The images' squared lengths, or 0 for Manhattan distance.
        origin: It has the type of the rows.
        drift: How much the margin of each centre's rows may have shrunk since the start.
    """

    centres: Floats
    images: NDArray[np.float32]
    squares: NDArray[np.float32]
    origin: NDArray[Any]
    drift: Floats
    scale: float
    manhattan: bool
    n_centres: int
    columns: int


class Ledger(NamedTuple):
    """Which rows belong where. Block b of the rows has the accounts `b % parts`.

    Attributes:
        margins: The least by which a row's centre was the nearest, plus that centre's drift then.
        accounts: For each part and centre: the weighted sum of its rows less the origin, then
            their weight, then how many of them have any.
    """

    labels: NDArray[np.int32]
    margins: Floats
    weights: Floats
    accounts: Floats
    parts: int
    block: int


@kernel
def move_targets(targets: Targets, centres: Floats) -> float:
    """Move the targets to `centres`, and return the sum of the squared steps."""
    factor = 1.0 if targets.manhattan else -2.0
    steps, squares = np.empty(len(centres)), 0.0
    longest, second = 0.0, 0.0
    for j in range(len(centres)):
        absolute, squared, length = 0.0, 0.0, 0.0
        for column in range(targets.columns):
            value = centres[j, column]
            step = value - targets.centres[j, column]
            absolute, squared = absolute + abs(step), squared + step * step
            image = (value - targets.origin[column]) * targets.scale
            targets.centres[j, column], targets.images[j, column] = value, factor * image
            length += image * image
        targets.squares[j] = 0.0 if targets.manhattan else length
        steps[j] = absolute if targets.manhattan else np.sqrt(squared)
        squares += squared
        longest, second = max(longest, steps[j]), max(second, min(longest, steps[j]))
    for j in range(len(centres)):
        loss = steps[j] + (second if steps[j] == longest else longest)
        targets.drift[j] = (targets.drift[j] + loss) * (1 + 1e-15)  # rounds upwards
    return squares


@kernel
def assign_blocks(
    rows: NDArray[Any], aims: Targets, book: Ledger, first: int, last: int
) -> tuple[int, int]:
    """Bring some blocks of rows up to date. Returns how many rows moved, and were measured.

    A row is skipped while the centres can't have used up its margin (Hamerly, 2010).
    """
    targets, ledger, columns = unpacked(aims), unpacked(book), aims.columns
    padded = (columns + _LANES - 1) // _LANES * _LANES
    room = np.empty((padded + _LANES + _CENTRES_AT_ONCE + 5) * _WIDTH, np.float32)
    panel = advance(room, -np.int64(room.ctypes.data) % VECTOR_BYTES // 4)
    found = advance(panel, padded * _WIDTH)
    scores, square = advance(found, 4 * _WIDTH), advance(found, (4 + _CENTRES_AT_ONCE) * _WIDTH)
    due, moved, measured = np.empty(_SCANNED, np.int64), 0, 0
    values = advance(rows, 0)
    for block in range(first, last):
        accounts = advance(ledger.accounts, block % ledger.parts * aims.n_centres * (columns + 2))
        stop = min(len(rows), (block + 1) * ledger.block)
        for start in range(block * ledger.block, stop, _SCANNED):
            count = 0
            for i in range(start, min(stop, start + _SCANNED)):
                due[np.uint64(count)] = i
                count += not ledger.margins[i] > targets.drift[max(ledger.labels[i], 0)]
            measured += count
            for front in range(0, count, _WIDTH):
                some, width = advance(due, front), min(_WIDTH, count - front)
                _gather(panel, square, values, some, count - front, targets)
                _screen(found, scores, panel, width, targets)
                moved += _record(found, values, some, width, targets, ledger, accounts)
    room[0] = due[0] = 0  # keeps both alive while pointers lead into them
    return moved, measured


@inlined
def _gather(
    panel: Pointer, square: Pointer, values: Pointer, due: Pointer, count: int, targets: Any
) -> None:
    """Fill the panel with the images of the first rows that are due."""
    kind, columns = native(values), targets.columns
    size, scale = lanes(kind), splat(kind, targets.scale)
    for top in range(0, min(count, _WIDTH), _LANES):
        height = min(_LANES, count - top)
        for left in range(0, columns, _LANES):
            for i in range(height):
                start, ahead = due[top + i] * columns, due[min(top + i + _WIDTH, count - 1)]
                for offset in range(0, _LANES, size):
                    column = left + offset
                    rest = max(columns - column, 0)
                    prefetch(values, ahead * columns + column)
                    value = load(kind, values, start + column, rest)
                    value -= load(kind, targets.origin, column, rest)
                    store(square, i * _LANES + offset, value * scale, size)
            corner = advance(panel, left * _WIDTH + top)
            transpose_square(corner, square, (_WIDTH, _LANES), (height, _LANES))


@inlined
def _screen(found: Pointer, scores: Pointer, panel: Pointer, width: int, targets: Any) -> None:
    """Write each lane's winner to `found`, and a panel's width further on its margin."""
    kind, columns = native(panel), targets.columns
    for lane in range(0, width, _LANES):
        store(found, _WIDTH + lane, splat(kind, np.inf), _LANES)
        store(found, 2 * _WIDTH + lane, splat(kind, np.inf), _LANES)
    for front in range(0, targets.n_centres, _CENTRES_AT_ONCE):
        count = min(_CENTRES_AT_ONCE, targets.n_centres - front)
        _score(scores, panel, width, advance(targets.images, front * columns), count, targets)
        for lane in range(0, width, _LANES):
            winner, number = load(kind, found, lane, _LANES), splat(kind, front)
            best = load(kind, found, _WIDTH + lane, _LANES)
            second = load(kind, found, 2 * _WIDTH + lane, _LANES)
            for j in range(count):
                score = load(kind, scores, j * _WIDTH + lane, _LANES) + targets.squares[front + j]
                winner = where(score < best, number, winner)
                second = minimum(second, maximum(score, best))
                best, number = minimum(best, score), number + 1.0
            store(found, lane, winner, _LANES)
            store(found, _WIDTH + lane, best, _LANES)
            store(found, 2 * _WIDTH + lane, second, _LANES)
    slack = (4 * columns + 32) * _ROUNDING  # bounds the error, as a share of length plus distance
    for lane in range(0, width, _LANES):
        length = splat(kind, 0.0)
        for left in range(0, columns, 4):  # in short sums that overlap; the padding is zero
            some = splat(kind, 0.0)
            for step in range(4):
                value = load(kind, panel, (left + step) * _WIDTH + lane, _LANES)
                some += abs(value) if targets.manhattan else value * value
            length += some
        best = load(kind, found, _WIDTH + lane, _LANES)
        second = minimum(load(kind, found, 2 * _WIDTH + lane, _LANES), 1e30)
        if not targets.manhattan:
            best, second = best + length, second + length
        error = length * slack + _UNDERFLOW
        best, second = (best + error) * (1 + slack), (second - error) * (1 - slack)
        margin = second - best if targets.manhattan else sqrt(second) - sqrt(best)
        store(found, _WIDTH + lane, margin, _LANES)


@inlined
def _score(
    scores: Pointer, panel: Pointer, width: int, images: Pointer, count: int, targets: Any
) -> None:
    kind, columns = native(panel), targets.columns
    if not targets.manhattan:
        for j in range(0, count, TILE_ROWS):
            multiply_tile(
                advance(scores, j * _WIDTH),
                advance(images, j * columns),
                panel,
                (_WIDTH, columns, 1, _WIDTH),
                (min(TILE_ROWS, count - j), _WIDTH, columns),
                False,
            )
        return
    for lane in range(0, width, 2 * _LANES):
        for j in range(count):
            a = b = splat(kind, 0.0)
            for column in range(columns):
                value, start = images[j * columns + column], column * _WIDTH + lane
                a += abs(load(kind, panel, start, _LANES) - value)
                b += abs(load(kind, panel, start + _LANES, _LANES) - value)
            store(scores, j * _WIDTH + lane, a, _LANES)
            store(scores, j * _WIDTH + lane + _LANES, b, _LANES)


@inlined
def _record(
    found: Pointer,
    values: Pointer,
    due: Pointer,
    width: int,
    targets: Any,
    ledger: Any,
    accounts: Pointer,
) -> int:
    moved, columns, unit = 0, targets.columns, 1 / targets.scale
    for lane in range(width):
        i, margin = due[lane], found[_WIDTH + lane] * unit
        row = advance(values, i * columns)
        if margin > 0:
            label = np.int64(found[lane])
        else:
            label, margin = _exact(row, targets)
        before, weight = ledger.labels[i], ledger.weights[i]
        ledger.margins[i] = margin + targets.drift[label]
        if label != before:
            ledger.labels[i] = label
            if weight > 0:
                moved += 1
                _book(advance(accounts, label * (columns + 2)), row, weight, targets)
                if before >= 0:
                    _book(advance(accounts, before * (columns + 2)), row, -weight, targets)
    return moved


@inlined
def _book(account: Pointer, row: Pointer, weight: float, targets: Any) -> None:
    kind, columns = native(account), targets.columns
    for column in range(0, columns, LANES):
        rest = columns - column
        value = load(kind, row, column, rest) - load(kind, targets.origin, column, rest)
        store(account, column, load(kind, account, column, rest) + value * weight, rest)
    account[columns] += weight
    account[columns + 1] += 1.0 if weight > 0 else -1.0


@subroutine
def _exact(row: Pointer, targets: Any) -> tuple[Any, float]:
    label, best, second = 0, np.inf, np.inf
    for j in range(targets.n_centres):
        centre = advance(targets.centres, j * targets.columns)
        cost = cost_of(row, centre, targets.columns, targets.manhattan)
        if cost < best:
            label = j
        best, second = min(best, cost), min(second, max(best, cost))
    if not targets.manhattan:
        best, second = np.sqrt(best), np.sqrt(second)
    return label, second * (1 - 1e-12) - best


@inlined
def cost_of(row: Pointer, centre: Pointer, columns: int, manhattan: bool) -> float:
    """Return the Manhattan distance, or the squared Euclidean one, in float64."""
    kind = native(centre)
    sums = splat(kind, 0.0)
    for column in range(0, columns, LANES):
        rest = columns - column
        gap = load(kind, row, column, rest) - load(kind, centre, column, rest)
        sums += abs(gap) if manhattan else gap * gap
    cost: float = total(sums)
    return cost


@kernel
def measure_rows(
    costs: Floats, rows: NDArray[Any], labels: NDArray[np.int32], centres: Floats, manhattan: bool
) -> None:
    """Write what each row costs at its centre."""
    columns = rows.shape[1]
    for i in range(len(rows)):
        centre = advance(centres, labels[i] * columns)
        costs[i] = cost_of(advance(rows, i * columns), centre, columns, manhattan)


@kernel
def take_means(means: Floats, masses: Floats, targets: Targets, ledger: Ledger) -> int:
    """Write each cluster's mean and weight, and return how many are empty. Those stay put."""
    columns, empty = targets.columns, 0
    summed = np.empty(columns + 2)
    for j in range(len(means)):
        for column in range(columns + 2):
            summed[column] = 0.0
        for part in range(ledger.parts):
            for column in range(columns + 2):
                summed[column] += ledger.accounts[part, j, column]
        masses[j] = summed[columns] if summed[columns + 1] > 0 and summed[columns] > 0 else 0.0
        empty += masses[j] == 0
        for column in range(columns):
            mean = targets.origin[column] + summed[column] / masses[j]
            means[j, column] = mean if masses[j] else targets.centres[j, column]
    return empty
