"""Finding each row's most probable class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel


def first_largest(scores: NDArray[Any]) -> NDArray[np.intp]:
    """Return `scores.argmax(axis=1, keepdims=True)`, for finite scores."""
    places = np.empty((len(scores), 1), np.intp)
    _first_largest(scores, places)
    return places


@kernel
def _first_largest(scores: NDArray[Any], places: NDArray[np.intp]) -> None:
    for i in range(len(scores)):
        place, largest = 0, scores[i, 0]
        for j in range(1, scores.shape[1]):
            # Arithmetic, since a branch on the scores could not be foreseen.
            place += (scores[i, j] > largest) * (j - place)
            largest = max(largest, scores[i, j])
        places[i, 0] = place
