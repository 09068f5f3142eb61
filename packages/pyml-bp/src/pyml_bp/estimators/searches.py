"""The solvers that search along lines, on all rows at once: L-BFGS and conjugate gradient."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from pyml_array.threads import without_blas_threads
from pyml_bp._feeds import Feeds
from pyml_bp._problem import PlanProblem
from pyml_bp.estimators.model import Model
from pyml_bp.estimators.rows import Rows
from pyml_bp.estimators.settings import Settings
from pyml_opt import L2, ConjugateGradient, Run
from pyml_opt.flat import FlatCost, Vector
from pyml_opt.loop import stepper_for, update_for
from pyml_opt.stepping import Stretch, not_finite_at_start

_WORTH_QUIETING_BLAS = 3_000_000  # rows times weights; it takes a millisecond


def search(
    settings: Settings, network: Model, rows: Rows, conclude: Callable[[float], bool]
) -> bool:
    """Minimise, and return whether it converged. `conclude` gets each iteration's cost, and may
    ask to stop.
    """
    graph, count = network.graph, len(rows.order)
    problem = PlanProblem(network.engine, graph.weights, graph.costing, Feeds)
    penalty, run = L2(settings.alpha / (2 * rows.mean_weight * count)), Run(problem.x)
    update = update_for(problem, ConjugateGradient(), [penalty])
    if settings.solver == "lbfgs":
        import scipy.optimize  # noqa: F401 - its BLAS must be loaded to be limited

        is_large = count * len(network.engine.vector) > _WORTH_QUIETING_BLAS
        with without_blas_threads() if is_large else nullcontext():
            return _lbfgs(
                settings, FlatCost(problem, update, run, rows.feeds, rows.order), conclude
            )
    stepper, everything = (
        stepper_for(problem, update, ()),
        Stretch(rows.feeds, rows.order, count, settings.tol),
    )
    while run.steps < settings.max_iter and run.evaluations < settings.max_fun:
        stepper.advance(run, everything)
        if conclude(run.cost) or run.reason:
            return True
    return False


@np.errstate(all="ignore")
def _lbfgs(settings: Settings, cost: FlatCost, conclude: Callable[[float], bool]) -> bool:
    from scipy.optimize import minimize

    iterations = 0

    def after_iteration(intermediate_result: Any) -> None:
        nonlocal iterations
        iterations += 1
        if conclude(float(intermediate_result.fun)):
            raise StopIteration

    limits: Any = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
    start: Vector = cost.vector()
    result = minimize(
        cost, start, jac=True, method="L-BFGS-B", callback=after_iteration, options=limits
    )
    if not math.isfinite(result.fun):
        raise not_finite_at_start()
    cost.move_to(result.x)
    if not iterations:
        conclude(float(result.fun))
    return bool(result.status != 1)
