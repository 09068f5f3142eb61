"""Alternating between the factors until they settle. Each solver yields once an iteration."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pyml_array.progress import progress
from pyml_cluster._algebra.krylov import column_norms
from pyml_cluster._algebra.products import Floats
from pyml_cluster._nmf.data import Data
from pyml_cluster._nmf.factor import Factor

_CHECKED_EVERY = 10
_SWEEPS_A_CALL = 20


def run(solver: Iterator[bool], limit: int) -> tuple[int, bool]:
    """Return how many iterations were made, up to `limit`, and whether the solver converged."""
    with progress(limit, "NMF", "iteration") as advance:
        for done, converged in zip(range(1, limit + 1), solver, strict=False):
            if converged:
                return done, True
            advance(1)
    return limit, False


def extrapolated_descent(w: Factor, h: Factor, tol: float) -> Iterator[bool]:
    """Run coordinate descent with the momentum of Ang and Gillis (2019); yield if converged.

    It has converged when the projected gradient is `tol` times what it first was: either as it is,
    or relative to its terms, which a drift of scale between the factors does not affect.
    """
    momentum, ceiling, first, first_size = 0.5, 1.0, 0.0, 0.0
    last_cost = last_violation = math.inf
    rounding = float(np.finfo(w.side.dtype).eps)
    for step in itertools.count():
        push = momentum if step else 0.0
        descents = w.descend(h, w.side.sweeps, push), h.descend(w, h.side.sweeps, push)
        cost = descents[1].cost + w.penalty()
        violation = sum(each.violation / (each.mass or 1) for each in descents)
        # Where rounding hides the change in cost, the gradient tells.
        is_hidden = abs(cost - last_cost) <= rounding * abs(cost)
        if violation > last_violation if is_hidden else cost > last_cost:
            w.drop_momentum()
            h.drop_momentum()
            momentum, ceiling = momentum / 1.5, momentum
        else:
            momentum, ceiling = min(ceiling, 1.05 * momentum), min(1.0, 1.01 * ceiling)
        last_cost, last_violation, first = cost, violation, first or violation
        size = descents[0].violation + descents[1].violation
        first_size = first_size or size
        yield tol > 0 and (violation <= max(tol * first, 64 * rounding) or size <= tol * first_size)


def balance(W: Floats, H: Floats) -> None:
    """Make each column of W as long as its row of H, so that components' weights compare."""
    left, right = column_norms(W), column_norms(H.T)
    shift = np.sqrt(np.divide(right, left, out=np.ones_like(left), where=left * right > 0))
    W *= shift
    H /= shift[:, np.newaxis]


def settle(w: Factor, h: Factor, sweeps: int, enough: float) -> None:
    """Solve for W alone, until no entry's change matters more than `enough`."""
    for done in range(0, sweeps, _SWEEPS_A_CALL):
        if not w.descend(h, _SWEEPS_A_CALL, enough=enough, fresh=not done).unsettled:
            return


def monotone_updates(
    data: Data, w: Factor, h: Factor, rule: str, tol: float, fits_h: bool = True
) -> Iterator[bool]:
    """Run updates that never raise the cost, by the `rule` "cd", "mu" or "kl"; yield if converged.

    They have converged when ten of them lower the error by less than `tol` times the first error.
    """
    is_kl = rule == "kl"
    offset = (
        -data.total if is_kl else float(np.square(data.values / np.float64(data.unit**2)).sum()) / 2
    )
    update: Callable[[Factor, Factor, int, bool], float] = Factor.update_divergence
    if not is_kl:
        update = partial(Factor.update_squares, multiplies=rule == "mu")
    first = last = 0.0
    for step in itertools.count(1):
        measures = tol > 0 and step % _CHECKED_EVERY == 1
        cost = update(w, h, step, measures) + offset
        converged = False
        if measures:
            cost += sum(
                f.terms.mixins.cost(f.values.astype(float), step) for f in (w, h) if f.terms.mixins
            )
            error = math.copysign(math.sqrt(abs(cost)), cost)
            converged = step > 1 and abs(last - error) <= tol * abs(first)
            first, last = first or error, error
        if fits_h:
            update(h, w, step, False)
        yield converged
