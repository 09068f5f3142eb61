"""What trees, forests and boosting share: reading tables, and saying which columns matter."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import scores
from pyml_array.checks import as_weights
from pyml_array.errors import InputError
from pyml_array.estimator import Classifier, Estimator
from pyml_array.parameters import generator, whole
from pyml_array.schema import (
    Schema,
    array_columns,
    is_frame,
    mixed_columns,
    require,
)
from pyml_array.targets import as_labels, as_targets
from pyml_array.threads import limited_to
from pyml_trees._ensemble import Trees
from pyml_trees._nodes import FLAG_BITS, MOST_COLUMNS, MOST_ROWS
from pyml_trees._table import Table
from pyml_trees._tree import Tree


class Bunch(dict[str, NDArray[np.float64]]):
    """Arrays by name, which are also attributes."""

    def __getattr__(self, name: str) -> NDArray[np.float64]:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class TreeModel(Estimator):
    """A model made of trees.

    Attributes:
        schema_: If any column holds categories or dates, how they are numbered; else None.
    """

    takes_columns = True  # tells pyml-easy not to scale or one-hot encode for it
    _takes_gaps = True
    categorical_features: Any
    trees_: Trees
    schema_: Schema | None

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class or the predicted number of each row."""
        return self._predictions(self._table(X))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of what all splits gained on the training rows."""
        self._require_fitted()
        gains = sum(self._tree_importances(tree) for tree in self.trees_)
        return shares_of(np.asarray(gains))

    def permutation_importance(
        self,
        X: Any,
        y: Any,
        *,
        n_repeats: int = 5,
        sample_weight: Any = None,
        random_state: Any = None,
    ) -> Bunch:
        """Return how much accuracy or R² is lost when each column in turn is shuffled.

        Give it rows that the model has not seen. Unlike `feature_importances_`, it then gives
        nothing to a column that only helped to fit noise. The result has `importances`, of shape
        (columns, repeats), `importances_mean` and `importances_std`.
        """
        table, rng = self._table(X), generator(random_state)
        rows, classifies = table.shape[0], isinstance(self, Classifier)
        truth, weights = (
            (as_labels if classifies else as_targets)(y, rows),
            as_weights(sample_weight, rows),
        )
        measure = scores.accuracy if classifies else scores.r_squared
        losses = np.zeros((table.shape[1], whole(n_repeats, "n_repeats", 1, 10_000)))
        usual = measure(truth, self._predictions(table), weights)
        matrix = table.matrix.tocsc(copy=True) if table.is_sparse else table.matrix.copy()
        for column in self.trees_.used_columns:
            if table.is_sparse:
                cells = matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]
            else:
                cells = matrix[:, column]
            original = cells.copy()
            for repeat in range(losses.shape[1]):
                order = rng.permutation(rows)
                cells[:] = order[original] if table.is_sparse else original[order]
                shuffled = replace(table, matrix=matrix.tocsr() if table.is_sparse else matrix)
                losses[column, repeat] = usual - measure(
                    truth, self._predictions(shuffled), weights
                )
            cells[:] = original
        return Bunch(
            importances=losses,
            importances_mean=losses.mean(axis=1),
            importances_std=losses.std(axis=1),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trees_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _predictions(self, table: Table) -> NDArray[Any]:
        raise NotImplementedError

    def _tree_importances(self, tree: Tree) -> NDArray[np.float64]:
        splits = ~tree.is_leaf
        columns = tree.nodes["test"][splits] >> FLAG_BITS
        return np.bincount(columns, tree.gains()[splits], self.n_features_in_).astype(np.float64)

    def _within_n_jobs(self) -> AbstractContextManager[None]:
        return limited_to(getattr(self, "n_jobs", None))

    def _learn_table(self, X: Any) -> Table:
        """Check training input, and remember its columns."""
        self.schema_ = None
        if (columns := mixed_columns(X, self.categorical_features)) is not None:
            self.schema_, self.n_features_in_ = Schema.learn(columns, raw_only=True), len(columns)
            if is_frame(X):
                self.feature_names_in_ = np.array(list(self.schema_.kinds), dtype=object)
            table = self._coded(self.schema_, columns)
        else:
            table = Table.of_numbers(self._learn_columns(X))
        if table.shape[0] > MOST_ROWS or table.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"X has shape {table.shape}, and trees take up to {MOST_ROWS:,} rows and "
                f"{MOST_COLUMNS:,} columns"
            )
        return table

    def _table(self, X: Any, name: str = "X") -> Table:
        """Check later input. Frames are matched by name, if the training table was one."""
        self._require_fitted()
        schema = self.schema_
        if schema is None:
            return Table.of_numbers(self._known_columns(X, name))
        if is_frame(X) and hasattr(self, "feature_names_in_"):
            columns = schema.read(X)
        else:
            columns = array_columns(X, schema.kinds, name)
            schema.warn_of_unseen(columns)
        if not len(columns[0].values):
            raise InputError(f"{name} has no rows")
        return self._coded(schema, columns)

    def _coded(self, schema: Schema, columns: Any) -> Table:
        return Table(schema.raw(columns), schema.is_category)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        columns, trees = self.n_features_in_, self.trees_
        require(isinstance(trees, Trees) and isinstance(self.schema_, Schema | None), "the model")
        kinds = list(self.schema_.kinds.values()) if self.schema_ else ["number"] * columns
        require(len(kinds) == columns > trees.used_columns.max(initial=0), "the model's columns")
        is_category = np.equal(kinds, "category")
        for tree in trees:
            splits = tree.nodes["test"][~tree.is_leaf] >> FLAG_BITS
            agree = is_category[splits] == tree.is_categorical[~tree.is_leaf]
            require(bool(agree.all()), "the model's columns")


def shares_of(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return `amounts` over their sum, unless that is 0."""
    return np.asarray(amounts / (amounts.sum() or 1))
