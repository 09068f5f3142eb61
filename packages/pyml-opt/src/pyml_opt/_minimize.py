"""Minimising a function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.arrays import any_on_gpu, placed_like, to_host
from pyml_array.cuda.device import DEVICES, Gpu, require_gpu
from pyml_array.memory import keep_freed_memory
from pyml_array.parameters import choice, generator
from pyml_opt._batches import Batch
from pyml_opt._objective import DiffFunction, Objective, mean
from pyml_opt._optimizer import Method
from pyml_opt._run import Run
from pyml_opt._wrappers import Segmented
from pyml_opt.loop import Loop, Options, continued
from pyml_opt.stepping import Observer, Stepper, Stretch
from pyml_opt.updates import Update


def minimize(
    objective: DiffFunction | Callable[..., Any],
    x0: Any,
    optimizer: Method | Segmented,
    data: Any = None,
    *,
    random_state: int | np.random.Generator | None = None,
    device: str = "auto",
    **options: Any,
) -> Run:
    """Minimise `objective`, and return the run with its `x` and `cost`.

    The first limit that is reached ends it. Limits count from this call. With none, it ends after
    one pass over data that comes in batches; otherwise at convergence, or after 10,000 steps with a
    warning.

    >>> from pyml_opt import ConjugateGradient
    >>> minimize(DiffFunction(np.sin, np.cos), [0], ConjugateGradient()).x.round(4)
    array([-1.5708])

    Args:
        objective: A `DiffFunction`, or a function whose gradient is then taken numerically.
        x0: Where to start: an array or a dict of arrays, or a `Run` to go on from. It is copied.
        optimizer: Such as `Adam()` or `ConjugateGradient()`.
        data: The objective's further arguments: an array with a row per instance, a tuple or dict
            of such arrays, or an iterator that gives one of these for each batch.
        random_state: Seeds the shuffling of a new run.
        device: With "cuda", the objective gets CuPy arrays, and the update runs on the GPU. "auto"
            means that if `x0` is on a GPU, as the result's `x` then is.

    Other Parameters:
        batch_size (int): The rows in a step. By default all of them, or as the run had it.
        shuffle (bool): Whether each epoch takes the rows in a new order, as it does by default.
        steps (int): Stop after so many updates.
        instances (int): Stop once the batches have held so many rows.
        epochs (int): Stop after so many passes over the rows.
        tolerance (float): Stop once no entry of the gradient is larger. That needs all rows in a
            batch. It is 1e-10 for `ConjugateGradient`, and else 1e-8 where there is no other limit.
        until (callable): Stop once this function of the run returns True. As a `Hook`, it is
            asked less often than after every step.
        mixins (list): Terms to add to the cost, such as `L1(0.01)`.
        hooks (list): Functions of the run, to be called after every step, or `Hook`s.
        monitors (list): `Monitor`s, or functions that get the same dict for each batch: the data's
            arrays by name or position, "cost" for each row, and "weights".
    """
    chosen = Options.of(options)
    start = x0.x if isinstance(x0, Run) else x0
    uses_gpu = choice(device, "device", DEVICES) == "cuda" or (
        device == "auto" and any_on_gpu(start)
    )
    problem = _FunctionProblem(objective, start, require_gpu() if uses_gpu else None)
    x = problem.as_given(problem.x)
    seed = int(generator(random_state).integers(2**32))
    run = continued(x0, x) if isinstance(x0, Run) else Run(x, seed=seed)
    run.optimizer = optimizer
    loop = Loop(problem, run, chosen)

    def finish(latest: Batch, rows: int) -> None:
        run.cost = problem.mean_cost(latest, chosen.batch_size or rows)
        run.cost += loop.update.after(max(0, run.steps - 1)).score(problem.x)
        if not all(np.isfinite(each).all() for each in [np.array(run.cost), *problem.x.values()]):
            raise loop.update.diverged(run.steps)

    keep_freed_memory()  # each call of the objective makes arrays like the weights
    loop.drive(data, finish)
    run.x = placed_like(start, run.x)
    return run


class _FunctionProblem(Objective):
    def __init__(
        self, function: DiffFunction | Callable[..., Any], x: Any, gpu: Gpu | None
    ) -> None:
        super().__init__(function, x, gpu)
        self.penalised = dict.fromkeys(self.x, True)

    def prepare(self, data: Any) -> tuple[Batch, int]:
        batch = Batch.of(data)
        size = sum(getattr(table, "nbytes", 0) for table in batch.tables.values())
        is_too_large = self.gpu is not None and not self.gpu.has_room(size)  # it goes by batches
        return batch if is_too_large else batch.on(self.gpu), batch.rows

    def descent(self, update: Update, monitors: Sequence[Observer]) -> Stepper:
        from pyml_opt._descent import ArrayDescent  # only now is numba needed

        return ArrayDescent(self, update, monitors)

    def function(
        self, run: Run, update: Update, data: Batch, rows: NDArray[np.int64]
    ) -> Callable[[], tuple[float, Mapping[str, NDArray[Any]]]]:
        batch = data.taken(rows)

        def evaluate() -> tuple[float, Mapping[str, NDArray[Any]]]:
            costs, gradients = self.evaluate(batch)
            return mean(costs), {name: to_host(each) for name, each in gradients.items()}

        return evaluate

    def settle(
        self,
        run: Run,
        update: Update,
        data: Batch,
        rows: NDArray[np.int64],
        monitors: Sequence[Observer],
    ) -> None:
        if monitors:
            self.show(batch := data.taken(rows), self.costs(batch), monitors)

    @np.errstate(all="ignore")
    def mean_cost(self, data: Batch, batch_size: int) -> float:
        batches = Stretch(data, np.arange(data.rows), batch_size).batches()
        return float(sum(self.costs(data.taken(b)).mean() * (len(b) / data.rows) for b in batches))
