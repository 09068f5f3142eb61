"""Support vector machines and Gaussian processes, with their settings chosen from the table.

Both take more than linear time, so on a large table the settings come from a sample of its rows.
"""

import math
import warnings
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning, InputError
from pyml_array.memory import require_memory
from pyml_easy._examples.examples import Examples
from pyml_easy._learners.penalty_search import Floats, validation_folds
from pyml_easy._learners.recipes import Cost, Recipe, Size
from pyml_easy._learners.side_by_side import side_by_side

_SVM_SAMPLE, _PROCESS_SAMPLE = 6000, 1000
# A setting is two whole numbers: the powers of 4 in C, and of 2 in gamma.
_START, _C_POWERS, _GAMMA_POWERS = (1, 0), range(-2, 5), range(-8, 6)
_MOVES = (1, 0), (-1, 0), (0, 1), (0, -1), (1, -2), (0, 2), (0, -2)
_STANDARD_ERRORS = 0.5
_TUBE = 0.05  # of the target's deviation
_ROWS_PER_LENGTH = 10
_CONSTANT = 1e-5


def choose_svm(X: Any, y: NDArray[Any], examples: Examples, rng: np.random.Generator) -> Recipe:
    """Choose an RBF machine, whose C and gamma walked downhill on validation rows."""
    from pyml_svm import SVC, SVR

    classifies = examples.target.kind == "category"
    usual_gamma = 1 / _spread(X)
    unit = 1.0 if classifies else float(y.std()) or 1.0

    def machine(setting: tuple[int, int]) -> Any:
        C, gamma = unit * 4.0 ** setting[0], usual_gamma * 2.0 ** setting[1]
        if classifies:
            return SVC(C=C, gamma=gamma)
        return SVR(C=C, gamma=gamma, epsilon=_TUBE * unit, tol=1e-3 * unit)

    rows = _sample(len(y), _SVM_SAMPLE, rng)
    folds = [(rows[a], rows[b]) for a, b in validation_folds(examples.take(rows), rng)]
    folds = [fold for fold in folds if np.ptp(y[fold[0]])]

    @cache
    def losses(setting: tuple[int, int]) -> Floats:
        gaps = [machine(setting).fit(X[a], y[a]).predict(X[b]) - y[b] for a, b in folds]
        errors = np.concatenate(gaps)
        return np.asarray(errors != 0 if classifies else np.square(errors / unit), np.float64)

    best = _START
    while folds:
        near = [(best[0] + c, best[1] + gamma) for c, gamma in _MOVES]
        near = [(c, gamma) for c, gamma in near if c in _C_POWERS and gamma in _GAMMA_POWERS]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            side_by_side(losses, [best, *near], X)
        rival = min(near, key=lambda setting: losses(setting).mean())
        gains = losses(best) - losses(rival)
        if gains.mean() <= _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains)):
            break
        best = rival
    extras = {"probability": True, "random_state": int(rng.integers(2**31))} if classifies else {}
    return Recipe.of(machine(best).set_params(**extras), "C", "gamma")


def svm_cost(size: Size) -> Cost:
    is_sparse, pairs = size.width < size.columns, size.classes * (size.classes - 1) / 2

    def machine(rows: int) -> float:
        value = (size.width + 26) * (1e-10 if is_sparse else 2.5e-11)
        return 0.002 + rows**2 * value + pairs * 3e-4

    fits = 5 if size.classes > 1 else 3  # for probabilities; and regression takes longer
    return Cost(15 * machine(min(size.rows, _SVM_SAMPLE)), fits * machine(size.rows))


def choose_process(
    X: NDArray[np.float32], y: NDArray[Any], examples: Examples, rng: np.random.Generator
) -> Recipe:
    """Choose a Gaussian process with a Matérn kernel and noise, tuned by marginal likelihood."""
    from pyml_svm import GaussianProcessRegressor, kernels

    if examples.target.kind == "category":
        raise InputError(
            f"the model 'gp' predicts numbers, and {examples.target.name!r} holds classes. Use "
            "'svm', or --task regression if they are amounts"
        )
    job = f"a Gaussian process on {len(X):,} rows"
    require_memory(8 * len(X) ** 2, job, "Use the model 'svm', or fewer rows.")
    rows, columns = _sample(len(X), _PROCESS_SAMPLE, rng), X.shape[1]
    length = math.sqrt(_spread(X))
    lengths = np.full(columns, length) if len(rows) >= _ROWS_PER_LENGTH * columns else length
    signal = kernels.ConstantKernel(1.0, (1e-3, 1e3)) * kernels.Matern(lengths, (0.01, 1e3), nu=2.5)
    kernel = signal + kernels.WhiteKernel(0.1, (1e-6, 10))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[rows], y[rows])
    return Recipe.of(GaussianProcessRegressor(model.kernel_, optimizer=None, normalize_y=True))


def _spread(X: Any) -> float:
    """Return the sum of the variances of scaled columns, dense or sparse, or 1 if none varies."""
    total = float(np.sum((X * X).mean(axis=0) - X.mean(axis=0) ** 2))
    return total if total > _CONSTANT else 1.0


def _sample(count: int, most: int, rng: np.random.Generator) -> NDArray[np.intp]:
    return np.sort(rng.permutation(count)[:most])
