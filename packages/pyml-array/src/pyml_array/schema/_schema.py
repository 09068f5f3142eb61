"""What the training rows say about each column, applied to any later frame."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError, counted
from pyml_array.memory import require_memory
from pyml_array.registry import register
from pyml_array.schema._categories import CategoryCoding
from pyml_array.schema._column import Column, Floats, Kind, label_positions
from pyml_array.schema._dates import DateCoding
from pyml_array.schema._frames import Columns, read_columns
from pyml_array.schema._numbers import NumberCoding
from pyml_array.schema._record import Record, require

Coding = NumberCoding | CategoryCoding | DateCoding
_CODINGS: dict[Kind, type[Coding]] = {
    "number": NumberCoding,
    "category": CategoryCoding,
    "date": DateCoding,
}
_LABELS_SHOWN = 5
_CACHE_LINE_CELLS = 16


class UnseenCategoryWarning(UserWarning):
    """A column holds labels that the training rows did not."""


@register("array.Schema")
@dataclass(frozen=True, eq=False)
class Schema(Record):
    """The name and kind of each input column, with its imputation, scaling or category codes."""

    codings: dict[str, Coding]

    def __post_init__(self) -> None:
        pairs = self.codings.items()
        valid = all(isinstance(name, str) and isinstance(coding, Coding) for name, coding in pairs)
        require(valid and len(pairs) > 0, "the columns")

    @classmethod
    def learn(cls, columns: Sequence[Column], raw_only: bool = False) -> Self:
        """Learn from `columns`, which must hold the training rows and no others.

        With `raw_only`, it skips the scalings, which only `dense` needs.
        """
        if not columns or not len(columns[0].values):
            raise InputError("the table needs at least one row and one column")
        codings = {}
        for column in columns:
            is_needed = column.kind == "category" or not raw_only
            seen = column if is_needed else column.take(np.empty(0, np.intp))
            codings[column.name] = _CODINGS[column.kind].learn(seen)
        return cls(codings)

    @property
    def kinds(self) -> dict[str, Kind]:
        """Each column's kind, by name."""
        return {name: coding.kind for name, coding in self.codings.items()}

    @property
    def is_category(self) -> NDArray[np.bool_]:
        """Which columns hold categories."""
        return np.array([coding.kind == "category" for coding in self.codings.values()])

    @property
    def width(self) -> int:
        """The number of columns that `dense` returns."""
        return sum(coding.width for coding in self.codings.values())

    def read(self, frame: object) -> list[Column]:
        """Find the columns in `frame` by name, and warn once for each that has unseen labels."""
        columns = read_columns(frame, self.kinds)
        if not isinstance(frame, Columns):  # whoever read those has warned
            self.warn_of_unseen(columns)
        return columns

    def warn_of_unseen(self, columns: Sequence[Column]) -> None:
        """Warn once for each column that has labels which the training rows did not."""
        for coding, column in zip(self.codings.values(), columns, strict=True):
            if isinstance(coding, CategoryCoding):
                _warn_of_labels(column.take(label_positions(column, coding.labels) < 0))

    def raw(self, columns: Sequence[Column]) -> Floats:
        """Return one value per cell, for trees: the number, seconds since 1970 or a label's code.

        Codes count from 0 for the commonest label. Gaps and unseen labels are NaN.
        """
        pairs = zip(self.codings.values(), columns, strict=True)
        return np.column_stack([coding.raw(column) for coding, column in pairs])

    def dense(self, columns: Sequence[Column]) -> NDArray[np.float32]:
        """Return a finite, scaled, C-contiguous matrix of shape (rows, `width`), for networks."""
        rows = len(columns[0].values)
        job = f"coding {rows:,} rows as {self.width:,} numbers each"
        require_memory(
            4 * rows * self.width, job, "Use fewer rows, or drop columns of many labels."
        )
        matrix = np.empty((rows, self.width), np.float32)
        pairs = zip(self.codings.values(), columns, strict=True)
        features = (feature for coding, column in pairs for feature in coding.features(column))
        # Written one by one, each column would touch all of the matrix's cache lines.
        strip = np.empty((min(_CACHE_LINE_CELLS, self.width), rows), np.float32)
        for index, feature in enumerate(features):
            place = index % len(strip)
            strip[place] = feature
            if place + 1 == len(strip) or index + 1 == matrix.shape[1]:
                matrix[:, index - place : index + 1] = strip[: place + 1].T
        return matrix


def _warn_of_labels(unseen: Column) -> None:
    codes, counts = unseen.distinct()
    if not len(codes):
        return
    top = np.argsort(-counts, kind="stable")[:_LABELS_SHOWN]
    shown = [
        f"{unseen.labels[int(code)]!r} ({counted(count, 'row')})"
        for code, count in zip(codes[top], counts[top], strict=True)
    ]
    rest = f" and {len(codes) - len(shown):,} more" if len(codes) > len(shown) else ""
    warnings.warn(
        f"Column {unseen.name!r} holds labels that were not seen in training, and that count as "
        f"unknown: {', '.join(shown)}{rest}.",
        UnseenCategoryWarning,
        stacklevel=5,
    )
