"""Naive Bayes for counts and for flags."""

import math
from typing import Any

import numpy as np

from pyml_array import InputError, register
from pyml_array.parameters import real
from pyml_nlp._bayes.base import NaiveBayes
from pyml_nlp._bayes.counting import Floats
from pyml_nlp._bayes.rows import Reading

_SUM_TOLERANCE = 0.02  # given probabilities may have been rounded for print


@register("nlp.MultinomialNB")
class MultinomialNB(NaiveBayes):
    """Naive Bayes for counts, such as those of words. X may be dense or sparse.

    Args:
        alpha: Added to every count; one number, or one for each feature.
        force_alpha: If False, an `alpha` below 1e-10 counts as that.
        fit_prior: Whether the classes are as likely as they were frequent, or equally likely.
        class_prior: The classes' probabilities, in their sorted order or, as a dict or a series,
            by label. It overrides `fit_prior`.

    Attributes:
        feature_log_prob_: log((count + alpha) / (the class's total of those)), a row per class.
        feature_count_: The weighted sum of each class's rows.
        class_count_: The weighted number of each class's rows.
        class_log_prior_: The logarithm of each class's probability.

    >>> MultinomialNB().fit([[3, 0], [1, 4]], ["ham", "spam"]).predict([[0, 2]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _reading(self) -> Reading:
        return Reading()

    def _log_probabilities(self, alpha: Floats) -> Floats:
        shares = self.feature_count_ + alpha
        totals = shares.sum(axis=1, keepdims=True)
        is_empty = totals[:, 0] == 0  # as alpha falls to 0, an empty class stays uniform
        shares[is_empty], totals[is_empty] = 1, self.n_features_in_
        return np.asarray(np.log(np.divide(shares, totals, out=shares), out=shares))

    def _check_rows(self, probabilities: Floats) -> None:
        totals = probabilities.sum(axis=1)
        for row in np.flatnonzero(np.abs(totals - 1) > _SUM_TOLERANCE)[:1]:
            raise InputError(
                f"each class's probabilities must sum to 1, but row {row} sums to {totals[row]:g}"
            )


@register("nlp.BernoulliNB")
class BernoulliNB(NaiveBayes):
    """Naive Bayes for flags, in which a feature's absence counts too. X may be dense or sparse.

    The other parameters and attributes are those of `MultinomialNB`.

    Args:
        binarize: A value above this is a flag. With None, X must lie from 0 to 1 already.

    Attributes:
        feature_log_prob_: log((rows with the flag + alpha) / (rows + 2 alpha)), a row per class.

    >>> model = BernoulliNB.from_probabilities([[0.1, 0.5], [0.9, 0.5]], ["ham", "spam"])
    >>> model.predict_proba([[1, 0]]).round(2).tolist()
    [[0.1, 0.9]]
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _reading(self) -> Reading:
        if self.binarize is None:
            return Reading(False, 1.0)
        return Reading(True, real(self.binarize, "binarize", -math.inf, ends="()"))

    def _log_probabilities(self, alpha: Floats) -> Floats:
        sizes = self.class_count_[:, np.newaxis]
        alpha = np.where((sizes == 0) & (alpha == 0), 1, alpha)  # an empty class stays undecided
        shares = (self.feature_count_ + alpha) / (sizes + 2 * alpha)
        # Near 1, the logarithm must keep the small chance of absence, which `shares` has lost.
        common = np.nonzero(shares > 0.5)
        added, rows = np.broadcast_to(alpha, shares.shape)[common], self.class_count_[common[0]]
        absences = (np.maximum(rows - self.feature_count_[common], 0) + added) / (rows + 2 * added)
        logs = np.log(shares, out=shares)
        logs[common] = np.log1p(-absences)
        return np.asarray(logs)

    def _log_absences(self, log_probabilities: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(-np.expm1(log_probabilities)))
