"""From answers to an `Evaluation`: the baseline, and what to bear in mind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyml_array.errors import counted, quoted
from pyml_array.scores import explained_share
from pyml_easy._assessing.answers import Answers, ClassAnswers, Figures, FlagAnswers
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._assessing.exam import Exam
from pyml_easy._examples.tasks import Classification, Regression, Task

NO_BETTER = "On these rows, the model does no better than the baseline."
_FEW_ROWS = 30
_ROUNDING = 1e-9  # of an error, by which a constant model might seem to beat the same constant


def graded(exam: Exam, tasks: Sequence[Task] = ()) -> Evaluation:
    """Without the `tasks` that training learnt, the baseline's constants fit the test rows."""
    answers, rows = exam.answers, len(exam.answers.truth)
    metrics, baseline = answers.metrics(), _baseline(answers, tasks)
    notes = [_describe_baseline(answers, tasks)]
    if isinstance(answers, ClassAnswers):
        if len(unseen := answers.truth[answers.truth >= len(answers.known)]):
            notes.append(
                f"Counted as wrong: {counted(len(unseen), 'row')} of a class that training never "
                f"saw, such as {answers.names[unseen[0]]!r}."
            )
        if len(absent := np.setdiff1d(np.arange(len(answers.known)), answers.truth)):
            names = quoted(answers.names[code] for code in absent)
            notes.append(f"No test row is of the class {names}, so the figures say nothing of it.")
    elif len(answers.names) > 1 and not isinstance(answers, FlagAnswers):
        notes.append(f"Each figure is the mean over the {len(answers.names)} targets.")
    if rows < _FEW_ROWS:
        notes.append(f"With only {counted(rows, 'test row')}, these figures are rough.")
    if not _beats(metrics, baseline):
        notes.append(NO_BETTER)
    return Evaluation(answers.task, rows, metrics, baseline, tuple(notes), *answers.details(), exam)


def _baseline(answers: Answers, tasks: Sequence[Task]) -> Figures:
    """Score the best constant for each metric: the median for MAE, and otherwise the mean."""
    truth, rows = answers.truth, len(answers.truth)
    if isinstance(answers, ClassAnswers):
        shares = np.bincount(truth, minlength=len(answers.names)) / rows
        for task in (task for task in tasks if isinstance(task, Classification)):
            shares = np.pad(task.shares, (0, len(shares) - len(task.shares)))
        each_row = np.broadcast_to(shares, (rows, len(shares)))
        commonest = np.full(rows, shares.argmax())
        return replace(answers, predicted=commonest, probabilities=each_row).metrics()
    if isinstance(answers, FlagAnswers):
        shares = np.broadcast_to(truth.mean(axis=0), truth.shape)
        return replace(answers, predicted=shares >= 0.5, probabilities=shares).metrics()
    if learnt := [(task.median, task.mean) for task in tasks if isinstance(task, Regression)]:
        median, mean = np.transpose(learnt)
        mse, variance = np.square(truth - mean).mean(0), (truth - truth[0]).var(0)
    else:  # either of two middle values is as good as their mean, and quicker to find
        median = np.partition(truth, rows // 2, axis=0)[rows // 2]
        mse = variance = (truth - truth[0]).var(0)
    return {
        "mae": float(np.abs(truth - median).mean()),
        "rmse": float(np.sqrt(mse).mean()),
        "r2": float(explained_share(mse, variance).mean()),
    }


def _describe_baseline(answers: Answers, tasks: Sequence[Task]) -> str:
    if not tasks:
        constant = {
            "classification": "the commonest class",
            "flags": "each flag's commoner value",
            "regression": "the mean (for mae, the median)",
        }[answers.task]
        return f"The baseline always answers {constant} of these rows."
    if isinstance(task := tasks[0], Classification):
        commonest = task.classes[int(np.argmax(task.shares))]
        return f"The baseline always answers {commonest!r}, the commonest class in training."
    return "The baseline always answers the training mean (for mae, the median)."


def _beats(metrics: Figures, baseline: Figures) -> bool:
    if "mae" in metrics:
        return any(metrics[name] < baseline[name] * (1 - _ROUNDING) for name in ("mae", "rmse"))
    return any(metrics[name] > baseline[name] for name in metrics if name != "cross_entropy")
