"""What all kernels share, their hyperparameters as one vector, and their algebra."""

import copy
import numbers
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError, register
from pyml_array.checks import as_array, as_floats
from pyml_array.features import Features
from pyml_array.memory import keep_freed_memory, require_memory
from pyml_array.parameters import real
from pyml_array.threads import parallel_for

Floats = NDArray[np.float64]
Bounds = tuple[float, float] | str
# Given weights, it returns the derivatives of the weighted sum of the values: one entry for the
# logarithm of each hyperparameter, fixed or not, in the order of `hyperparameters`.
Pullback = Callable[[Floats], list[Any]]
Block = tuple[Any, Pullback]  # values that broadcast to the block's shape
WIDE: Bounds = (1e-5, 1e5)
_BLOCK_CELLS = 2**16  # of kernel values, whose temporary arrays then stay cached
_TINY = 1e-50  # stands for 0, which has no logarithm


class Kernel(Estimator):
    """A covariance function. Calling it on two tables gives a value for each pair of rows."""

    _tuned: ClassVar[tuple[str, ...]] = ()
    __array_ufunc__ = None  # so that a NumPy number on the left leaves the operator to us

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """Return the covariances. Noise lies on the diagonal, and only if `Y` is not given."""
        a = _table(X, "X")
        b = a if Y is None else _table(Y, "Y")
        if a.shape[1] != b.shape[1]:
            raise InputError(f"X has {a.shape[1]} columns, but Y has {b.shape[1]}")
        self.check(a.shape[1])
        require_memory(8 * len(a) * len(b), "the kernel's matrix", "Use fewer rows.")
        matrix, blocks = np.empty((len(a), len(b))), row_blocks(0, len(a), len(b))

        def run(index: int) -> None:
            own = blocks[index]
            first = own.start if Y is None else 0
            matrix[own, first:] = self.values(a[own], b[first:], Y is None)
            if Y is None:
                matrix[own.stop :, own] = matrix[own, own.stop :].T

        keep_freed_memory()
        parallel_for(len(blocks), run)
        return matrix

    def diag(self, X: Any) -> Floats:
        """Return each row's variance, with the noise."""
        rows = _table(X, "X")
        self.check(rows.shape[1])
        return np.full(len(rows), self.variances(rows), np.float64)

    @property
    def theta(self) -> Floats:
        """The logarithms of the hyperparameters that are not fixed."""
        values = [np.ravel(getattr(owner, name)) for owner, name in self._free()]
        return np.asarray(np.log(np.concatenate([np.empty(0), *values]).clip(_TINY)))

    @property
    def bounds(self) -> Floats:
        """The lowest and highest of each entry of `theta`."""
        limits = [owner.limits(name) for owner, name in self._free()]
        return np.asarray(np.log(np.concatenate([np.empty((0, 2)), *limits])))

    def clone_with_theta(self, theta: Any) -> Self:
        """Return a copy with other hyperparameters."""
        with np.errstate(over="ignore"):
            values = np.exp(
                as_floats(np.atleast_1d(as_array(theta, "theta")), "theta"), dtype=float
            )
        if values.shape != self.theta.shape:
            raise InputError(f"theta must have shape {self.theta.shape}, got {values.shape}")
        other = self.copied()
        other.assign(values)
        return other

    def assign(self, values: Floats) -> None:
        """Set the hyperparameters that are not fixed."""
        for owner, name in self._free():
            old = getattr(owner, name)
            own, values = values[: np.size(old)], values[np.size(old) :]
            setattr(owner, name, own if np.ndim(old) else float(own[0]))

    def __add__(self, other: "Kernel | float") -> "Sum":
        return Sum(self, _as_kernel(other))

    def __radd__(self, other: float) -> "Sum":
        return Sum(_as_kernel(other), self)

    def __mul__(self, other: "Kernel | float") -> "Product":
        return Product(self, _as_kernel(other))

    def __rmul__(self, other: float) -> "Product":
        return Product(_as_kernel(other), self)

    def __pow__(self, exponent: float) -> "Exponentiation":
        return Exponentiation(self, exponent)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel) or type(other) is not type(self):
            return False
        mine, theirs = (each.get_params(deep=False).values() for each in (self, other))
        return all(map(np.array_equal, mine, theirs))

    def __repr__(self) -> str:
        shown = (name for name in self._defaults() if not name.endswith("_bounds"))
        parts = (f"{name}={_brief(getattr(self, name))}" for name in shown)
        return f"{type(self).__name__}({', '.join(parts)})"

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        """Return the values for checked rows. With `is_same`, `b` begins with the rows of `a`."""
        raise NotImplementedError

    def values(self, a: Floats, b: Floats, is_same: bool) -> Floats:
        """Return the values of `block`, in full and finite. Don't write to them."""
        with np.errstate(all="ignore"):
            values = self.block(a, b, is_same)[0]
            if not np.isfinite(np.sum(values)):
                raise InputError(f"the values of {self!r} are not finite. Scale the columns of X")
        shape = len(a), len(b)
        return values if np.shape(values) == shape else np.broadcast_to(values, shape)

    def variances(self, rows: Floats) -> Any:
        """Return what broadcasts to `diag`, for checked rows."""
        return 1.0

    def gradient(self, pullback: Pullback, weights: Floats) -> Floats:
        """Return the derivatives in `theta` of the weighted sum of a block's values."""
        places = zip(self.hyperparameters(), pullback(weights), strict=True)
        free = [np.ravel(part) for (owner, name), part in places if not owner.is_fixed(name)]
        return np.concatenate([np.empty(0), *free])

    def hyperparameters(self) -> Iterator[tuple["Kernel", str]]:
        """Yield the kernel that has it and the name, for each one."""
        for part in self._parts().values():
            yield from part.hyperparameters()
        yield from ((self, name) for name in self._tuned)

    def is_fixed(self, name: str) -> bool:
        bounds = getattr(self, f"{name}_bounds")
        return isinstance(bounds, str) and bounds == "fixed"

    def limits(self, name: str) -> Floats:
        """Return a hyperparameter's bounds, with a row for each value, or none if it is fixed."""
        given = getattr(self, f"{name}_bounds")
        if self.is_fixed(name):
            return np.empty((0, 2))
        limits, shape = as_array(given, f"{name}_bounds"), (np.size(getattr(self, name)), 2)
        is_valid = limits.dtype.kind in "iuf" and limits.shape in ((2,), (1, 2), shape)
        if not is_valid or not np.all((limits >= 0) & (limits[..., :1] <= limits[..., 1:])):
            raise InputError(
                f"{name}_bounds must be 'fixed', or the lowest and the highest value, "
                f"neither below 0, got {given!r}"
            )
        return np.broadcast_to(limits, shape).astype(np.float64).clip(_TINY, 1 / _TINY)

    def check(self, columns: int) -> None:
        """Raise `InputError` unless the parameters suit a table of so many columns."""
        for name, part in self._parts().items():
            if not isinstance(part, Kernel):
                raise InputError(f"{name} must be a kernel, got {part!r}")
            part.check(columns)
        for name in self._tuned:
            self._check_value(name, columns)
            self.limits(name)

    def copied(self) -> Self:
        """Return a copy in which a kernel that stands twice has become two."""
        other = copy.copy(self)
        vars(other).update({name: part.copied() for name, part in self._parts().items()})
        vars(other).update({name: copy.copy(getattr(self, name)) for name in self._tuned})
        return other

    def _check_value(self, name: str, columns: int) -> None:
        real(getattr(self, name), name, 0)

    def _parts(self) -> dict[str, "Kernel"]:
        return {}

    def _free(self) -> list[tuple["Kernel", str]]:
        return [(owner, name) for owner, name in self.hyperparameters() if not owner.is_fixed(name)]


