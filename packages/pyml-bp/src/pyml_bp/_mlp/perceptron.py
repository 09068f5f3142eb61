"""The network behind the MLP estimators: a chain of dense layers, and its loss."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import saved_array
from pyml_array.parameters import choice
from pyml_array.threads import parallel_for
from pyml_bp import lumps
from pyml_bp.estimators.model import IMPORTANCE, Graph, Model, X, loss_for
from pyml_bp.lumps._activations import Activation

Arrays = list[NDArray[Any]]
_MOST_AT_ONCE = 2**20

_AS_SCIKIT_LEARN: dict[str, type[Activation]] = {
    "relu": lumps.ReLU,
    "tanh": lumps.Tanh,
    "logistic": lumps.Sigmoid,
    "identity": lumps.Linear,
}
ACTIVATIONS = _AS_SCIKIT_LEARN | {
    "bent_identity": lumps.BentIdentity,
    "elliot": lumps.ElliotSig,
    "elu": lumps.ELU,
    "gelu": lumps.GELU,
    "leaky_relu": lumps.LeakyReLU,
    "radbas": lumps.RadBas,
    "scaled_tanh": lumps.ScaledTanh,
    "selu": lumps.SELU,
    "sine": lumps.Sine,
    "softplus": lumps.Softplus,
}


@lru_cache(maxsize=32)  # folds and ensemble members then lower it only once
def _graph(
    sizes: tuple[int, ...], hidden: str, output: str, dropout: float, dtype: np.dtype
) -> Graph:
    activation = ACTIVATIONS[choice(hidden, "activation", ACTIVATIONS)]
    drop = lumps.AlphaDropout if hidden == "selu" else lumps.Dropout
    layers: list[Any] = [lumps.Dense(lumps.Input(sizes[0], X), sizes[1])]
    for size in sizes[2:]:
        layers.append(lumps.Dense(drop(activation(layers[-1]), dropout), size))
    loss = loss_for(layers[-1], output, lumps.Input) * lumps.Input(1, IMPORTANCE)
    weights = {
        f"layer{i}.{n}": getattr(layer, n)
        for i, layer in enumerate(layers, 1)
        for n in ("weights", "bias")
    }
    return Graph(layers[-1], loss, weights, dtype)


class Perceptron(Model):
    """Layers of `sizes`, from the input to the output.

    Attributes:
        coefs: Each layer's weights, as views of the engine's vector.
        intercepts: Each layer's bias, likewise.
    """

    def __init__(
        self, sizes: Sequence[int], hidden: str, output: str, dropout: float, dtype: np.dtype
    ) -> None:
        super().__init__(_graph(tuple(sizes), hidden, output, dropout, dtype), dropout)
        values, self.hidden = list(self.values.values()), hidden
        self.coefs, self.intercepts = values[::2], [bias[0] for bias in values[1::2]]

    @classmethod
    def holding(
        cls, coefs: Arrays, intercepts: Arrays, hidden: str, output: str, dropout: float
    ) -> "Perceptron":
        """Return a perceptron with a copy of these weights, which may come from anywhere."""
        coefs = [saved_array(each, "each of coefs_", (None, None)) for each in coefs]
        if not coefs:
            raise InputError("coefs_ must hold an array for each layer, but it is empty")
        sizes = [len(coefs[0]), *(each.shape[1] for each in coefs)]
        perceptron = cls(sizes, hidden, output, dropout, coefs[0].dtype)
        perceptron._assign(coefs, intercepts)
        return perceptron

    def _assign(self, coefs: Arrays, intercepts: Arrays) -> None:
        named = ("coefs_", self.coefs, coefs), ("intercepts_", self.intercepts, intercepts)
        for name, views, arrays in named:
            if len(arrays) != len(views):
                raise InputError(f"{name} must hold {len(views)} arrays, got {len(arrays)}")
            for layer, (view, array) in enumerate(zip(views, arrays, strict=True)):
                view[:] = saved_array(array, f"{name}[{layer}]", view.shape)

    def randomize(self, rng: np.random.Generator) -> None:
        """Draw weights and biases uniformly: as scikit-learn does, or to suit the activation."""
        for index, layer in enumerate(zip(self.coefs, self.intercepts, strict=True), 1):
            bound = math.sqrt((2 if self.hidden == "logistic" else 6) / sum(layer[0].shape))
            if self.hidden not in _AS_SCIKIT_LEARN and index < len(self.coefs):
                bound = math.sqrt(3 * ACTIVATIONS[self.hidden].variance(*layer[0].shape))
            for values in layer:
                _draw_uniformly(values.reshape(-1), bound, rng)

    def owns(self, coefs: Arrays, intercepts: Arrays) -> bool:
        """Return whether these very arrays are the ones that the network computes with."""
        theirs, ours = (*coefs, *intercepts), self.coefs + self.intercepts
        return len(theirs) == len(ours) and all(map(operator.is_, theirs, ours))


def _draw_uniformly(values: NDArray[Any], bound: float, rng: np.random.Generator) -> None:
    if len(values) > _MOST_AT_ONCE:  # on one thread, it would take as long as a GPU's first epochs
        parts = np.array_split(values, math.ceil(len(values) / _MOST_AT_ONCE))
        own = [*map(np.random.default_rng, rng.integers(2**63, size=len(parts)))]
        parallel_for(len(parts), lambda index: _draw_uniformly(parts[index], bound, own[index]))
        return
    rng.random(out=values, dtype=values.dtype)
    values *= 2 * bound
    values -= bound
