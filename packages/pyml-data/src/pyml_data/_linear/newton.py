"""Newton's method for the logistic loss, which alone can tell that the minimum is near."""

import numpy as np

from pyml_data._linear.curvature import Curvature
from pyml_data._linear.design import EPSILON, Floats
from pyml_data._linear.likelihood import SLACK, Fit, Objective, Point, dot, enough_gain

_MOST_HALVINGS, _MOST_DOUBLINGS = 150, 5
_TIE = 1e-6  # a slope this close to the lasso's is equal to it
_ROWS_PER_TERM, _LEAST_SAMPLE, _LONGEST_STRIDE = 8, 500, 64


def is_near_minimum(objective: Objective, tol: float) -> bool:
    """Try the cheap proofs for the latest point. Without the lasso only."""
    point, terms = objective.latest, objective.stiff
    allowed = SLACK * enough_gain(point.loss, tol)
    if min(point.loss, objective.gain_bound(point.gradient)) <= allowed or not len(terms):
        return True
    # Some rows curve less than all, so their Newton step promises more.
    sample = max(_LEAST_SAMPLE, _ROWS_PER_TERM * len(terms))
    stride = min(objective.design.rows // sample, _LONGEST_STRIDE)
    if stride < 2:
        return False
    curvature, gradient = objective.curvature(stride), point.gradient[terms].ravel()
    if not curvature.is_regular:
        return False
    step = -curvature.solver()(gradient)
    return -dot(gradient, step) / 2 <= allowed and curvature.holds_for(step)


def descend(objective: Objective, point: Point, tol: float, max_iter: int) -> Fit:
    """Minimise over the stiff terms, from the latest point."""
    terms = objective.stiff
    for steps in range(max_iter + 1):
        enough = enough_gain(point.loss, tol)
        if point.loss <= enough or not len(terms):
            return Fit(point.coef, steps, True)
        curvature, direction = objective.curvature(), np.zeros(objective.shape)
        gradient = point.gradient[terms].ravel()
        if objective.has_lasso:
            prices = np.repeat(objective.prices[terms], objective.shape[1])
            step = _lasso_step(curvature, point.coef[terms].ravel(), gradient, prices)
        else:
            step = -curvature.solver()(gradient)
        direction[terms] = step.reshape(len(terms), -1)
        cost = objective.price(point.coef + direction) - objective.price(point.coef)
        promise = -dot(gradient, step) - cost
        if abs(promise) <= enough and curvature.holds_for(step):
            last = objective.at(point.coef + direction)
            return Fit(last.coef if last.loss <= point.loss + enough else point.coef, steps, True)
        if steps == max_iter or (found := _along(objective, point, direction, promise)) is None:
            break
        point = found
    return Fit(point.coef, steps, False)


def _along(objective: Objective, start: Point, direction: Floats, promise: float) -> Point | None:
    """Search a line by its slope too, since rounding hides a far row's changes to the loss."""

    def falls(point: Point) -> bool:
        return dot(point.gradient + objective.prices * np.sign(point.coef), direction) < 0

    for halvings in range(_MOST_HALVINGS):
        point = objective.at(start.coef + direction * 0.5**halvings)
        if np.array_equal(point.coef, start.coef):
            return None
        if falls(point) or point.gains_on(start, promise * 0.5**halvings):
            break
    else:
        return None
    if halvings or not falls(point):
        return point
    # While one row makes the curvature, a step raises its score by only 1.
    for doublings in range(1, _MOST_DOUBLINGS + 1):
        if not falls(further := objective.at(start.coef + direction * 2**doublings)):
            return objective.at(point.coef)
        point = further
    return point


def _lasso_step(curvature: Curvature, start: Floats, gradient: Floats, prices: Floats) -> Floats:
    """Minimise the quadratic model plus the lasso, by freeing or zeroing one coefficient a time."""
    root, coef, signs = curvature.root, start.copy(), np.sign(start)
    lengths = np.maximum(np.linalg.norm(root, axis=0), EPSILON)
    is_free, is_barred = (start != 0) | (prices == 0), np.zeros(len(start), bool)

    def slopes() -> Floats:
        return np.asarray(gradient + root.T @ (root @ (coef - start)))

    for _ in range(10 * len(start)):
        step = np.zeros(len(start))
        if is_free.any():
            step[is_free] = -curvature.solver(is_free)((slopes() + prices * signs)[is_free])
        crossing = np.flatnonzero((prices > 0) & (signs * (coef + step) < 0))
        if len(crossing):
            reach = -coef[crossing] / step[crossing]
            first = crossing[reach.argmin()]
            is_barred[first] = not coef[first]  # only rounding had freed it
            coef += reach.min() * step
            coef[first], signs[first], is_free[first] = 0, 0, False
            continue
        coef += step
        slope = slopes()
        excess = (np.abs(slope) - (1 + _TIE) * prices) * ~(is_free | is_barred) / lengths
        if excess[first := excess.argmax()] <= 16 * EPSILON:
            break
        signs[first], is_free[first] = -np.sign(slope[first]), True
    return coef - start
