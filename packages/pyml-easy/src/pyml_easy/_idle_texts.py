"""Leaving out free text that says nothing of the target.

Its many words would let a model learn a small table by heart, at the cost of the other columns.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.folds import Split
from pyml_array.schema import Column, Schema
from pyml_data import Ridge
from pyml_easy._examples import Examples
from pyml_easy._penalty_search import USUAL_PENALTY, validation_folds
from pyml_easy._text_schema import TextSchema
from pyml_easy._wild_targets import tamed

_MOST_CLASSES = 20
_STANDARD_ERRORS = 1.5


def without_idle_texts(examples: Examples, rng: np.random.Generator) -> Examples:
    """Drop the guessed text columns whose words don't predict what the other columns leave open."""
    if not examples.guessed_texts or not (folds := validation_folds(examples, rng)):
        return examples
    others = examples.inputs[: -len(examples.texts)]
    residuals = _residuals(others, tamed(examples.target))
    idle = [
        column.name
        for column in examples.inputs
        if column.name in examples.guessed_texts and not _predicts(column, residuals, folds)
    ]
    if len(idle) == len(examples.inputs):
        return examples
    return replace(
        examples,
        inputs=[column for column in examples.inputs if column.name not in idle],
        texts=tuple(name for name in examples.texts if name not in idle),
    )


def _residuals(others: list[Column], target: Column) -> NDArray[Any]:
    """Return what a linear model misses, with a column for a number or for each common class."""
    truth = target.values[:, np.newaxis]
    if target.kind == "category":
        codes, counts = target.distinct()
        truth = (truth == codes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]]).astype(float)
    truth = truth - truth.mean(axis=0)
    if others:
        X = Schema.learn(others).dense(others)
        truth -= Ridge(USUAL_PENALTY).fit(X, truth).predict(X).reshape(truth.shape)
    return np.asarray(truth / (np.abs(truth).max() or 1))


def _predicts(column: Column, residuals: NDArray[Any], folds: list[Split]) -> bool:
    words = TextSchema.learn([column], [column.name], "sparse").code([column])
    agreements = []
    for train, test in folds:
        guesses = Ridge().fit(words[train], residuals[train]).predict(words[test])
        guesses = guesses.reshape(len(test), -1)
        agreements.append(((guesses - guesses.mean(axis=0)) * residuals[test]).sum(axis=1))
    each = np.concatenate(agreements)
    return bool(each.mean() > _STANDARD_ERRORS * each.std() / math.sqrt(len(each)))
