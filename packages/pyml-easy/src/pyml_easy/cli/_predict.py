"""`pyml predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.files import replacing
from pyml_easy._sequences.model import SequenceModel
from pyml_easy.cli._csv import csv_text
from pyml_easy.cli._files import check_output, load_model, read_for, summary
from pyml_easy.cli._options import (
    AsJson,
    ModelFile,
    Reading,
    TableFile,
    columns_option,
    listed_names,
    option,
)
from pyml_easy.cli._sequences import HasTarget, rows_for
from pyml_easy.cli._terminal import show, show_json, tell

if TYPE_CHECKING:
    import pandas as pd

_ANSWER = "prediction"


def predict(
    model_file: ModelFile,
    file: TableFile,
    reading: Reading,
    output: Annotated[
        Path | None, option("-o", "--output", metavar="CSV", help="Write to this file.")
    ] = None,
    keep: Annotated[list[str] | None, columns_option("Columns to copy to the output.")] = None,
    has_target: HasTarget = None,
    as_json: AsJson = False,
) -> None:
    """Write CSV with a prediction for each row, in order."""
    check_output(output, file, model_file)
    model, kept = load_model(model_file), listed_names(keep)
    inputs: object
    if isinstance(model, SequenceModel):
        frame, inputs = rows_for(model, file, reading, kept, has_target)
    else:
        frame = inputs = read_for(model, file, reading, model.inputs, kept, every_row=True)
        tell(summary(file, frame))
    names = [frame.columns[match_columns([name], list(frame.columns))[0]] for name in kept]
    if any(name.casefold() == _ANSWER for name in names):
        raise InputError(f"can't keep the column {_ANSWER!r}: the answers take that name")
    columns = {name: _cells(frame[name]) for name in names}
    answers = model.predict(inputs)
    if answers.ndim == 1:
        answered = {_ANSWER: answers.tolist()}
    else:
        answered = {f"{_ANSWER}_{at}": each for at, each in enumerate(answers.T.tolist(), 1)}

    if output is not None:
        with replacing(output) as stream:
            stream.write(csv_text(columns | answered).encode())
        tell(f"Wrote {counted(len(frame), 'prediction')} to {output}.")
    if as_json:
        result = {"task": model.task, "rows": len(frame), _ANSWER: answers.tolist()}
        show_json(result | {"kept": columns})
    elif output is None:
        _print_csv(csv_text(columns | answered))


def _cells(column: "pd.Series") -> list[object]:
    """Return plain values, with None for a gap, and with no ".0" added to whole numbers."""
    values = column.astype(str) if column.dtype.kind == "M" else column
    return [
        None if absent else int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        for cell, absent in zip(values.tolist(), column.isna(), strict=True)
    ]


def _print_csv(text: str) -> None:
    if sys.stdout.isatty():
        show(text.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode())  # the same bytes as -o writes, whatever the locale
        sys.stdout.buffer.flush()
