"""Checks of arrays and column names. Kernels check nothing, so these must."""

import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_array.errors import InputError, InputTypeError, quoted, suggestion


def match_columns(wanted: Sequence[object], present: Sequence[object]) -> list[int]:
    """Return the position of each wanted name. Case and outer spaces count only to break a tie.

    >>> match_columns(["area", "rooms"], ["Rooms ", "note", "area"])
    [2, 0]
    """
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = {str(name) for name in wanted}
    for position, name in enumerate(map(str, present)):
        exact.setdefault(name, []).append(position)
        if name not in taken:
            loose.setdefault(folded(name), []).append(position)
    found = [exact.get(str(name)) or loose.get(folded(str(name)), []) for name in wanted]
    if missing := [name for name, places in zip(wanted, found, strict=True) if not places]:
        subject = "column {} is" if len(missing) == 1 else "columns {} are"
        others = [name for name in present if str(name) not in taken]
        hint = f" {suggestion(missing[0], others)}" if others else ""
        raise InputError(f"{subject.format(quoted(missing))} missing.{hint}")
    owners: dict[int, str] = {}
    for name, places in zip(map(str, wanted), found, strict=True):
        if len(places) > 1:
            raise InputError(f"column {name!r} could be {quoted(present[i] for i in places)}")
        if owners.setdefault(places[0], name) != name:
            both = quoted([owners[places[0]], name])
            raise InputError(f"column {str(present[places[0]])!r} could be any of {both}")
    return [places[0] for places in found]


def folded(name: str) -> str:
    """Return a column's name without its case, its kind of accents and its extra white space."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def is_sparse(values: object) -> bool:
    """Return whether `values` is a SciPy sparse matrix, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(values))


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Return `values` as a real or text array, without a copy where it is one."""
    if is_sparse(values):
        raise InputError(f"{name} must be dense, not a sparse matrix")
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
        raise InputError(f"{name} has masked values. Fill them or drop their rows")
    try:
        is_listed = isinstance(values, list | tuple) and values and on_gpu(values[0])
        array = np.asarray([*map(to_host, values)] if is_listed else to_host(values))
    except ValueError as error:
        raise InputError(f"{name} must have rows of equal length ({error})") from None
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} has type {array.dtype}")
    return array


def as_floats(
    array: NDArray[Any],
    name: str,
    first_row: int = 0,
    columns: Sequence[str] | None = None,
    gaps: bool = False,
) -> NDArray[np.floating[Any]]:
    """Return a finite, C-ordered float32 or float64 array; an error names row and column.

    With `gaps`, NaN is allowed.
    """

    def place(index: tuple[Any, ...]) -> str:
        row = f"row {first_row + index[0]}"
        if len(index) == 1:
            return row
        return f"{row}, column {repr(columns[index[1]]) if columns else index[1]}"

    if array.dtype.kind in "MmV":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    single = array.dtype.kind in "biuf" and np.can_cast(array.dtype, np.float32)
    try:
        floats: NDArray[Any] = np.asarray(array, np.float32 if single else np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        for index, value in np.ndenumerate(array):
            try:
                float(np.nan if value is None else value)
            except (TypeError, ValueError, OverflowError) as error:
                kind = InputTypeError if isinstance(error, TypeError) else InputError
                shown = repr(str(value)[:40])
                raise kind(
                    f"{name} must hold numbers: {place(index)} is {shown} ({error})"
                ) from None
        raise
    if array.dtype.kind not in "biu" and (unfit := unusable(floats, gaps)).any():
        index = tuple(np.argwhere(unfit)[0])
        cause = "NaN (a missing value)" if np.isnan(floats[index]) else "infinity"
        raise InputError(f"{name} contains {cause} at {place(index)}")
    return floats if floats.flags.aligned else floats.copy()


def unusable(floats: NDArray[Any], gaps: bool) -> NDArray[np.bool_]:
    """Return where `floats` is infinite, or NaN although `gaps` are not allowed."""
    return np.asarray(np.isinf(floats) if gaps else ~np.isfinite(floats))


def as_weights(
    sample_weight: Any, rows: int, name: str = "sample_weight"
) -> NDArray[np.float64] | None:
    """Return one weight per row, none negative and not all zero; None stays None."""
    if sample_weight is None:
        return None
    array = as_array(sample_weight, name)
    if array.shape not in ((), (rows,)):
        raise InputError(f"{name} must have shape ({rows},), got {array.shape}")
    weights = as_floats(np.broadcast_to(array, rows), name).astype(np.float64)
    if weights.min() < 0:
        raise InputError(f"{name} is negative at row {np.argmax(weights < 0)}")
    with np.errstate(over="ignore"):
        if not 0 < weights.sum() < np.inf:
            raise InputError(f"{name} must not be all zero, and must have a finite sum")
    return weights


def saved_array(value: object, name: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """Return an array of a model as finite floats of `shape`, where None is any length but 0."""
    array = as_array(value, name)
    sizes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or not all(n > 0 and want in (None, n) for n, want in sizes):
        expected = str(shape).replace("None", "any")
        raise InputError(f"{name} must have shape {expected}, got {array.shape}")
    return as_floats(array, name)
