"""The default readout: ridge regression whose penalty is chosen by leaving out each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyml_array import register
from pyml_array.checks import saved_array
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.scaling import Scaling
from pyml_array.schema import Record
from pyml_array.threads import without_blas_threads
from pyml_data import RidgeCV
from pyml_reservoir._wiring import Floats, Indices

# Penalties per predictor. Only a table with rows to spare can pin down a nearly exact fit.
_FOR_CLASSES = np.logspace(-3, 1.5, 10)
_FOR_FEW_ROWS = np.logspace(-5, 3, 13)
_FOR_MANY_ROWS = np.logspace(-10, 3, 14)


@register("reservoir.RidgeReadout")
@dataclass(frozen=True, eq=False)
class RidgeReadout(Record):
    """Gives `(predictors - centre) @ coef + intercept`: numbers, or the logits of classes."""

    centre: Floats
    coef: Floats
    intercept: Floats

    def __post_init__(self) -> None:
        shape = saved_array(self.coef, "coef", (None, None)).shape
        saved_array(self.centre, "centre", shape[:1])
        saved_array(self.intercept, "intercept", shape[1:])

    @classmethod
    def for_numbers(cls, table: Floats, targets: Floats, groups: Sequence[Indices]) -> Self:
        """Fit each group of columns apart, and blend the fits by their left-out predictions.

        A few useful columns would otherwise be lost among many that share their penalty.
        """
        from scipy.optimize import nnls

        scaling = Scaling.of(Features(targets, "y"))
        scaled = scaling.apply(Features(targets), np.float64)
        fits = [
            cls._fit(table[:, group], scaled, _FOR_MANY_ROWS if tall else _FOR_FEW_ROWS)
            for group in groups
            for tall in [len(table) > 2 * len(group)]
        ]
        left_out = np.stack([predicted for _, predicted in fits], axis=-1)
        shares = np.ones((targets.shape[1], 1))
        if len(groups) > 1:
            shares = np.array([nnls(left_out[:, j], scaled[:, j])[0] for j in range(len(shares))])
        centre, coef = np.zeros(table.shape[1]), np.zeros((table.shape[1], len(shares)))
        for group, (fit, _), share in zip(groups, fits, shares.T, strict=True):
            centre[group], coef[group] = fit.centre, fit.coef * share * scaling.scale
        return cls(centre, coef, scaling.mean)

    @classmethod
    def for_classes(cls, table: Floats, codes: Indices, classes: int) -> Self:
        """Fit 1 for a row's class and -1 for the others, and scale that to fit as logits."""
        size = 8 * 4 * len(_FOR_CLASSES) * len(codes) * classes
        require_memory(size, f"{classes:,} classes", "If y holds quantities, use a regressor.")
        is_own = codes[:, np.newaxis] == np.arange(classes)
        fit, left_out = cls._fit(table, 2.0 * is_own - 1, _FOR_CLASSES)
        sharpness = _sharpness(left_out, is_own)
        return replace(fit, coef=fit.coef * sharpness, intercept=fit.intercept * sharpness)

    @classmethod
    def _fit(cls, table: Floats, targets: Floats, penalties: Floats) -> tuple[Self, Floats]:
        """Also return what the fit predicts for each row when that is left out."""
        features = Features(table, "the predictors")
        scaling, alphas = Scaling.of(features), penalties * table.shape[1]
        ridge = RidgeCV(alphas, scoring=_closeness, store_cv_results=True)
        with without_blas_threads():
            ridge.fit(scaling.apply(features, np.float64), targets)
        left_out = ridge.cv_results_[..., np.argmax(alphas == ridge.alpha_)]
        coef = np.atleast_2d(ridge.coef_).T * scaling.factor[:, np.newaxis]
        fit = cls(scaling.mean, coef, np.atleast_1d(ridge.intercept_))
        return fit, left_out.reshape(targets.shape)

    def numbers(self, table: Floats) -> Floats:
        with without_blas_threads():
            return (table - self.centre) @ self.coef + self.intercept

    def probabilities(self, table: Floats) -> Floats:
        return _softmax(self.numbers(table))

    def fits(self, predictors: int, outputs: int) -> bool:
        return self.coef.shape == (predictors, outputs)


def _closeness(model: Any, X: Floats, y: Floats) -> float:
    """A scorer makes `RidgeCV` keep the left-out predictions, and not their squared errors."""
    return -float(np.mean(np.square(model.predict(X) - y)))


def _sharpness(scores: Floats, is_own: Any) -> float:
    """Return the factor that makes `scores` the likeliest logits.

    As in Platt's scaling, each label is doubted a little, so that a few rows that are all right
    don't give certainty.
    """
    from scipy.optimize import brentq

    rows, classes = is_own.shape
    doubt = 1 / (rows + 2)
    wanted = np.sum(np.where(is_own, 1 - doubt, doubt / (classes - 1)) * scores)

    def slope(factor: float) -> float:
        return float(np.sum(_softmax(factor * scores) * scores) - wanted)

    low, high = 0.1, 100.0
    if slope(low) >= 0 or slope(high) <= 0:
        return low if slope(low) >= 0 else high
    return float(brentq(slope, low, high, rtol=1e-4))


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
