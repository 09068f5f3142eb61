"""What the report says about one target, in words for a reader who is new to all this."""

from typing import Any

from pyml_array.errors import counted, quoted
from pyml_array.schema import column_names, read_columns
from pyml_easy._assessing.deep import DeepTest, summary_rows
from pyml_easy._assessing.diagnosis import BETTER, Diagnosis, cells, diagnosis_of
from pyml_easy._assessing.evaluation import Evaluation, output_rows
from pyml_easy._assessing.figures import spelled
from pyml_easy._assessing.importance import Importances, has_columns, importances_of
from pyml_easy._auto.ranking import Ranking
from pyml_easy._building.table_model import TableModel
from pyml_easy._preparing.column_facts import HEADER, as_cells, facts_of
from pyml_easy._preparing.leaks import LEAK_ADVICE
from pyml_easy._preparing.spelt_dates import as_trained
from pyml_easy._report.blocks import Block, Cell, Chapter, Items, Table, Text
from pyml_easy._report.mistakes import mistakes

_COLUMNS_DRAWN = 25
_MEANINGS = {
    "accuracy": "the share of answers that are right.",
    "balanced_accuracy": "the same, with each class counting equally, however rare it is.",
    "exact_match": "the share of rows in which every flag is right.",
    "cross_entropy": "how surprised the model is by the truth. Lower is better.",
    "mae": "how far off an answer is on average. Lower is better.",
    "rmse": "the same, with large errors counting more.",
    "r2": "the share of the variation that is explained. 1 is perfect.",
}
_STOPS = {"clock": "The time budget", "interrupt": "Ctrl-C"}


def chapter(
    model: Any, evaluation: Evaluation, training: object = None, deep: DeepTest | None = None
) -> Chapter:
    exam, (baseline, *cautions) = evaluation.exam, evaluation.notes or ("",)
    is_built = isinstance(model, TableModel)
    notes = model.notes if is_built else ()
    can_shuffle = exam is not None and evaluation.rows > 1 and has_columns(exam.inputs)
    has_members = exam is not None and hasattr(exam.estimator, "parts")
    sections: dict[str, list[Block]] = {
        "How good it is": _metrics(evaluation, baseline),
        "Deep test": _deep(deep) if deep else [],
        "Where it goes wrong": [*(mistakes(exam.answers) if exam else []), *_outputs(evaluation)],
        "Which columns matter": _importances(importances_of(evaluation)) if can_shuffle else [],
        "Models tried": _ranking(model.ranking) if is_built and model.ranking else [],
        "Members": _members(diagnosis_of(evaluation)) if has_members else [],
        "The data": _data(model, evaluation, training) if is_built else [],
        "How it was made": [Items(notes)] if notes else [],
    }
    cautions = [*(note for note in notes if note.endswith(LEAK_ADVICE)), *cautions]
    if exam is None:
        cautions.append("A saved model holds no test rows. Give it some for a full report.")
    title = f"Predicting {model.target}" if hasattr(model, "target") else type(model).__name__
    filled = {name: blocks for name, blocks in sections.items() if blocks}
    return Chapter(title, _verdict(evaluation), cautions, filled)


def _verdict(evaluation: Evaluation) -> str:
    ours, theirs, rows = evaluation.metrics, evaluation.baseline, evaluation.rows
    tested = f"On {counted(rows, 'test row')}"
    if "mae" in ours:
        return (
            f"{tested}, the model is off by {spelled('mae', ours['mae'])} on average. Always "
            f"giving the same answer is off by {spelled('mae', theirs['mae'])}."
        )
    return (
        f"{tested}, {ours['accuracy']:.1%} of the model's answers are right. Always giving the "
        f"same answer gets {theirs['accuracy']:.1%}."
    )


def _metrics(evaluation: Evaluation, baseline: str) -> list[Block]:
    rows = [
        (_plain(name), spelled(name, value), spelled(name, evaluation.baseline[name]))
        for name, value in evaluation.metrics.items()
    ]
    meanings = [
        f"{_plain(n)}: {words}" for n, words in _MEANINGS.items() if n in evaluation.metrics
    ]
    return [Table([("metric", "model", "baseline"), *rows]), Items(meanings), Text(baseline)]


