"""From a table to anomaly scores and change points."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted, quoted
from pyml_array.schema import Column, read_columns
from pyml_easy._preparing.clocks import as_clock, best_clock, counts_months
from pyml_easy._preparing.roles import name_words, useless_columns

if TYPE_CHECKING:
    import pandas as pd

    from pyml_ts import ChangePoint

Say = Callable[[str], None]
DETECTORS = {
    "changefinder": "ChangeFinder",
    "periodic": "PeriodicDetector",
    "direction": "DirectionDetector",
    "snn": "SNNDetector",
    "eec": "EECDetector",
}
# Apart, each column needs few rows to start from, and its gaps leave the others alone.
_BY_COLUMN = "changefinder", "periodic"
_PEAKS = 5
_PEAK_REACH = 10  # rows; one event raises the scores of several
_COUNTS_TIME = frozenset({"t", "time", "timestamp", "step", "day", "week", "month", "year"})


@dataclass(frozen=True)
class Findings:
    """A score for each row and the column most to blame for it, or None; and the changes.

    Attributes:
        peaks: The row of each of the highest peaks, and the row that set it off.
        changes: None if they could not be looked for.
    """

    scores: NDArray[np.float64]
    culprits: list[str | None] | None
    peaks: list[tuple[int, int]]
    changes: "list[ChangePoint] | None"


def clock_of(frame: "pd.DataFrame", name: str | None) -> Column | None:
    """Return the column named, or else one of dates, or one of numbers named like a time."""
    if name is not None:
        return as_clock(read_columns(frame, {name: None})[0])
    columns = read_columns(frame)
    counters = (
        column
        for column in columns
        if column.kind == "number"
        and not _COUNTS_TIME.isdisjoint(name_words(column.name))
        and len(steps := np.diff(column.values[column.present]))
        and ((steps > 0).all() or (steps < 0).all())
    )
    clock = best_clock(columns)
    if clock is None or (counts_months(clock) and clock.distinct()[1].max() > 1):
        return next(counters, clock)
    return clock


def in_order(times: "pd.Series", say: Say) -> tuple[NDArray[np.intp], "pd.Index[Any]"]:
    """Return the rows that have a time, oldest first, and their times."""
    import pandas as pd

    from pyml_easy._forecasting.history import _counted

    known = times.reset_index(drop=True).dropna().sort_values(kind="stable")
    index = pd.Index(known)
    if 2 * index.nunique() <= len(index):
        raise InputError(
            f"most times in {times.name!r} have several rows. If the file holds several series, "
            "give each a column of its own. Otherwise pass --no-time to take the rows as they are"
        )
    say(f"Taking the rows in the order of {times.name!r}.")
    if len(known) < len(times):
        say(f"No score for {counted(len(times) - len(known), 'row')} without a time.")
    if index.dtype.kind == "f":
        try:
            index = _counted(index)[2]
        except InputError:
            index = pd.Index(np.zeros(len(index), int), name=index.name)  # these are on no grid
    return known.index.to_numpy(), index


def watched_columns(columns: Sequence[Column], say: Say) -> list[Column]:
    """Return the columns of numbers that measure something."""
    numbers = [column for column in columns if column.kind == "number"]
    if not numbers:
        raise InputError("there is no column of numbers to watch")
    reasons = useless_columns(numbers)
    if len(reasons) == len(numbers):  # a constant series has an answer too
        reasons = {name: reason for name, reason in reasons.items() if reason == "empty"}
    if len(reasons) == len(numbers):
        raise InputError(f"there are no values in {quoted(reasons)}")
    for reason in dict.fromkeys(reasons.values()):
        say(f"Left out as {reason}: {quoted(name for name in reasons if reasons[name] == reason)}.")
    return [column for column in numbers if column.name not in reasons]


def watch(
    table: "pd.DataFrame", model: str, period: int | None, warm_up: int | None, say: Say
) -> Findings:
    """Score a table whose rows are in order. Rows of the findings are the table's own."""
    import pyml_ts
    from pyml_easy._forecasting.summer_time import with_one_night_hour

    places, averaged = np.arange(len(table)), list[str]()
    merged = with_one_night_hour(table, averaged.append)
    try:
        grid = pyml_ts.evenly_spaced(merged)
        places = grid.index.get_indexer(table.index)
    except InputError as error:
        cause = _unevenness(merged.index, error)
        if model == "periodic" or period is not None:
            raise InputError(
                f"a cycle needs evenly spaced times, but {cause}. Resample the file, or pass "
                "--no-time and --period if the rows do follow each other evenly"
            ) from None
        say(f"The times are not evenly spaced: {cause}. So each row counts as one step.")
        grid = table.reset_index(drop=True)
    else:
        for note in averaged:
            say(note)
        if gaps := len(grid) - len(merged):
            say(f"No row for {counted(gaps, 'time')} in between: taken as missing.")

    detector = getattr(pyml_ts, DETECTORS[model])(
        **{"period": period} if model == "periodic" else {}
    )

    def scored(series: Any) -> Any:
        try:
            return detector.detect(series, warm_up=warm_up, details=True)
        except InputError as error:
            if warm_up is not None and "too short" in str(error):
                raise InputError(f"with --warm-up {warm_up}, {error}") from None
            raise

    outliers = None
    local: Any
    if model in _BY_COLUMN:
        each = _each(grid, scored, "scores", say)
        names, local = list(each), np.column_stack([one["score"] for one in each.values()])[places]
        if model == "changefinder":
            outliers = np.column_stack([one["outlier"] for one in each.values()])[places]
        scores = np.fmax.reduce(local, axis=1)
    else:
        try:
            details = scored(grid)
        except InputError as error:
            raise InputError(_reworded(error, "the table")) from None
        names, scores = list(grid), details["score"].to_numpy()[places]
        local = details["local"].to_numpy()[places] if "local" in details else None
    culprits = None
    if local is not None and table.shape[1] > 1:
        worst = np.nan_to_num(local, nan=-np.inf).argmax(axis=1)
        culprits = np.array([*names, None], object)[np.where(np.isnan(scores), -1, worst)].tolist()

    peaks = []
    for top in _peaks(scores):
        source = top
        if outliers is not None and local is not None:
            # ChangeFinder smooths twice, so its score peaks some rows after the surprise.
            first = max(top + 2 - detector.outlier_window - detector.score_window, 0)
            source = first + int(np.nanargmax(outliers[first : top + 1, np.nanargmax(local[top])]))
        peaks.append((top, source))

    found = _each(
        grid,
        lambda column: pyml_ts.change_points(column, period=period),
        "change points",
        say,
        False,
    )
    changes = [change for each in found.values() for change in each]
    changes = [each._replace(row=int(np.searchsorted(places, each.row))) for each in changes]
    changes.sort(key=lambda change: change.row)
    return Findings(scores, culprits, peaks, changes if found else None)


