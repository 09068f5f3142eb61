"""Where each weight lies in the one vector that holds them all."""

from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import NDArray

from pyml_array.memory import round_up
from pyml_bp.lumps._base import Weight
from pyml_bp.plan.operations import Buffer

_ALIGNED = 16  # elements; the gaps hold zeros


class WeightLayout:
    """The places of a network's weights, which gradients and optimizer slots share.

    Attributes:
        size: The length of the vector.
    """

    def __init__(self, weights: Iterable[Weight]) -> None:
        self._offsets: dict[Weight, int] = {}
        self.size = self._penalised_size = 0
        for weight in sorted(weights, key=lambda weight: not weight.penalised):
            self._offsets[weight] = self.size
            self.size += round_up(weight.shape[0] * weight.shape[1], _ALIGNED)
            if weight.penalised:
                self._penalised_size = self.size

    def buffer(self, weight: Weight, region: str) -> Buffer:
        """Return a weight's part of a region."""
        return Buffer(weight.shape, region, self._offsets[weight], weight.shape[1])

    def view(self, weight: Weight, vector: NDArray[Any]) -> NDArray[Any]:
        """Return a weight's part of a vector, in its shape."""
        start = self._offsets[weight]
        return vector[start : start + weight.shape[0] * weight.shape[1]].reshape(weight.shape)

    def segments(self) -> Iterator[tuple[int, int, bool]]:
        """Yield the start and end of each stretch, and whether the L2 penalty applies to it."""
        if self._penalised_size:
            yield 0, self._penalised_size, True
        if self.size > self._penalised_size:
            yield self._penalised_size, self.size, False
