"""How well a model did."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from pyml_array import InputError, register
from pyml_array.schema import Record, require
from pyml_data import ConfusionMatrix, RegressionErrors
from pyml_easy._assessing.answers import ClassAnswers, Figures
from pyml_easy._assessing.exam import Exam
from pyml_easy._assessing.figures import spelled, tabulated

if TYPE_CHECKING:
    import pandas as pd

_Result = TypeVar("_Result")


@register("easy.Evaluation")
@dataclass(frozen=True)
class Evaluation(Record):
    """A model's figures on some rows, beside those of always giving the same answer.

    The rows themselves are never saved or pickled, so `results`, `errors` and `confusion` are
    there only on a new evaluation.

    Attributes:
        task: "classification", "flags" or "regression".
        rows: How many rows were measured.
        metrics: `accuracy`, `balanced_accuracy` and `cross_entropy`; for flags `exact_match` in
            place of the second; or `mae`, `rmse` and `r2`. Several outputs give their mean.
        baseline: The same metrics for the best constant answer.
        notes: What to bear in mind when reading the figures.
        statistics: Further figures, such as `wrong` or `max_error`.
        outputs: The figures of each class, flag or output, by its name.
    """

    task: str
    rows: int
    metrics: Figures
    baseline: Figures
    notes: tuple[str, ...]
    statistics: Figures = field(default_factory=dict)
    outputs: dict[str, Figures] = field(default_factory=dict)
    exam: Exam | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        tables = self.metrics, self.baseline, self.statistics, *self.outputs.values()
        require(
            self.metrics.keys() <= self.baseline.keys()
            and all(isinstance(value, int | float) for each in tables for value in each.values())
            and len({tuple(figures) for figures in self.outputs.values()}) <= 1
            and isinstance(self.exam, Exam | None),
            "the evaluation",
        )

    def __str__(self) -> str:
        lines = [f"{'':17}{'model':>13}{'baseline':>13}"]
        for name, value in self.metrics.items():
            ours, theirs = spelled(name, value), spelled(name, self.baseline[name])
            lines.append(f"{name:17}{ours:>13}{theirs:>13}")
        return "\n".join([*lines, "", *self.notes])

    def to_saved(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "exam"}

    def __getstate__(self) -> dict[str, Any]:
        return self.to_saved()

    @property
    def results(self) -> "pd.DataFrame":
        """The truth and the answer of each row, indexed by its position in the table."""
        import pandas as pd

        answers = exam_of(self).answers
        return pd.DataFrame(answers.table(), pd.Index(answers.places, name="position"))

    @property
    def errors(self) -> RegressionErrors:
        """All error statistics, as `CategoricalErrors`, `BinaryErrors` or `RegressionErrors`."""
        return exam_of(self).answers.errors()

    @property
    def confusion(self) -> ConfusionMatrix:
        """How often each true class was given each answer."""
        answers = exam_of(self).answers
        if not isinstance(answers, ClassAnswers):
            raise InputError(f"a confusion matrix is for classification, not for {self.task}")
        labels = answers.labels
        if len({isinstance(name, str) for name in answers.names}) > 1:
            labels = labels.astype(str)
        return ConfusionMatrix(labels[answers.truth], labels[answers.predicted], labels=labels)

    def details(self) -> str:
        """Return `statistics` and `outputs` as text."""
        totals = [(name, spelled(name, value)) for name, value in self.statistics.items()]
        return "\n\n".join(tabulated(rows) for rows in (totals, output_rows(self)) if rows)


class ByTarget(dict[str, _Result]):
    """A result for each target of a `MultiModel`. It prints as they do, one below the other."""

    def __str__(self) -> str:
        return "\n\n".join(f"Target {name!r}\n{result}" for name, result in self.items())


def exam_of(evaluation: Evaluation) -> Exam:
    if evaluation.exam is None:
        raise InputError("a saved or copied model holds no test rows, so pass some with it")
    return evaluation.exam


def output_rows(evaluation: Evaluation) -> list[tuple[str, ...]]:
    """Return a header, and the figures of each class, flag or output."""
    if not evaluation.outputs:
        return []
    kind = {"classification": "class", "flags": "flag"}.get(evaluation.task, "output")
    return [
        (kind, *next(iter(evaluation.outputs.values()))),
        *((n, *map(spelled, each, each.values())) for n, each in evaluation.outputs.items()),
    ]
