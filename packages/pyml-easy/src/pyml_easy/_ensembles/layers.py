"""A network's settings for each layer."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pyml_array import InputError
from pyml_array.parameters import choice

_Value = TypeVar("_Value")


class Layer(NamedTuple):
    """A dense layer: the dropout on its input, and the activation that follows it, if any."""

    size: int
    activation: str | None = None
    dropout: float = 0.0
    dropout_kind: str = "bernoulli"
    penalise_bias: bool = False


def activation_named(name: object, key: str = "activation") -> Any:
    """Return the kind of lump for a hidden layer's activation."""
    from pyml_bp import lumps
    from pyml_bp.extending import ACTIVATIONS

    known = {name: kind for name, kind in ACTIVATIONS.items() if kind is not lumps.Linear}
    known |= {"sigmoid": lumps.Sigmoid, "hardlim": lumps.HardLim}
    return known[choice(name, key, known)]


def per_layer(
    given: Any, name: str, count: int, which: str, check: Callable[[Any, str], _Value]
) -> list[_Value]:
    """Return a checked value for each of `count` layers, from one value or a list of them."""
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, list | tuple):
        return [check(given, name)] * count
    if len(given) != count:
        raise InputError(
            f"{name} must be one value, or {count} of them: one for {which}. It has {len(given)}"
        )
    return [check(each, f"{name}[{index}]") for index, each in enumerate(given)]
