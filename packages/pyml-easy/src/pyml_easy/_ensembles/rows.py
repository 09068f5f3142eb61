"""Training rows with their ties. Every split of an ensemble, at any depth, is made here."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array
from pyml_array.errors import counted
from pyml_array.features import Features
from pyml_array.folds import Split, holdout, k_folds
from pyml_array.progress import progress
from pyml_easy._ensembles.halt import Halt
from pyml_easy._ensembles.target import Target

if TYPE_CHECKING:
    from pyml_array.scaling import Scaling

_FEWEST_TO_HOLD_OUT = 20


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked inputs and coded targets.

    Attributes:
        X: An array, or a CSR matrix.
        names: Those of its columns, if the user's frame had them.
        gap: With `times`, so many of the latest training rows are left out of each split.
        usual_gap: Stands in for a `gap` of None, unless it would take most of the rows.
        validation: Rows that the model holds out, in place of a part of these.
        halt: None in the outermost model, which runs in the user's own thread.
    """

    X: Any
    y: NDArray[Any]
    target: Target
    names: NDArray[np.object_] | None = None
    groups: NDArray[Any] | None = None
    times: NDArray[Any] | None = None
    gap: int | None = None
    usual_gap: int = 0
    validation: "Rows | None" = None
    halt: Halt | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray[Any]) -> Self:
        groups, times = (None if tie is None else tie[rows] for tie in (self.groups, self.times))
        X, y = self.X[rows], self.y[rows]
        return replace(self, X=X, y=y, groups=groups, times=times, validation=None)

    def reading(self, X: Any) -> Self:
        """Return the same rows with other inputs."""
        return replace(self, X=X, names=None, validation=None)

    def apart(self, gap: int | None) -> Self:
        """Return the same rows with at least this gap."""
        return self if gap is None else replace(self, gap=max(gap, self.gap or 0))

    def folds(self, wanted: int, rng: np.random.Generator) -> list[Split]:
        """Return so many folds, or as many as the rows allow.

        In time they cover the later half, since a member that saw little would weaken the rest.
        """
        problem = InputError("it takes at least 2")
        most = len(self) if self.groups is None else len(np.unique(self.groups))
        count = min(wanted if self.times is None else 2 * wanted - 1, most)
        while count >= 2:
            try:
                splits = list(k_folds(len(self), count, rng, **self._ties()))
                return [self._with_gap(*split) for split in splits[-wanted:]]
            except InputError as error:
                problem, count = error, count - 1 - count // 16
        if self.times is not None:
            with suppress(InputError):
                return [self.split(0.5, rng)]
        kept = "" if self.groups is None else f" in {counted(most, 'group')}"
        raise InputError(f"can't make folds of {counted(len(self), 'sample')}{kept}: {problem}")

    def split(self, share: float, rng: np.random.Generator) -> Split:
        """Split in two, with about this share of the rows in the second part."""
        return self._with_gap(*holdout(len(self), share, rng, **self._ties()))

    def held_out(self, share: float, rng: np.random.Generator) -> Split | None:
        """Like `split`, but None where the rows are too few to spare any."""
        if share and len(self) >= _FEWEST_TO_HOLD_OUT:
            try:
                split = holdout(len(self), share, rng, **self._ties())
            except InputError:
                return None
            return self._with_gap(*split)
        return None

    def _ties(self) -> dict[str, Any]:
        strata = None
        if self.target.kind == "classes":
            strata = self.y
        elif self.target.kind == "flags":  # by each row's rarest flag
            rarity = np.argsort(np.argsort(-self.y.sum(axis=0))) + 1
            strata = (self.y * rarity).max(axis=1)
        return {"strata": strata, "groups": self.groups, "times": self.times}

    def _with_gap(self, train: NDArray[Any], test: NDArray[Any]) -> Split:
        gap = self.usual_gap if self.gap is None else self.gap
        if self.times is None or not gap:
            return train, test
        own = self.times[train]
        kept = train[own < np.sort(own)[-min(gap, len(own))]]
        if self.gap is None and 2 * len(kept) < len(train):
            return train, test
        if not len(kept):
            raise InputError(
                f"a gap of {counted(gap, 'row')} leaves none of {len(train):,} to train on, "
                "since rows of one time stay together. Lower gap"
            )
        return kept, test


def progress_of(
    rows: Rows, total: int, unit: str
) -> AbstractContextManager[Callable[[int], object]]:
    """Return a progress bar for the outermost model, and a silent one for its members."""
    return progress(total, "training", unit) if rows.halt is None else nullcontext(lambda _: None)


def scaling_of(table: Any, name: str = "X") -> "Scaling":
    """Return what turns a table's columns into z-scores."""
    from pyml_array.scaling import Scaling  # it loads the compiler, which the command may not need

    return Scaling.of(Features(table, name))


def ranks(values: Any, rows: int, name: str) -> NDArray[np.intp] | None:
    """Number groups or times from 0, in their order."""
    if values is None:
        return None
    array = as_array(values, name)
    if array.shape != (rows,):
        raise InputError(f"{name} needs one value for each of {rows:,} rows, got {array.shape}")
    if name == "times" and isinstance(array[0], str | bytes):
        raise InputError(f"times must be numbers or dates, not text like {str(array[0])!r}")
    try:
        for row in np.flatnonzero(array != array)[:1]:
            raise InputError(f"{name} has no value at row {row}")
        return np.unique(array, return_inverse=True)[1]
    except TypeError as error:
        raise InputError(f"{name} has a gap, or values that can't be compared: {error}") from None
