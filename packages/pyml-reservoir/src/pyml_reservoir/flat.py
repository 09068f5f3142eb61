"""Flat rows that hold several variables."""

from typing import Any

from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted

SCHEMAS = ("grouped", "var_sequence")


def unflattened(rows: NDArray[Any], variables: int, schema: str | None, name: str) -> NDArray[Any]:
    """Return a view in which the last axis has become (time, variables)."""
    steps, rest = divmod(rows.shape[-1], variables)
    if rest:
        raise InputError(
            f"{name} has {counted(rows.shape[-1], 'value')}, which is no whole number of steps of "
            f"{variables} variables"
        )
    if schema == "grouped":
        return rows.reshape(*rows.shape[:-1], steps, variables)
    return rows.reshape(*rows.shape[:-1], variables, steps).swapaxes(-1, -2)
