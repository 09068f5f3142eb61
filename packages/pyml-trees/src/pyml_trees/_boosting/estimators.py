"""The boosted models that users see."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_weights, saved_array
from pyml_array.errors import InputError
from pyml_array.estimator import Classifier, Regressor
from pyml_array.folds import holdout
from pyml_array.parameters import choice, generator, real, whole
from pyml_array.progress import progress
from pyml_array.registry import register
from pyml_array.schema import require
from pyml_array.targets import as_labels, as_target, class_codes, learn_classes
from pyml_array.threads import limited_to
from pyml_trees._boosting.booster import Booster, new_problem
from pyml_trees._boosting.losses import first_scores, mean_loss
from pyml_trees._boosting.work import LOGISTIC, QUANTILE, SOFTMAX, SQUARED, Problem, Rules
from pyml_trees._coding import power_of_two_near
from pyml_trees._ensemble import Trees
from pyml_trees._model import TreeModel
from pyml_trees._nodes import MOST_ROWS, MOST_TREES
from pyml_trees._table import Table
from pyml_trees._tree import Tree
from pyml_trees._walking import SUM

_DIVERGED = 1e12  # a gradient, for targets of about 1
# That one leaf may add. For a rare class, Newton's step overshoots by hundreds and never recovers.
_MOST_LOG_ODDS = 2.0
_ROWS_TO_STOP_EARLY = 10_000
Weights = NDArray[np.float64] | None
Rows = tuple[Table, NDArray[Any], Weights]  # with their targets and weights


class _Boosting(TreeModel):
    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    early_stopping: bool | str
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    random_state: Any
    baseline_: NDArray[np.float64]
    last_category_: int

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit to a data frame, an array or a sparse matrix. NaN is a missing value.

        `X_val` and `y_val` are rows for early stopping, in place of a share of `X`.
        """
        with self._all_or_nothing():
            self._forget()
            self.last_category_ = whole(self.max_bins, "max_bins", 2, 255) - 1
            table, rng = self._learn_table(X), generator(self.random_state)
            rows = _with_weight(table, *self._learn_targets(y, table.shape[0], sample_weight))
            wish = choice(self.early_stopping, "early_stopping", ("auto", True, False))
            is_given = X_val is not None or y_val is not None
            is_large = len(rows[1]) > _ROWS_TO_STOP_EARLY
            self.do_early_stopping_ = bool(is_large or is_given if wish == "auto" else wish)
            held = None
            if is_given:
                if X_val is None or not self.do_early_stopping_:
                    raise InputError("X_val and y_val go together, and need early_stopping")
                given = self._table(X_val, "X_val")
                weights = as_weights(sample_weight_val, given.shape[0], "sample_weight_val")
                held = given, self._known_targets(y_val, given.shape[0]), weights
            elif self.do_early_stopping_ and self.validation_fraction is not None:
                share = real(self.validation_fraction, "validation_fraction", 0, 1, "()")
                strata = rows[1] if isinstance(self, Classifier) else None
                kept, spared = holdout(len(rows[1]), share, rng, strata=strata)
                rows, held = _taken(rows, kept), _taken(rows, spared)
            self._boost(rows, held, rng)
        return self

    @property
    def n_trees_per_iteration_(self) -> int:
        self._require_fitted()
        return self.trees_.width

    @property
    def n_iter_(self) -> int:
        return len(self.trees_) // self.n_trees_per_iteration_

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield the predictions after each iteration."""
        return map(self._decided, self._staged_scores(X))

    def _boost(self, rows: Rows, held: Rows | None, rng: np.random.Generator) -> None:
        table, targets, weights = rows
        loss, stops = self._loss(), self.do_early_stopping_
        scale = power_of_two_near(np.abs(targets).max()) if loss[0] in (SQUARED, QUANTILE) else 1.0
        problem = new_problem(targets / scale, weights, loss, stops)
        baseline = first_scores(problem)
        problem.scores[:] = baseline[:, np.newaxis]
        iterations = whole(self.max_iter, "max_iter", 1, MOST_TREES)
        patience, tol = (
            whole(self.n_iter_no_change, "n_iter_no_change", 1),
            real(self.tol, "tol", 0),
        )
        rules = self._rules(
            problem.rows, 1.0 if weights is None else float(weights.mean()), loss[0]
        )
        booster = Booster(table, problem, rules, self.last_category_ + 1, scale)
        check = held and _Validation(
            held[0], new_problem(held[1] / scale, held[2], loss, True), baseline
        )
        trees: list[Tree] = []
        train_losses: list[float] = []
        losses = check.losses if check else train_losses

        def lead() -> None:
            train_losses.append(problem.losses.sum() / problem.rows)
            # Relative, so that the targets' unit doesn't decide when to stop.
            least = tol * (losses[0] if loss[0] in (SQUARED, QUANTILE) else 1)
            with progress(iterations, "Boosting", "round") as advance:
                for _ in range(iterations):
                    seeds = rng.integers(2**63, size=problem.outputs).tolist()
                    trees.extend(booster.grow(output, seed) for output, seed in enumerate(seeds))
                    booster.differentiate()
                    train_losses.append(problem.losses.sum() / problem.rows)
                    if not problem.peaks.max() < _DIVERGED:
                        raise InputError(f"boosting diverged at learning_rate={self.learning_rate}")
                    if check:
                        check.add(trees[-problem.outputs :])
                    advance(1)
                    if (
                        stops
                        and len(losses) > patience
                        and min(losses[-patience:]) >= losses[-patience - 1] - least
                    ):
                        return

        booster.with_helpers(lead)
        self.trees_, self.baseline_ = Trees(trees), baseline * scale
        unit = -self._loss_unit(scale)
        self.train_score_ = unit * np.array(train_losses if stops else [])
        self.validation_score_ = unit * np.array(check.losses if check else [])

    def _rules(self, rows: int, mean_weight: float, loss: int) -> Rules:
        min_leaf = min(whole(self.min_samples_leaf, "min_samples_leaf", 1), MOST_ROWS)
        depth = rows if self.max_depth is None else min(whole(self.max_depth, "max_depth", 1), rows)
        possible = max(min(rows // min_leaf, 2 ** min(depth, 62)), 1)
        cap = (
            possible
            if self.max_leaf_nodes is None
            else whole(self.max_leaf_nodes, "max_leaf_nodes", 2)
        )
        return Rules(
            max_leaves=min(cap, possible),
            is_capped=cap < possible,
            max_depth=depth,
            min_leaf=min_leaf,
            column_share=real(self.max_features, "max_features", 0, 1, "(]"),
            l2=real(self.l2_regularization, "l2_regularization", 0) / mean_weight,
            learning_rate=real(self.learning_rate, "learning_rate", 0, ends="()"),
            max_change=_MOST_LOG_ODDS if loss in (LOGISTIC, SOFTMAX) else math.inf,
            count_bits=rows.bit_length(),
            sets_leaves=loss != QUANTILE,
        )

    def _coded(self, schema: Any, columns: Any) -> Table:
        """The rarest categories share the last bin."""
        table = super()._coded(schema, columns)
        np.minimum(table.matrix, self.last_category_, out=table.matrix, where=table.is_category)
        return table

    def _scores(self, table: Table) -> NDArray[np.float64]:
        return self.trees_.sums(table) * self.trees_.scale + self.baseline_

    def _staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        table, width = self._table(X), self.trees_.width
        sums = np.zeros((table.shape[0], width))
        for start in range(0, len(self.trees_), width):
            Trees([self.trees_[start + output] for output in range(width)]).walk(table, sums, SUM)
            yield sums * self.trees_.scale + self.baseline_

    def _predictions(self, table: Table) -> NDArray[Any]:
        return self._decided(self._scores(table))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        saved_array(self.baseline_, "baseline_", (self.trees_.width,))
        whole(self.last_category_, "last_category_", 1, 254)
        require(len(self.trees_) % self.trees_.width == 0, "the trees")

    def _learn_targets(self, y: Any, rows: int, sample_weight: Any) -> tuple[NDArray[Any], Weights]:
        raise NotImplementedError

    def _known_targets(self, y: Any, rows: int) -> NDArray[Any]:
        raise NotImplementedError

    def _loss(self) -> tuple[int, float, int]:
        """Return the loss's kind and quantile, and the number of outputs."""
        raise NotImplementedError

    def _loss_unit(self, scale: float) -> float:
        return 1.0

    def _decided(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        raise NotImplementedError


class _Validation:
    """The loss on held-out rows, as trees are added."""

    def __init__(self, table: Table, problem: Problem, baseline: NDArray[np.float64]) -> None:
        self._table, self._problem = table, problem
        self._sums = np.tile(baseline, (problem.rows, 1))
        self.losses: list[float] = []
        self.add([])

    def add(self, trees: list[Tree]) -> None:
        if trees:
            with limited_to(1):  # the cores are taken by the team
                Trees(trees).walk(self._table, self._sums, SUM)
        self._problem.scores[:] = self._sums.T
        self.losses.append(mean_loss(self._problem))


def _taken(rows: Rows, chosen: NDArray[Any]) -> Rows:
    table, targets, weights = rows
    return table.take(chosen), targets[chosen], None if weights is None else weights[chosen]


def _with_weight(table: Table, targets: NDArray[Any], weights: Weights) -> Rows:
    if weights is None or weights.all():
        return table, targets, weights
    return _taken((table, targets, weights), np.flatnonzero(weights))


@register("trees.HistGradientBoostingClassifier")
class HistGradientBoostingClassifier(_Boosting, Classifier):
    """Gradient-boosted trees on binned columns, with scikit-learn's parameters.

    Args:
        max_features: The share of the columns that each split may choose from.
        max_bins: Up to 255. A column with more categories pools its rarest ones.
        categorical_features: As for `DecisionTreeClassifier`.
        early_stopping: "auto" stops early given `X_val`, or more than 10,000 rows.
        validation_fraction: The share of rows held out for that. None watches the training loss.
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        random_state: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.loss = loss
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state
        self.class_weight = class_weight

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the log odds of the second of two classes, or else a score for each class."""
        scores = self._scores(self._table(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, with shape (rows, classes)."""
        return self._probabilities(self._scores(self._table(X)))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield the probabilities after each iteration."""
        return map(self._probabilities, self._staged_scores(X))

    def _per_class(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        if scores.shape[1] > 1:
            return scores
        return np.column_stack([np.zeros(len(scores)), scores])[:, : len(self.classes_)]

    def _probabilities(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.special import softmax

        return softmax(self._per_class(scores), axis=1)

    def _decided(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        return np.asarray(self.classes_[self._per_class(scores).argmax(axis=1)])

    def _learn_targets(self, y: Any, rows: int, sample_weight: Any) -> tuple[NDArray[Any], Weights]:
        self.classes_, codes, weights = learn_classes(y, rows, sample_weight, self.class_weight)
        return codes, weights

    def _known_targets(self, y: Any, rows: int) -> NDArray[Any]:
        return class_codes(as_labels(y, rows, "y_val").reshape(rows), self.classes_, "y_val")

    def _loss(self) -> tuple[int, float, int]:
        choice(self.loss, "loss", ("log_loss",))
        classes = len(self.classes_)
        return (SOFTMAX, 0.0, classes) if classes > 2 else (LOGISTIC, 0.0, 1)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.classes_.ndim == 1 and self._loss()[2] == self.trees_.width, "the classes")


@register("trees.HistGradientBoostingRegressor")
class HistGradientBoostingRegressor(_Boosting, Regressor):
    """Gradient-boosted trees for one number. See `HistGradientBoostingClassifier`.

    Args:
        loss: "squared_error", "absolute_error", or "quantile" with a `quantile` between 0 and 1.
        tol: The least improvement that counts, as a share of the loss before the first tree.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        random_state: Any = None,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.random_state = random_state

    def _decided(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        return scores[:, 0]

    def _learn_targets(self, y: Any, rows: int, sample_weight: Any) -> tuple[NDArray[Any], Weights]:
        return as_target(y, rows), as_weights(sample_weight, rows)

    def _known_targets(self, y: Any, rows: int) -> NDArray[Any]:
        return as_target(y, rows, "y_val")

    def _loss(self) -> tuple[int, float, int]:
        name = choice(self.loss, "loss", ("squared_error", "absolute_error", "quantile"))
        if name == "quantile":
            return QUANTILE, real(self.quantile, "quantile", 0, 1, "()"), 1
        return SQUARED if name == "squared_error" else QUANTILE, 0.5, 1

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.trees_.width == 1, "the trees")

    def _loss_unit(self, scale: float) -> float:
        return {"squared_error": scale * scale, "absolute_error": 2 * scale}.get(self.loss, scale)
