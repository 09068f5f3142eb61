"""What a fitted estimator holds: its network, saving it and checking it when it is loaded."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError
from pyml_array.checks import saved_array
from pyml_array.parameters import real, whole
from pyml_array.scaling import Scaling
from pyml_bp._placement import portable
from pyml_bp._trainer import ONE_EPOCH, Trainer
from pyml_bp.estimators.model import Model
from pyml_bp.estimators.settings import Settings
from pyml_bp.plan.job import Job
from pyml_opt.updates import Update

Regroup = Callable[[NDArray[Any]], Any]


class Fitted(Settings, Estimator):
    """A subclass shows the weights as attributes. The network that uses them is a cache."""

    out_activation_: str
    input_scaling_: Scaling | None
    n_outputs_: int
    seed_: int
    t_: int
    loss_curve_: list[float]
    n_iter_: int
    loss_: float
    best_loss_: float | None
    best_iter_: int | None
    best_validation_score_: float | None
    validation_scores_: list[float] | None
    validation_loss_curve_: list[float] | None

    _network: Model | None = None
    # partial_fit's optimizer: live in `_trainer`, or by name in `_paused` after a copy or a load.
    _trainer: Trainer | None = None
    _paused: dict[str, Any] | None = None

    def _outputs(self, inputs: Any, probabilities: bool = False) -> tuple[NDArray[Any], Regroup]:
        """Return a row for each target, and what gives results the form that the caller expects."""
        raise NotImplementedError

    def _is_current(self, network: Any) -> bool:
        """Return whether the attributes are the very arrays that `network` computes with."""
        raise NotImplementedError

    def _rebuilt_model(self, dropout: float) -> Model:
        """Return a network with a copy of the attributes, checked."""
        raise NotImplementedError

    def _show_weights(self, network: Any) -> None:
        raise NotImplementedError

    def _predicting(self, probabilities: bool) -> tuple[Model, Job]:
        network = self._model()
        self._check_scaling(self.input_scaling_, "input_scaling_", self.n_features_in_)
        is_softmax = probabilities and self.out_activation_ == "softmax"
        return network, network.graph.softmax if is_softmax else network.graph.predicting

    def _model(self, dropout: float | None = None) -> Model:
        """Return the network, built anew if the weights were replaced or `dropout` differs."""
        network = self._network
        if (
            network is None
            or not self._is_current(network)
            or dropout not in (None, network.dropout)
        ):
            network = self._rebuilt_model(dropout or 0.0)
            self._paused, self._trainer = self._optimizer_state(), None
            self._adopt(network)
        network.engine.place(self.device, self.precision)
        return network

    def _adopt(self, network: Model) -> None:
        self._network = network
        self._show_weights(network)

    def _resumed_trainer(self, network: Model, update: Update) -> Trainer:
        """Return the trainer that carries on where `partial_fit` left off, and can do `update`."""
        trainer = self._trainer
        if trainer is not None and trainer.can_switch_to(update):
            return trainer
        paused, trainer = self._optimizer_state(), self._new_trainer(network)
        if paused is not None and paused["slots"].keys() == (state := trainer.state()).keys():
            trainer.steps = whole(paused["steps"], "the optimizer's steps", 0)
            for name, slot in state.items():
                slot[:] = saved_array(paused["slots"][name], name, slot.shape)
        self._trainer, self._paused = trainer, None
        return trainer

    def _new_trainer(self, network: Model, epochs: int = 1) -> Trainer:
        graph = network.graph
        update = self._update(graph, self.learning_rate_init)
        return Trainer(
            network.engine,
            graph.weights,
            graph.costing,
            update,
            limits=ONE_EPOCH._replace(epochs=epochs),
        )

    def _optimizer_state(self) -> dict[str, Any] | None:
        if self._trainer is None:
            return self._paused
        return {"steps": self._trainer.steps, "slots": self._trainer.state()}

    def _forget(self) -> None:
        super()._forget()
        self._network = self._trainer = self._paused = None

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return state | {"_paused": self._optimizer_state()}

    def to_saved(self) -> dict[str, Any]:
        return portable(super().to_saved()) | {"optimizer": self._optimizer_state()}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        model = super().from_saved(saved)
        model._paused = saved["optimizer"]
        if model._paused is not None:
            network = model._model()
            model._resumed_trainer(network, model._update(network.graph, model.learning_rate_init))
        return model

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._model()
        self._check_scaling(self.input_scaling_, "input_scaling_", self.n_features_in_)
        whole(self.seed_, "seed_", 0, 2**32 - 1)
        whole(self.t_, "t_", 0)
        whole(self.n_iter_, "n_iter_", 0)
        for loss in (*self.loss_curve_, 0.0 if self.best_loss_ is None else self.best_loss_):
            real(loss, "each loss", -np.inf, ends="[]")

    @staticmethod
    def _check_scaling(scaling: object, name: str, columns: int) -> None:
        fits = isinstance(scaling, Scaling) and scaling.mean.shape == (columns,)
        if scaling is not None and not fits:
            raise InputError(f"{name} must be None or a scaling of {columns} columns")
