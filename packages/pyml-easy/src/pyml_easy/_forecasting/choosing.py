"""Choosing the period and the model, and forecasting with it."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted, quoted
from pyml_array.progress import progress
from pyml_easy._detecting.watching import Say
from pyml_easy._forecasting.candidates import BASELINE, CANDIDATES, Task
from pyml_easy._forecasting.new_season import NewSeason
from pyml_easy._forecasting.random_walk import is_random_walk

if TYPE_CHECKING:
    import pandas as pd

    from pyml_ts import Backtest

_FEWEST_VALUES = 6
_MOST_ORIGINS = 16
_FEWEST_ROWS_TESTED = 8
_ROWS_TO_CHOOSE_ON = 5000
_LONGEST_GUESS = 1500  # a longer period is slow to try, and must show in the values
_MOST_ROWS_FITTED = 200_000  # by one candidate, over all origins
_NEEDED_GAIN = 0.01  # over an earlier, simpler candidate
_LUCKY_GAIN = 0.9  # over the naive forecast of a random walk, in one stretch of the horizon


@dataclass(frozen=True)
class Choice:
    """The winner with its forecast and band, and each candidate's measures in the back-test."""

    model: str
    baseline: str
    period: int
    band: Any
    origins: int
    horizon: int
    measures: dict[str, dict[str, float | None]]


