"""Leaving out free text that says nothing of the target.

Its many words would let a model learn a small table by heart, at the cost of the other columns.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.folds import Split
from pyml_array.schema import Column, Schema
from pyml_data import Ridge
from pyml_easy._examples.examples import Examples
from pyml_easy._examples.text_schema import TextSchema
from pyml_easy._examples.wild_targets import tamed
from pyml_easy._learners.penalty_search import USUAL_PENALTY, validation_folds

_MOST_ROWS = 10_000  # with more, idle words do little harm, and a model may find what no check does
_MOST_CLASSES = 20
_STANDARD_ERRORS = 1.5
_PAIRED_CLASSES, _PAIRED_COLUMNS = 4, 100
_FALSE_PAIRS = 0.01  # roughly, the chance that some pair passes by luck


def idle_texts(examples: Examples, rng: np.random.Generator) -> list[str]:
    """Name the guessed text columns whose words don't predict what the other columns leave open."""
    if not examples.guessed_texts or len(examples) > _MOST_ROWS:
        return []
    if not (folds := validation_folds(examples, rng)):
        return []
    others = examples.inputs[: -len(examples.texts)]
    X = Schema.learn(others).dense(others) if others else np.empty((len(examples), 0))
    residuals = _residuals(X, tamed(examples.target))
    partners = X[:, np.argsort(-X.var(axis=0), kind="stable")[:_PAIRED_COLUMNS]]
    partners = partners - partners.mean(axis=0)
    idle = []
    for column in (each for each in examples.inputs if each.name in examples.guessed_texts):
        words = TextSchema.learn([column], [column.name], "sparse").code([column])
        if not (
            _predicts(words, residuals, folds) or _interacts(words, partners, residuals, folds)
        ):
            idle.append(column.name)
    return idle if len(idle) < len(examples.inputs) else []


def _residuals(X: NDArray[Any], target: Column) -> NDArray[Any]:
    """Return what a linear model misses, with a column for a number or for each common class."""
    truth = target.values[:, np.newaxis]
    if target.kind == "category":
        codes, counts = target.distinct()
        truth = (truth == codes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]).astype(float)
    truth = truth - truth.mean(axis=0)
    if X.size:
        truth -= Ridge(USUAL_PENALTY).fit(X, truth).predict(X).reshape(truth.shape)
    return np.asarray(truth / (np.abs(truth).max() or 1))


def _predicts(words: Any, residuals: NDArray[Any], folds: list[Split]) -> bool:
    agreements = []
    for train, test in folds:
        guesses = Ridge().fit(words[train], residuals[train]).predict(words[test])
        guesses = guesses.reshape(len(test), -1)
        agreements.append(((guesses - guesses.mean(axis=0)) * residuals[test]).sum(axis=1))
    return _is_positive(np.concatenate(agreements), _STANDARD_ERRORS)


def _interacts(
    words: Any, partners: NDArray[Any], residuals: NDArray[Any], folds: list[Split]
) -> bool:
    """Whether the words predict how the target follows some other column.

    There are too many pairs to fit a model for each, so each word's effect is estimated alone.
    """
    for missed in residuals.T[:_PAIRED_CLASSES] if partners.size else ():
        slopes = partners * missed[:, np.newaxis]
        slopes -= slopes.mean(axis=0)
        agreements = []
        for train, test in folds:
            known = words[train]
            effects = known.T @ slopes[train] / (known.power(2).sum(axis=0) + 1)[:, np.newaxis]
            guesses = words[test] @ effects
            agreements.append((guesses - guesses.mean(axis=0)) * slopes[test])
        bar = math.sqrt(2 * math.log(partners.shape[1] / _FALSE_PAIRS))
        if _is_positive(np.concatenate(agreements), bar):
            return True
    return False


def _is_positive(samples: NDArray[Any], standard_errors: float) -> bool:
    """Whether the mean of some column is clearly above 0."""
    error = samples.std(axis=0) / math.sqrt(len(samples))
    return bool(np.any(samples.mean(axis=0) > standard_errors * error))
