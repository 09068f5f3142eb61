"""From the arguments of `fit` to a network and the rows that it trains on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_weights
from pyml_array.features import Features
from pyml_array.folds import holdout
from pyml_array.parameters import generator
from pyml_array.scaling import Scaling
from pyml_bp._feeds import Feed, Feeds, unscaled, whole_feed
from pyml_bp._trainer import VECTORS_FOR_TRAINING
from pyml_bp.estimators import model
from pyml_bp.estimators.fitted import Fitted
from pyml_bp.estimators.model import TARGET, Model
from pyml_bp.estimators.rows import Rows, Weights, distinct_rows, repeated, rows_that_count

_FEW_ROWS = 200
_SETTLED_AFTER = 1000  # rows trained on


@dataclass(frozen=True)
class Samples:
    """Checked data. If there are `lengths`, each sample is so many rows of `features`.

    Attributes:
        y: A target for each sample, or for each row.
    """

    features: Features
    y: NDArray[Any]
    lengths: NDArray[np.int64] | None = None

    @property
    def count(self) -> int:
        return self.features.shape[0] if self.lengths is None else len(self.lengths)


class Preparing(Fitted):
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

    def _new_model(self, rng: np.random.Generator) -> Model:
        raise NotImplementedError

    def _require_same_layers(self) -> None:
        raise NotImplementedError

    def _samples(self, X: Any, y: Any, is_new: bool, suffix: str) -> Samples:
        """Check the data, as the arguments whose names end in `suffix`."""
        features = self._learn_columns(X) if is_new else self._known_columns(X, f"X{suffix}")
        return Samples(features, self._checked_targets(y, features.shape[0], f"y{suffix}"))

    def _together(self, samples: Samples, feeds: dict[str, Feed]) -> Feeds:
        return Feeds(feeds)

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, split: bool, is_whole: bool
    ) -> tuple[Rows, Rows | None]:
        """Check the data, start the network if it is new, and learn the scaling."""
        is_new = not hasattr(self, "seed_")
        samples = self._samples(X, y, is_new, "")
        features, count = samples.features, samples.count
        weights = as_weights(sample_weight, count)
        if is_new:
            self._learn_targets(samples.y, classes)
            self._start()
        else:
            self._require_same_layers()
        targets = self._encoded(samples.y, "y")
        order, held_out = rows_that_count(weights, count), None
        if split:
            order, held_out = self._split(
                order, self._strata(targets) if len(targets) == count else None
            )
        own_weights = weights
        is_one_batch = len(order) <= min(self._batch_rows(), _FEW_ROWS)
        if is_whole and is_one_batch and samples.lengths is None and count <= features.block_rows:
            table = np.hstack([features.block(0, count), targets], dtype=np.float64)
            order, weights = distinct_rows(table, order, weights)
        seen = weights
        if held_out is not None:  # validation rows play no part in the scaling
            seen = np.ones(count) if weights is None else weights.copy()
            seen[held_out] = 0
        if self.input_scaling_ is not None or (is_new and self.standardize in (True, "inputs")):
            self.input_scaling_ = self._extended(
                self.input_scaling_, features, repeated(seen, samples.lengths)
            )
        seen = seen if len(targets) == count else repeated(seen, samples.lengths)
        feeds = self._feeds(samples, targets, self._learn_target_scaling(targets, seen))
        validation = None if held_out is None else Rows(feeds, held_out, own_weights)
        return Rows(feeds, order, weights), validation

    def _given_validation(self, X: Any, y: Any, sample_weight: Any, training: Rows) -> Rows:
        samples = self._samples(X, y, False, "_val")
        targets = self._encoded(samples.y, "y_val")
        weights = as_weights(sample_weight, samples.count, "sample_weight_val")
        feeds = self._feeds(samples, targets, training.feeds[TARGET].scaling)
        return Rows(feeds, rows_that_count(weights, samples.count), weights)

    @staticmethod
    def _require_room(network: Model) -> None:
        network.engine.require_room(VECTORS_FOR_TRAINING, len(network.engine.vector))

    def _start(self) -> None:
        rng = generator(self.random_state)
        self._adopt(self._new_model(rng))
        self.input_scaling_ = None
        self.seed_, self.t_, self.n_iter_, self.loss_curve_ = int(rng.integers(2**32)), 0, 0, []
        self.best_loss_ = self.best_iter_ = self.best_validation_score_ = None
        self.validation_scores_ = self.validation_loss_curve_ = None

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
        self, samples: Samples, targets: NDArray[Any], target_scaling: Scaling | None
    ) -> Feeds:
        features = samples.features
        self._check_scaling(self.input_scaling_, "input_scaling_", features.shape[1])
        inputs = whole_feed(features, self.input_scaling_, self._model().engine.dtype)
        target_feed = Feed(targets, len(targets), target_scaling or unscaled(targets.shape[1]))
        return self._together(samples, {model.X: inputs, TARGET: target_feed})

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
