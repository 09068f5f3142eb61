"""Finding the minimum of the penalised logistic loss.

A quasi-Newton method comes close at little cost, but it also halts where it has misjudged the
curvature. So its end must pass a proof, or else Newton's method goes on from there.
"""

from pyml_data._linear import newton, quasi_newton
from pyml_data._linear.likelihood import SLACK, Fit, Objective, enough_gain


def minimise(objective: Objective, tol: float, max_iter: int) -> Fit:
    """On a wide table Newton's method moves only the stiff terms, so the two take turns."""
    coef, steps = objective.start(), 0
    while steps < max_iter:
        left = max_iter - steps
        share = left - left // 3 * objective.is_narrow
        if objective.has_lasso:
            rough = quasi_newton.with_lasso(objective, coef, tol, share)
        else:
            rough = quasi_newton.descend(objective, coef, tol, share, is_first=not steps)
            if rough.converged and newton.is_near_minimum(objective, tol):
                return Fit(rough.coef, steps + rough.steps, True)
        start = objective.at(objective.cheapest(rough.coef))
        fine = newton.descend(objective, start, tol, left - rough.steps)
        coef, steps = fine.coef, steps + rough.steps + fine.steps
        if objective.is_narrow or not rough.steps + fine.steps:
            return Fit(coef, steps, fine.converged and (objective.is_narrow or rough.converged))
        is_still = start.loss - objective.at(coef).loss <= SLACK * enough_gain(start.loss, tol)
        if rough.converged and fine.converged and is_still:
            return Fit(coef, steps, True)
    return Fit(coef, steps, False)
