"""Forecasting one series, of one variable or several, with an echo state network."""

import warnings
from collections import deque
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyml_array import Estimator, InputError, register
from pyml_array.checks import saved_array
from pyml_array.errors import counted
from pyml_array.features import Features
from pyml_array.forecasts import Forecast, normal_interval
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, generator, real, whole
from pyml_array.progress import progress
from pyml_array.scaling import Scaling
from pyml_array.schema import Record, require
from pyml_array.threads import without_blas_threads
from pyml_reservoir._base import own_copy
from pyml_reservoir._classic import Reservoir
from pyml_reservoir._feeding import Feeding
from pyml_reservoir._neurons import LARGEST_INPUT
from pyml_reservoir._ordered_ridge import BLOCKS_AT_ONCE, Sums
from pyml_reservoir._simulated_errors import KEPT_ERRORS, ErrorDraws
from pyml_reservoir._stream import State, Stream
from pyml_reservoir._wiring import Floats, Wiring

if TYPE_CHECKING:  # methods import pyml_ts, which the other models need not wait for
    from pyml_ts.panels import Form

_FEWEST_ROWS = 10
_FAR = 5
_FUTURES = 200
_MOST_NEURONS, _MOST_LAGS, _MOST_HELD_ROWS = 300, 25, 1000


@register("reservoir.Position")
@dataclass(frozen=True, eq=False)
class Position(Record):
    """Where a series stands: the reservoir's state, its last scaled inputs and its last values."""

    state: State
    recent: Floats
    level: Floats


class _Runner:
    """Turns scaled steps into rows of predictors: the activations, and then the last inputs."""

    def __init__(self, wiring: Wiring, state: State, recent: Floats) -> None:
        self.stream, self.recent = Stream(wiring, state), recent
        self._neurons = wiring.neurons

    def rows(self, steps: Floats) -> Floats:
        lags, variables = self.recent.shape
        table = np.empty((len(steps), self._neurons + lags * variables))
        self.stream.feed(steps, table)
        joined = np.concatenate([self.recent, steps])
        if len(steps) == 1:  # a forecast's usual step, which a window would slow down
            table[0, self._neurons :] = joined[1:].ravel()
        else:
            table[:, self._neurons :] = _windows(joined[1:], lags)
        self.recent = joined[len(steps) :].copy()
        return table


