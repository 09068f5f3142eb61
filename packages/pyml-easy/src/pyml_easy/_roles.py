"""Which columns are worth learning from."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from pyml_array.schema import Column
from pyml_easy._fingerprints import fingerprints

_KEY_WORDS = frozenset({"id", "uuid", "guid"})
_COUNTER_WORDS = frozenset({"index", "idx", "key", "no", "nr", "number", "ref", "row", "serial"})
_FEWEST_ROWS = 12  # in a smaller table, any column may differ in every row by chance
_NEARLY_ALL = 0.9
_YEARS = range(1000, 2200)


def useless_columns(columns: Sequence[Column], wanted: Collection[str] = ()) -> dict[str, str]:
    """Return, by name, why a column can't help with new rows. The `wanted` are no identifiers."""
    reasons = {column.name: reason for column in columns if (reason := _blank(column))}
    varying = [column for column in columns if column.name not in reasons]
    if not varying:
        return reasons
    # An identifier repeats where its whole row does.
    distinct_rows = np.unique(fingerprints(varying), return_index=True)[1]
    identifiers = [
        column
        for column in varying
        if column.name not in wanted and _identifies(column.take(distinct_rows))
    ]
    if len(varying) == 1 and varying[0].kind == "number" and not is_key(varying[0]):
        return reasons  # a lone x = 1, 2, 3... is what the user means to learn from
    return reasons | {column.name: "an identifier" for column in identifiers}


def is_key(column: Column) -> bool:
    """Whether the column is named like `store_id`, and so holds names even if they are numbers."""
    whole = column.kind != "date" and not np.any(column.values[column.present] % 1)
    return whole and _last_word(column.name) in _KEY_WORDS


def _blank(column: Column) -> str | None:
    present = column.present
    if not present.any():
        return "empty"
    return "the same in every row" if present.all() and not np.ptp(column.values) else None


def _identifies(column: Column) -> bool:
    values, counts = column.distinct()
    rows = int(counts.sum())
    if is_key(column):
        return len(values) > rows / 2
    if column.kind == "date" or rows < _FEWEST_ROWS or len(values) < _NEARLY_ALL * rows:
        return False
    if column.kind == "category":
        return True
    if len(values) < rows or np.any(values % 1):
        return False
    # 40, 41, 42... may be areas and 1950, 1951... years, but counters start at 0, 1 or 10001.
    is_year = int(values[0]) in _YEARS and int(values[-1]) in _YEARS and values[0] > 1001
    counts_up = np.ptp(values) < 2 * rows and (0 <= values[0] <= 1 or values[0] >= 1000)
    return bool(counts_up and not is_year) or _last_word(column.name) in _COUNTER_WORDS


def _last_word(name: str) -> str:
    """Find the word that says what a column is.

    >>> _last_word("PassengerId"), _last_word("order no."), _last_word("paid")
    ('id', 'no', 'paid')
    """
    words: list[str] = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return words[-1].lower() if words else ""
