"""`pyml evaluate`."""

from dataclasses import asdict

import pyml_easy
from pyml_array.errors import counted
from pyml_easy._sequences.model import SequenceModel
from pyml_easy.cli._files import load_model, read_for, summary
from pyml_easy.cli._options import AsJson, ModelFile, Reading, TableFile
from pyml_easy.cli._sequences import evaluation_of
from pyml_easy.cli._terminal import show, show_json, tell


def evaluate(
    model_file: ModelFile, file: TableFile, reading: Reading, as_json: AsJson = False
) -> None:
    """Measure a saved model on a table that has the target column."""
    model = load_model(model_file)
    say = tell if as_json else show
    if isinstance(model, SequenceModel):
        evaluation = evaluation_of(model, file, reading, say)
    else:
        frame = read_for(model, file, reading, model.inputs | {model.target: model.objective.kind})
        say(summary(file, frame))
        evaluation = pyml_easy.evaluate(model, frame)
    if as_json:
        show_json(asdict(evaluation) | {"target": model.target})
    else:
        rows = counted(evaluation.rows, "row")
        show(f"\nTested the {model.task} of {model.target!r} on {rows}.\n\n{evaluation}")
