"""Classification and regression trees with exact splits."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel
from pyml_array.memory import require_memory
from pyml_array.parameters import generator
from pyml_array.registry import register
from pyml_array.schema import require
from pyml_trees._cart_model import CartClassifier, CartModel, CartRegressor
from pyml_trees._ensemble import Trees
from pyml_trees._model import Bunch
from pyml_trees._pruning import weakest_links
from pyml_trees._text import export_text
from pyml_trees._tree import WEIGHT, Indices, Tree


class DecisionTree(CartModel):
    """A single tree."""

    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on a data frame, an array or a sparse matrix. NaN is a missing value."""
        with self._all_or_nothing():
            self._forget()
            training = self._training(X, y, sample_weight)
            seed = int(generator(self.random_state).integers(2**63))
            weights = np.ones(len(training.order)) if training.weights is None else training.weights
            grow = self._planting(training, is_exact=True, is_light=False)()
            self.trees_ = Trees([grow(weights[training.order], seed, None)])
        return self

    @property
    def tree_(self) -> Tree:
        """The nodes, as arrays."""
        self._require_fitted()
        return self.trees_[0]

    def get_depth(self) -> int:
        """Return the number of splits on the longest path."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self.tree_.n_leaves

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the node in which each row ends."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """Return a sparse 0/1 matrix of the nodes that each row passes, of shape (rows, nodes)."""
        from scipy.sparse import csr_array

        tree, nodes = self.tree_, self.apply(X)
        starts = np.concatenate([[0], np.cumsum(tree.depths[nodes] + 1)])
        require_memory(16 * starts[-1], "listing the paths", "Give fewer rows at a time.")
        passed = np.empty(starts[-1], np.int64)
        _trace_back(tree.children_left, np.ascontiguousarray(nodes), starts, passed)
        return csr_array((np.ones_like(passed), passed, starts), (len(starts) - 1, tree.node_count))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree. Return the `ccp_alphas` at which it shrinks, and its `impurities` then."""
        tree = copy.copy(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        alphas, added = weakest_links(tree)
        steps = np.flatnonzero(~np.isnan(added))
        steps = steps[np.argsort(alphas[steps], kind="stable")]
        shares = tree.stats[tree.is_leaf, WEIGHT] / tree.stats[0, WEIGHT]
        impurities = np.cumsum([shares @ tree.impurity[tree.is_leaf], *added[steps]])
        return Bunch(ccp_alphas=np.append(0.0, alphas[steps]), impurities=impurities)

    def __str__(self) -> str:
        return export_text(self) if hasattr(self, "trees_") else repr(self)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(len(self.trees_) == 1, "the tree")


@kernel
def _trace_back(left: Indices, leaves: Indices, starts: Indices, passed: Indices) -> None:
    parents = np.empty(len(left), np.int64)
    parents[0] = 0
    for node in range(len(left)):
        if left[node] >= 0:
            parents[left[node]] = parents[left[node] + 1] = node
    for row in range(len(leaves)):
        node = leaves[row]
        for place in range(starts[row + 1] - 1, starts[row] - 1, -1):
            passed[place], node = node, parents[node]


@register("trees.DecisionTreeClassifier")
class DecisionTreeClassifier(DecisionTree, CartClassifier):
    """A CART classifier, with scikit-learn's parameters. Printing it shows its rules.

    >>> print(DecisionTreeClassifier().fit([[1], [2], [6]], ["low", "low", "high"]))
    if x0 <= 4: low (2 rows)
    else: high (1 row)

    Args:
        criterion: "gini" or "entropy", which is in bits.
        min_gain: Split only where the node's own impurity falls by more than this.
            `min_impurity_decrease` weighs that fall by the node's share of all rows.
        categorical_features: Columns whose numbers are only names: their names or positions, or
            a mask. A frame's text and category columns are categories in any case.
        random_state: It matters only with `max_features`. Equal gains go to the first column.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_gain: float | None = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
        class_weight: Any = None,
    ) -> None:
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


@register("trees.DecisionTreeRegressor")
class DecisionTreeRegressor(DecisionTree, CartRegressor):
    """A CART regressor for one or more outputs. See `DecisionTreeClassifier`."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        min_gain: float | None = None,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        random_state: Any = None,
    ) -> None:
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
