"""The one training loop: batches, limits, hooks and going on from a run. For sibling packages."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from pyml_array import ConvergenceWarning, InputError
from pyml_array.checks import saved_array
from pyml_array.errors import also_sklearn, suggestion
from pyml_array.parameters import flag, real, whole
from pyml_array.progress import progress
from pyml_opt._conjugate import ConjugateStepper
from pyml_opt._hooks import Hook
from pyml_opt._mixins import Mixin
from pyml_opt._run import Run, Tally
from pyml_opt.stepping import Observer, Problem, Stepper, Stretch, no_batch
from pyml_opt.updates import Update

MOST_STEPS = 10_000  # where nothing else says when to stop
_DESCENT_TOLERANCE, _SEARCH_TOLERANCE = 1e-8, 1e-10


@dataclass(kw_only=True)
class Options:
    """The keyword arguments of `minimize`, which explains them."""

    batch_size: int | None = None
    shuffle: bool = True
    steps: int | None = None
    instances: int | None = None
    epochs: int | None = None
    tolerance: float | None = None
    until: Callable[[Run], object] | Hook | None = None
    mixins: Sequence[Mixin] = ()
    hooks: Sequence[Callable[[Run], object] | Hook] = ()
    monitors: Sequence[Observer] = ()

    def __post_init__(self) -> None:
        for name in ("batch_size", *Tally._fields):
            if getattr(self, name) is not None:
                whole(getattr(self, name), name, 1)
        if self.tolerance is not None:
            real(self.tolerance, "tolerance", 0)
        flag(self.shuffle, "shuffle")
        for name in ("mixins", "hooks", "monitors"):
            setattr(self, name, as_list(getattr(self, name)))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Return the options for a caller's keyword arguments."""
        known = [each.name for each in fields(cls)]
        for name in given.keys() - known:
            raise TypeError(f"there is no option {name!r}. {suggestion(name, known)}")
        return cls(**given)

    @property
    def limits(self) -> Tally:
        return Tally(*(getattr(self, name) or math.inf for name in Tally._fields))

    @property
    def has_limit(self) -> bool:
        return any(getattr(self, name) is not None for name in (*Tally._fields, "until"))


def as_list(given: Any) -> list[Any]:
    """Return several things, or one, as a list."""
    return list(given) if isinstance(given, list | tuple | Iterator) else [given]


def continued(earlier: Run, x: Any) -> Run:
    """Return a run on the weights `x` that goes on from `earlier`, and leaves it as it is."""
    return replace(earlier, x=x, costs=list(earlier.costs), reason="")


