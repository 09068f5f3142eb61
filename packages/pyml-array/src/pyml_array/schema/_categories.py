"""Category columns as network inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.registry import register
from pyml_array.schema._column import Column, Floats, Kind, Label, label_positions, look_up
from pyml_array.schema._record import Record, require

_FEW_LABELS = 16  # up to here, even a label seen once gets an indicator of its own
_INDICATOR_RANGE = (64, 512)
_CELL_BUDGET = 2**25  # within that range, a column's indicators take at most 128 MB


@register("array.CategoryCoding")
@dataclass(frozen=True, eq=False)
class CategoryCoding(Record):
    """An indicator for each common label, one for all rare labels, and one for gaps.

    Each indicator has its training mean taken off, so that a label never seen in training can be
    all zeros: the average of the known ones.

    Attributes:
        labels: The training labels, commonest first.
        common: How many of them have an indicator of their own.
        shares: The mean of each indicator.
    """

    kind: ClassVar[Kind] = "category"
    labels: tuple[Label, ...]
    common: int
    shares: NDArray[np.float64]

    def __post_init__(self) -> None:
        require(
            all(isinstance(label, Label) for label in self.labels)
            and 0 <= self.common <= len(self.labels)
            and self.shares.shape == (self.common + 2,)
            and bool(np.all((self.shares >= 0) & (self.shares <= 1))),
            "a category column",
        )

    @classmethod
    def learn(cls, column: Column) -> Self:
        codes, counts = column.distinct()
        order = np.argsort(-counts, kind="stable")
        rows, common = len(column.values), len(codes)
        if common > _FEW_LABELS:
            common = int(min(np.sum(counts > 1), np.clip(_CELL_BUDGET // rows, *_INDICATOR_RANGE)))
        sizes = [*counts[order[:common]], counts[order[common:]].sum(), rows - counts.sum()]
        labels = tuple(column.labels[int(code)] for code in codes[order])
        return cls(labels, common, np.array(sizes) / rows)

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.shares))

    def raw(self, column: Column) -> Floats:
        positions = label_positions(column, self.labels)
        return np.where(positions < 0, np.nan, positions)

    def features(self, column: Column) -> Iterator[Floats]:
        indicator = np.minimum(self.raw(column), self.common)
        indicator[~column.present] = self.common + 1
        known = look_up(indicator, self.shares) > 0
        knows_all = known.all()
        for index in np.flatnonzero(self.shares):
            yield (indicator == index) - (1 if knows_all else known) * self.shares[index]
