"""Copies of any estimator, pyml's or not, that are ready to be fitted."""

import copy
from typing import Any


def unfitted(estimator: Any) -> Any:
    """Copy an estimator without what it has learnt, which a warm start would leak into a fold."""
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if hasattr(estimator, "get_params"):
        return type(estimator)(**copy.deepcopy(estimator.get_params(deep=False)))
    return copy.deepcopy(estimator)


def seeded(estimator: Any, seed: int, anew: bool = False) -> Any:
    """Return an unfitted copy with `seed` wherever it has none or, if `anew`, everywhere.

    An estimator with `seeds_members` hands on seeds by itself.
    """
    own = unfitted(estimator)
    if getattr(own, "seeds_members", False) or not hasattr(own, "set_params"):
        if hasattr(own, "random_state") and (anew or own.random_state is None):
            own.random_state = seed
        return own
    for key, value in own.get_params().items():
        if key.rpartition("__")[2] == "random_state" and (anew or value is None):
            own.set_params(**{key: seed})
    return own
