"""What makes an estimator on a network a multi-layer perceptron."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.cuda.arrays import placed_like
from pyml_array.parameters import choice, float_type, whole
from pyml_bp._mlp.perceptron import ACTIVATIONS, Arrays, Perceptron
from pyml_bp.estimators.fitted import Regroup
from pyml_bp.estimators.model import OUTPUT, X
from pyml_bp.estimators.training import NetworkEstimator
from pyml_bp.lumps._base import MAX_SIZE


class _Learnt(NetworkEstimator):
    coefs_: Arrays
    intercepts_: Arrays
    activation_: str
    n_layers_: int


@dataclass(repr=False, eq=False)
class MLP(_Learnt):
    """The weights are plain attributes. The network that computes with them is a cache."""

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"

    def _check_settings(self) -> None:
        self._hidden_sizes()
        choice(self.activation, "activation", ACTIVATIONS)
        super()._check_settings()

    def _hidden_sizes(self) -> list[int]:
        given: Any = self.hidden_layer_sizes
        given = given.tolist() if isinstance(given, np.ndarray) else given
        sizes = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        return [whole(size, "each of hidden_layer_sizes", 1, MAX_SIZE) for size in sizes]

    def _outputs(self, inputs: Any, probabilities: bool = False) -> tuple[NDArray[Any], Regroup]:
        features = self._known_columns(inputs)
        network, job = self._predicting(probabilities)
        outputs = network.engine.forward(job, {X: (features, self.input_scaling_)})[OUTPUT]
        return outputs, partial(placed_like, inputs)

    def _new_model(self, rng: np.random.Generator) -> Perceptron:
        sizes = [self.n_features_in_, *self._hidden_sizes(), self.n_outputs_]
        kinds = self.activation, self.out_activation_
        network = Perceptron(sizes, *kinds, self.dropout, float_type(self.dtype))
        self._require_room(network)
        network.randomize(rng)
        self.activation_, self.n_layers_ = self.activation, len(sizes)
        return network

    def _is_current(self, network: Any) -> bool:
        return bool(network.owns(self.coefs_, self.intercepts_))

    def _rebuilt_model(self, dropout: float) -> Perceptron:
        kinds = self.activation_, self.out_activation_
        network = Perceptron.holding(self.coefs_, self.intercepts_, *kinds, dropout)
        ends = len(network.coefs[0]), len(network.intercepts[-1])
        if ends != (self.n_features_in_, self.n_outputs_):
            raise InputError(
                f"coefs_ lead from {ends[0]} inputs to {ends[1]} outputs, but the model has "
                f"{self.n_features_in_} and {self.n_outputs_}"
            )
        return network

    def _show_weights(self, network: Any) -> None:
        self.coefs_, self.intercepts_ = list(network.coefs), list(network.intercepts)

    def _require_same_layers(self) -> None:
        self._model()
        sizes = [len(bias) for bias in self.intercepts_[:-1]]
        if (sizes, self.activation_) != (self._hidden_sizes(), self.activation):
            raise InputError(
                f"training can go on only with hidden_layer_sizes={tuple(sizes)} and activation="
                f"{self.activation_!r}. To change them, call fit without warm_start"
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
