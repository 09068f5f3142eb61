"""Input that must not be negative."""

from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.features import Features


def nonnegative_table(features: Features) -> Any:
    """Return the whole table, which must have no negative entry."""
    table = features.whole()
    if table.min() < 0:
        row, column = np.unravel_index(table.argmin(), table.shape)
        shown = repr(features.names[column]) if features.names else column
        raise InputError(
            f"Negative values in data: {features.name} must not be negative, but row {row}, "
            f"column {shown} is {table[row, column]:g}"
        )
    return table
