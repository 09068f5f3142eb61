"""The splits of a deep test."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pyml_array import InputError
from pyml_array.folds import Split
from pyml_easy._examples.examples import Examples

_EARLIEST_END = 0.5  # of the rows in time order, for the first round
_USUAL_GAP = 0.01  # of the training rows


@dataclass
class Resplits:
    """As `build`'s `test`, it asks for one round: training on a split, with no refit.

    Attributes:
        rounds: It falls if the rows have too few times to make so many different splits.
        done: How many rounds are over.
        manner: How the rows were split, in words.
        hurried: In how many rounds the time budget has cut a search short.
    """

    rounds: int
    share: float
    gap: int | None
    done: int = 0
    manner: str = ""
    hurried: int = 0

    def __post_init__(self) -> None:
        self._asked = self.rounds

    def split(self, examples: Examples, rng: np.random.Generator) -> Split:
        """Return the training and test rows of the present round."""
        whole = "" if examples.groups is None else ", keeping groups and duplicate rows whole"
        if examples.times is None:
            if self.gap:
                raise InputError("gap needs rows that are in time order")
            self.manner = f"The rows are split anew at random in each round{whole}."
            return examples.holdout(self.share, rng)
        self.manner = (
            f"Each round tests on rows that are later than all it trains on{whole}. "
            "The first rounds have fewer rows to learn from."
        )
        splits = self._forward(examples, examples.times, rng)
        self.rounds = min(self.rounds, len(splits))
        return splits[min(self.done, len(splits) - 1)]

    def _forward(
        self, examples: Examples, times: np.ndarray, rng: np.random.Generator
    ) -> list[Split]:
        """Cut the table off ever later, and hold out the latest of the rows that are left."""
        bare = Examples([], examples.target, examples.groups, times)
        shares = np.linspace(_EARLIEST_END, 1, self._asked)
        ends = np.quantile(times[times > -np.inf], shares, method="inverted_cdf")
        splits = []
        for end in np.unique(ends)[:-1]:
            with suppress(InputError):  # too early to learn anything
                splits.append(self._until(end, bare, times, rng))
        return [*splits, self._until(ends[-1], bare, times, rng)]

    def _until(
        self, end: float, examples: Examples, times: np.ndarray, rng: np.random.Generator
    ) -> Split:
        rows = np.flatnonzero(times <= end)
        train, test = (rows[side] for side in examples.take(rows).holdout(self.share, rng))
        gap = int(_USUAL_GAP * len(train)) if self.gap is None else self.gap
        if gap >= len(train):
            raise InputError(f"a gap of {gap:,} leaves none of the {len(train):,} training rows")
        train = np.sort(train[np.argsort(times[train], kind="stable")[: len(train) - gap]])
        if not np.ptp(examples.target.values[train]):
            raise InputError("the target is the same in every training row")
        return train, test
