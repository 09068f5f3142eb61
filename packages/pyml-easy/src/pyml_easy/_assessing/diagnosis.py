"""The tree of a model's members, each with its own figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyml_data import RegressionErrors
from pyml_easy._assessing.answers import Answers, Figures
from pyml_easy._assessing.evaluation import Evaluation, exam_of
from pyml_easy._assessing.figures import spelled, tabulated
from pyml_easy._assessing.measuring import from_evaluations

BETTER = "* marks a member that does better on these rows than the model that it is part of."


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A model's figures, and those of its members on the same rows. `print` shows the tree.

    Attributes:
        metrics: As in an `Evaluation`.
        errors: All error statistics, as in an `Evaluation`.
        beats_parent: Whether `errors.is_better_than` those of the model that it is part of.
    """

    name: str
    metrics: Figures
    errors: RegressionErrors
    beats_parent: bool
    members: tuple["Diagnosis", ...]

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Diagnosis"]]:
        """Yield this model and then all that are in it, each after its depth in the tree."""
        yield depth, self
        for member in self.members:
            yield from member.walk(depth + 1)

    def to_dict(self) -> dict[str, Any]:
        """Return all but `errors`, as plain data."""
        own = {"name": self.name, "metrics": self.metrics, "beats_parent": self.beats_parent}
        return own | {"members": [member.to_dict() for member in self.members]}

    def __str__(self) -> str:
        nodes, names = list(self.walk()), list(self.metrics)
        rows = [
            ("  " * depth + node.name + " *" * node.beats_parent, *cells(node, names))
            for depth, node in nodes
        ]
        legend = [BETTER] * any(node.beats_parent for _, node in nodes)
        lone = ["This model has no members."] * (not self.members)
        return "\n\n".join([tabulated([("model", *names), *rows]), *legend, *lone])


def diagnose(model: Any, X: Any = None, y: Any = None) -> Any:
    """Measure a model and its members, at any depth, and return a `Diagnosis`.

    The arguments are `evaluate`'s. A model's members are the `(name, member)` pairs that its
    method `parts()` returns.
    """
    return from_evaluations(diagnosis_of, model, X, y)


def diagnosis_of(evaluation: Evaluation) -> Diagnosis:
    exam = exam_of(evaluation)
    X = exam.code(exam.inputs) if hasattr(exam.estimator, "parts") else None
    return _node(type(exam.estimator).__name__, exam.estimator, X, exam.answers, None)


def cells(node: Diagnosis, names: list[str]) -> list[str]:
    """A member without probabilities has no cross-entropy."""
    return [spelled(name, node.metrics[name]) if name in node.metrics else "" for name in names]


def _node(
    name: str, estimator: Any, X: Any, answers: Answers, parent: RegressionErrors | None
) -> Diagnosis:
    errors = answers.errors()
    members = tuple(
        _node(str(label), member, X, answers.of(member, X), errors)
        for label, member in (estimator.parts() if hasattr(estimator, "parts") else ())
    )
    is_better = parent is not None and errors.is_better_than(parent)
    return Diagnosis(name, answers.metrics(), errors, is_better, members)
