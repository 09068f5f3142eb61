"""`pyml detect`."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pyml_array.checks import folded
from pyml_array.errors import counted, quoted
from pyml_array.parameters import choice, whole
from pyml_array.schema import Column, read_columns
from pyml_easy._detecting.watching import DETECTORS, in_order, watch, watched_columns
from pyml_easy.cli._csv import plain_cells
from pyml_easy.cli._options import AsJson, Reading, TableFile, columns_option, listed_names, option
from pyml_easy.cli._series import SeriesRun
from pyml_easy.cli._terminal import aligned

_CHANGES_SHOWN = 30
_LARGEST_PARTS = {"quarter": 4, "month": 12, "week": 53, "weekday": 7, "day": 31, "hour": 24}


def detect(
    file: TableFile,
    reading: Reading,
    columns: Annotated[list[str] | None, columns_option("Columns to watch.")] = None,
    time: Annotated[str | None, option(metavar="COLUMN", help="It orders the rows.")] = None,
    no_time: Annotated[
        bool, option("--no-time", help="Take the rows in the file's order.")
    ] = False,
    model: Annotated[
        str, option(metavar="NAME", help=f"One of {', '.join(DETECTORS)}.")
    ] = "changefinder",
    period: Annotated[int | None, option(metavar="N", help="The rows in a cycle.")] = None,
    warm_up: Annotated[int | None, option(metavar="N", help="Rows to start from.")] = None,
    output: Annotated[
        Path | None, option("-o", "--output", metavar="CSV", help="Write the scores to this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write CSV with an anomaly score for each row, and list the change points."""
    import pandas as pd

    from pyml_easy._forecasting.summer_time import at_one_time_of_day, by_own_clock
    from pyml_easy._forecasting.times import time_columns, with_offsets

    choice(model, "--model", DETECTORS)
    for name, count in {"--period": period, "--warm-up": warm_up}.items():
        whole(1 if count is None else count, name, 1)
    run = SeriesRun(file, reading, time, no_time, output, as_json)
    frame, say = run.read(), run.say
    times = run.times(frame)
    if times is None:
        say("Taking the rows in the file's order.")
    order, index, offsets = np.arange(len(frame)), None, run.offsets(frame, times)
    if times is not None:
        clock = times
        if offsets is not None and offsets.any():
            clock = by_own_clock(times, offsets, None, say)
        order, index = in_order(clock, say)
        index = at_one_time_of_day(index, say)
    if names := listed_names(columns):
        watched = read_columns(frame, dict.fromkeys(names, "number"))
    else:
        taken = [] if times is None else time_columns(times, frame)
        others = [each for each in read_columns(frame) if each.name not in taken]
        if parts := [each.name for each in others if _is_calendar(each)]:
            say(f"Left out as parts of a date: {quoted(parts)}.")
        watched = watched_columns([each for each in others if each.name not in parts], say)
    say(f"Watching {quoted(column.name for column in watched)} with {model}.")
    table = pd.DataFrame({column.name: column.values[order] for column in watched}, index)
    found = watch(table, model, period, warm_up, say)

    def by_row(values: Any) -> list[Any]:
        cells = np.full(len(frame), None, object)
        cells[order] = values
        return list(cells.tolist())

    result: dict[str, list[Any]] = {"row": list(range(1, len(frame) + 1))}
    if times is not None:
        if offsets is not None:
            times = with_offsets(times, offsets)
        result["time"] = plain_cells(
            times if times.dtype.kind in "iufM" else times.astype("string")
        )
    result["score"] = by_row([None if math.isnan(each) else each for each in found.scores.tolist()])
    if found.culprits is not None:
        result["column"] = by_row(found.culprits)
    changes, marks = [], [""] * len(frame)
    for change in found.changes or ():
        row = int(order[change.row])
        moment = None if times is None else result["time"][row]
        changes.append(change._asdict() | {"row": row + 1, "time": moment})
        marks[row] += "; " * bool(marks[row]) + change.column

    peaks = [
        {
            name: cells[order[source if name in ("row", "time") else top]]
            for name, cells in result.items()
        }
        for top, source in found.peaks
    ]
    report = _report(peaks, None if found.changes is None else changes)
    facts: dict[str, Any] = {"rows": len(frame), "columns": list(table), "model": model}
    facts |= {name: result.get(name) for name in ("time", "score", "column")}
    facts["change_points"] = changes
    run.finish(result | {"change": marks}, counted(len(frame), "row"), report, facts)


def _is_calendar(column: Column) -> bool:
    """Whether it is named like a part of a date, and holds only such numbers."""
    largest = _LARGEST_PARTS.get(folded(column.name))
    if largest is None or column.kind != "number":
        return False
    return bool(np.isin(column.values[column.present], range(largest + 1)).all())


def _report(peaks: list[dict[str, Any]], changes: list[dict[str, Any]] | None) -> str:
    heading = "Highest peaks of the score, each at the row that set it off:"
    lines = ["", heading, _table(peaks), ""] if peaks else [""]
    if changes is None:
        return "\n".join([*lines, "Change points could not be looked for."])
    if not changes:
        return "\n".join([*lines, "No change points."])
    shown = sorted(changes, key=lambda change: -change["strength"])[:_CHANGES_SHOWN]
    part = f"; the {len(shown)} strongest" if len(shown) < len(changes) else ""
    kept = [change for change in changes if change in shown]
    return "\n".join([*lines, f"{counted(len(changes), 'change point')}{part}:", _table(kept)])


def _table(rows: list[dict[str, Any]]) -> str:
    names = [name for name, cell in rows[0].items() if cell is not None]
    digits = {"score": ".4g", "before": ".6g", "after": ".6g", "strength": ".3g"}
    return aligned([names, *([format(row[n], digits.get(n, "")) for n in names] for row in rows)])
