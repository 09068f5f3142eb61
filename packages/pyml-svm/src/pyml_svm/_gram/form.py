"""The built-in kernels, as functions of a dot product."""

from typing import NamedTuple

from pyml_array.formula import exp, minimum, tanh
from pyml_array.jit import inlined
from pyml_array.machine.pointers import Pointer
from pyml_array.machine.vector import lanes, load, native, splat, store


class Form(NamedTuple):
    """A kernel's formula. For RBF, rows are scaled so that `gamma` is 1/2."""

    shape: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


RBF, POLYNOMIAL, SIGMOID = range(3)
LINEAR = Form(POLYNOMIAL)


@inlined
def finish(form: Form, dots: Pointer, count: int, own: float, others: Pointer) -> None:
    """Turn one row's dot products into kernel values, in whole vectors.

    `own` and `others` are minus half the rows' squared lengths.
    """
    kind = native(dots)
    size = lanes(kind)
    if form.shape == RBF:
        for j in range(0, count, size):
            # The bracket keeps K(a, b) and K(b, a) equal to the last bit.
            exponent = load(kind, dots, j, size) + (load(kind, others, j, size) + own)
            store(dots, j, exp(minimum(exponent, 0.0)), size)
    elif form.shape == SIGMOID:
        for j in range(0, count, size):
            store(dots, j, tanh(load(kind, dots, j, size) * form.gamma + form.coef0), size)
    elif form.degree == 3:
        for j in range(0, count, size):
            base = load(kind, dots, j, size) * form.gamma + form.coef0
            store(dots, j, base * base * base, size)
    else:
        for j in range(0, count, size):
            base = load(kind, dots, j, size) * form.gamma + form.coef0
            value, remaining = splat(kind, 1.0), form.degree
            while remaining:
                if remaining & 1:
                    value *= base
                base *= base
                remaining >>= 1
            store(dots, j, value, size)
