"""Which columns are worth learning from."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from pyml_array.schema import Column
from pyml_easy._examples.fingerprints import fingerprints

# Without a break before it, "id" needs a known owner: think of "paid", "valid" and "acid".
_KEY_WORD = re.compile(
    r"(uu|gu|account|client|customer|employee|item|member|movie|order|passenger|patient|person"
    r"|product|row|sample|session|shop|store|student|subject|transaction|user)?id"
)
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
    distinct_rows = np.sort(np.unique(fingerprints(varying), return_index=True)[1])
    identifiers = [
        column
        for column in varying
        if column.name not in wanted and _identifies(column.take(distinct_rows))
    ]
    if len(varying) == 1 and varying[0].kind == "number" and not is_key(varying[0]):
        return reasons  # a lone x = 1, 2, 3... is what the user means to learn from
    return reasons | {column.name: "an identifier" for column in identifiers}


def is_key(column: Column) -> bool:
    """Whether the column is named like `store_id` or `id_store`, so that its numbers are names."""
    words = name_words(column.name)
    is_named = any(map(_KEY_WORD.fullmatch, words[-1:])) or words[:1] == ["id"]
    return is_named and column.kind != "date" and not np.any(column.values[column.present] % 1)


def mostly_distinct(column: Column) -> bool:
    return bool(2 * len(column.distinct()[0]) > column.present.sum())


def _blank(column: Column) -> str | None:
    present = column.present
    if not present.any():
        return "empty"
    return "the same in every row" if present.all() and not np.ptp(column.values) else None


def _identifies(column: Column) -> bool:
    if is_key(column):
        return mostly_distinct(column)
    values, counts = column.distinct()
    rows = int(counts.sum())
    if column.kind == "date" or rows < _FEWEST_ROWS or len(values) < _NEARLY_ALL * rows:
        return False
    if column.kind == "category":
        return True
    if len(values) < rows or np.any(values % 1):
        return False
    # 40, 41, 42... may be areas and 1950, 1951... years, but counters start at 0, 1 or 10001.
    is_year = int(values[0]) in _YEARS and int(values[-1]) in _YEARS and values[0] > 1001
    counts_up = np.ptp(values) < 2 * rows and (0 <= values[0] <= 1 or values[0] >= 1000)
    numbers_rows = values[0] >= 100 and np.all(np.diff(column.values) == 1)
    is_named = not _COUNTER_WORDS.isdisjoint(name_words(column.name)[-1:])
    return is_named or bool((counts_up or numbers_rows) and not is_year)


def name_words(name: str) -> list[str]:
    """Split a column's name into its words.

    >>> name_words("PassengerId"), name_words("order no."), name_words("paid")
    (['passenger', 'id'], ['order', 'no'], ['paid'])
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
