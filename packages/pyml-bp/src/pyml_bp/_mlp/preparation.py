"""From the arguments of `fit` to a network and the rows that it trains on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_weights
from pyml_array.features import Features
from pyml_array.folds import holdout
from pyml_array.parameters import float_type, generator
from pyml_array.scaling import Scaling
from pyml_bp._feeds import Feed, unscaled, whole_feed
from pyml_bp._mlp import perceptron
from pyml_bp._mlp.fitted import FittedMLP
from pyml_bp._mlp.perceptron import TARGET, Perceptron
from pyml_bp._mlp.rows import Rows, Weights, distinct_rows, rows_that_count
from pyml_bp._trainer import VECTORS_FOR_TRAINING

_FEW_ROWS = 200
_SETTLED_AFTER = 1000  # rows trained on


class PreparingMLP(FittedMLP):
    """Checks, splits and scales the data. A subclass says what the targets mean."""

    def _checked_targets(self, y: Any, rows: int, name: str) -> NDArray[Any]:
        raise NotImplementedError

    def _learn_targets(self, y: NDArray[Any], classes: Any) -> None:
        """Set `n_outputs_`, `out_activation_` and whatever else `_encoded` needs."""
        raise NotImplementedError

    def _encoded(self, y: NDArray[Any], name: str) -> NDArray[Any]:
        """Return checked targets as numbers, shape (rows, columns)."""
        raise NotImplementedError

    def _learn_target_scaling(self, targets: NDArray[Any], weights: Weights) -> Scaling | None:
        return None

    def _strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        return None

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, split: bool, is_whole: bool
    ) -> tuple[Rows, Rows | None]:
        """Check the data, start the network if it is new, and learn the scaling."""
        is_new = not hasattr(self, "coefs_")
        features = self._learn_columns(X) if is_new else self._known_columns(X)
        count = features.shape[0]
        y, weights = self._checked_targets(y, count, "y"), as_weights(sample_weight, count)
        if is_new:
            self._learn_targets(y, classes)
            self._start()
        else:
            self._require_same_layers()
        targets = self._encoded(y, "y")
        order, held_out = rows_that_count(weights, count), None
        if split:
            order, held_out = self._split(order, self._strata(targets))
        own_weights = weights
        is_one_batch = len(order) <= min(self._batch_rows(), _FEW_ROWS)
        if is_whole and is_one_batch and count <= features.block_rows:
            table = np.hstack([features.block(0, count), targets])
            order, weights = distinct_rows(table, order, weights)
        seen = weights
        if held_out is not None:  # validation rows play no part in the scaling
            seen = np.ones(count) if weights is None else weights.copy()
            seen[held_out] = 0
        if self.input_scaling_ is not None or (is_new and self.standardize in (True, "inputs")):
            self.input_scaling_ = self._extended(self.input_scaling_, features, seen)
        feeds = self._feeds(features, targets, self._learn_target_scaling(targets, seen))
        validation = None if held_out is None else Rows(feeds, held_out, own_weights)
        return Rows(feeds, order, weights), validation

    def _given_validation(self, X: Any, y: Any, sample_weight: Any, training: Rows) -> Rows:
        features = self._known_columns(X, "X_val")
        targets = self._encoded(self._checked_targets(y, features.shape[0], "y_val"), "y_val")
        weights = as_weights(sample_weight, len(targets), "sample_weight_val")
        feeds = self._feeds(features, targets, training.feeds[TARGET].scaling)
        return Rows(feeds, rows_that_count(weights, len(targets)), weights)

    def _start(self) -> None:
        rng = generator(self.random_state)
        sizes = [self.n_features_in_, *self._hidden_sizes(), self.n_outputs_]
        kinds = self.activation, self.out_activation_
        network = Perceptron(sizes, *kinds, self.dropout, float_type(self.dtype))
        network.engine.require_room(VECTORS_FOR_TRAINING, len(network.engine.vector))
        network.randomize(rng)
        self._adopt(network)
        self.activation_, self.n_layers_, self.input_scaling_ = self.activation, len(sizes), None
        self.seed_, self.t_, self.n_iter_, self.loss_curve_ = int(rng.integers(2**32)), 0, 0, []
        self.best_loss_ = self.best_iter_ = self.best_validation_score_ = None
        self.validation_scores_ = self.validation_loss_curve_ = None

    def _require_same_layers(self) -> None:
        sizes = [len(bias) for bias in self._perceptron().intercepts[:-1]]
        if (sizes, self.activation_) != (self._hidden_sizes(), self.activation):
            raise InputError(
                f"training can go on only with hidden_layer_sizes={tuple(sizes)} and activation="
                f"{self.activation_!r}. To change them, call fit without warm_start"
            )

    def _split(
        self, order: NDArray[np.int64], strata: NDArray[Any] | None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        if len(order) < 2 or not self.validation_fraction:
            raise InputError(
                "early_stopping needs validation_fraction above 0 and at least 2 rows, got "
                f"{self.validation_fraction} and {len(order)} sample(s)"
            )
        rng, strata = np.random.default_rng(self.seed_), None if strata is None else strata[order]
        kept, held_out = holdout(len(order), self.validation_fraction, rng, strata=strata)
        return order[kept], order[held_out]

    def _feeds(
        self, features: Features, targets: NDArray[Any], target_scaling: Scaling | None
    ) -> dict[str, Feed]:
        self._check_scaling(self.input_scaling_, "input_scaling_", features.shape[1])
        inputs = whole_feed(features, self.input_scaling_, self._perceptron().engine.dtype)
        target_feed = Feed(targets, len(targets), target_scaling or unscaled(targets.shape[1]))
        return {perceptron.X: inputs, TARGET: target_feed}

    def _extended(self, known: Scaling | None, features: Features, weights: Weights) -> Scaling:
        """Return the scaling to train with, given these further rows."""
        if known is None:
            return Scaling.of(features, weights)
        # Once settled, another scaling would change what the trained weights mean.
        is_settled = self.t_ >= _SETTLED_AFTER
        if is_settled and known.varies.all():
            return known
        further = Scaling.of(features, weights, known.centred)
        return known.completed(further) if is_settled else known.merged(further)
