"""`fit` and `partial_fit`, as all estimators on a network share them."""

import math
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning, InputError
from pyml_array.errors import also_sklearn
from pyml_array.progress import progress
from pyml_array.shuffling import shuffle
from pyml_bp._trainer import Trainer
from pyml_bp.estimators.model import OUTPUT, Model
from pyml_bp.estimators.preparation import Preparing
from pyml_bp.estimators.rows import Rows
from pyml_bp.estimators.schedule import Schedule
from pyml_bp.estimators.searches import search
from pyml_bp.estimators.settings import SEARCHES
from pyml_bp.estimators.validation import Validation
from pyml_bp.plan.job import COST


class NetworkEstimator(Preparing):
    """Runs the epochs."""

    def _validation_score(self, rows: Rows, outputs: NDArray[Any]) -> float:
        raise NotImplementedError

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
        """Train for up to `max_iter` epochs. If that fails, the model stays as it was.

        Args:
            X: A row per instance, as an array, data frame or sparse matrix. For an RNN, sequences.
            y: The targets, with a value or a row per instance.
            sample_weight: How much each row counts. A row of weight 0 is left out.
            X_val: Rows for early stopping, which is then on, in place of a random part of `X`.
            y_val: Their targets.
            sample_weight_val: Their weights.
        """
        if X_val is None and (y_val is not None or sample_weight_val is not None):
            raise InputError("y_val and sample_weight_val need X_val")
        self._check_settings()
        with self._all_or_nothing():
            if not self.warm_start:
                self._forget()
            self._trainer = self._paused = None
            split = self.early_stopping and X_val is None
            training, validation = self._prepare(X, y, sample_weight, None, split, is_whole=True)
            if X_val is not None:
                validation = self._given_validation(X_val, y_val, sample_weight_val, training)
            converged = self._train(training, validation)
        if not converged and (self.learning_rate != "cosine" or self.solver in SEARCHES):
            limit = "max_iter" if self.n_iter_ >= self.max_iter else "max_fun"
            warnings.warn(
                f"Training stopped at {limit}={getattr(self, limit)}, before it had converged.",
                also_sklearn(ConvergenceWarning),
                stacklevel=2,
            )
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        self._check_settings()
        with self._all_or_nothing():
            if self.early_stopping or self.learning_rate == "cosine":
                raise InputError(
                    'partial_fit runs one epoch, so it has no early_stopping and no "cosine" rate'
                )
            if self.solver in SEARCHES:
                raise InputError(f"solver={self.solver!r} needs all rows, so it has no partial_fit")
            training, _ = self._prepare(X, y, sample_weight, classes, split=False, is_whole=False)
            network = self._model(self.dropout)
            rate = Schedule(self).rate(0, self.t_)
            update = self._update(network.graph, rate, training.mean_weight)
            trainer = self._resumed_trainer(network, update)
            trainer.adjust(update)
            steps = trainer.steps
            try:
                with network.engine.undoing(BaseException, *trainer.slots.values()):
                    self._epoch(trainer, network, training)
                    _require_finite(network, trainer)
            except BaseException:
                trainer.steps = steps
                raise
            self._note_loss(self.loss_)
            best = math.inf if self.best_loss_ is None else self.best_loss_
            self.n_iter_, self.best_loss_ = self.n_iter_ + 1, min(best, self.loss_)
        return self

    def _epoch(self, trainer: Trainer, network: Model, rows: Rows) -> None:
        batch = min(self._batch_rows(), len(rows.order))
        seed = (self.seed_ + self.t_) % 2**32  # a warm start must not repeat its dropout masks
        if self.shuffle and batch < len(rows.order):
            shuffle(rows.order, seed << 31 | trainer.steps % 2**31)
        cost, _ = trainer.run(rows.feeds, rows.order, batch, seed)
        if self.out_activation_ == "identity":
            cost /= self.n_outputs_
        squares = network.sum_of_squares() if self.alpha else 0.0
        batches_per_row = math.ceil(len(rows.order) / batch) / len(rows.order)
        self.loss_ = cost + self.alpha / rows.mean_weight / 2 * squares * batches_per_row
        self.t_ += len(rows.order)

    def _note_loss(self, loss: float) -> None:
        self.loss_ = loss
        self.loss_curve_.append(loss)
        if self.verbose:
            print(f"Iteration {len(self.loss_curve_)}, loss = {loss:.8f}")

    def _train(self, training: Rows, held_out: Rows | None) -> bool:
        """Run the iterations, and return whether training converged."""
        network, schedule = self._model(self.dropout), Schedule(self)
        validation = Validation(network.engine, self.scoring)
        self.loss_curve_, self.n_iter_ = list(self.loss_curve_), 0  # a failure leaves the old list

        def conclude(loss: float) -> bool:
            """Note an iteration, and return whether there has been no progress for long."""
            self._note_loss(loss)
            self.n_iter_ += 1
            advance(1)
            if held_out is not None:
                return schedule.has_converged(*validation.note(*self._validate(network, held_out)))
            return self.solver not in SEARCHES and schedule.has_converged(loss)

        def conclude_search(cost: float) -> bool:
            if self.out_activation_ == "identity" and self.n_outputs_ > 1:  # report as epochs do
                mass = training.mean_weight * len(training.order)
                penalty = self.alpha / mass / 2 * network.sum_of_squares()
                cost = penalty + (cost - penalty) / self.n_outputs_
            return conclude(cost)

        with (
            network.engine.undoing(BaseException) if self.t_ else nullcontext(),  # else it is new
            progress(self.max_iter, "training", "epoch") as advance,
        ):
            if self.solver in SEARCHES:
                converged = search(self, network, training, conclude_search)
                self.t_ += self.n_iter_ * len(training.order)
            else:
                converged = self._descend(network, training, schedule, conclude)
            validation.restore_best()
        self.best_iter_, self.best_validation_score_ = (
            validation.best_iteration,
            validation.best_score,
        )
        self.best_loss_ = min(self.loss_curve_) if held_out is None else None
        self.validation_scores_ = validation.scores or None
        self.validation_loss_curve_ = validation.losses or None
        return converged

    def _descend(
        self, network: Model, rows: Rows, schedule: Schedule, conclude: Callable[[float], bool]
    ) -> bool:
        trainer, rate = self._new_trainer(network, self.max_iter), math.nan
        for epoch in range(self.max_iter):
            previous_rate, rate = rate, schedule.rate(epoch, self.t_)
            if rate != previous_rate:
                trainer.adjust(self._update(network.graph, rate, rows.mean_weight))
            self._epoch(trainer, network, rows)
            if converged := conclude(self.loss_):
                break
        _require_finite(network, trainer)
        return converged

    def _validate(self, network: Model, rows: Rows) -> tuple[float, float]:
        engine, count = network.engine, len(rows.order)
        gpu = engine.gpu_for(rows.feeds.demand(count, count))
        results = engine.evaluate(network.graph.validating, rows.feeds, rows.order, gpu)
        with np.errstate(all="ignore"):
            score = self._validation_score(rows, results[OUTPUT])
            loss = float(results[COST].mean(dtype=np.float64))
        if not math.isfinite(score + loss):
            raise InputError(
                "the validation loss overflows: lower learning_rate_init, or look for a huge "
                "value among the validation rows"
            )
        if self.verbose:
            print(f"Validation score: {score:f}")
        return score, loss


def _require_finite(network: Model, trainer: Trainer) -> None:
    if not network.engine.is_finite():  # no cost has seen the last step
        raise trainer.update.diverged(trainer.steps)
