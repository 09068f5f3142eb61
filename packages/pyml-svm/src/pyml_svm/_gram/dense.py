"""Built-in kernels on dense rows: product, formula and weighted sum while a tile is cached."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array.formula import maximum, minimum
from pyml_array.jit import kernel
from pyml_array.machine.control import FLUSH_DENORMALS, swap_float_mode
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import advance
from pyml_array.machine.tiles import TILE_ROWS, TILE_VECTORS, transpose_square
from pyml_array.machine.vector import lanes, load, native, splat, store, total
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.products import Matrix, multiply_panels, pack
from pyml_array.slices import in_slices
from pyml_svm._gram.form import RBF, Form, finish
from pyml_svm._gram.points import Floats, Indices, Mixture, Points

_CHUNK = 8 * TILE_ROWS  # rows whose values are summed before they join the total; whole vectors
_FAR = 1e15  # a scaled value beyond it has RBF values of 0 anyway, and its square could overflow
_NO_SLOTS, _NO_SUMS = np.empty(0, np.intp), np.empty((0, 0))


class DensePoints(Points):
    """`terms` holds minus half of each row's squared length."""

    def __init__(self, form: Form, data: NDArray[Any], terms: NDArray[Any]) -> None:
        self.form, self.data, self.terms, self.dtype = form, data, terms, data.dtype
        self.cost = (data.shape[1] + 26) * data.itemsize / 128
        self._lanes = VECTOR_BYTES // data.itemsize

    @classmethod
    def of(
        cls, form: Form, rows: NDArray[Any], centre: Floats, scale: float, dtype: DTypeLike
    ) -> Self:
        """Make points of `(rows - centre) * scale`."""
        data, terms = np.empty(rows.shape, dtype), np.empty(len(rows), dtype)
        limit = _FAR if form.shape == RBF else np.inf
        in_slices(
            len(rows),
            rows.shape[1],
            partial(_scale, read_only(rows), centre, scale, limit, data, terms),
        )
        return cls(form, data, terms)

    def __len__(self) -> int:
        return len(self.data)

    def take(self, indices: Indices) -> Self:
        return type(self)(self.form, self.data.take(indices, 0), self.terms.take(indices))

    def fill(self, rows: Self, out: NDArray[Any], slots: Indices) -> None:
        self._sweep(rows, Mixture.single(rows.terms), _NO_SUMS, out, slots)

    def add_sums(self, rows: Self, mixture: Mixture, sums: Floats) -> None:
        self._sweep(rows, mixture, sums, np.empty((0, 0), self.dtype), _NO_SLOTS)

    def square(self) -> NDArray[Any]:
        """Compute one triangle, and mirror it in whole vectors."""
        table = self.new_table(round_up(len(self), self._lanes))
        self._sweep(self, Mixture.single(self.terms), _NO_SUMS, table, np.arange(len(self)), True)
        table[:, len(self) :] = 0
        return table[: len(self)]

    @cached_property
    def _panels(self) -> NDArray[Any]:
        """The rows by column, one tile wide, and behind them their terms."""
        count = round_up(len(self), self._lanes * TILE_VECTORS)
        panels = aligned_zeros(count * (round_up(self.data.shape[1], self._lanes) + 1), self.dtype)
        _pack(panels, self.data)
        panels[-count:][: len(self)] = self.terms
        return panels

    def _sweep(
        self,
        rows: Self,
        mixture: Mixture,
        sums: Floats,
        out: NDArray[Any],
        slots: Indices,
        mirrors: bool = False,
    ) -> None:
        width, panels = self._lanes * TILE_VECTORS, self._panels
        weights = np.ascontiguousarray(mixture.weights, self.dtype)
        sides = rows.data, rows.terms, panels, panels[-round_up(len(self), width) :]
        mixed = Mixture(weights, mixture.ends, mixture.targets)

        def run(start: int, stop: int) -> None:
            scratch = np.zeros((_CHUNK + len(weights), width), self.dtype)
            _sweep(self.form, sides, start, stop, mixed, sums, out, slots, mirrors, scratch)

        in_slices(len(self), len(rows) * self.cost, run, width)


@kernel
def _scale(
    rows: NDArray[Any],
    centre: Floats,
    scale: float,
    limit: float,
    data: NDArray[Any],
    terms: NDArray[Any],
    start: int,
    stop: int,
) -> None:
    kind, depth = native(centre), rows.shape[1]
    for i in range(start, stop):
        squares = splat(kind, 0.0)
        for k in range(0, depth, lanes(kind)):
            value = load(kind, rows, i * depth + k, depth - k) - load(kind, centre, k, depth - k)
            value = minimum(maximum(value * scale, -limit), limit)
            store(data, i * depth + k, value, depth - k)
            squares += value * value
        terms[i] = total(squares) / -2


@kernel
def _pack(panels: NDArray[Any], data: NDArray[Any]) -> None:
    count, depth = data.shape
    pack(advance(panels, 0), Matrix(advance(data, 0), 1, depth), depth, count)


@kernel
def _sweep(
    form: Form,
    sides: tuple[NDArray[Any], ...],
    start: int,
    stop: int,
    mixture: Mixture,
    sums: Floats,
    out: NDArray[Any],
    slots: Indices,
    mirrors: bool,
    scratch: NDArray[Any],
) -> None:
    """For some columns, write the values to `out` if there are `slots`, else mix them."""
    rows, row_terms, panels, terms = sides
    weights, ends, targets = mixture
    kind, wide = native(scratch), native(sums)
    size, width, depth = lanes(kind), scratch.shape[1], rows.shape[1]
    values = Matrix(advance(scratch, 0), width, 1)
    mixed = Matrix(advance(scratch, _CHUNK * width), width, 1)
    mode = swap_float_mode(FLUSH_DENORMALS)
    for left in range(start, stop, width):
        columns, front = min(width, stop - left), 0
        panel = advance(panels, left * ((depth + size - 1) // size * size))
        for group in range(len(ends)):
            end = left + columns if mirrors else ends[group]
            while front < end:
                count = min(_CHUNK, end - front)
                chunk = Matrix(advance(rows, front * depth), depth, 1)
                multiply_panels(values, chunk, panel, (count, columns, depth))
                for i in range(count):
                    row = advance(scratch, i * width)
                    finish(form, row, columns, row_terms[front + i], advance(terms, left))
                if len(slots):
                    for i in range(count):
                        place = slots[front + i] * out.shape[1] + left
                        for j in range(0, columns, size):
                            store(out, place + j, load(kind, scratch, i * width + j, size), size)
                    for i in range(0, min(count, left - front) if mirrors else 0, size):
                        for j in range(0, columns, size):
                            corner = advance(out, (left + j) * out.shape[1] + front + i)
                            block = advance(scratch, i * width + j)
                            transpose_square(corner, block, (out.shape[1], width), (size, size))
                else:
                    factors = Matrix(advance(weights, front), weights.shape[1], 1)
                    multiply_panels(mixed, factors, values.data, (len(weights), columns, count))
                    for m in range(len(weights)):
                        into = advance(sums, targets[group, m] * sums.shape[1] + left)
                        for j in range(0, columns, lanes(wide)):
                            part = load(wide, mixed.data, m * width + j, columns - j)
                            store(into, j, part + load(wide, into, j, columns - j), columns - j)
                front += count
    swap_float_mode(mode)
