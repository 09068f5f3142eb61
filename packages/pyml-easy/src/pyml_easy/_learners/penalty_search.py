"""Choosing a model's weight penalty on validation rows."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.folds import Split
from pyml_array.scores import surprise
from pyml_easy._examples.examples import Examples

Floats = NDArray[np.float64]

# Penalties weigh against the loss summed over rows, so the same ones suit any number of rows.
USUAL_PENALTY = 2.0
_WEAKEST, _STRONGEST, _FACTOR = 0.001, 600.0, 4.0
FIRST_PENALTIES = USUAL_PENALTY, USUAL_PENALTY * _FACTOR  # which every search tries
_ENOUGH_VALIDATION_ROWS = 600
_TRUSTS = (1.0, 0.99, 0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2)


class Trial(NamedTuple):
    """Each validation row's loss and, for classes, how far to trust the probabilities."""

    losses: Floats
    trust: float = 1.0


def fold_count(rows: int, enough: int = _ENOUGH_VALIDATION_ROWS, k: int = 5) -> int:
    """Return how many of `k` folds it takes to validate on `enough` rows."""
    return min(k, math.ceil(k * enough / rows))


def validation_folds(
    examples: Examples, rng: np.random.Generator, enough: int = _ENOUGH_VALIDATION_ROWS
) -> list[Split]:
    """Return as many folds as a steady verdict takes; none if the rows can't be split."""
    if examples.times is not None and len(np.unique(examples.times)) == 1:
        examples = replace(examples, times=None)  # one moment has no order to keep
    for k in (5, 3, 2):
        with suppress(InputError):
            wanted = fold_count(len(examples), enough, k)
            return examples.folds(k, rng)[-wanted:]  # in time, the last are the most telling
    with suppress(InputError):
        return [] if examples.times is None else [examples.holdout(0.5, rng)]
    return []


def class_trial(given: Floats, share: Floats) -> Trial:
    """Score the best blend of the probability `given` to each true class with the class's `share`.

    Unblended, a network that is mostly right but too sure would lose to one that learnt nothing.
    """
    blends = (Trial(surprise(trust * given + (1 - trust) * share), trust) for trust in _TRUSTS)
    return min(blends, key=lambda trial: trial.losses.mean())


def best_penalty(trial: Callable[[float], Trial]) -> float:
    """Walk from the usual penalty to stronger ones, or else weaker ones, while that helps."""
    best = USUAL_PENALTY
    # Too weak a penalty costs far more than too strong a one, so its gain must be beyond doubt.
    for factor, standard_errors in ((_FACTOR, 0.0), (1 / _FACTOR, 1.5)):
        while _WEAKEST < best * factor < _STRONGEST:
            gains = trial(best).losses - trial(best * factor).losses
            if gains.mean() <= standard_errors * gains.std() / math.sqrt(len(gains)):
                break
            best *= factor
    return best