def _plain(figure: str) -> str:
    """A name with spaces reads better, and can wrap in a narrow column."""
    return figure.replace("_", " ")


def _deep(test: DeepTest) -> list[Block]:
    words = (
        f"One split can be lucky, so a model was built and tested anew in "
        f"{counted(len(test.rounds), 'round')}. The spread is their standard deviation."
    )
    rows = [(_plain(name), *figures) for name, *figures in summary_rows(test)]
    return [Text(" ".join([words, *test.notes])), Table(rows)]


def _outputs(evaluation: Evaluation) -> list[Block]:
    if len(evaluation.outputs) < 2:
        return []
    header, *rows = output_rows(evaluation)
    words = (
        "The bias is how much too high the answers are on average."
        if evaluation.task == "regression"
        else "Precision is how often an answer is right when it is given, and recall how often "
        "it is given when it is right. f0.5 joins the two, with more weight on precision."
    )
    return [Text(words), Table([tuple(map(_plain, header)), *rows])]


def _importances(found: Importances) -> list[Block]:
    metric, longest = found.metric, max(0, *found.mean.values())
    rows = [
        (
            name,
            Cell("", "bar", mean / longest if mean > 0 else 0),
            spelled(metric, mean),
            spelled(metric, found.spread[name]),
        )
        for name, mean in found.mean.items()
    ]
    words = (
        f"Each column was shuffled in turn, in {counted(found.rows, 'test row')}. The harm is how "
        f"much worse that made {_plain(metric)}, from {spelled(metric, found.score)}. It "
        "shows what the model leans on, not what causes what, and columns that say the same cover "
        "for each other."
    )
    return [Text(words), Table([("column", "", "harm", "spread"), *rows], most=_COLUMNS_DRAWN)]


def _ranking(ranking: Ranking) -> list[Block]:
    rows = [
        (
            entry.name,
            spelled(ranking.metric, entry.score),
            f"{entry.weight:.0%}" if entry.weight else "",
            entry.settings,
        )
        for entry in ranking.entries
    ]
    words = (
        f"Best first, on {counted(ranking.rows, 'validation row')} from the training table. These "
        "scores chose the model, so they flatter it a little. The weight is its share in the end."
    )
    if ranking.stopped:
        words += f" {_STOPS[ranking.stopped]} cut the work short."
    return [
        Text(words),
        Table([("model", _plain(ranking.metric), "weight", "settings"), *rows], (0, 3)),
    ]


def _members(diagnosis: Diagnosis) -> list[Block]:
    names, nodes = list(diagnosis.metrics), list(diagnosis.walk())
    rows: list[tuple[str | Cell, ...]] = [
        (Cell(node.name + " *" * node.beats_parent, "depth", depth), *cells(node, names))
        for depth, node in nodes
    ]
    header = "model", *map(_plain, names)
    legend = f" {BETTER}" * any(node.beats_parent for _, node in nodes)
    words = f"The tested model is made of several, here measured on the test rows.{legend}"
    return [Text(words), Table([header, *rows])] if diagnosis.members else []


def _data(model: TableModel, evaluation: Evaluation, training: object) -> list[Block]:
    words = (
        f"The model learnt from {counted(model.training_rows, 'row')} and "
        f"{counted(len(model.inputs), 'column')}."
    )
    if training is not None:
        kinds = {model.target: model.objective.kind, **model.schema.kinds}
        columns = read_columns(as_trained(training, kinds, model.formats), kinds)
        whose = "the training table"
    elif evaluation.exam is not None:
        columns, whose = evaluation.exam.inputs, "the test rows"
    else:
        return [Text(words), Table([HEADER[:2], *model.inputs.items()], words=(0, 1))]
    rows = [as_cells(facts_of(each, model.inputs.get(each.name, "target"))) for each in columns]
    blocks: list[Block] = [
        Text(f"{words} This describes them in {whose}."),
        Table([HEADER, *rows], words=(0, 1, 4)),
    ]
    if training is not None:
        used = {model.target, *model.inputs}
        if others := [name for name in column_names(training) if name not in used]:
            blocks.append(Text(f"Not used: {quoted(others, _COLUMNS_DRAWN)}."))
    return blocks
