"""Trees, forests and boosting, with their one or two settings chosen among the training rows."""

import copy
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.folds import Split
from pyml_array.schema import Columns
from pyml_easy._examples.coding import taken
from pyml_easy._examples.examples import Examples
from pyml_easy._learners.penalty_search import validation_folds
from pyml_easy._learners.recipes import Cost, Recipe, Size
from pyml_easy._learners.side_by_side import side_by_side

_PRUNING_STEPS, _TRIAL_TREES = 12, 40
_MOST_LEAVES = 50_000  # of a forest's tree, so that a large table's model stays in memory
_MOST_ROUNDS, _USUAL_ROUNDS = 2000, 100


def choose_tree(
    X: Columns, y: NDArray[Any], examples: Examples, rng: np.random.Generator
) -> Recipe:
    """Choose a tree that is pruned as far as validation rows advise."""
    tree = _model(
        "DecisionTree", examples, rng, min_samples_leaf=max(1 + (len(y) > 50), len(y) // 5000)
    )
    alphas = np.unique(tree.cost_complexity_pruning_path(X, y).ccp_alphas)[::-1]
    sizes = np.unique(np.geomspace(1, max(len(alphas) - 1, 1), _PRUNING_STEPS).astype(int))
    # Between two steps of the path, where the folds' own trees are likeliest to agree.
    halfway = (
        np.sqrt(alphas[size - 1]) * np.sqrt(alphas[size]) for size in sizes if size < len(alphas)
    )
    options = [{"ccp_alpha": float(alpha)} for alpha in halfway]
    best = _best(tree, options, X, y, validation_folds(examples, rng))
    return Recipe.of(tree.set_params(**best), "ccp_alpha")


def choose_forest(
    X: Columns, y: NDArray[Any], examples: Examples, rng: np.random.Generator
) -> Recipe:
    """Choose a forest with the best of a few leaf sizes and shares of the columns."""
    least = 1 + len(y) // _MOST_LEAVES // 2
    forest = _model(
        "RandomForest", examples, rng, n_estimators=_TRIAL_TREES, min_samples_leaf=least
    )
    options = [
        {"max_features": share, "min_samples_leaf": least * factor}
        for share, factor in itertools.product(("sqrt", 0.7), (1, 4, 16))
    ]
    best = _best(forest, options, X, y, validation_folds(examples, rng))
    forest.set_params(n_estimators=_forest_size(len(y)), **best)
    return Recipe.of(forest, "n_estimators", "max_features", "min_samples_leaf")


def forest_cost(size: Size) -> Cost:
    cells = size.rows * math.log2(size.rows) * (3 + size.columns / 2) * (1 + size.classes / 20)
    tree = 2e-5 + cells * 6e-10
    return Cost(6 * (0.003 + _TRIAL_TREES * tree / 2), 0.003 + _forest_size(size.rows) * tree)


def _forest_size(rows: int) -> int:
    return 300 if rows < 20_000 else 100


def choose_boosting(
    X: Columns, y: NDArray[Any], examples: Examples, rng: np.random.Generator
) -> Recipe:
    """Choose boosted trees, with as many rounds as validation rows gain from."""
    model = _model(
        "HistGradientBoosting",
        examples,
        rng,
        learning_rate=0.05 if len(y) < 20_000 else 0.1,
        max_iter=_MOST_ROUNDS,
        max_leaf_nodes=_leaves(len(y)),
        min_samples_leaf=int(np.clip(len(y) // 20, 1, 20)),
        n_iter_no_change=30,
    )
    rounds = []
    for train, test in validation_folds(examples, rng):
        if examples.target.kind == "category":
            test = test[np.isin(y[test], y[train])]  # a forward split's early rows may lack a class
        if len(test):
            model.fit(taken(X, train), y[train], X_val=taken(X, test), y_val=y[test])
            rounds.append(model.validation_score_.argmax())
    count = max(1, round(np.mean(rounds))) if rounds else _USUAL_ROUNDS
    model.set_params(max_iter=count, early_stopping=False)
    return Recipe.of(model, "max_iter", "learning_rate", "max_leaf_nodes")


def boosting_cost(size: Size) -> Cost:
    tree = 3e-5 + (size.columns + 8) * (size.rows * 6e-10 + _leaves(size.rows) * 3e-7)
    fitting = 0.005 + 3 * _USUAL_ROUNDS * tree * (size.classes if size.classes > 2 else 1)
    return Cost(1.5 * fitting, fitting)


def _leaves(rows: int) -> int:
    return int(np.clip(math.sqrt(rows) / 3, 4, 63))


def _model(family: str, examples: Examples, rng: np.random.Generator, **settings: Any) -> Any:
    import pyml_trees

    task = "Classifier" if examples.target.kind == "category" else "Regressor"
    return getattr(pyml_trees, family + task)(random_state=int(rng.integers(2**31)), **settings)


def _best(
    template: Any, options: list[dict[str, Any]], X: Columns, y: NDArray[Any], folds: list[Split]
) -> dict[str, Any]:
    """Return the first option with the lowest squared error, of numbers or of probabilities."""

    def error(option: dict[str, Any]) -> float:
        model, total = copy.copy(template).set_params(**option), 0.0
        for train, test in folds:
            model.fit(taken(X, train), y[train])
            if hasattr(model, "classes_"):
                misses = model.predict_proba(taken(X, test)) - (model.classes_ == y[test, None])
            else:
                misses = model.predict(taken(X, test)) - y[test]
            total += np.square(misses).sum()
        return total

    return options[np.argmin(side_by_side(error, options, X))] if folds and options else {}
