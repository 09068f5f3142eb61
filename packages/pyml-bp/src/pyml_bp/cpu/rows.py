"""What kernels do to one row."""

from pyml_array.jit import subroutine
from pyml_array.machine.pointers import Pointer
from pyml_array.machine.vector import lanes, load, native, splat, store


@subroutine
def copy(target: Pointer, source: Pointer, count: int) -> None:
    kind = native(target)
    for j in range(0, count, lanes(kind)):
        store(target, j, load(kind, source, j, count - j), count - j)


@subroutine
def clear(target: Pointer, count: int) -> None:
    kind = native(target)
    for j in range(0, count, lanes(kind)):
        store(target, j, splat(kind, 0.0), count - j)


@subroutine
def add_multiple(target: Pointer, source: Pointer, multiple: float, count: int) -> None:
    kind = native(target)
    for j in range(0, count, lanes(kind)):
        left = count - j
        store(target, j, load(kind, target, j, left) + multiple * load(kind, source, j, left), left)
