"""Read a clean CSV file."""

from typing import Any

from pyml_array import InputError
from pyml_data._report import TableReport, attach_report


def read_table(
    path: Any,
    *,
    sep: Any = None,
    encoding: Any = None,
    decimal: Any = None,
    date_format: Any = None,
    header: bool = True,
    skip_rows: Any = None,
    sheet: Any = None,
    missing: Any = (),
    text: Any = (),
    formats: Any = None,
    columns: Any = None,
) -> Any:
    """Read a table."""
    import pandas as pd

    as_text = [*text, *(name for name, kind in (formats or {}).items() if kind["type"] == "text")]
    wanted = None if columns is None else {name.strip().casefold() for name in columns}
    try:
        frame = pd.read_csv(
            path,
            sep=sep or ",",
            encoding=encoding,
            decimal=decimal or ".",
            skiprows=skip_rows,
            header=0 if header else None,
            na_values=list(missing),
            dtype=dict.fromkeys(as_text, str),
            usecols=lambda name: wanted is None or str(name).strip().casefold() in wanted,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Can't read {path}: {error}") from None
    found: dict[str, dict[str, Any]] = {}
    for name in frame:
        kind = "number" if frame[name].dtype.kind in "if" else "text"
        if kind == "text" and name not in as_text:
            dates = pd.to_datetime(frame[name], format=date_format or "ISO8601", errors="coerce")
            if dates.count() == frame[name].count():
                frame[name], kind = dates, "date"
        found[str(name)] = {"type": kind}
    attach_report(frame, TableReport(len(frame), [], found))
    return frame
