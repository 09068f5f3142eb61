"""The default readout: ridge regression whose penalty is chosen by leaving rows out."""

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
from pyml_reservoir._blocked_ridge import blocked_ridge, is_clear_gain
from pyml_reservoir._kinship import Kinship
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
    def for_numbers(
        cls, table: Floats, targets: Floats, groups: Sequence[Indices], kin: Kinship
    ) -> Self:
        """Fit each group of columns apart, and blend the fits by their left-out predictions.

        A few useful columns would otherwise be lost among many that share their penalty.
        """
        scaling = Scaling.of(Features(targets, "y"))
        scaled = scaling.apply(Features(targets), np.float64)
        fits = [
            cls._fit(table[:, group], scaled, _FOR_MANY_ROWS if tall else _FOR_FEW_ROWS, kin)
            for group in groups
            for tall in [len(kin.originals) > 2 * len(group)]
        ]
        left_out = np.stack([predicted for _, predicted in fits], axis=-1)
        shares = np.ones((targets.shape[1], 1))
        if len(groups) > 1:
            shares = np.array(
                [_shares(left_out[:, j], scaled[:, j], kin) for j in range(len(shares))]
            )
        centre, coef = np.zeros(table.shape[1]), np.zeros((table.shape[1], len(shares)))
        for group, (fit, _), share in zip(groups, fits, shares.T, strict=True):
            centre[group], coef[group] = fit.centre, fit.coef * share * scaling.scale
        return cls(centre, coef, scaling.mean)

    @classmethod
    def for_classes(cls, table: Floats, codes: Indices, classes: int, kin: Kinship) -> Self:
        """Fit 1 for a row's class and -1 for the others, and scale that to fit as logits."""
        size = 8 * 4 * len(_FOR_CLASSES) * len(codes) * classes
        require_memory(size, f"{classes:,} classes", "If y holds quantities, use a regressor.")
        is_own = codes[:, np.newaxis] == np.arange(classes)
        # A class may be a single recording, most of which must stay in.
        usual = int(np.median(is_own[kin.originals].sum(axis=0)))
        kin = replace(kin, longest=min(kin.longest, max(1, usual // 6)))
        fit, left_out = cls._fit(table, 2.0 * is_own - 1, _FOR_CLASSES, kin)
        tested = ~np.isnan(left_out[:, 0])
        sharpness = _sharpness(left_out[tested], is_own[tested])
        return replace(fit, coef=fit.coef * sharpness, intercept=fit.intercept * sharpness)

    @classmethod
    def _fit(
        cls, table: Floats, targets: Floats, penalties: Floats, kin: Kinship
    ) -> tuple[Self, Floats]:
        """Also return what the fit predicts for each row when that and its kin are left out."""
        table, targets, weights = kin.merged(table, targets)
        features = Features(table, "the predictors")
        scaling, alphas = Scaling.of(features), penalties * table.shape[1]
        X, blocks = scaling.apply(features, np.float64), kin.blocks() if kin.reach else None
        with without_blas_threads():
            coef, intercept, left_out = blocked_ridge(X, targets, weights, alphas, blocks)
        fit = cls(scaling.mean, coef * scaling.factor[:, np.newaxis], intercept)
        return fit, left_out[kin.sources]

    def numbers(self, table: Floats) -> Floats:
        with without_blas_threads():
            return (table - self.centre) @ self.coef + self.intercept

    def probabilities(self, table: Floats) -> Floats:
        return _softmax(self.numbers(table))

    def fits(self, predictors: int, outputs: int) -> bool:
        return self.coef.shape == (predictors, outputs)


def _shares(left_out: Floats, target: Floats, kin: Kinship) -> Floats:
    """Return the weight of each fit, given their left-out predictions as columns."""
    from scipy.optimize import nnls

    tested = ~np.isnan(left_out[:, 0])
    shares: Floats = nnls(left_out[tested], target[tested])[0]
    if not kin.reach:
        return shares
    # A series may leave the range it had, where even a small share of a bounded fit does harm. So
    # the blend must beat the best single fit by more than the blocks differ.
    choices = np.vstack([np.eye(len(shares)), np.zeros(len(shares)), shares])
    squares = np.square(left_out @ choices.T - target[:, np.newaxis])[kin.originals]
    errors = np.array([squares[rows].sum(axis=0) for rows, _ in kin.blocks()])
    best = errors[:, :-1].sum(axis=0).argmin()
    return shares if is_clear_gain(errors[:, best], errors[:, -1]) else choices[best]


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
