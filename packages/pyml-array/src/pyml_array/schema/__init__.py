"""The columns of a data frame, as models need them.

`read_columns` takes a pandas or polars frame apart into `Column`s, which are cheap to slice. A
`Schema` is learnt from the training rows' columns. It then finds those columns by name in any
frame, and turns them into a matrix.
"""

from pyml_array.schema._column import Column, Kind, Label, label_positions, look_up
from pyml_array.schema._frames import (
    Columns,
    array_columns,
    column_names,
    read_columns,
)
from pyml_array.schema._mixed import is_frame, mixed_columns
from pyml_array.schema._record import Record, require
from pyml_array.schema._schema import Schema, UnseenCategoryWarning

__all__ = [
    "Column",
    "Columns",
    "Kind",
    "Label",
    "Record",
    "Schema",
    "UnseenCategoryWarning",
    "array_columns",
    "column_names",
    "is_frame",
    "label_positions",
    "look_up",
    "mixed_columns",
    "read_columns",
    "require",
]
