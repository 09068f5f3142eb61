"""`pyml forecast`."""

from pathlib import Path
from typing import Annotated

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.parameters import choice, real, whole
from pyml_array.schema import read_columns
from pyml_easy._forecasting.choosing import Choice, choose, periods_of
from pyml_easy.cli._options import AsJson, Reading, TableFile, option
from pyml_easy.cli._series import SeriesRun
from pyml_easy.cli._terminal import aligned

_ANSWERS = "prediction", "lower", "upper"
_MOST_STEPS = 10**6


def forecast(
    file: TableFile,
    reading: Reading,
    target: Annotated[str, option(metavar="COLUMN", help="The column to forecast.")],
    steps: Annotated[int, option(metavar="N", help="How many steps ahead.")],
    time: Annotated[str | None, option(metavar="COLUMN", help="The column of times.")] = None,
    no_time: Annotated[bool, option("--no-time", help="Take each row as one step.")] = False,
    period: Annotated[
        list[int] | None, option(metavar="N", help="The steps in a season, or 1. Repeatable.")
    ] = None,
    freq: Annotated[
        str | None, option(metavar="STEP", help="Resample to 15min, hour, day, month, ...")
    ] = None,
    how: Annotated[
        str | None, option(metavar="NAME", help="With --freq: mean (default), sum, min, max, last.")
    ] = None,
    level: Annotated[float, option(metavar="SHARE", help="Of the intervals; 0.95.")] = 0.95,
    output: Annotated[
        Path | None, option("-o", "--output", metavar="CSV", help="Write to this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write CSV with the next values of a column, and their prediction intervals."""
    import pandas as pd

    from pyml_easy._forecasting.history import history_of
    from pyml_easy._forecasting.times import named_as_time

    whole(steps, "--steps", 1, _MOST_STEPS)
    real(level, "--level", 0, 1, "()")
    given = [whole(each, "--period", 1) for each in period or ()]
    combine = choice(how or "mean", "--how", ("mean", "sum", "min", "max", "last"))
    if how is not None and freq is None:
        raise InputError("--how says how --freq combines readings, but there is no --freq")
    run = SeriesRun(file, reading, time, no_time, output, as_json)
    frame, say = run.read(), run.say
    name = frame.columns[match_columns([target], list(frame))[0]]
    if frame[name].dtype.kind == "M":
        raise InputError(f"the target {name!r} holds dates, but only numbers can be forecast")
    values = pd.Series(read_columns(frame, {name: "number"})[0].values, frame.index, name=name)
    others = frame.drop(columns=name)
    if (times := run.times(others)) is None and not no_time:
        times = named_as_time(others)
    history = history_of(values, times, freq, combine, say, run.offsets(frame, times))
    periods = periods_of(history.series, history.natural_periods, given, say)
    label = str(history.series.index.name)
    future = history.future_times(steps)
    chosen = choose(history.series.to_numpy(), periods, steps, level, say)

    answers = dict(zip(_ANSWERS, chosen.band.tolist(), strict=True))
    columns = {"time" if label.casefold() in _ANSWERS else label: future} | answers
    test = {"origins": chosen.origins, "steps": chosen.horizon, "candidates": chosen.measures}
    facts = {
        "target": name,
        "rows": int(history.series.count()),
        "model": chosen.model,
        "period": chosen.period,
        "level": level,
        "time": future,
        **answers,
        "metrics": chosen.measures[chosen.model],
        "baseline": chosen.measures[chosen.baseline],
        "backtest": test,
    }
    run.finish(columns, counted(steps, "step"), _report(chosen), facts)


def _report(chosen: Choice) -> str:
    styles = {"mae": ".5g", "rmse": ".5g", "coverage": ".0%"}
    rows = [
        [
            name,
            *("" if value is None else format(value, styles[key]) for key, value in each.items()),
        ]
        for name, each in chosen.measures.items()
    ]
    ours, theirs = (chosen.measures[name]["mae"] for name in (chosen.model, chosen.baseline))
    if chosen.model in (chosen.baseline, "naive") or ours is None or not theirs:
        verdict = "No other model did clearly better."
    elif ours >= theirs:
        verdict = f"The {chosen.baseline} forecast confirms the season, but can't average over it."
    else:
        verdict = f"Its error was {1 - ours / theirs:.0%} below the {chosen.baseline} forecast's."
    origins, horizon = counted(chosen.origins, "origin"), counted(chosen.horizon, "step")
    heading = f"Back-test from {origins}, up to {horizon} ahead:"
    return f"\n{heading}\n{aligned([['', *styles], *rows])}\n\nChose {chosen.model}. {verdict}\n"
