"""Finding the rows and columns that go with a given one, by NMF with one component."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.errors import InputError, suggestion
from pyml_array.features import Features
from pyml_array.parameters import choice
from pyml_cluster._algebra.krylov import leading_eigenpairs
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._inputs import nonnegative_table
from pyml_cluster._nmf.data import IS_KL
from pyml_cluster._nmf.ranking import Ranking, listed_names, row_names, strongest

_EMPHASIS = 1.7  # the query's sum, beside the largest of the others


class Related(NamedTuple):
    """What `nmf_search` finds, as (name, score) pairs with the best first."""

    rows: Ranking
    columns: Ranking


def nmf_search(
    X: Any,
    *,
    row: Any = None,
    column: Any = None,
    count: int = 10,
    beta_loss: str | float = "frobenius",
) -> Related:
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
    is_kl = IS_KL[choice(beta_loss, "beta_loss", IS_KL)]
    return Related(*related(table, names, {"row": row, "column": column}, count, is_kl))


def related(
    table: Any, names: list[list[Any]], query: dict[str, Any], count: int, is_kl: bool = False
) -> list[Ranking]:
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
    table = table / np.float64(table.max() or 1)
    sums = table.sum(axis=1)
    if not sums[place]:
        raise InputError(f"{kind} {name!r} has no weight anywhere, so nothing is related to it")
    emphasis = np.ones((len(sums), 1))
    emphasis[place] = _EMPHASIS * sums.max() / sums[place]
    if isinstance(table, np.ndarray):
        table = table * emphasis
    else:
        table = table.tocsr()
        table.data[slice(*table.indptr[place : place + 2])] *= emphasis[place]
    factors = [table.sum(axis=1), table.sum(axis=0)] if is_kl else _singular_pair(table)
    factors = factors[::-1] if axis else factors
    return [
        strongest((factor / factor.max())[np.newaxis], count, own)[0]
        for factor, own in zip(factors, names, strict=True)
    ]


def _singular_pair(table: Any) -> list[Floats]:
    if table.shape[0] < table.shape[1]:  # iterate on the shorter side
        return _singular_pair(table.T)[::-1]
    forward, back = (m if isinstance(m, np.ndarray) else m.tocsr() for m in (table, table.T))
    right = leading_eigenpairs(
        lambda block: product(back, product(forward, block)),
        (table.shape[1], 1),
        np.random.default_rng(0),
        tolerance=1e-13,
        passes=500,
        width=2,
    ).vectors
    pair = product(forward, np.abs(right))[:, 0], np.abs(right)[:, 0]
    # What shares nothing with the query, however indirectly, is left with rounding alone.
    return [np.where(vector > 1e-11 * vector.max(), vector, 0) for vector in pair]
