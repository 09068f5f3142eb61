"""What single trees and forests share: their limits, their targets, and averaging leaves."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_weights
from pyml_array.estimator import Classifier, Regressor
from pyml_array.parameters import choice, real, whole
from pyml_array.schema import require
from pyml_array.targets import as_targets, learn_classes
from pyml_trees._cart.grower import Grower, training_data
from pyml_trees._cart.work import ENTROPY, GINI, VARIANCE, Limits
from pyml_trees._coding import encode, power_of_two_near
from pyml_trees._model import TreeModel
from pyml_trees._pruning import pruned
from pyml_trees._table import Table
from pyml_trees._tree import Tree
from pyml_trees._walking import LEAVES

_UNLIMITED = 2**31 - 1
_TIE = 1e-12  # gains this close, relative to the node's impurity, differ only by rounding
Weights = NDArray[np.float64] | None
Grow = Callable[[NDArray[Any], int, threading.Event | None], Tree]


@dataclass(frozen=True, eq=False)
class Training:
    """A checked training set.

    Attributes:
        targets: Class numbers, or without `classes` numbers of shape (rows, outputs).
        order: The rows as the grower numbers them: by class.
    """

    table: Table
    targets: NDArray[Any]
    weights: Weights
    classes: int
    order: NDArray[np.intp]


class CartModel(TreeModel):
    """One or more trees that were each grown on the targets themselves."""

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    min_gain: float | None
    ccp_alpha: float
    n_outputs_: int
    has_gaps_: NDArray[np.bool_]
    _criteria: dict[str, int]

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        raise NotImplementedError

    def _planting(self, training: Training, is_exact: bool, is_light: bool) -> Callable[[], Grow]:
        """Check the limits and code the table. Each thread then makes its own `Grow` function.

        `Grow` takes weights in `training.order`, a seed and a signal to stop. With `is_light`,
        these weights must be whole numbers that float32 can sum.
        """
        rows = training.table.shape[0]
        limits = self._limits(*training.table.shape, is_exact)
        least_share = real(self.min_weight_fraction_leaf, "min_weight_fraction_leaf", 0, 0.5, "[]")
        max_leaves = _or_unlimited(self.max_leaf_nodes, "max_leaf_nodes", 2)
        alpha = real(self.ccp_alpha, "ccp_alpha", 0)
        coded = encode(training.table, training.order)
        self.has_gaps_, self.smallest_steps_ = coded.has_gaps, coded.smallest_steps
        self.max_features_ = limits.max_features
        targets = training.targets[training.order]
        data, scale = training_data(coded, targets, training.classes, is_exact)
        is_light = is_light and limits.criterion != ENTROPY
        limits = limits._replace(
            max_depth=min(limits.max_depth, max_leaves - 1),
            min_gain=limits.min_gain / scale / scale,
            min_decrease=limits.min_decrease / scale / scale,
            tolerance=0.0 if is_light else _TIE,
            may_pack=is_light and data.outputs == 1,
        )

        def plant() -> Grow:
            grower = Grower(data, scale, rows, np.float32 if is_light else np.float64)

            def grow(weights: NDArray[Any], seed: int, stop: threading.Event | None) -> Tree:
                unit, own = 1.0, limits
                if not is_light:
                    unit = power_of_two_near(float(weights.max()))
                    weights = weights / unit
                if least_share or limits.min_decrease > 0:
                    total = float(weights.sum())
                    least = max(least_share * total * (1 - _TIE), limits.min_weight)
                    own = limits._replace(
                        min_weight=least, min_decrease=limits.min_decrease * total
                    )
                tree = grower.grow(weights, own, seed, stop)
                tree.weight_scale = unit
                return tree if stop and stop.is_set() else pruned(tree, max_leaves, alpha)

            return grow

        return plant

    def _limits(self, rows: int, columns: int, is_exact: bool) -> Limits:
        min_leaf = _count(self.min_samples_leaf, "min_samples_leaf", 1, rows, "()")
        min_split = _count(self.min_samples_split, "min_samples_split", 2, rows, "(]")
        decrease = real(self.min_impurity_decrease, "min_impurity_decrease", 0)
        return Limits(
            criterion=self._criteria[choice(self.criterion, "criterion", self._criteria)],
            is_exact=is_exact,
            max_features=self._columns_per_split(columns),
            max_depth=_or_unlimited(self.max_depth, "max_depth", 1),
            min_split=max(min_split, 2 * min_leaf),
            min_leaf=min_leaf,
            min_gain=-math.inf if self.min_gain is None else real(self.min_gain, "min_gain", 0),
            min_decrease=decrease or -math.inf,
        )

    def _columns_per_split(self, columns: int) -> int:
        wish = self.max_features
        if wish is None or isinstance(wish, str):
            counts = {"sqrt": math.isqrt(columns), "log2": int(math.log2(columns)), None: columns}
            return max(1, counts[choice(wish, "max_features", counts)])
        if isinstance(wish, Integral):
            return min(whole(wish, "max_features", 1), columns)
        return max(1, int(real(wish, "max_features", 0, 1, "(]") * columns))

    def _means(self, table: Table) -> NDArray[np.float64]:
        with self._within_n_jobs():
            means = self.trees_.sums(table)
        means /= len(self.trees_)
        means *= self.trees_.scale
        return means

    def _leaves(self, X: Any) -> NDArray[np.intp]:
        table = self._table(X)
        leaves = np.empty((table.shape[0], len(self.trees_)))
        with self._within_n_jobs():
            return self.trees_.walk(table, leaves, LEAVES).astype(np.intp)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        shapes = {np.shape(self.has_gaps_), np.shape(self.smallest_steps_)}
        require(
            shapes == {(self.n_features_in_,)} and self.smallest_steps_.min() > 0,
            "the model's columns",
        )


class CartClassifier(CartModel, Classifier):
    """Each leaf holds the classes' shares of its weight."""

    class_weight: Any
    _criteria = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}  # noqa: RUF012

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`, with shape (rows, classes)."""
        return self._means(self._table(X))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _predictions(self, table: Table) -> NDArray[Any]:
        return np.asarray(self.classes_[self._means(table).argmax(axis=1)])

    def _fixed_class_weight(self) -> Any:
        return self.class_weight

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        table = self._learn_table(X)
        learnt = learn_classes(y, table.shape[0], sample_weight, self._fixed_class_weight())
        (self.classes_, codes, weights), self.n_outputs_ = learnt, 1
        order = np.argsort(codes.astype(np.min_scalar_type(len(self.classes_))), kind="stable")
        return Training(table, codes, weights, len(self.classes_), order)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(np.shape(self.classes_) == (self.trees_.width,), "the model's classes")


class CartRegressor(CartModel, Regressor):
    """Each leaf holds the weighted mean of its targets."""

    _criteria = {"squared_error": VARIANCE}  # noqa: RUF012

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.n_outputs_ == self.trees_.width, "the model's outputs")

    def _predictions(self, table: Table) -> NDArray[Any]:
        means = self._means(table)
        return means[:, 0] if means.shape[1] == 1 else means

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        table = self._learn_table(X)
        rows = table.shape[0]
        targets = as_targets(y, rows).reshape(rows, -1)
        self.n_outputs_ = targets.shape[1]
        return Training(table, targets, as_weights(sample_weight, rows), 0, np.arange(rows))


def _or_unlimited(value: object, name: str, low: int) -> int:
    return _UNLIMITED if value is None else min(whole(value, name, low), _UNLIMITED)


def _count(value: object, name: str, low: int, rows: int, ends: str) -> int:
    """A whole number counts rows, and any other is a share of them."""
    if isinstance(value, Integral):
        return min(whole(value, name, low), _UNLIMITED)
    return max(low, math.ceil(real(value, name, 0, 1, ends) * rows))
