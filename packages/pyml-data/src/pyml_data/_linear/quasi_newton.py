"""L-BFGS for the logistic loss.

It starts from the columns' covariances as its guess of the curvature, or on a wide table from their
variances. It swaps that for the exact Hessian whenever its progress suggests that the remaining
steps would cost more. So easy problems never pay for the Hessian, and none needs scaled columns.
"""

import math
from collections import deque

import numpy as np

from pyml_data._linear.curvature import Solver
from pyml_data._linear.design import EPSILON, Floats
from pyml_data._linear.likelihood import MEMORY, SLACK, Fit, Objective, dot, enough_gain

_MOST_HALVINGS = 50
_LONGEST_WAIT = 15  # steps between Hessians


def descend(objective: Objective, coef: Floats, tol: float, max_iter: int, is_first: bool) -> Fit:
    """Stop when the next step promises little, and the terms that aren't stiff can gain little."""
    point = objective.at(coef)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    precondition, stretch = objective.first_guess() if is_first else objective.by_hessian(), 1.0
    promises: list[float] = []  # since the preconditioner was made
    for steps in range(max_iter + 1):
        gradient, enough = point.gradient, enough_gain(point.loss, tol)
        direction = _direction(gradient, history, precondition, stretch)
        promises.append(-dot(gradient, direction))
        if _is_slow(promises, enough, objective.hessian_steps, max_iter - steps):
            precondition, stretch = objective.by_hessian(), 1.0
            direction = -precondition(gradient)
            promises = [-dot(gradient, direction)]
            history.clear()
        if promises[-1] <= enough and _is_settled(objective, gradient, point.loss, enough):
            return Fit(point.coef + direction, steps, True)
        if steps == max_iter:
            break
        for halvings in range(_MOST_HALVINGS):
            step = direction * 0.5**halvings
            new = objective.at(point.coef + step)
            if new.gains_on(point, promises[-1] * 0.5**halvings):
                break
        else:  # rounding hides the rest
            objective.at(point.coef)
            is_settled = _is_settled(objective, gradient, point.loss, np.sqrt(EPSILON))
            return Fit(point.coef, steps, is_settled)
        change = new.gradient - gradient
        if (curvature := dot(step, change)) > 0 and (size := dot(change, precondition(change))) > 0:
            history.append((step, change, curvature))
            stretch = curvature / size
        point = new
    return Fit(point.coef, max_iter, False)


def with_lasso(objective: Objective, coef: Floats, tol: float, max_iter: int) -> Fit:
    """Take the coefficients as differences of parts that are at least 0."""
    from scipy.optimize import Bounds, minimize

    units, start = np.sqrt(objective.compliances), objective.start()
    prices = np.repeat(objective.prices * units, start.shape[1], axis=1)

    def coef_of(parts: Floats) -> Floats:
        positive, negative = parts.reshape(2, *start.shape)
        return objective.centring(start + units * (positive - negative))

    def cost(parts: Floats) -> tuple[float, Floats]:
        loss, gradient = objective(coef_of(parts))
        gradient = units * objective.centred_gradient(gradient)
        price = dot(prices, parts.reshape(2, *start.shape).sum(axis=0))
        return loss + price, np.concatenate([prices + gradient, prices - gradient]).ravel()

    moved = (objective.centring(coef.copy(), -1) - start) / np.where(units > 0, units, 1)
    options = {"maxiter": max_iter, "maxfun": 20 * max_iter, "gtol": tol, "ftol": 64 * EPSILON}
    found = minimize(  # type: ignore[call-overload]
        cost,
        np.maximum([moved, -moved], 0).ravel(),
        jac=True,
        bounds=Bounds(0, np.inf),
        options=options,
    )
    slopes = np.minimum(found.jac, found.x).reshape(2, *start.shape)
    slopes[:, objective.stiff] = 0
    is_settled = np.square(slopes).max() <= SLACK * enough_gain(found.fun, tol)
    return Fit(coef_of(found.x), found.nit, bool(found.status != 1 and is_settled))


def _is_settled(objective: Objective, gradient: Floats, loss: float, enough: float) -> bool:
    return objective.is_narrow or min(loss, objective.soft_gain(gradient)) <= SLACK * enough


def _is_slow(promises: list[float], enough: float, hessian_steps: float, steps_left: int) -> bool:
    """Judge by the latest rate of progress whether the Hessian would pay."""
    waited = len(promises) - 1
    if min(promises) <= enough:
        return False
    if waited < max(1, min(round(hessian_steps), _LONGEST_WAIT, steps_left // 8)):
        return False
    span = (waited + 1) // 2
    rate = math.log(promises[-1 - span] / promises[-1]) / span
    return math.log(promises[-1] / enough) > rate * min(2 * hessian_steps + 4, steps_left / 2)


def _direction(
    gradient: Floats,
    history: deque[tuple[Floats, Floats, float]],
    precondition: Solver,
    stretch: float,
) -> Floats:
    direction, factors = -gradient, []
    for step, change, curvature in reversed(history):
        factors.append(dot(step, direction) / curvature)
        direction -= factors[-1] * change
    direction = stretch * precondition(direction)
    for (step, change, curvature), factor in zip(history, reversed(factors), strict=True):
        direction += (factor - dot(change, direction) / curvature) * step
    return direction
