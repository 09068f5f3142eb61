"""`pyml evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.files import replacing
from pyml_easy._assessing.diagnosis import diagnosis_of
from pyml_easy._assessing.evaluation import Evaluation, exam_of
from pyml_easy._assessing.importance import importances_of
from pyml_easy._assessing.measuring import evaluated
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._report.chapters import chapter
from pyml_easy._report.page import write_page
from pyml_easy._sequences.model import SequenceModel
from pyml_easy.cli._csv import csv_text, plain_cells
from pyml_easy.cli._files import check_outputs, load_model, read_for, summary
from pyml_easy.cli._options import (
    AsJson,
    ModelFile,
    Reading,
    Report,
    TableFile,
    columns_option,
    listed_names,
    option,
)
from pyml_easy.cli._results import joined_results
from pyml_easy.cli._sequences import evaluation_of, refuse_unused
from pyml_easy.cli._terminal import show, show_json, tell

if TYPE_CHECKING:
    import pandas as pd


def evaluate(
    model_file: ModelFile,
    file: TableFile,
    reading: Reading,
    details: Annotated[
        bool, option("--details", help="Show more figures, and those of each class.")
    ] = False,
    diagnose: Annotated[
        bool, option("--diagnose", help="Measure each of the model's members too.")
    ] = False,
    importances: Annotated[
        bool, option("--importances", help="Show which columns matter, by shuffling each.")
    ] = False,
    output: Annotated[
        Path | None, option("-o", "--output", metavar="CSV", help="Write each row's result here.")
    ] = None,
    keep: Annotated[list[str] | None, columns_option("Columns to copy to the results.")] = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Measure a saved model on a table that has the target column."""
    check_outputs([output, report], file, model_file)
    if keep and output is None:
        raise InputError("--keep needs -o, which writes each row's result")
    model, say = load_model(model_file), tell if as_json else show
    models: list[Any] = list(model.models.values()) if isinstance(model, MultiModel) else [model]
    kept = None
    if isinstance(model, SequenceModel):
        refuse_unused("does not go with", importances=importances, keep=keep)
        evaluations = [evaluation_of(model, file, reading, say)]
    else:
        targets = {each.target: each.objective.kind for each in models}
        frame = read_for(model, file, reading, model.inputs | targets, listed_names(keep))
        say(summary(file, frame))
        evaluations = [evaluated(each, frame, None) for each in models]
        present = list(frame.columns)
        kept = frame[[present[match_columns([name], present)[0]] for name in listed_names(keep)]]

    results = {}
    for each, evaluation in zip(models, evaluations, strict=True):
        result = results[each.target] = evaluation.to_saved() | {"target": each.target}
        rows = counted(evaluation.rows, "row")
        texts = [f"\nTested the {each.task} of {each.target!r} on {rows}.", str(evaluation)]
        texts += [evaluation.details()] * details
        if diagnose:
            result["diagnosis"] = (diagnosis := diagnosis_of(evaluation)).to_dict()
            texts.append(str(diagnosis))
        if importances:
            result["column_importances"] = asdict(found := importances_of(evaluation))
            texts.append(str(found))
        if not as_json:
            show("\n\n".join(texts))
    if output is not None:
        columns = _row_results(dict(zip(results, evaluations, strict=True)), kept)
        with replacing(output) as stream:
            stream.write(csv_text(columns).encode())
        say(f"Wrote the results of {counted(len(columns['row']), 'row')} to {output}.")
    if report is not None:
        write_page(report, list(map(chapter, models, evaluations)))
        say(f"Wrote the report to {report}.")
    if as_json:
        show_json(joined_results(results))


def _row_results(
    evaluations: dict[str, Evaluation], kept: "pd.DataFrame | None"
) -> dict[str, list[object]]:
    """Return a line for each row that has a target. With several, names end in the target's."""
    places = np.unique(np.concatenate([exam_of(e).answers.places for e in evaluations.values()]))
    answered = {
        f"{name}_{target}" if len(evaluations) > 1 else str(name): plain_cells(column)
        for target, evaluation in evaluations.items()
        for name, column in evaluation.results.astype(object).reindex(places).items()
    }
    columns: dict[str, list[object]] = {"row": (places + 1).tolist()}
    for name, column in kept.items() if kept is not None else ():
        if str(name).casefold() in map(str.casefold, ["row", *answered]):
            raise InputError(f"can't keep the column {name!r}: the results take that name")
        columns[str(name)] = plain_cells(column.iloc[places])
    return columns | answered
