"""What a fitted tree or forest does besides predicting."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from bench.calls import at_two_sizes
from bench.harness import Comparison


@cache
def _fitted(kind: str, rows: int) -> tuple[Any, ...]:
    """Return X, y, our model and scikit-learn's."""
    from sklearn import ensemble, tree
    from sklearn.datasets import make_friedman1

    import pyml_trees

    X, y = make_friedman1(rows, noise=1, random_state=0)
    if kind == "forest":
        # At these sizes, threads make scikit-learn's predictions slower.
        forests = (pyml_trees.RandomForestRegressor, None), (ensemble.RandomForestRegressor, 1)
        return X, y, *(make(20, random_state=0, n_jobs=jobs).fit(X, y) for make, jobs in forests)
    trees = pyml_trees.DecisionTreeClassifier, tree.DecisionTreeClassifier
    return X, y > 14, *(make(random_state=0).fit(X, y > 14) for make in trees)


def comparisons() -> Iterator[Comparison]:
    from sklearn import inspection, tree

    from pyml_trees import export_text

    one, many = partial(_fitted, "tree"), partial(_fitted, "forest")
    yield from at_two_sizes(
        "export_text of a tree on {:,} rows",
        2000,
        one,
        {
            "pyml": lambda X, y, model, _: export_text(model, max_depth=99),
            "scikit-learn": lambda X, y, _, model: tree.export_text(model, max_depth=99),
        },
        ("lines", lambda text, *_: text.count("\n")),
    )
    yield from at_two_sizes(
        "cost_complexity_pruning_path on {:,} rows",
        2000,
        one,
        {
            "pyml": lambda X, y, model, _: model.cost_complexity_pruning_path(X, y),
            "scikit-learn": lambda X, y, _, model: model.cost_complexity_pruning_path(X, y),
        },
        ("last alpha", lambda path, *_: path.ccp_alphas[-1]),
    )
    yield from at_two_sizes(
        "decision_path of {:,} rows",
        2000,
        one,
        {
            "pyml": lambda X, y, model, _: model.decision_path(X),
            "scikit-learn": lambda X, y, _, model: model.decision_path(X),
        },
        ("nodes a row", lambda paths, *_: paths.nnz / paths.shape[0]),
    )
    yield from at_two_sizes(
        "permutation_importance of 20 trees on {:,} rows",
        500,
        many,
        {
            "pyml": lambda X, y, model, _: model.permutation_importance(X, y, random_state=0),
            "scikit-learn": lambda X, y, _, model: inspection.permutation_importance(
                model, X, y, random_state=0
            ),
        },
        ("largest loss", lambda losses, *_: losses.importances_mean.max()),
    )
    yield from at_two_sizes(
        "predict_interval of 20 trees on {:,} rows",
        500,
        many,
        {"pyml": lambda X, y, model, _: model.predict_interval(X)},
        ("mean width", lambda bounds, *_: np.diff(bounds).mean()),
    )
