"""Rows to learn from, and the ties between them that every split must respect."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.folds import Split, holdout, k_folds
from pyml_array.schema import Column


@dataclass(frozen=True, eq=False)
class Examples:
    """Input columns and a target without gaps.

    Attributes:
        groups: Rows with the same value are never split up.
        times: If given, tests follow training in time. Undated rows have `-inf`.
        texts: The names of the inputs that hold free text. They come last.
        guessed_texts: Those of them that the user has not asked for.
        places: Each row's position in the user's table.
    """

    inputs: list[Column]
    target: Column
    groups: NDArray[Any] | None = None
    times: NDArray[np.float64] | None = None
    texts: tuple[str, ...] = ()
    guessed_texts: tuple[str, ...] = ()
    places: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.target.values)

    @property
    def columns(self) -> list[Column]:
        return [*self.inputs, self.target]

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(
            [column.take(rows) for column in self.inputs],
            self.target.take(rows),
            None if self.groups is None else self.groups[rows],
            None if self.times is None else self.times[rows],
            self.texts,
            self.guessed_texts,
            None if self.places is None else self.places[rows],
        )

    def without(self, names: Collection[str]) -> Self:
        return replace(
            self,
            inputs=[column for column in self.inputs if column.name not in names],
            texts=tuple(name for name in self.texts if name not in names),
            guessed_texts=tuple(name for name in self.guessed_texts if name not in names),
        )

    def holdout(self, fraction: float, rng: np.random.Generator) -> Split:
        """Split in two. Undated rows might be from the future, so they are on neither side."""
        if self.times is None:
            return holdout(len(self), fraction, rng, **self._ties())
        dated = np.flatnonzero(self.times > -np.inf)
        train, test = holdout(len(dated), fraction, rng, **self.take(dated)._ties())
        return dated[train], dated[test]

    def folds(self, k: int, rng: np.random.Generator) -> list[Split]:
        return list(k_folds(len(self), k, rng, **self._ties()))

    def _ties(self) -> dict[str, Any]:
        return {"strata": self._strata, "groups": self.groups, "times": self.times}

    @cached_property
    def _strata(self) -> NDArray[Any] | None:
        """The classes or, for a number, which fifth of the ranking each row is in."""
        if self.target.kind == "category":
            return self.target.values
        bands = min(5, len(self) // 10)
        if bands < 2 or (self.groups is not None and len(np.unique(self.groups)) < 10 * bands):
            return None
        edges = np.quantile(self.target.values, np.arange(1, bands) / bands)
        return np.searchsorted(edges, self.target.values).astype(np.int8)
