"""Finding the rows and columns that go with a given one, by NMF with one component."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.errors import InputError, suggestion
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_cluster._algebra.lapack import eigenpairs, one_blas_thread
from pyml_cluster._algebra.products import Floats
from pyml_cluster._inputs import nonnegative_table
from pyml_cluster._nmf.ranking import Ranking, listed_names, row_names, strongest

_EMPHASIS = 1.7  # the query's sum, beside the largest of the others
_LEAD = 4 / 3  # the least that its length may be, beside the others' largest singular value
_STEPS = 18  # with that lead, each divides the error by about 5 or more
_ENOUGH = 1e-11  # the residual that ends them sooner, beside the eigenvalue
_FAINTEST = 1e-290  # dividing by less would overflow


class Related(NamedTuple):
    """What `nmf_search` finds, as (name, score) pairs with the best first."""

    rows: Ranking
    columns: Ranking


def nmf_search(X: Any, *, row: Any = None, column: Any = None, count: int = 10) -> Related:
    """Return the rows and columns most related to one `row` or `column` of a non-negative matrix.

    The query is scaled up until it dominates a factorisation of rank 1, whose entries are the
    scores. Only their ratios mean anything. Frames are searched by name, and all else by number.

    Examples:
        >>> [name for name, _ in nmf_search([[1, 1, 0], [0, 0, 1], [0, 1, 0]], row=0).rows]
        [0, 2]
    """
    features = Features(X)
    table = nonnegative_table(features)
    names = [
        listed_names(given, size, "X")
        for given, size in zip((row_names(X), features.names), table.shape, strict=True)
    ]
    if features.names is not None and column is not None:
        column = str(column)
    return Related(*related(table, names, {"row": row, "column": column}, count))


def related(table: Any, names: list[list[Any]], query: dict[str, Any], count: int) -> list[Ranking]:
    """Rank the rows, then the columns. `query` has a keyword for each, of which one is not None."""
    asked = [
        (axis, kind, name) for axis, (kind, name) in enumerate(query.items()) if name is not None
    ]
    if len(asked) != 1:
        raise InputError(f"give exactly one of {' and '.join(query)}")
    axis, kind, name = asked[0]
    if (np.iterable(name) and not isinstance(name, str | tuple)) or name not in names[axis]:
        is_numbered = names[axis] == list(range(len(names[axis])))
        hint = (
            f"They are numbered 0 to {names[axis][-1]}"
            if is_numbered
            else suggestion(name, names[axis])
        )
        raise InputError(f"there is no {kind} {name!r}. {hint}")
    table, place = table.T if axis else table, names[axis].index(name)
    table = table / np.float64(max(table.max(), _FAINTEST))
    sums = table.sum(axis=1)
    if sums[place] <= _FAINTEST * sums.max():
        raise InputError(f"{kind} {name!r} has no weight anywhere, so nothing is related to it")
    scales = np.ones(len(sums))
    scales[place] = _EMPHASIS * sums.max() / sums[place]
    with one_blas_thread(max(table.shape)):
        left = _led_vector(table, scales, place)
        factors = [left, table.T @ (scales * left)]
    factors = factors[::-1] if axis else factors
    return [
        strongest((factor / factor.max())[np.newaxis], count, own)[0]
        for factor, own in zip(factors, names, strict=True)
    ]


def _led_vector(table: Any, scales: Floats, place: int) -> Floats:
    """Return the leading left singular vector of the scaled rows, once row `place` leads them.

    It raises that row's scale as far as is needed. Lanczos's method starts from the row, so the
    scale changes only the projection's first column, and unconnected rows stay at exactly 0.
    """
    require_memory(8 * _STEPS * len(scales), "The search", "Use a smaller table.")
    basis, projected = np.zeros((_STEPS, len(scales))), np.zeros((_STEPS + 1, _STEPS))
    following, length, back = np.arange(len(scales)) == place, 1.0, table.T
    for step in range(_STEPS):
        basis[step] = following / (length or 1)
        following = scales * (table @ (back @ (scales * basis[step]))) - length * basis[step - 1]
        projected[step, step] = following @ basis[step]
        following -= projected[step, step] * basis[step]
        following[place] = 0  # by rounding, the row would come back as one of the others
        projected[step + 1, step] = length = float(np.linalg.norm(following))
        if step:
            boost, value, vector = _boosted(projected[: step + 1, : step + 1].copy())
            if length * abs(vector[-1]) <= _ENOUGH * value:
                break
    scales[place] *= boost
    return np.abs(vector @ basis[: len(vector)])


def _boosted(projected: Floats) -> tuple[float, float, Floats]:
    """Scale the first row up until it leads. Return the factor, and the leading eigenpair."""
    others = eigenpairs(projected[1:, 1:])[0][0]
    boost = np.sqrt(max(1, _LEAD**2 * others / projected[0, 0]))
    projected[:2, 0] *= boost**2, boost
    values, vectors = eigenpairs(projected)
    return boost, values[0], vectors[:, 0]