def periods_of(
    series: "pd.Series", natural: tuple[int, ...], given: list[int], say: Say
) -> dict[int, bool]:
    """Return the seasons worth trying, each with whether it is more than the calendar's guess."""
    from pyml_ts import find_period

    count = int(series.count())
    if count < _FEWEST_VALUES:
        raise InputError(
            f"{series.name!r} is too short: it has {counted(count, 'value')}, and choosing a "
            f"model needs at least {_FEWEST_VALUES}"
        )
    if given:
        if 2 * max(given) > count:
            raise InputError(
                f"{series.name!r} is too short: it has {counted(count, 'value')}, which is less "
                f"than two periods of {max(given)}"
            )
        return {period: True for period in given if period > 1}
    found = find_period(series)
    longest = min(count // 2, _LONGEST_GUESS)
    periods = [found] * (found > 1) + [p for p in natural[:2] if p != found and p <= longest]
    if found > 1:
        say(f"Found a season of {found} steps.")
    elif natural and 2 * natural[0] > count:
        say(f"With less than two seasons of {natural[0]} steps, none can be learnt.")
        periods += [natural[0]] * (natural[0] + 4 <= count)  # but the last can be repeated
    else:
        say("Found no clear season.")
    return {period: period == found for period in periods if period > 1}


def choose(values: Any, periods: dict[int, bool], steps: int, level: float, say: Say) -> Choice:
    """Back-test all candidates on the same origins, and fit the best to all `values`."""
    from pyml_ts import backtest

    recent = values[-max(_ROWS_TO_CHOOSE_ON, 6 * max(periods, default=1)) :]
    task, room = _task(recent, periods, steps)
    horizon, origins, stride = _plan(len(recent), room, task.repeated, steps)
    models = {name: model for offer in CANDIDATES for name, model in offer(task).items()}
    tests: dict[str, Backtest] = {}
    problems: dict[str, InputError] = {}
    with progress(len(models), "Choosing", "model") as advance:
        for name, model in models.items():
            try:
                tests[name] = backtest(
                    model, recent, horizon, origins=origins, stride=stride, level=level
                )
            except InputError as error:
                problems[name] = error
            advance(1)
    measures = {name: _measures(test) for name, test in tests.items()}
    errors = {name: mae for name, each in measures.items() if (mae := each["mae"]) is not None}
    if not errors:
        cause = next(iter(problems.values()), "it has too many gaps")
        raise InputError(f"no model can be tested on this series: {cause}")
    if problems:
        say(f"Not tried, for too few values or too many gaps: {quoted(problems)}.")
    good_enough = min(errors.values()) * (1 + _NEEDED_GAIN) + 1e-14 * np.nanmax(np.abs(recent))
    name = next(name for name, error in errors.items() if error <= good_enough)
    if "naive" in errors and not any(periods.values()) and is_random_walk(recent, horizon):
        stretches = (origins - 1) * min(stride / horizon, 1) + 1
        if errors[name] > errors["naive"] * (1 - _LUCKY_GAIN / math.sqrt(stretches)):
            name = "naive"
            say("The changes look random, and no model beats the last value by more than luck.")
    for other in errors:
        if isinstance(models[other], NewSeason):
            say(
                f"Where the back-test has less than two seasons, the last one plus the mean "
                f"growth stands in for {other}."
            )
            if name == BASELINE and models[other].period == task.repeated[0]:
                name = other  # the season is real, and two of them tell more than the last

    try:
        model = models[name].fit(values)
    except InputError:  # such as a zero, long ago, under a multiplicative season
        model = models[name].fit(recent)
    baseline = next(each for each in (BASELINE, "naive", name) if each in errors)
    band = _band(model, tests[name], steps, level)
    shown = [period for period in periods if periods[period]]
    period = shown[0] if shown else int(np.max(getattr(model, "period", 1)))
    return Choice(name, baseline, period, band, origins, horizon, measures)


def _task(values: Any, periods: dict[int, bool], steps: int) -> tuple[Task, int]:
    """Return the seasons that leave enough rows to test on, and the number of those rows."""
    length = len(values)
    fewest = max(min(_FEWEST_ROWS_TESTED, length // 3), min(3 * steps // 2, length // 4))
    twice = [p for p in periods if 2 * p + 3 + fewest <= length]
    new = [p for p in periods if periods[p] and p not in twice]
    once = [p for p in periods if p in new or p + 2 + fewest <= length]
    needs = [2 * p + 3 for p in twice] + [p + 2 for p in once[:1] + new]
    return Task(values, twice, once, new), max(length - max([length // 2, 4, *needs]), 1)


def _plan(length: int, room: int, periods: list[int], steps: int) -> tuple[int, int, int]:
    """Return the horizon, origins and stride of a back-test on the last `room` rows."""
    horizon = min(steps, max(2 * room // 3, 1))
    stride = max(1, min((room - horizon) // (_MOST_ORIGINS - 1), max([horizon, *periods])))
    while any(math.gcd(stride, period) > 1 for period in periods):
        stride -= 1  # or all origins would fall on the same few phases
    wanted = min(_MOST_ORIGINS * (1 if horizon > 2 else 2), max(_MOST_ROWS_FITTED // length, 4))
    return horizon, min(wanted, (room - horizon) // stride + 1), stride


def _measures(test: "Backtest") -> dict[str, float | None]:
    counts = (~np.isnan(test.actual)).sum(axis=0)
    seen = counts > 0
    mae, square, coverage = (
        float(np.average(each[seen], weights=counts[seen])) if seen.any() else math.nan
        for each in (test.mae, test.rmse**2, test.coverage)
    )
    found = {"mae": mae, "rmse": math.sqrt(square), "coverage": coverage}
    return {name: value if math.isfinite(value) else None for name, value in found.items()}


def _band(model: Any, test: "Backtest", steps: int, level: float) -> Any:
    """Return rows of forecasts, lower ends and upper ends."""
    if hasattr(model, "forecast_interval"):
        return np.array(model.forecast_interval(steps, level)[:3])
    from scipy.special import stdtrit

    mean, ahead, tested = model.forecast(steps), np.arange(steps), len(test.rmse)
    errors = np.maximum.accumulate(np.nan_to_num(test.rmse, nan=np.nanmin(test.rmse)))
    errors = errors[np.minimum(ahead, tested - 1)] * np.sqrt(np.maximum((ahead + 1) / tested, 1))
    reach = stdtrit(len(test.origins), (1 + level) / 2) * errors
    return np.array([mean, mean - reach, mean + reach])
