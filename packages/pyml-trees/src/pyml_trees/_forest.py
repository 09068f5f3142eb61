"""Random forests."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import scores
from pyml_array.errors import InputError, counted
from pyml_array.parameters import flag, generator, real, whole
from pyml_array.registry import register
from pyml_array.targets import class_weights
from pyml_trees._cart.bootstrap import Bootstrap
from pyml_trees._cart_model import CartClassifier, CartModel, CartRegressor, Training
from pyml_trees._decision_tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from pyml_trees._ensemble import Trees
from pyml_trees._forest_growth import ForestGrowth
from pyml_trees._intervals import CALIBRATION_ROWS, Calibration
from pyml_trees._model import shares_of
from pyml_trees._nodes import MOST_ROWS, MOST_TREES
from pyml_trees._tree import Tree

_EXACT_IN_FLOAT32 = 2**23


class _Forest(CartModel):
    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | Callable[..., float]
    random_state: Any
    n_jobs: int | None
    _member: type[DecisionTree]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on a data frame, an array or a sparse matrix. NaN is a missing value.

        With `bootstrap`, a row's weight is its chance of being drawn.
        """
        with self._all_or_nothing(), self._within_n_jobs():
            self._forget()
            count = whole(self.n_estimators, "n_estimators", 1, MOST_TREES)
            scores_oob = callable(self.oob_score) or flag(self.oob_score, "oob_score")
            if not flag(self.bootstrap, "bootstrap") and (
                scores_oob or self.max_samples is not None
            ):
                raise InputError("oob_score and max_samples need bootstrap=True")
            training, rng = self._training(X, y, sample_weight), generator(self.random_state)
            seeds = rng.integers(2**63, size=count).tolist()
            weights, rows = training.weights, len(training.order)
            usable = np.arange(rows) if weights is None else np.flatnonzero(weights)
            probes = self._probes(usable, rng)
            watched = np.arange(rows) if scores_oob else probes
            in_bag = self._grow(training, seeds, watched)
            if scores_oob:
                self._score_out_of_bag(training, in_bag, usable)
            self._calibrate(training, probes, in_bag[:, probes] if scores_oob else in_bag)
        return self

    @property
    def estimators_(self) -> list[DecisionTree]:
        """The trees, each as a model of its own."""
        self._require_fitted()
        settings = {name: getattr(self, name) for name in self._member._defaults()}
        own = ("trees_", "calibration_", "oob_")
        shared = {
            name: value
            for name, value in self.to_saved()["learnt"].items()
            if not name.startswith(own)
        }
        members = [self._member(**settings) for _ in self.trees_]
        for member, tree in zip(members, self.trees_, strict=True):
            vars(member).update(shared, trees_=Trees([tree]))
        return members

    @property
    def mean_gains_(self) -> NDArray[np.float64]:
        """For each column, the sum of node weight times gain, averaged over the trees."""
        self._require_fitted()
        gains = (
            CartModel._tree_importances(self, tree) * tree.weight_scale for tree in self.trees_
        )
        return np.asarray(sum(gains) / len(self.trees_) * self.trees_.scale * self.trees_.scale)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the node in which each row ends in each tree, with shape (rows, trees)."""
        return self._leaves(X)

    def _tree_importances(self, tree: Tree) -> NDArray[np.float64]:
        return shares_of(super()._tree_importances(tree))

    def _grow(
        self, training: Training, seeds: list[int], watched: NDArray[Any]
    ) -> NDArray[np.bool_]:
        """Set `trees_`, and return which of the `watched` rows each tree learnt from."""
        rows, order = len(training.order), training.order
        weights = None if training.weights is None else training.weights[order]
        draws = self._draws(rows, weights)
        bag = Bootstrap(rows, draws, weights) if self.bootstrap else None
        fixed = np.ones(rows, np.int32) if weights is None else weights
        reweigh = self._reweighing(training)
        is_whole = reweigh is None and (bag is not None or weights is None)
        plant = self._planting(training, False, is_whole and draws <= _EXACT_IN_FLOAT32)
        places = np.argsort(order)[watched] if len(watched) else watched
        growth = ForestGrowth(plant, bag, fixed, reweigh, places, self.n_jobs)
        trees, in_bag = growth.grow(seeds)
        self.trees_ = Trees(trees)
        return in_bag

    def _draws(self, rows: int, weights: NDArray[np.float64] | None) -> int:
        if self.max_samples is None:
            return rows
        if isinstance(self.max_samples, Integral):
            return whole(self.max_samples, "max_samples", 1, MOST_ROWS)
        share = real(self.max_samples, "max_samples", 0, ends="()")
        draws = int(share * (rows if weights is None else weights.sum()))
        if weights is not None and not min(10, int(share * rows)) <= draws <= MOST_ROWS:
            raise InputError(
                f"max_samples={share} is a share of the summed weights, which makes "
                f"{counted(draws, 'row')} per tree. Give a whole number, or rescale the weights"
            )
        return whole(max(draws, 1), "the number of rows that max_samples draws", 1, MOST_ROWS)

    def _score_out_of_bag(
        self, training: Training, in_bag: NDArray[np.bool_], usable: NDArray[Any]
    ) -> None:
        voters = len(in_bag) - in_bag.sum(axis=0)
        with np.errstate(invalid="ignore"):
            means = self.trees_.sums(training.table, in_bag) / voters[:, np.newaxis]
        scored = usable[voters[usable] > 0]
        if not len(scored):
            raise InputError("every tree drew every row, so there is no out-of-bag score")
        if len(scored) < len(usable):
            warnings.warn(
                f"The out-of-bag score leaves out {counted(len(usable) - len(scored), 'row')} "
                "that every tree drew. Use more trees.",
                stacklevel=3,
            )
        truth, predicted, measure = self._keep_out_of_bag(training, means * self.trees_.scale)
        measure = self.oob_score if callable(self.oob_score) else measure
        self.oob_score_ = float(measure(truth[scored], predicted[scored]))

    def _keep_out_of_bag(self, training: Training, means: NDArray[Any]) -> tuple[Any, Any, Any]:
        """Store the means, and return the targets, the predictions and their usual measure."""
        raise NotImplementedError

    def _reweighing(self, training: Training) -> Callable[[NDArray[Any]], NDArray[Any]] | None:
        return None

    def _probes(self, usable: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        """Return the rows that `_calibrate` wants."""
        return usable[:0]

    def _calibrate(self, training: Training, rows: NDArray[Any], in_bag: NDArray[np.bool_]) -> None:
        return None


@register("trees.RandomForestClassifier")
class RandomForestClassifier(_Forest, CartClassifier):
    """A random forest, with scikit-learn's parameters and those of `DecisionTreeClassifier`.

    Args:
        oob_score: Whether to set `oob_score_` and `oob_decision_function_` from the trees that
            did not draw each row. A function of the true and predicted labels replaces accuracy.
        class_weight: A dict, "balanced", or "balanced_subsample" to balance each tree's own rows.
        n_jobs: A limit on the threads. It changes no result.
    """

    _member = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_gain: float | None = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        class_weight: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.min_gain = min_gain
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.class_weight = class_weight
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.n_jobs = n_jobs

    def _fixed_class_weight(self) -> Any:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample":
            return None if self.bootstrap else "balanced"
        return self.class_weight

    def _reweighing(self, training: Training) -> Callable[[NDArray[Any]], NDArray[Any]] | None:
        if self.class_weight is None or self._fixed_class_weight() is not None:
            return None
        classes, codes = self.classes_, training.targets[training.order]
        return lambda counts: np.asarray(class_weights("balanced", classes, codes, counts))

    def _keep_out_of_bag(self, training: Training, means: NDArray[Any]) -> tuple[Any, Any, Any]:
        self.oob_decision_function_ = means
        return self.classes_[training.targets], self.classes_[means.argmax(axis=1)], scores.accuracy


@register("trees.RandomForestRegressor")
class RandomForestRegressor(_Forest, CartRegressor):
    """A random forest for one or more outputs. See `RandomForestClassifier`.

    With `oob_score`, it sets `oob_score_` to R², and `oob_prediction_`.
    """

    _member = DecisionTreeRegressor
    calibration_: Calibration | None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_gain: float | None = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.min_gain = min_gain
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.n_jobs = n_jobs

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Return lower and upper bounds, with shape (rows, 2), for each row's true target.

        About the share `coverage` of new rows lie within theirs, if they resemble the training
        rows. Bounds are wider where the trees disagree, and calibrated on out-of-bag errors.
        """
        table = self._table(X)
        if self.calibration_ is None:
            raise InputError("intervals need one output, and rows that bootstrap=True leaves out")
        share = real(coverage, "coverage", 0, 1, "()")
        with self._within_n_jobs():
            return self.calibration_.bounds(self.trees_, table, share)

    def _keep_out_of_bag(self, training: Training, means: NDArray[Any]) -> tuple[Any, Any, Any]:
        outputs = 0 if self.n_outputs_ == 1 else slice(None)
        self.oob_prediction_ = means[:, outputs]
        return training.targets[:, outputs], self.oob_prediction_, scores.r_squared

    def _probes(self, usable: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
        if not self.bootstrap or self.n_outputs_ > 1:
            return usable[:0]
        return np.sort(rng.choice(usable, min(len(usable), CALIBRATION_ROWS), replace=False))

    def _calibrate(self, training: Training, rows: NDArray[Any], in_bag: NDArray[np.bool_]) -> None:
        self.calibration_ = Calibration.learn(
            self.trees_, training.table.take(rows), training.targets[rows, 0], in_bag
        )

    def _check_learnt(self) -> None:
        super()._check_learnt()
        if self.calibration_ is not None:
            self.calibration_.check(self.trees_)
