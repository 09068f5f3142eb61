"""Where each weight lies in the one vector that holds them all."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from pyml_array.memory import round_up
from pyml_bp.lumps._base import Weight
from pyml_bp.plan.operations import Buffer, Shape

_ALIGNED = 16  # elements; the gaps hold zeros


class WeightLayout:
    """The places of weights, or of their gradients or an optimizer's slots.

    Attributes:
        size: The length of the vector.
    """

    def __init__(self, weights: Iterable[Weight]) -> None:
        self._offsets: dict[Weight, int] = {}
        self.size = 0
        for weight in weights:
            self._offsets[weight] = self.size
            self.size += self.padded(weight.shape)

    @staticmethod
    def padded(shape: Shape) -> int:
        """Return the room that a matrix takes."""
        return round_up(shape[0] * shape[1], _ALIGNED)

    def offset(self, weight: Weight) -> int:
        return self._offsets[weight]

    def buffer(self, weight: Weight, region: str) -> Buffer:
        """Return a weight's part of a region."""
        return Buffer(weight.shape, region, self._offsets[weight], weight.shape[1])

    def view(self, weight: Weight, vector: NDArray[Any]) -> NDArray[Any]:
        """Return a weight's part of a vector, in its shape."""
        start = self._offsets[weight]
        return vector[start : start + weight.shape[0] * weight.shape[1]].reshape(weight.shape)
