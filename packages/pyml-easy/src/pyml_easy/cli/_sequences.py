"""`fit`, `evaluate` and `predict` for files that have a sequence in each row."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pyml_array import InputError, save
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.parameters import generator, whole
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._report.chapters import chapter
from pyml_easy._report.page import write_page
from pyml_easy._sequences.layout import (
    Layout,
    SampleFile,
    naming,
    read_rows,
    split_rows,
    targets_of,
)
from pyml_easy._sequences.model import SequenceModel
from pyml_easy._sequences.training import Training
from pyml_easy.cli._options import Reading, listed_names, option
from pyml_easy.cli._terminal import show, show_json, tell

if TYPE_CHECKING:
    import pandas as pd

    from pyml_data import RaggedTable

RESERVOIR = "reservoir"
Outputs = Annotated[
    int | None, option(metavar="N", help="Reservoir: how many first or last cells are targets.")
]
Variables = Annotated[
    int | None, option(metavar="N", help="Reservoir: how many variables a row's sequence has.")
]
VariableSchema = Annotated[
    str | None, option(metavar="NAME", help="Reservoir: their order, grouped or var_sequence.")
]
Ragged = Annotated[bool, option("--ragged", help="Reservoir: take sequences of any length.")]
HasTarget = Annotated[
    bool | None,
    option("--has-target/--no-target", help="Reservoir: whether ragged rows hold their targets."),
]


@dataclass(frozen=True)
class SequenceFit:
    """The arguments of `pyml fit --model reservoir`."""

    file: Path
    test: Path | float
    reading: Reading
    layout: Layout
    task: str | None
    drop: list[str]
    time: str | bool
    group: str | None
    seed: int

    def run(self, output: Path | None, report: Path | None, as_json: bool) -> None:
        notes: list[str] = []
        echo = tell if as_json else show

        def say(note: str) -> None:
            notes.append(note)
            echo(note)

        ties = [name for name in (self.time, self.group) if isinstance(name, str)]
        table = _table(self.file, self.reading, self.layout)
        file = _split(self.file, table, self.layout, echo, self.drop + ties, self.drop)
        test = self.test
        if isinstance(test, Path):  # a mistake in it should not cost a training run
            is_ragged = len(set(map(len, file.sequences))) > 1
            layout = replace(file.layout, ragged=is_ragged or file.layout.ragged)
            tested = _split(test, _table(test, self.reading, layout), layout, echo)
        echo("")
        training = Training.of(file, self.task, say)
        trial_rng, final_rng = generator(whole(self.seed, "--seed", 0)).spawn(2)
        rows = counted(len(file.sequences), "row")
        if isinstance(test, Path):
            model = training.model(final_rng)
            evaluation = _evaluated(model, test, tested)
            say(f"Trained on all {rows}, and tested on {evaluation.rows:,} from the test table.")
        else:
            evaluation = training.trial(test, self.time, self.group, trial_rng, say)
            model = training.model(final_rng)
            say(f"After the test, the model was refitted on all {rows}.")
        if output is not None:
            save(model, output)
        if report is not None:
            write_page(report, [chapter(model, evaluation)])
            echo(f"Wrote the report to {report}.")
        if as_json:
            details = {
                "notes": [*notes, *evaluation.notes],
                "target": model.target,
                "training_rows": len(file.sequences),
                "refitted": not isinstance(test, Path),
                "output": output and str(output),
            }
            show_json(evaluation.to_saved() | details)
        else:
            saved = f"Saved the model to {output}." if output else "The model was not saved."
            show(f"\n{evaluation}\n{saved}")


def layout_of(
    target: str, outputs: int | None, variables: int | None, schema: str | None, ragged: bool
) -> Layout:
    return Layout(
        **targets_of(
            listed_names([target]), None if outputs is None else whole(outputs, "--outputs", 1)
        ),
        variables=1 if variables is None else variables,
        schema=schema or "grouped",
        ragged=ragged or None,
    )


def refuse_unused(reason: str, **options: object) -> None:
    """Stop at an option that was given, but that this model would ignore."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {reason} --model {RESERVOIR}")


def evaluation_of(
    model: SequenceModel, path: Path, reading: Reading, say: Callable[[str], None]
) -> Evaluation:
    return _evaluated(
        model, path, _split(path, _table(path, reading, model.layout), model.layout, say)
    )


def rows_for(
    model: SequenceModel, path: Path, reading: Reading, kept: list[str], has_target: bool | None
) -> tuple["pd.DataFrame", Any]:
    """Return the columns to keep, among others, and the sequences to predict."""
    table, layout = _table(path, reading, model.layout), model.layout
    with naming(path):
        if has_target is None:
            has_target = _has_target(table, model)
    if not has_target or (table.names is not None and layout.columns is not None):
        layout = replace(layout, outputs=0)
    file = _split(path, table, layout, tell, kept, kept, needs_targets=False)
    _check_length(model, path, file)
    return file.others, file.sequences


def _has_target(table: "RaggedTable", model: SequenceModel) -> bool:
    layout = model.layout
    if table.names is not None and isinstance(layout.target, tuple):
        try:
            return bool(match_columns(model.targets, table.names))
        except InputError:
            return False
    if layout.ragged:
        raise InputError(
            "rows of any length don't show whether they still hold their targets. Pass "
            "--has-target or --no-target"
        )
    spare = table.lengths[0] - model.estimator.n_features_in_
    if spare >= layout.outputs:  # but the spare cells may be row numbers
        with suppress(InputError):
            bare = split_rows(table, replace(layout, outputs=0)).sequences[0]
            return bool(bare.size != model.estimator.n_features_in_)
    return bool(spare >= layout.outputs)


def _evaluated(model: SequenceModel, path: Path, file: SampleFile) -> Evaluation:
    _check_length(model, path, file)
    with naming(path):
        return model.evaluate(file)


def _check_length(model: SequenceModel, path: Path, file: SampleFile) -> None:
    wanted = model.estimator.n_features_in_
    for sequence, place in zip(file.sequences, file.places, strict=True):
        if not model.layout.ragged and sequence.size != wanted:
            raise InputError(
                f"{path}: the sequence on {place} has {counted(sequence.size, 'value')}, and those "
                f"in training had {wanted:,}. If lengths may differ, train with --ragged"
            )


def _table(path: Path, reading: Reading, layout: Layout) -> "RaggedTable":
    options: dict[str, Any] = dict(vars(reading))
    return read_rows(path, layout, header=False if options.pop("no_header") else None, **options)


def _split(
    path: Path,
    table: "RaggedTable",
    layout: Layout,
    say: Callable[[str], None],
    apart: Sequence[str] = (),
    text: Sequence[str] = (),
    needs_targets: bool = True,
) -> SampleFile:
    with naming(path):
        file = split_rows(table, layout, apart, text, needs_targets)
    lengths = [len(each) for each in file.sequences]
    steps = f"{min(lengths):,} to " * (min(lengths) < max(lengths)) + counted(max(lengths), "step")
    shape = f"{steps} of {counted(layout.variables, 'variable')}"
    summary = f"Read {counted(len(lengths), 'row')} from {path}, each a sequence of {shape}."
    say("\n".join([summary, *file.notes, *file.doubts]))
    return file
