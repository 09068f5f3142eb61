"""The input of a last stage."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyml_array.checks import is_sparse
from pyml_array.memory import require_memory
from pyml_easy._ensembles.target import Floats


def routed(X: Any, features: Sequence[Floats]) -> Floats:
    """Return the features side by side, behind the input unless that is None."""
    parts: list[Any] = [*features] if X is None else [X, *features]
    cells = parts[0].shape[0] * sum(part.shape[1] for part in parts)
    require_memory(16 * cells, "the last stage's input", "Use fewer rows or columns.")
    return np.hstack([p.toarray() if is_sparse(p) else p for p in parts], dtype=np.float64)
