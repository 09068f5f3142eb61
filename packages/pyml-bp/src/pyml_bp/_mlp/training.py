"""`fit` and `partial_fit`, as both MLP estimators share them."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning, InputError
from pyml_array.errors import also_sklearn
from pyml_array.progress import progress
from pyml_bp._mlp.perceptron import OUTPUT, Perceptron
from pyml_bp._mlp.preparation import PreparingMLP
from pyml_bp._mlp.rows import Rows
from pyml_bp._mlp.schedule import Schedule
from pyml_bp._trainer import Trainer
from pyml_bp.plan.lowering import COST


class BaseMLP(PreparingMLP):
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
            X: An array, data frame or sparse matrix with a row per instance.
            y: The targets, with a value or a row per instance.
            sample_weight: How much each row counts. A row of weight 0 is left out.
            X_val: Rows for early stopping, which is then on, in place of a random part of `X`.
            y_val: Their targets.
            sample_weight_val: Their weights.
        """
        if X_val is None and (y_val is not None or sample_weight_val is not None):
            raise InputError("y_val and sample_weight_val need X_val")
        with self._all_or_nothing():
            if not self.warm_start:
                self._forget()
            self._trainer = self._paused = None
            split = self.early_stopping and X_val is None
            training, validation = self._prepare(X, y, sample_weight, None, split, is_whole=True)
            if X_val is not None:
                validation = self._given_validation(X_val, y_val, sample_weight_val, training)
            converged = self._train(training, validation)
        if not converged and self.learning_rate != "cosine":
            warnings.warn(
                f"Training stopped at max_iter={self.max_iter} epochs, before it had converged.",
                also_sklearn(ConvergenceWarning),
                stacklevel=2,
            )
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        with self._all_or_nothing():
            if self.early_stopping or self.learning_rate == "cosine":
                raise InputError(
                    'partial_fit runs one epoch, so it has no early_stopping and no "cosine" rate'
                )
            training, _ = self._prepare(X, y, sample_weight, classes, split=False, is_whole=False)
            network = self._perceptron(self.dropout)
            trainer = self._resumed_trainer(network)
            self._set_rate(trainer, training, Schedule(self).rate(0, self.t_))
            with trainer.undoing(BaseException):
                self._epoch(trainer, network, training)
            self.loss_curve_.append(self.loss_)
            best = math.inf if self.best_loss_ is None else self.best_loss_
            self.n_iter_, self.best_loss_ = self.n_iter_ + 1, min(best, self.loss_)
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        self._check_settings()
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    def _set_rate(self, trainer: Trainer, rows: Rows, rate: float) -> None:
        optimizer = self._optimizer().with_settings({"learning_rate": rate})
        trainer.adjust(optimizer, self.alpha / rows.mean_weight)

    def _epoch(self, trainer: Trainer, network: Perceptron, rows: Rows) -> None:
        batch = min(self._batch_rows(), len(rows.order))
        seed = (self.seed_ + self.t_) % 2**32  # a warm start must not repeat its dropout masks
        cost = trainer.epoch(rows.feeds, rows.order, batch, seed, self.shuffle)
        if self.out_activation_ == "identity":
            cost /= self.n_outputs_
        squares = network.sum_of_squares() if self.alpha else 0.0
        batches_per_row = math.ceil(len(rows.order) / batch) / len(rows.order)
        self.loss_ = cost + self.alpha / rows.mean_weight / 2 * squares * batches_per_row
        self.t_ += len(rows.order)
        if self.verbose:
            print(f"Iteration {len(self.loss_curve_) + 1}, loss = {self.loss_:.8f}")

    def _train(self, training: Rows, validation: Rows | None) -> bool:
        """Run the epochs, and return whether training converged."""
        network, schedule, rate = self._perceptron(self.dropout), Schedule(self), math.nan
        trainer = Trainer(network.engine, network.graph.loss, self._optimizer())
        self.loss_curve_ = list(self.loss_curve_)  # a failure must leave the old list alone
        scores: list[float] = []
        losses: list[float] = []
        best, best_weights = (math.inf, math.inf), network.engine.vector
        self.best_iter_ = self.best_validation_score_ = None
        with (
            trainer.undoing(BaseException),
            progress(self.max_iter, "training", "epoch") as advance,
        ):
            for epoch in range(self.max_iter):
                previous_rate, rate = rate, schedule.rate(epoch, self.t_)
                if rate != previous_rate:
                    self._set_rate(trainer, training, rate)
                self._epoch(trainer, network, training)
                self.loss_curve_.append(self.loss_)
                self.n_iter_ = epoch + 1
                errors: tuple[float, ...] = (self.loss_,)
                if validation is not None:
                    score, loss = self._validate(network, validation)
                    scores.append(score)
                    losses.append(loss)
                    errors = (-score, loss) if self.scoring == "score" else (loss,)
                    if errors < best:
                        best, best_weights = (errors[0], loss), network.engine.vector.copy()
                        self.best_iter_, self.best_validation_score_ = epoch + 1, score
                advance(1)
                if converged := schedule.has_converged(*errors):
                    break
            if validation is not None:
                network.engine.vector[:] = best_weights
        self.best_loss_ = min(self.loss_curve_) if validation is None else None
        self.validation_scores_, self.validation_loss_curve_ = scores or None, losses or None
        return converged

    def _validate(self, network: Perceptron, rows: Rows) -> tuple[float, float]:
        results = network.engine.evaluate(network.graph.validating, rows.feeds, rows.order)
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
