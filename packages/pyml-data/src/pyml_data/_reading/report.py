"""What `read_table` found, and how that travels with the frame."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyml_array import InputError

if TYPE_CHECKING:
    import pandas as pd

_ATTRIBUTE = "pyml_report"


class TableWarning(UserWarning):
    """`read_table` made a choice that could be a misread. The message says how to overrule it."""


@dataclass(frozen=True)
class TableReport:
    """What `read_table` found in a file.

    Attributes:
        rows: The number of rows read.
        notes: Plain sentences on what was skipped, guessed or missing.
        formats: Each column's type and spelling. Pass it as `formats=` to read another file alike.
        missing_marks: What stands for a missing value among the file's numbers and dates.
    """

    rows: int
    notes: list[str]
    formats: dict[str, dict[str, Any]]
    missing_marks: list[str]


def attach_report(frame: "pd.DataFrame", report: TableReport) -> None:
    # One string: pandas deep-copies attrs at every step, and writes them to Parquet as JSON.
    frame.attrs[_ATTRIBUTE] = json.dumps(vars(report))


def table_report(frame: "pd.DataFrame") -> TableReport:
    """Return what `read_table` found when it read `frame`."""
    if _ATTRIBUTE not in getattr(frame, "attrs", ()):
        raise InputError("This table has no report: pass the frame that read_table returned.")
    return TableReport(**json.loads(frame.attrs[_ATTRIBUTE]))
