"""What a fitted MLP holds: predicting from it, saving it and checking it when it is loaded."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError
from pyml_array.parameters import float_type, real, whole
from pyml_array.scaling import Scaling
from pyml_bp._mlp.perceptron import OUTPUT, Arrays, Perceptron, X
from pyml_bp._mlp.settings import Settings
from pyml_bp._trainer import Trainer


class FittedMLP(Settings, Estimator):
    """The weights are plain attributes. The network that computes with them is a cache."""

    coefs_: Arrays
    intercepts_: Arrays
    activation_: str
    out_activation_: str
    input_scaling_: Scaling | None
    n_outputs_: int
    n_layers_: int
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

    _network: Perceptron | None = None
    # partial_fit's optimizer: live in `_trainer`, or by layer in `_paused` after a copy or a load.
    _trainer: Trainer | None = None
    _paused: dict[str, Any] | None = None

    def _outputs(self, inputs: Any, probabilities: bool = False) -> NDArray[Any]:
        features = self._known_columns(inputs)
        network = self._perceptron()
        self._check_scaling(self.input_scaling_, "input_scaling_", self.n_features_in_)
        is_softmax = probabilities and self.out_activation_ == "softmax"
        job = network.graph.softmax if is_softmax else network.graph.predicting
        return network.engine.forward(job, {X: (features, self.input_scaling_)})[OUTPUT]

    def _perceptron(self, dropout: float | None = None) -> Perceptron:
        """Return the network, built anew if the weights were replaced or `dropout` differs."""
        network = self._network
        current = network is not None and network.owns(self.coefs_, self.intercepts_)
        if network is None or not current or dropout not in (None, network.dropout):
            kinds = self.activation_, self.out_activation_
            network = Perceptron.holding(self.coefs_, self.intercepts_, *kinds, dropout or 0.0)
            ends = len(network.coefs[0]), len(network.intercepts[-1])
            if ends != (self.n_features_in_, self.n_outputs_):
                raise InputError(
                    f"coefs_ lead from {ends[0]} inputs to {ends[1]} outputs, but the model has "
                    f"{self.n_features_in_} and {self.n_outputs_}"
                )
            self._paused, self._trainer = self._optimizer_state(), None
            self._adopt(network)
        return network

    def _adopt(self, network: Perceptron) -> None:
        self._network = network
        self.coefs_, self.intercepts_ = list(network.coefs), list(network.intercepts)

    def _resumed_trainer(self, network: Perceptron) -> Trainer:
        """Return the trainer that carries on where `partial_fit` left off."""
        update, trainer = self._update(network.graph, self.learning_rate_init), self._trainer
        if trainer is not None and trainer.can_switch_to(update):
            return trainer
        paused, trainer = self._optimizer_state(), self._new_trainer(network)
        if paused is not None and set(paused["slots"]) == set(trainer.slots):
            trainer.steps = whole(paused["steps"], "the optimizer's steps", 0)
            for name, slot in trainer.slots.items():
                network.assign(slot, *paused["slots"][name])
        self._trainer, self._paused = trainer, None
        return trainer

    def _new_trainer(self, network: Perceptron) -> Trainer:
        graph = network.graph
        update = self._update(graph, self.learning_rate_init)
        return Trainer(network.engine, graph.weights, graph.costing, update)

    def _optimizer_state(self) -> dict[str, Any] | None:
        if self._trainer is None or self._network is None:
            return self._paused
        trainer, split = self._trainer, self._network.split
        return {"steps": trainer.steps, "slots": {n: split(s) for n, s in trainer.slots.items()}}

    def _forget(self) -> None:
        super()._forget()
        self._network = self._trainer = self._paused = None

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return state | {"_paused": self._optimizer_state()}

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        saved["parameters"]["dtype"] = float_type(self.dtype).name
        return saved | {"optimizer": self._optimizer_state()}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        model = super().from_saved(saved)
        model._paused = saved["optimizer"]
        if model._paused is not None:
            model._resumed_trainer(model._perceptron())
        return model

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._perceptron()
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