@register("reservoir.ReservoirForecaster")
class ReservoirForecaster(Estimator):
    """Forecast a series from a reservoir's activations and the last values, by ridge regression.

    `y` has shape (time,) or (time, variables), oldest first. All variables inform each other. The
    penalty is chosen on the end of `y`, after training on what comes before. Data frames give
    pandas results, whose times go on from those of `y`.

    Args:
        n_neurons: By default one for every four rows, from 20 to 300.
        horizon: How many steps ahead are predicted directly, each by a readout of its own. To go
            further, predictions are fed back as input.
        lags: How many of the last values the readout sees. By default up to 25.
        difference: Whether to model changes and not levels, which lets a trend go on. "auto" does
            so for each variable whose level drifts.
        reservoir: A `Reservoir` whose settings to use. Its `feeding` and `sections` play no part.

    Attributes:
        state_: Where training, or the last `carry`, left the series.
        differenced_: Whether each variable is modelled by its changes.
        alpha_: The penalty per row, with shape (horizon, variables).
        errors_: The misses on the last held-out rows, in units of `scaling_`.

    >>> model = ReservoirForecaster(random_state=0).fit(np.arange(200) % 4)
    >>> model.forecast(5).round(2) + 0
    array([0., 1., 2., 3., 0.])
    """

    feeding_: Feeding
    scaling_: Scaling
    wiring_: Wiring
    state_: Position
    limits_: Floats
    errors_: Floats
    n_samples_fit_: int
    form_: "Form"

    def __init__(
        self,
        n_neurons: int | None = None,
        *,
        horizon: int = 1,
        lags: int | None = None,
        difference: bool | str = "auto",
        reservoir: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.horizon = horizon
        self.lags = lags
        self.difference = difference
        self.reservoir = reservoir
        self.random_state = random_state

    def fit(self, y: Any) -> Self:
        """Learn from `y`, and stand at its end."""
        import scipy.linalg  # noqa: F401 - loads the BLAS whose threads are limited below

        from pyml_ts.panels import Form, as_panel, is_labelled

        horizon = whole(self.horizon, "horizon", 1)
        form = None
        if is_labelled(y):
            panel = as_panel(y)
            y, form = panel.labelled(panel.table), panel.form
        feeding, points = Feeding.of_points(y, None, "y")
        values = _values(points)
        if len(values) < _FEWEST_ROWS + 2 * horizon:
            raise InputError(
                f"y is too short: it has {counted(len(values), 'row')}, and with horizon={horizon} "
                f"a reservoir needs at least {_FEWEST_ROWS + 2 * horizon}"
            )
        Scaling.of(points)  # refuses values whose squares overflow
        with self._all_or_nothing(), without_blas_threads():
            self._forget()
            self.feeding_, self.n_features_in_ = feeding, feeding.variables
            is_single = not hasattr(y, "columns") and np.ndim(y) == 1
            self.form_ = form or Form(feeding.variables, len(values), is_single)
            self.n_samples_fit_ = len(values)
            if feeding.names:
                self.feature_names_in_ = np.array(feeding.names, dtype=object)
            wish = choice(self.difference, "difference", ("auto", True, False))
            self.differenced_ = (
                _drifts(values) if wish == "auto" else np.full(values.shape[1], wish)
            )
            skipped = int(self.differenced_.any())
            changes = self._changes(values[skipped:], values[0])
            self.scaling_ = Scaling.of(Features(changes, "y"))
            self._train(self._scaled(changes), horizon, values[-1].copy())
        return self

    def forecast(self, steps: int) -> Any:
        """Return the next `steps` values: shape (steps,), or (steps, variables)."""
        count = self._checked_steps(steps, "steps")
        with without_blas_threads():
            return self._shaped(self._future(self._runner(), count), 1)

    def forecast_interval(self, steps: int, level: float = 0.95) -> Forecast:
        """Return the forecast with a band that holds each future value with chance `level`.

        Its width comes from futures that are simulated with the errors on held-out rows.
        """
        count, runner = self._checked_steps(steps, "steps"), self._runner()
        real(level, "level", 0, 1, "()")
        draw, blocks = ErrorDraws(self.errors_, self.n_samples_fit_), -(-count // len(self.alpha_))
        with without_blas_threads(), progress(_FUTURES, "Simulating", "future") as advance:
            mean = self._future(runner, count)
            squares = np.zeros_like(mean)
            for _ in range(_FUTURES):
                misses = self._future(runner, count, draw(blocks)) - mean
                squares += np.square(misses / self.scaling_.scale)
                advance(1)
        error = np.sqrt(squares / _FUTURES) * self.scaling_.scale
        return Forecast(*(self._shaped(each, 1) for each in normal_interval(mean, error, level)))

    def predict(self, y: Any, ahead: int = 1, *, carry: bool = False) -> Any:
        """Read on through `y`, which follows the series, and forecast `ahead` steps from each row.

        So row i of the result predicts row `i + ahead` of `y`, from row i and those before it, and
        is labelled with that later time. The model stays where it was, unless `carry` moves it to
        the end of `y`.
        """
        from pyml_ts.panels import is_labelled, next_rows

        count, moves_on = self._checked_steps(ahead, "ahead"), flag(carry, "carry")
        if is_labelled(y):
            y = next_rows(y, self.form_, self.feeding_.names)
        values = _values(self.feeding_.points(y, "y"))
        steps = self._scaled(self._changes(values, self.state_.level))
        runner, answers = self._runner(), np.empty_like(values)
        with without_blas_threads(), progress(len(steps), "Forecast", "row") as advance:
            if count <= len(self.alpha_):
                # Only the last level is wanted, so the steps' readouts add up to one.
                coef, intercept = (
                    np.where(
                        self.differenced_, each[..., :count, :].sum(-2), each[..., count - 1, :]
                    )
                    for each in (self.coef_, self.intercept_)
                )
                for rows in runner.stream.blocks(len(steps)):
                    answers[rows] = runner.rows(steps[rows]) @ coef + intercept
                    advance(rows.stop - rows.start)
            else:
                onward = self._runner()
                for row in range(len(steps)):
                    (now,) = runner.rows(steps[row : row + 1])
                    onward.stream.state, onward.recent = runner.stream.state, runner.recent
                    path = self._path(onward, now, count)
                    answers[row] = np.where(self.differenced_, path.sum(axis=0), path[-1])
                    advance(1)
        drift = np.where(self.differenced_, count, 1) * self.scaling_.mean
        answers = answers * self.scaling_.scale + drift + values * self.differenced_
        result = self._shaped(answers, 1 + count)
        if moves_on:
            self._widen_limits(steps, runner.recent)
            self.state_ = Position(runner.stream.state, runner.recent, values[-1].copy())
            self.form_ = replace(self.form_, length=self.form_.length + len(values))
        return result

    def update(self, y: Any) -> Self:
        """Move on to the end of `y`, which follows the series, without learning from it."""
        self.predict(y, carry=True)
        return self

    def _widen_limits(self, steps: Floats, recent: Floats) -> None:
        """Let forecasts go where the series has now been, and warn if it has settled there."""
        # In training's deviations. The limits won't do: they follow a series that moves slowly.
        if (np.abs(np.median(recent, axis=0)) > _FAR).any():
            warnings.warn(
                "y has moved far from the values that the model learnt from, so its forecasts may "
                "be far off. Fit it again",
                stacklevel=4,
            )
        self.limits_ = _limits(steps, self.limits_)

    def _train(self, steps: Floats, horizon: int, level: Floats) -> None:
        count, variables = steps.shape
        reservoir = self._unfitted_reservoir(count, variables)
        self.wiring_ = wiring = reservoir._wired(variables, generator(reservoir.random_state))
        usual_lags = max(1, min(_MOST_LAGS, count // 4, _MOST_NEURONS // variables))
        lags = usual_lags if self.lags is None else whole(self.lags, "lags", 1, count // 2)
        columns, outputs = wiring.neurons + lags * variables, horizon * variables
        size = 8 * (3 * BLOCKS_AT_ONCE * columns + 6 * _MOST_HELD_ROWS) * (columns + outputs)
        require_memory(size, "the readout", "Use fewer neurons or lags, or a shorter horizon.")

        # Row t of the predictors has row t of the targets. Rows up to `end` have all of theirs.
        targets, end = _windows(steps[1:], horizon), count - horizon
        boot = min(max(lags - 1, min(wiring.neurons, count // 10)), end // 2)
        if reservoir.boot is not None:
            boot = whole(reservoir.boot, "boot", 0, end - 4)
        held = end - max(1, min(_MOST_HELD_ROWS, (end - boot) // 4))
        # A gap keeps the targets of training from being those of the held rows.
        gap = max(held - horizon + 1, (boot + held + 1) // 2)

        runner = _Runner(wiring, State.at_rest(wiring), np.zeros((lags, variables)))
        with progress(count, "Reservoir", "step") as advance:

            def blocks(start: int, stop: int) -> Any:
                for rows in runner.stream.blocks(stop, start):
                    yield runner.rows(steps[rows]), targets[rows]
                    advance(rows.stop - rows.start)

            deque(blocks(0, boot), maxlen=0)
            sums = Sums(columns, outputs)
            sums.add(blocks(boot, gap))
            between, later = list(blocks(gap, held)), list(blocks(held, end))
            X, Y = map(np.concatenate, zip(*later, strict=True))
            penalties, errors = sums.best_penalties(X, Y, KEPT_ERRORS)
            sums.add(between + later)
            runner.rows(steps[end:])
        coef, intercept = sums.solved(penalties)
        self.coef_ = coef.reshape(columns, horizon, variables)
        self.intercept_ = intercept.reshape(horizon, variables)
        self.alpha_ = penalties.reshape(horizon, variables)
        self.errors_ = errors.reshape(-1, horizon, variables)
        self.limits_ = _limits(steps)
        self.state_ = Position(runner.stream.state, runner.recent, level)

    def _unfitted_reservoir(self, rows: int, variables: int) -> Any:
        rng = generator(self.random_state)
        if self.reservoir is not None:
            if not isinstance(self.reservoir, Reservoir):
                raise InputError(f"reservoir must be a Reservoir, got {self.reservoir!r}")
            if self.n_neurons is not None:
                raise InputError("with a reservoir of your own, give n_neurons to that")
            return own_copy(self.reservoir, rng)
        usual = min(max(rows // 4, 20), _MOST_NEURONS)
        neurons = usual if self.n_neurons is None else whole(self.n_neurons, "n_neurons", 2)
        reservoir = Reservoir(
            neurons,
            density=min(10, neurons - 1),
            spectral_radius=0.9,
            input_density=1.0 if variables == 1 else min(0.5, 2 / variables),
            input_strength=0.5,
            bias=0.5,
            retainment=(0.0, 0.9),
        )
        return own_copy(reservoir, rng)

    def _future(self, runner: _Runner, count: int, errors: Floats | None = None) -> Floats:
        """Return the next `count` values, wherever `runner` has been."""
        position = self.state_
        runner.stream.state, runner.recent = position.state, position.recent
        now = np.append(position.state.activations[-1], position.recent)
        changes = self._path(runner, now, count, errors) * self.scaling_.scale + self.scaling_.mean
        return np.where(self.differenced_, position.level + changes.cumsum(axis=0), changes)

    def _path(
        self, runner: _Runner, now: Floats, count: int, errors: Floats | None = None
    ) -> Floats:
        """Return the `count` scaled steps that follow the predictors `now`, with any `errors`."""
        horizon, variables = self.alpha_.shape
        path, coef = np.empty((count, variables)), self.coef_.reshape(len(now), -1)
        for start in range(0, count, horizon):
            steps = (now @ coef).reshape(horizon, variables) + self.intercept_
            if start:  # errors that feed on themselves must not run away
                steps = steps.clip(*self.limits_)
            if errors is not None:
                steps += errors[start // horizon]
            path[start : start + horizon] = steps[: count - start]
            if start + horizon < count:
                now = runner.rows(steps)[-1]
        return path

    def _runner(self) -> _Runner:
        return _Runner(self.wiring_, self.state_.state, self.state_.recent)

    def _changes(self, values: Floats, before: Floats) -> Floats:
        if not self.differenced_.any():
            return values
        return np.where(self.differenced_, np.diff(values, axis=0, prepend=[before]), values)

    def _scaled(self, changes: Floats) -> Floats:
        scaled = self.scaling_.apply(Features(changes, "y"), np.float64)
        return scaled.clip(-LARGEST_INPUT, LARGEST_INPUT, out=scaled)

    def _shaped(self, table: Floats, ahead: int) -> Any:
        """Give results the form of the training input. The first lies `ahead` of its last row."""
        return self.form_.labelled(table, self.form_.length - 1 + ahead)

    def _checked_steps(self, steps: object, name: str) -> int:
        self._require_fitted()
        count = whole(steps, name, 1)
        size = 80 * count * self.n_features_in_
        require_memory(size, f"a forecast of {count:,} steps", "Ask for fewer.")
        return count

    def _check_learnt(self) -> None:
        from pyml_ts.panels import Form

        super()._check_learnt()
        wiring, position, variables = self.wiring_, self.state_, self.n_features_in_
        require(
            isinstance(self.feeding_, Feeding)
            and isinstance(wiring, Wiring)
            and isinstance(self.scaling_, Scaling)
            and isinstance(position, Position)
            and isinstance(position.state, State)
            and variables == self.feeding_.variables == wiring.variables == len(self.scaling_.mean)
            and (self.differenced_.dtype, self.differenced_.shape) == (bool, (variables,))
            and isinstance(self.form_, Form)
            and self.form_.count == variables,
            "the forecaster",
        )
        position.state.check(wiring)
        recent = saved_array(position.recent, "the last inputs", (None, variables))
        shape = saved_array(self.alpha_, "alpha_", (None, variables)).shape
        saved_array(self.coef_, "coef_", (wiring.neurons + recent.size, *shape))
        saved_array(self.intercept_, "intercept_", shape)
        saved_array(self.errors_, "errors_", (None, *shape))
        whole(self.n_samples_fit_, "n_samples_fit_", 1)
        saved_array(self.limits_, "limits_", (2, variables))
        saved_array(position.level, "the last values", (variables,))


def _values(points: Features) -> Floats:
    return points.dense(np.float64)


def _limits(steps: Floats, earlier: Floats | None = None) -> Floats:
    """Return the range of all steps so far, with half of it added at either end."""
    low, high = steps.min(axis=0), steps.max(axis=0)
    if earlier is not None:
        margin = (earlier[1] - earlier[0]) / 4
        low, high = np.minimum(low, earlier[0] + margin), np.maximum(high, earlier[1] - margin)
    return np.array([low - (high - low) / 2, high + (high - low) / 2])


def _windows(steps: Floats, length: int) -> Floats:
    """Return a view whose row t holds `length` steps from step t on."""
    variables = steps.shape[1]
    return sliding_window_view(steps.ravel(), length * variables)[::variables]


def _drifts(values: Floats) -> Any:
    """Return whether the means of a variable's quarters differ by more than chance would give."""
    centred = values - values[0]
    means = np.array([part.mean(axis=0) for part in np.array_split(centred, 4)])
    return means.var(axis=0) > min(0.5, max(0.1, 12 / len(values))) * centred.var(axis=0)