@register("svm.kernels.ConstantKernel")
class ConstantKernel(Kernel):
    """The same value for all pairs: a kernel's variance in a product, and an offset's in a sum."""

    _tuned = ("constant_value",)

    def __init__(self, constant_value: float = 1.0, constant_value_bounds: Bounds = WIDE) -> None:
        self.constant_value, self.constant_value_bounds = constant_value, constant_value_bounds

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        return self.constant_value * 1.0, lambda weights: [self.constant_value * weights.sum()]

    def variances(self, rows: Floats) -> Any:
        return self.constant_value

    def __repr__(self) -> str:
        return _brief(self.constant_value)


class _Pair(Kernel):
    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1, self.k2 = k1, k2

    def _parts(self) -> dict[str, Kernel]:
        return {"k1": self.k1, "k2": self.k2}


@register("svm.kernels.Sum")
class Sum(_Pair):
    """`k1 + k2`."""

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        (first, back1), (second, back2) = self.k1.block(a, b, is_same), self.k2.block(a, b, is_same)
        return first + second, lambda weights: back1(weights) + back2(weights)

    def variances(self, rows: Floats) -> Any:
        return self.k1.variances(rows) + self.k2.variances(rows)

    def __repr__(self) -> str:
        return f"{self.k1!r} + {self.k2!r}"


