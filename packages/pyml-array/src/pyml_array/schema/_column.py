"""One column of a table, whichever library it came from."""

import datetime as dt
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError

Kind = Literal["number", "category", "date"]
Label = str | bool | int | float
Floats = NDArray[np.float64]

EXACT_IN_FLOAT = 2**53
_TIME_OF_DAY = re.compile(r"0?(\d\d?:\d\d(?::(?!00)\d\d)?)(?::00)?")


@dataclass(frozen=True, eq=False)
class Column:
    """A named column.

    Attributes:
        values: Numbers, seconds since 1970, or positions in `labels`. NaN is a missing value.
        labels: A category column's distinct labels, in ascending order.
        exact: For whole numbers that are too long for floats, the same column as categories.
    """

    name: str
    kind: Kind
    values: Floats
    labels: tuple[Label, ...] = ()
    exact: "Column | None" = None

    @classmethod
    def of_categories(cls, name: str, codes: Floats, cells: Sequence[Any]) -> Self:
        """Build a category column from positions in `cells`, merging cells that read the same."""
        cleaned = [_as_label(cell) for cell in cells]
        by_text = {str(label): label for label in cleaned if label != ""}
        labels = sorted(by_text.values(), key=lambda label: (isinstance(label, str), label))
        position = {str(label): index for index, label in enumerate(labels)}
        recoded = look_up(codes, [position.get(str(label), math.nan) for label in cleaned])
        return cls(name, "category", recoded, tuple(labels))

    @property
    def present(self) -> NDArray[np.bool_]:
        """Which rows have a value."""
        return ~np.isnan(self.values)

    def distinct(self) -> tuple[Floats, NDArray[np.intp]]:
        """Return the different values in ascending order, and how often each occurs."""
        return np.unique(self.values[self.present], return_counts=True)

    def take(self, rows: NDArray[Any]) -> Self:
        """Return the column at these row indices, or under this mask."""
        return replace(self, values=self.values[rows], exact=self.exact and self.exact.take(rows))

    def as_kind(self, kind: Kind) -> "Column":
        """Read the column as another kind. An `InputError` names the first value that isn't one."""
        if kind == self.kind:
            return self
        if self.kind == "category":
            return self._parsed(kind, float if kind == "number" else _iso_seconds)
        if self.exact is not None:
            return self.exact.as_kind(kind)
        distinct = self.distinct()[0]
        codes = np.where(self.present, np.searchsorted(distinct, self.values), np.nan)
        cells = distinct.astype("datetime64[s]") if self.kind == "date" else distinct
        categories = Column.of_categories(self.name, codes, cells.tolist())
        return categories.as_kind(kind)

    def _parsed(self, kind: Kind, parse: Callable[[str], float]) -> "Column":
        parsed = np.full(len(self.labels), np.nan)
        for code in self.distinct()[0].astype(int):
            try:
                parsed[code] = parse(str(self.labels[code]))
            except ValueError:
                parsed[code] = np.inf
        values = look_up(self.values, parsed)
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise InputError(
                f"column {self.name!r} must hold {kind}s, but row {row + 1} holds "
                f"{self.labels[int(self.values[row])]!r}"
            )
        return Column(self.name, kind, values)


def look_up(codes: Floats, table: Sequence[float] | Floats) -> Floats:
    """Return `table[codes]`, with NaN where the code is NaN."""
    return np.append(np.asarray(table, np.float64), np.nan)[np.fmax(codes, -1).astype(np.intp)]


def label_positions(column: Column, known: Sequence[Label]) -> Floats:
    """Return each row's position in `known`: NaN if it has no label, and -1 for an unknown one.

    A label without an exact match still finds the one known label that differs from it only in
    case, width, spacing or the spelling of a number or time: spreadsheets turn True into TRUE,
    1.0 into 1 and 9:30 into 09:30:00.
    """
    exact = {str(label): index for index, label in enumerate(known)}
    loose: dict[str | Decimal, int] = {}
    if any(str(label) not in exact for label in column.labels):
        _refuse_rounded(column, known)
        keys = [_loose_key(label) for label in known]
        sharing = Counter(keys)
        loose = {key: index for index, key in enumerate(keys) if sharing[key] == 1}
    positions = [
        exact[str(label)] if str(label) in exact else loose.get(_loose_key(label), -1)
        for label in column.labels
    ]
    return look_up(column.values, positions)


def _refuse_rounded(column: Column, known: Sequence[Label]) -> None:
    """A float could stand for any of several long identifiers."""
    floats = {label for label in column.labels if isinstance(label, float)}
    for label in known if floats else ():
        if (
            isinstance(label, int)
            and EXACT_IN_FLOAT <= abs(label) < 2**128
            and float(label) in floats
        ):
            raise InputError(
                f"column {column.name!r} holds floats, which have lost the last digits of "
                f"identifiers such as {label}. Read it as text or as Int64"
            )


def epoch_seconds(moment: dt.date) -> float:
    """Return the seconds since 1970; a time without a zone counts as UTC."""
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def _iso_seconds(text: str) -> float:
    return epoch_seconds(dt.datetime.fromisoformat(text))


def _as_label(cell: Any) -> Label:
    if isinstance(cell, np.number | np.bool_):
        cell = cell.item()
    if isinstance(cell, float) and math.isfinite(cell):
        # A gap turns whole numbers into floats.
        return int(cell) if cell.is_integer() and abs(cell) < EXACT_IN_FLOAT else cell
    if isinstance(cell, int):
        return cell
    return unicodedata.normalize("NFC", str(cell)).strip()


def _loose_key(label: Label) -> str | Decimal:
    text = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    if clock := _TIME_OF_DAY.fullmatch(text):
        return clock[1]
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() else text
