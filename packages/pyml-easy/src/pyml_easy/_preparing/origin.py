"""What `read_table` found out about a frame, if the frame came from there."""

from collections.abc import Iterable
from typing import Any

from pyml_array import InputError
from pyml_data import TableReport, table_report

_TYPES = {"i": "number", "u": "number", "f": "number", "M": "date"}  # by NumPy's kind
# Usual classes even in a file that also marks gaps so: no symptoms, a negative test.
_ALWAYS_LABELS = frozenset({"none", "-"})


def saved_formats(frame: Any, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return how the file spelled those of the columns that still have the type it gave them."""
    found = _report(frame).formats
    return {
        name: found[name]
        for name in names
        if name in found
        and name in frame
        and found[name]["type"] == _TYPES.get(frame[name].dtype.kind, "text")
    }


def gap_marks(frame: object) -> list[str]:
    """Return the marks that this file is known to use for gaps, as R's files use NA."""
    return [mark for mark in _report(frame).missing_marks if mark.lower() not in _ALWAYS_LABELS]


def _report(frame: Any) -> TableReport:
    try:
        return table_report(frame)
    except InputError:
        return TableReport(0, [], {}, [])