class Loop:
    """Runs `run.optimizer` on a problem."""

    def __init__(self, problem: Problem, run: Run, options: Options) -> None:
        self._problem, self._run, self._options = problem, run, options
        self._hooks = [_as_hook(each) for each in options.hooks]
        self._until = None if options.until is None else _as_hook(options.until)
        self._hooks += [self._until] if self._until else []
        self._just_called: list[Hook] = []
        for monitor in options.monitors:
            if not callable(monitor):
                raise InputError(f"each of monitors must be a Monitor or a function: {monitor!r}")
        self._lone_array = None if isinstance(run.x, Mapping) else run.x
        run.x, run.monitors = dict(run.x) if self._lone_array is None else run.x, options.monitors
        self._adopt_optimizer()

    def drive(self, data: Any, finish: Callable[[Any, int], None] | None = None) -> None:
        """Step through `data` until a limit. `finish` gets the last prepared data and its rows."""
        run, limits = self._run, self._options.limits
        self._goal = Tally(*(done + more for done, more in zip(run.tally, limits, strict=True)))
        try:
            if isinstance(data, Iterator):
                self._refuse_for_iterators()
                latest = self._stream(data)
            else:
                self._epochs(*(latest := self._problem.prepare(data)))
        finally:
            self._problem.bring_home()
        if finish is not None and latest is not None:
            finish(*latest)
        self._call([h for h in self._hooks if h.at_finish and h not in self._just_called])
        if run.reason == "stalled":
            _warn(
                "The line search stalled before the gradient was near zero. The gradient may be "
                "wrong (see check_gradient), or the cost may have kinks, no minimum, weights on "
                "very different scales, or too little precision."
            )

    def _epochs(self, data: Any, rows: int) -> None:
        options, run = self._options, self._run
        run.batch_size = options.batch_size = options.batch_size or run.batch_size
        size = min(options.batch_size or rows, rows)
        tolerance = self._tolerance(size == rows and self.update.is_steady())
        is_capped = not options.has_limit and (tolerance is not None or not options.batch_size)
        if is_capped:
            self._goal = self._goal._replace(steps=run.steps + MOST_STEPS)
        elif not options.has_limit:
            self._goal = self._goal._replace(epochs=run.epochs + 1)
        if run.epoch_rows != rows or size == rows:
            run.epoch_rows, run.rows_done, run.cost_sum = rows, 0, 0.0
        order, ordered_for = np.arange(rows, dtype=np.int64), -1
        self._call([each for each in self._hooks if each.at_start])
        with progress(self._expected_steps(rows, size), "training", "step") as advance:
            while not self._has_ended():
                if options.shuffle and size < rows and ordered_for != run.epochs:
                    order, ordered_for = _shuffled(rows, run), run.epochs
                stop = run.rows_done + self._steps_to_next_event(size) * size
                stretch = Stretch(data, order[run.rows_done : stop], size, tolerance)
                self._take(stretch)
                advance(stretch.steps)
        if is_capped and run.reason == "steps":
            _warn(f"There was no convergence in {MOST_STEPS:,} steps. Pass steps= to take more.")

    def _stream(self, batches: Iterator[Any]) -> tuple[Any, int] | None:
        latest = None
        self._run.epoch_rows = self._run.rows_done = 0
        self._call([each for each in self._hooks if each.at_start])
        with progress(self._options.steps, "training", "step") as advance:
            while not self._has_ended():
                self._problem.bring_home()  # the iterator is the caller's code, as a hook is
                if (batch := next(batches, batches)) is batches:
                    if latest is None:
                        raise no_batch()
                    self._run.reason = "data"
                else:
                    data, rows = latest = self._problem.prepare(batch)
                    self._take(Stretch(data, np.arange(rows, dtype=np.int64), rows))
                    advance(1)
        return latest

    def _take(self, stretch: Stretch) -> None:
        run = self._run
        if run.optimizer is not self._optimizer:
            self._adopt_optimizer()
        if not self._hooks:
            self._stepper.advance(run, stretch)
            return
        due = [hook.next_call(run.tally) for hook in self._hooks]
        self._stepper.advance(run, stretch)
        self._call([h for h, goal in zip(self._hooks, due, strict=True) if run.tally.reached(goal)])

    def _call(self, hooks: list[Hook]) -> None:
        self._just_called = hooks
        for hook in hooks:
            self._problem.bring_home()
            answer = hook.action(self._run)
            self._adopt_weights()
            if hook is self._until and answer:
                self._run.reason = self._run.reason or "until"

    def _adopt_weights(self) -> None:
        """Copy in any array that a hook has put in place of the live one."""
        live, given = self._problem.x, self._run.x
        if self._lone_array is not None:
            given, self._run.x = dict.fromkeys(live, given), self._lone_array
        elif not isinstance(given, Mapping) or given.keys() != live.keys():
            raise InputError("a hook must leave run.x a dict with the same keys")
        else:
            self._run.x = dict(live)
        for name, values in live.items():
            if given[name] is not values:
                values[...] = saved_array(np.atleast_1d(given[name]), name, values.shape or (1,))

    def _has_ended(self) -> bool:
        self._run.reason = self._run.reason or self._run.tally.reached(self._goal)
        return bool(self._run.reason)

    def _steps_to_next_event(self, size: int) -> int:
        if self._stepper.most_steps == 1:
            return 1
        now, steps = self._run.tally, float(self._stepper.most_steps)
        for goal in (self._goal, *(hook.next_call(now) for hook in self._hooks)):
            steps = min(steps, goal.steps - now.steps, (goal.instances - now.instances) / size)
        return math.ceil(steps)

    def _expected_steps(self, rows: int, size: int) -> int | None:
        left = Tally(*(goal - now for goal, now in zip(self._goal, self._run.tally, strict=True)))
        steps = min(left.steps, left.instances / size, left.epochs * math.ceil(rows / size))
        return math.ceil(steps) if steps < math.inf else None

    def _tolerance(self, is_steady: bool) -> float | None:
        options = self._options
        if not is_steady:
            if options.tolerance is not None:
                raise InputError(
                    "tolerance needs the same cost in every step: all rows, steady mixins"
                )
            return None
        if options.tolerance is not None:
            return options.tolerance
        if not self.update.descends:
            return _SEARCH_TOLERANCE
        return None if options.has_limit or options.batch_size else _DESCENT_TOLERANCE

    def _refuse_for_iterators(self) -> None:
        for name in ("batch_size", "epochs", "tolerance"):
            if getattr(self._options, name) is not None:
                raise InputError(f"an iterator gives its own batches, once, so it takes no {name}")
        if any(hook.epochs for hook in self._hooks):
            raise InputError("an iterator has no epochs, so its hooks count steps or instances")

    def _adopt_optimizer(self) -> None:
        problem, run, monitors = self._problem, self._run, self._options.monitors
        problem.bring_home()
        self._optimizer = run.optimizer
        self.update = update_for(problem, run.optimizer, self._options.mixins)
        self._stepper = stepper_for(problem, self.update, monitors)
        state, kinds = self._stepper.state, self.update.kinds()
        if run.steps:
            kept = state.keys() & run.state.keys()  # a setting may have turned a slot on or off
            if kinds != run.kinds or any(state[n].shape != run.state[n].shape for n in kept):
                raise InputError(
                    "a run can go on only with the same kind of optimizer on the same weights. "
                    "For another, start a new run from its x"
                )
            for name in kept:
                state[name][...] = run.state[name]
        run.state, run.kinds = state, kinds


def update_for(problem: Problem, optimizer: Any, mixins: Sequence[Mixin]) -> Update:
    """Bind an optimizer and mixins to a problem's weights."""
    if optimizer is None:
        raise InputError("optimizer must be such as Adam() or SGD(), got None")
    fixed = [name for name in problem.x if name not in problem.penalised]
    update = Update.of(optimizer, mixins, problem.penalised, fixed)
    if not update.trained:
        raise InputError("there is no weight to train, or all are frozen")
    return update


def stepper_for(problem: Problem, update: Update, monitors: Sequence[Observer]) -> Stepper:
    """Return what takes an update's steps."""
    if update.descends:
        return problem.descent(update, monitors)
    return ConjugateStepper(problem, update, monitors)


def _as_hook(given: Any) -> Hook:
    return given if isinstance(given, Hook) else Hook(given, steps=1)


def _shuffled(rows: int, run: Run) -> Any:
    from pyml_array.shuffling import shuffle  # only now is numba needed

    order = np.arange(rows, dtype=np.int64)
    shuffle(order, run.seed << 31 | run.epochs % 2**31)
    return order


def _warn(message: str) -> None:
    warnings.warn(message, also_sklearn(ConvergenceWarning), stacklevel=4)