def _unevenness(times: "pd.Index[Any]", error: InputError) -> str:
    if times.has_duplicates and times.nunique() > 1:
        return f"{times.name!r} repeats {times[times.duplicated()][0]}"
    example = re.search(r"irregular: (.*?)\. Resample", str(error))
    return f"in {times.name!r}, {example[1]}" if example else f"{times.name!r} has no fixed step"


def _peaks(scores: NDArray[np.float64]) -> list[int]:
    scores, tops = scores.copy(), list[int]()
    while len(tops) < _PEAKS and np.isfinite(scores).any():
        tops.append(top := int(np.nanargmax(scores)))
        scores[max(top - _PEAK_REACH, 0) : top + _PEAK_REACH + 1] = np.nan
    return tops


def _each(
    table: "pd.DataFrame", work: Callable[[Any], Any], what: str, say: Say, needed: bool = True
) -> Any:
    """Return `work` on each column by name, passing over those that have too few values."""
    results, problems = {}, {}
    for name in table:
        try:
            results[name] = work(table[name])
        except InputError as error:
            problems[name] = _reworded(error, repr(name))
    for problem in list(problems.values())[:1]:
        if needed and not results:
            raise InputError(problem)
        say(f"No {what} for {quoted(problems)}: {problem}")
    return results


def _reworded(error: InputError, subject: str) -> str:
    """Put the command's words in place of pyml-ts's arguments."""
    return re.sub(r"\b[Xy](?= is | has |\.)", lambda _: subject, str(error)).replace(
        "period=", "--period "
    )
