"""`pyml predict`."""

from pathlib import Path
from typing import Annotated, Any

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.files import replacing
from pyml_easy._building.intervals import USUAL_LEVEL
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._building.table_model import TableModel
from pyml_easy._sequences.model import SequenceModel
from pyml_easy.cli._csv import csv_text, plain_cells, print_csv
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
from pyml_easy.cli._terminal import show_json, tell

_ANSWER = "prediction"


def predict(
    model_file: ModelFile,
    file: TableFile,
    reading: Reading,
    output: Annotated[
        Path | None, option("-o", "--output", metavar="CSV", help="Write to this file.")
    ] = None,
    keep: Annotated[list[str] | None, columns_option("Columns to copy to the output.")] = None,
    level: Annotated[
        float | None, option(metavar="SHARE", help="What the intervals hold; 0.9 by default.")
    ] = None,
    bare: Annotated[bool, option("--bare", help="Leave out probabilities and intervals.")] = False,
    has_target: HasTarget = None,
    as_json: AsJson = False,
) -> None:
    """Write CSV with a prediction for each row, in order, and its probabilities or interval."""
    check_output(output, file, model_file)
    model, kept = load_model(model_file), listed_names(keep)
    inputs: object
    if isinstance(model, SequenceModel):
        frame, inputs = rows_for(model, file, reading, kept, has_target)
    else:
        frame = inputs = read_for(model, file, reading, model.inputs, kept, every_row=True)
        tell(summary(file, frame))
    names = [frame.columns[match_columns([name], list(frame.columns))[0]] for name in kept]
    answered = _answers(model, inputs, level, bare)
    for name in names:
        if name.casefold() in map(str.casefold, answered):
            raise InputError(f"can't keep the column {name!r}: the answers take that name")
    columns = {name: plain_cells(frame[name]) for name in names}

    if output is not None:
        with replacing(output) as stream:
            stream.write(csv_text(columns | answered).encode())
        tell(f"Wrote {counted(len(frame), 'prediction')} to {output}.")
    if as_json:
        if isinstance(model, SequenceModel) and _ANSWER not in answered:
            answered = {_ANSWER: list(zip(*answered.values(), strict=True))}
        show_json({"task": model.task, "rows": len(frame), **answered, "kept": columns})
    elif output is None:
        print_csv(csv_text(columns | answered))


def _answers(
    model: TableModel | MultiModel | SequenceModel, inputs: Any, level: float | None, bare: bool
) -> dict[str, list[Any]]:
    """Return the output's columns. With several targets, their names end in the target's."""
    if isinstance(model, MultiModel):
        return {
            f"{name}_{target}": cells
            for target, each in model.models.items()
            for name, cells in _answers(
                each, inputs, level if each.intervals else None, bare
            ).items()
        }
    answers = model.predict(inputs)
    if answers.ndim > 1:
        return {f"{_ANSWER}_{at}": each for at, each in enumerate(answers.T.tolist(), 1)}
    columns = {_ANSWER: answers.tolist()}
    intervals = getattr(model, "intervals", None)
    if level is not None and (bare or intervals is None):
        raise InputError("--level needs a model that gives intervals, and no --bare")
    if bare:
        return columns
    if model.task == "classification" and hasattr(model.estimator, "predict_proba"):
        names = (f"probability_{label}" for label in model.classes_.tolist())
        columns |= zip(names, model.predict_proba(inputs).T.tolist(), strict=True)
    elif intervals and (level is not None or intervals.highest_level >= USUAL_LEVEL):
        ends = intervals.around(answers, USUAL_LEVEL if level is None else level)
        columns["lower"], columns["upper"] = ends.T.tolist()
    return columns
