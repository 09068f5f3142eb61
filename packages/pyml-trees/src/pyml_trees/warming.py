"""Small runs that reach every kernel, for `pyml warm`."""

from typing import Any

import numpy as np

import pyml_trees as trees
from pyml_trees._itemsets.search import ALGORITHMS


def _examples(rows: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.random((rows, 1)), rng.random(rows)


def _grow_and_prune(rows: int) -> None:
    X, y = _examples(rows)
    tree = trees.DecisionTreeRegressor(max_depth=3, max_leaf_nodes=4, ccp_alpha=1e-9)
    for table in X, X.astype(np.float32):
        tree.fit(table, y).predict(table[:2])
    tree.get_depth()


def _grow_forests(rows: int) -> None:
    X, y = _examples(rows)
    trees.RandomForestRegressor(3, max_depth=2).fit(X, y)


def small_trees() -> None:
    _grow_and_prune(50)
    X, y = _examples(50)
    trees.RandomForestClassifier(2, criterion="entropy").fit(X, y > 0.5)


def small_forests() -> None:
    _grow_forests(50)


def large_trees() -> None:
    """A column of more than 65,535 values has wider codes."""
    _grow_and_prune(2**16)


def large_forests() -> None:
    _grow_forests(2**16)


def boosting() -> None:
    trees.HistGradientBoostingRegressor(max_iter=2, early_stopping=True).fit(*_examples(100))


def itemsets() -> None:
    algorithm: Any
    for algorithm in ALGORITHMS:
        trees.association_rules(np.ones((2, 3)), 0.5, algorithm=algorithm)


JOBS = small_trees, small_forests, large_trees, large_forests, boosting, itemsets