@register("svm.kernels.Product")
class Product(_Pair):
    """`k1 * k2`."""

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        (first, back1), (second, back2) = self.k1.block(a, b, is_same), self.k2.block(a, b, is_same)
        return first * second, lambda weights: back1(weights * second) + back2(weights * first)

    def variances(self, rows: Floats) -> Any:
        return self.k1.variances(rows) * self.k2.variances(rows)

    def __repr__(self) -> str:
        return " * ".join(f"({k!r})" if isinstance(k, Sum) else repr(k) for k in (self.k1, self.k2))


@register("svm.kernels.Exponentiation")
class Exponentiation(Kernel):
    """`kernel ** exponent`. With `DotProduct` it is the polynomial kernel."""

    def __init__(self, kernel: Kernel, exponent: float) -> None:
        self.kernel, self.exponent = kernel, exponent

    def block(self, a: Floats, b: Floats, is_same: bool) -> Block:
        base, back = self.kernel.block(a, b, is_same)

        def pullback(weights: Floats) -> list[Any]:
            slope = np.where(
                (base == 0) & (self.exponent < 1), 0, np.power(base, self.exponent - 1)
            )
            return back(weights * self.exponent * slope)

        return np.power(base, self.exponent), pullback

    def variances(self, rows: Floats) -> Any:
        return np.power(self.kernel.variances(rows), self.exponent)

    def check(self, columns: int) -> None:
        super().check(columns)
        real(self.exponent, "exponent", 0, ends="()")

    def _parts(self) -> dict[str, Kernel]:
        return {"kernel": self.kernel}

    def __repr__(self) -> str:
        base = f"({self.kernel!r})" if isinstance(self.kernel, _Pair) else repr(self.kernel)
        return f"{base} ** {self.exponent}"


def row_blocks(start: int, stop: int, columns: int) -> list[slice]:
    """Cut rows into blocks whose kernel values, with so many columns, are few enough."""
    step = max(8, _BLOCK_CELLS // columns)
    return [slice(top, min(stop, top + step)) for top in range(start, stop, step)]


def _as_kernel(value: "Kernel | float") -> Kernel:
    from pyml_svm.kernels._foreign import as_kernel

    return as_kernel(value) if callable(value) else ConstantKernel(value)


def dense_rows(features: Features, user: str) -> Floats:
    """Return all rows in float64. `user` names what can't take sparse ones."""
    if features.sparse is not None:
        raise InputError(f"{features.name} must be dense, not a sparse matrix, for {user}")
    return features.dense(np.float64)


def _table(values: Any, name: str) -> Floats:
    return dense_rows(Features(values, name), "one of pyml's `kernels`")


def _brief(value: Any) -> str:
    if isinstance(value, numbers.Real):
        return f"{value:.3g}"
    if isinstance(value, list | tuple | np.ndarray) and np.iterable(value):
        return f"[{', '.join(map(_brief, value))}]"
    return getattr(value, "__name__", None) or repr(value)
