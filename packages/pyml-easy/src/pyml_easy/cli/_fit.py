"""`pyml fit`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from pyml_array import InputError, save
from pyml_array.checks import match_columns
from pyml_array.parameters import choice, whole
from pyml_data import table_report
from pyml_easy._assessing.deep import DeepTest, deep_test
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._building.build import build, log
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._building.table_model import TableModel
from pyml_easy._ensembles.config import read_config
from pyml_easy._learners.kinds import AUTO, MODELS
from pyml_easy._preparing.prepare import EstimatorError
from pyml_easy._report.page import write_report
from pyml_easy.cli._cluster import Scheduler, on_cluster, require_shareable
from pyml_easy.cli._files import Formats, check_outputs, read, summary
from pyml_easy.cli._options import (
    AsJson,
    Categorical,
    Reading,
    Report,
    TableFile,
    columns_option,
    listed_names,
    option,
)
from pyml_easy.cli._results import joined_results
from pyml_easy.cli._sequences import (
    RESERVOIR,
    Outputs,
    Ragged,
    SequenceFit,
    Variables,
    VariableSchema,
    layout_of,
    refuse_unused,
)
from pyml_easy.cli._terminal import aligned, show, show_json, tell

if TYPE_CHECKING:
    import pandas as pd

_TEST_SHARE = 0.2
_MODEL_NAMES = ", ".join([AUTO, *MODELS, RESERVOIR])
_COLUMNS_SHOWN, _LEVELS_SHOWN = 15, 4


def fit(
    file: TableFile,
    reading: Reading,
    target: Annotated[
        list[str],
        option(
            metavar="COLUMN",
            help="What to predict; can repeat. Reservoir: also first or last.",
        ),
    ],
    output: Annotated[
        Path | None, option("-o", "--output", metavar="MODEL", help="Save the model here.")
    ] = None,
    test: Annotated[
        Path | None, option(metavar="FILE", help="Test on this table, not on a fifth of the rows.")
    ] = None,
    model: Annotated[str, option(metavar="NAME", help=f"One of {_MODEL_NAMES}.")] = "auto",
    config: Annotated[
        Path | None, option(metavar="TOML", help="Fit the model that this file describes.")
    ] = None,
    metric: Annotated[
        str | None, option(metavar="NAME", help="What auto ranks by; accuracy or rmse by default.")
    ] = None,
    time_budget: Annotated[
        float | None, option(metavar="SECONDS", help="What auto plans its work for; 60 by default.")
    ] = None,
    task: Annotated[
        str | None, option(metavar="NAME", help="classification or regression.")
    ] = None,
    drop: Annotated[list[str] | None, columns_option("Columns not to learn from.")] = None,
    categorical: Categorical = None,
    text: Annotated[list[str] | None, columns_option("Columns to take as bags of words.")] = None,
    use: Annotated[
        list[str] | None, columns_option("Columns to learn from that look like identifiers.")
    ] = None,
    time: Annotated[
        str | None, option(metavar="COLUMN", help="Test on the rows that are latest by this.")
    ] = None,
    no_time: Annotated[bool, option("--no-time", help="Shuffle although there are dates.")] = False,
    group: Annotated[
        str | None, option(metavar="COLUMN", help="Never split rows that share this value.")
    ] = None,
    hidden: Annotated[
        str | None, option(metavar="SIZES", help="The networks' hidden layers, such as 3,2.")
    ] = None,
    activation: Annotated[
        str | None, option(metavar="NAME", help="The networks' activation, such as relu or tanh.")
    ] = None,
    report: Report = None,
    rounds: Annotated[
        int | None, option("--deep-test", metavar="N", help="Also train and test on N new splits.")
    ] = None,
    outputs: Outputs = None,
    variables: Variables = None,
    schema: VariableSchema = None,
    ragged: Ragged = False,
    seed: Annotated[int, option(metavar="N", help="The seed of all randomness; 0 by default.")] = 0,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Train a model, test it on unseen rows, and save it."""
    if time is not None and no_time:
        raise InputError("--time and --no-time contradict each other")
    if config is not None and (model != AUTO or hidden or activation):
        raise InputError(
            "--config describes the model; leave out --model, --hidden and --activation"
        )
    check_outputs([output, report], file, test, config)
    rounds = None if rounds is None else whole(rounds, "--deep-test", 2, 10_000)
    chosen = model if config is None else read_config(config)
    if choice(model, "model", [AUTO, *MODELS, RESERVOIR]) == RESERVOIR:
        columns: dict[str, Any] = {
            "categorical": categorical,
            "text": text,
            "use": use,
            "metric": metric,
        }
        columns |= {"time_budget": time_budget, "deep-test": rounds, "scheduler": scheduler}
        if len(target) > 1:
            raise InputError("--model reservoir takes one --target; --outputs counts its columns")
        refuse_unused("does not go with", **columns, hidden=hidden, activation=activation)
        layout = layout_of(target[0], outputs, variables, schema, ragged)
        ties = not no_time if time is None else time, group
        held = test or _TEST_SHARE
        job = SequenceFit(file, held, reading, layout, task, listed_names(drop), *ties, seed)
        job.run(output, report, as_json)
        return
    refuse_unused("needs", outputs=outputs, variables=variables, schema=schema, ragged=ragged)
    layers = _layer_sizes(hidden)
    if scheduler is not None:
        require_shareable("mlp" if hidden or activation else chosen)
    say = tell if as_json else show
    labels, texts, dropped = listed_names(categorical), listed_names(text), listed_names(drop)
    frame = _read_training(file, reading, labels + texts + ([group] if group else []), dropped)
    say(summary(file, frame))
    test_rows: object = _TEST_SHARE
    if test is not None:
        test_rows = test_frame = read(test, reading, formats=_test_formats(frame, dropped))
        say(summary(test, test_frame))
    say("")
    options: dict[str, Any] = {
        "task": task,
        "drop": dropped,
        "categorical": labels,
        "text": texts,
        "use": listed_names(use),
        "time": not no_time if time is None else time,
        "group": group,
        "hidden": layers,
        "activation": activation,
        "metric": metric,
        "time_budget": time_budget,
        "random_state": whole(seed, "--seed", 0),
    }
    targets = target if len(target) > 1 else target[0]
    with on_cluster(scheduler, say), _saying_notes(say), _naming(config):
        built = build(frame, targets, chosen, test=test_rows, **options)
    if output is not None:
        save(built, output)
    models = list(built.models.values()) if isinstance(built, MultiModel) else [built]
    if not as_json:
        for each in models:
            show(f"\nTarget {each.target!r}" * (len(models) > 1))
            _show_result(each)
        show(
            f"Saved the model to {output}." if output else "The model was not saved; -o does that."
        )
    deep: dict[str, DeepTest] = {}
    if rounds and not any(each.ranking and each.ranking.stopped == "interrupt" for each in models):
        say("")
        with on_cluster(scheduler, say), _saying_notes(say, warn=False), _naming(config):
            deep = deep_test(frame, target, chosen, rounds=rounds, **options)
        if not as_json:
            show(f"\n{deep if len(models) > 1 else deep[models[0].target]}")
    if report is not None:
        write_report(built, report, training=frame, deep=deep or None)
        say(f"Wrote the report to {report}.")
    if as_json:
        results = {each.target: _result(each, test is None, output) for each in models}
        for name, tested in deep.items():
            results[name]["deep_test"] = tested.to_dict()
        show_json(joined_results(results))


