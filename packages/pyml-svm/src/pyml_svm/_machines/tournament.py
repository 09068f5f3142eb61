"""Training a machine for each pair of classes, and joining them into one solution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import is_sparse
from pyml_array.errors import quoted
from pyml_svm._gram.points import Floats, Indices
from pyml_svm._machines.base import bounds_of
from pyml_svm._machines.probabilities import fit_sigmoids
from pyml_svm._solving.problem import Problem, Solution
from pyml_svm._solving.small_duels import FOLDS, Results, Roster, fight_small
from pyml_svm._solving.training import Trainer

_HARD = 1e12  # the C of a hard margin, for kernel values near 1
_HARDER, _HARD_TRIES = 1e4, 3  # columns of unlike sizes can need more
_SMALL_CLASS, _MANY_CLASSES = 150, 6


class Tournament:
    """The duels of all pairs of classes. With `rng`, each also decides on held-out rows.

    Attributes:
        order: The table's rows, sorted by class. All results are in this order.
    """

    def __init__(
        self,
        trainer: Trainer,
        classes: NDArray[Any],
        codes: Indices,
        weights: Floats,
        penalty: float,
        rng: np.random.Generator | None,
    ) -> None:
        count, rows = len(classes), len(codes)
        self.order = np.argsort(codes, kind="stable")
        self._trainer, self._classes, self._is_hard = trainer, classes, penalty == np.inf
        self._codes, self._weights = codes[self.order], weights[self.order]
        self._pairs = np.argwhere(~np.tri(count, dtype=bool)) if count > 2 else np.array([[1, 0]])
        folds = np.empty(0 if rng is None else rows, np.intp)
        if rng is not None:
            folds[np.lexsort((rng.permutation(rows), codes))] = np.arange(rows) % FOLDS
            folds = folds[self.order]
        penalty = _HARD / (trainer.largest_value() or 1) if self._is_hard else penalty
        starts = np.searchsorted(self._codes, np.arange(count + 1))
        self._roster = Roster(starts, bounds_of(penalty, self._weights), folds)
        self._results = Results(
            np.zeros((count, rows)),
            np.zeros((count, len(folds))),
            np.full((count, count), np.nan),
            np.zeros((count, count), np.intp),
        )

    def play(self) -> Solution:
        """Return a solution that has a row of β per opponent, and the rest for each pair."""
        results, pairs = self._results, tuple(self._pairs.T)
        coefficients: Any = self._fight_small()
        is_open = np.isnan(results.intercepts[pairs])
        solutions = self._fight_each(self._pairs[is_open])
        if self._trainer.is_linear:
            coefficients = _stacked(coefficients + [each.coefficients for each in solutions])
            if not is_open.all():
                coefficients = coefficients[np.argsort(np.argsort(is_open, kind="stable"))]
        is_later = np.arange(len(self._classes) - 1)[:, np.newaxis] >= self._codes
        return Solution(
            np.where(is_later, results.betas[1:], results.betas[:-1]),
            np.empty(0),
            results.intercepts[pairs],
            results.steps[pairs],
            all(each.has_converged for each in solutions),
            min(each.noise for each in solutions) if is_open.all() else 0.0,
            coefficients,
        )

    def sigmoids(self) -> Floats:
        """After `play`, return the slope and the offset of each pair's probability."""
        starts, decisions = self._roster.starts, self._results.held_out
        return fit_sigmoids(decisions, self._weights, starts, self._pairs)

    def _fight_small(self) -> list[Any]:
        """Settle most duels of small classes. With the linear kernel, list their weights."""
        trainer, roster, results = self._trainer, self._roster, self._results
        is_small = np.diff(roster.starts) <= _SMALL_CLASS
        small, places = np.flatnonzero(is_small), np.flatnonzero(is_small[self._codes])
        if len(small) < _MANY_CLASSES or self._is_hard:
            return []
        subset = self.order[places]
        if not trainer.is_linear:
            fight_small(trainer, trainer.points(subset), roster, small, results)
            return []
        from scipy.sparse import csr_array

        if (centred := trainer.centred(subset, float(roster.bounds[places].max()))) is None:
            return []
        points, rows, centre = centred
        fight_small(trainer, points, roster, small, results)
        is_over = ~np.isnan(results.intercepts)
        numbers = np.cumsum(is_over).reshape(is_over.shape) - 1
        opponents, used = np.nonzero(results.betas)
        duels = numbers[tuple(np.sort([opponents, self._codes[used]], axis=0))]
        cells, shape = (duels, places.searchsorted(used)), (is_over.sum(), len(places))
        weights = csr_array((results.betas[opponents, used], cells), shape) @ rows
        if centre is not None:
            results.intercepts[is_over] -= weights @ centre
        return [weights]

    def _fight_each(self, pairs: Indices) -> list[Solution]:
        solutions: list[Any] = [None] * len(pairs)

        def run(index: int) -> None:
            solutions[index] = self._fight(*pairs[index].tolist())

        self._trainer.side_by_side(len(pairs), run)
        return solutions

    def _fight(self, first: int, second: int) -> Solution:
        """Enter one duel in the results, and return its solution without the arrays of rows."""
        (starts, bounds, folds), results = self._roster, self._results
        sides = [np.arange(starts[code], starts[code + 1]) for code in (first, second)]
        places, signs = np.concatenate(sides), np.repeat([1.0, -1.0], list(map(len, sides)))
        subset, cells = self.order[places], (np.where(signs > 0, second, first), places)
        settings = self._trainer.settings

        def solve(reach: Floats) -> Solution:
            low, high = np.minimum(signs * reach, 0), np.maximum(signs * reach, 0)
            return self._trainer.solve(Problem(signs, low, high), subset)

        solution = solve(reach := bounds[places])
        for tries_left in reversed(range(_HARD_TRIES if self._is_hard else 0)):
            margins = signs * (signs - solution.residual + solution.intercept)
            is_separated = margins[reach > 0].min(initial=1) > max(0, 1 - 10 * settings.tol)
            if is_separated or settings.stopped.is_set():
                break
            if not (tries_left and solution.has_converged):
                raise InputError(
                    "no hard margin was found between the classes "
                    f"{quoted(self._classes[sorted((first, second))])}: they overlap, the columns "
                    "of X need scaling, or max_iter is too low. Give a finite C"
                )
            solution = solve(reach := reach * _HARDER)
        if len(folds):
            decisions = np.empty(len(places))
            for is_held in (folds[places] == fold for fold in range(FOLDS)):
                rest = solve(np.where(is_held, 0, reach))
                decisions[is_held] = (signs - rest.residual + rest.intercept)[is_held]
            results.held_out[cells] = decisions
        results.betas[cells], results.steps[first, second] = solution.beta, solution.steps
        results.intercepts[first, second] = solution.intercept
        return solution._replace(beta=np.empty(0), residual=np.empty(0))


def _stacked(parts: list[Any]) -> Any:
    if not is_sparse(parts[0]):
        return np.vstack(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")
