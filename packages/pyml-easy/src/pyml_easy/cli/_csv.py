"""Writing CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pyml_easy.cli._terminal import show

if TYPE_CHECKING:
    import pandas as pd

# A number, or the lone sign that serves as a class label.
_HARMLESS = re.compile(r"[+-]([.,]?\d[\d.,]*(e[+-]?\d+)?%?)?", re.IGNORECASE)


def csv_text(columns: Mapping[str, Sequence[object]]) -> str:
    """Return the columns as CSV, with None as an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(defused, columns))
    writer.writerows(zip(*(map(defused, cells) for cells in columns.values()), strict=True))
    return text.getvalue()


def plain_cells(column: "pd.Series") -> list[object]:
    """Return plain values, with None for a gap, and with no ".0" added to whole numbers."""
    values = column.astype(str) if column.dtype.kind == "M" else column
    return [
        None if absent else int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        for cell, absent in zip(values.tolist(), column.isna(), strict=True)
    ]


def defused(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> [defused(cell) for cell in ("=1+1", "-5", -5.0, "-5+A1", "+")]
    ["'=1+1", '-5', -5.0, "'-5+A1", '+']
    """
    if not isinstance(cell, str):
        return cell
    # Before Python 3.13, csv leaves a lone carriage return unquoted, where it would start a row.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])  # full-width signs count too
    is_formula = start.startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text.strip())
    return f"'{text}" if is_formula else text


def print_csv(text: str) -> None:
    if sys.stdout.isatty():
        show(text.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode())  # the same bytes as -o writes, whatever the locale
        sys.stdout.buffer.flush()