def _result(model: TableModel, is_split: bool, output: Path | None) -> dict[str, Any]:
    evaluation, ranking = cast(Evaluation, model.evaluation), model.ranking
    return evaluation.to_saved() | {
        "notes": [*model.notes, *evaluation.notes],
        "target": model.target,
        "inputs": model.inputs,
        "training_rows": model.training_rows,
        "importances": model.importances,
        "ranking": ranking and asdict(ranking),
        "refitted": is_split and not (ranking and ranking.stopped == "interrupt"),
        "output": output and str(output),
    }


def _show_result(model: TableModel) -> None:
    if model.ranking:
        show(f"{model.ranking}\n\nOn the test rows, which played no part in that:")
    show(str(model.evaluation))
    auc = cast(Evaluation, model.evaluation).statistics.get("roc_auc")
    if model.ranking and model.ranking.metric == "roc_auc" and auc is not None:
        show(f"On the test rows, roc_auc is {auc:.4f}.")
    if rules := model.rules(_LEVELS_SHOWN):
        show(f"\n{rules}")
    if importances := model.importances:
        show(f"\n{_importance_table(importances)}\n")


def _importance_table(importances: dict[str, float]) -> str:
    rows = [(name, f"{share:10.1%}") for name, share in importances.items()]
    if len(rows) > _COLUMNS_SHOWN:
        rest = list(importances.values())[_COLUMNS_SHOWN - 1 :]
        rows[_COLUMNS_SHOWN - 1 :] = [(f"{len(rest):,} more", f"{sum(rest):10.1%}")]
    return aligned([("column", "importance"), *rows])


def _read_training(
    file: Path, reading: Reading, labels: list[str], dropped: list[str]
) -> "pd.DataFrame":
    """Dropped columns are typed if they can be, since a date among them still orders the rows."""

    def is_typed(name: str) -> bool:
        try:
            read(file, reading, columns=[name])
        except InputError:
            return False
        return True

    try:
        return read(file, reading, text=labels)
    except InputError:
        if not dropped:
            raise
    return read(file, reading, text=labels + [name for name in dropped if not is_typed(name)])


def _test_formats(training: "pd.DataFrame", dropped: list[str]) -> Formats:
    """Read the test table as the training table was, and accept anything in dropped columns."""
    formats = table_report(training).formats
    names = list(formats)
    return formats | {names[match_columns([name], names)[0]]: {"type": "text"} for name in dropped}


def _layer_sizes(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    sizes = [size.strip() for size in text.split(",")]
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise InputError(f"--hidden takes layer sizes such as 64 or 3,2; got {text!r}")
    return tuple(map(int, sizes))


@contextmanager
def _naming(config: Path | None) -> Iterator[None]:
    try:
        yield
    except EstimatorError as error:
        raise InputError(f"{config}: {error}") from None


@contextmanager
def _saying_notes(say: Callable[[str], None], warn: bool = True) -> Iterator[None]:
    """Print what `build` decides as it goes, since training may take a while."""

    class Sayer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno < logging.WARNING:
                say(record.getMessage())
            elif warn:
                tell(f"Warning: {record.getMessage()}")

    handler, level = Sayer(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
