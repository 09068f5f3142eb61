"""A trained reservoir that knows its file's layout."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.schema import Column, Record, read_columns, require
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._assessing.exam import Exam
from pyml_easy._assessing.grading import graded
from pyml_easy._assessing.measuring import overlap_notes, questions
from pyml_easy._building.table_model import labels_of
from pyml_easy._examples.fingerprints import Fingerprints, share_seen
from pyml_easy._examples.tasks import Task
from pyml_easy._sequences.layout import Layout, SampleFile
from pyml_easy._sequences.samples import is_one_hot


@register("easy.SequenceModel")
@dataclass(frozen=True, eq=False)
class SequenceModel(Record):
    """What `pyml fit --model reservoir` saves.

    Attributes:
        targets: The names of the target columns. One-hot columns are one target, of these classes.
        objectives: A classification, or a regression for each target.
        estimator: The fitted reservoir model. A classifier answers with positions of classes.
    """

    targets: tuple[str, ...]
    objectives: tuple[Task, ...]
    layout: Layout
    estimator: Any
    training_sample: Fingerprints

    def __post_init__(self) -> None:
        require(
            isinstance(self.layout, Layout)
            and all(isinstance(name, str) for name in self.targets)
            and all(isinstance(objective, Task) for objective in self.objectives)
            and 0 < len(self.objectives) <= len(self.targets) == self.layout.outputs
            and hasattr(self.estimator, "reservoir_")
            and self.training_sample.ndim == 1,
            "the model",
        )

    @property
    def target(self) -> str:
        """The targets' names, joined by commas."""
        return ",".join(self.targets)

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return self.objectives[0].name

    def predict(self, sequences: Any) -> NDArray[Any]:
        """Return a label or a number for each sequence, or a row of numbers."""
        answers: NDArray[Any] = self.estimator.predict(sequences)
        return self.objectives[0].decode(answers) if len(self.objectives) == 1 else answers

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return labels_of(self.objectives[0])

    def predict_proba(self, sequences: Any) -> NDArray[np.float64]:
        """Return the probability of each of `classes_`."""
        if not hasattr(self, "classes_"):
            raise InputError("this regression model gives no probabilities; use predict")
        return np.asarray(self.estimator.predict_proba(sequences), np.float64)

    def evaluate(self, file: SampleFile) -> Evaluation:
        """Measure on the rows of another file."""
        is_coded = len(self.objectives) < len(self.targets)
        targets = [one_hot_target(file, self.targets)] if is_coded else read_columns(file.targets)
        targets = [each.as_kind(self.objectives[0].kind) for each in targets]
        evaluation = self.measure(file.sequences, targets)
        seen = share_seen(sequence_prints(file.sequences), self.training_sample)
        return replace(evaluation, notes=(*evaluation.notes, *overlap_notes(seen)))

    def measure(self, sequences: Any, targets: list[Column]) -> Evaluation:
        answers = questions(self.objectives, targets).of(self.estimator, sequences, quickly=True)
        return graded(Exam(answers, self.estimator, None), self.objectives)


def one_hot_target(file: SampleFile, names: tuple[str, ...]) -> Column:
    """Return each row's class: the name of its column that is 1, or with no header its number."""
    table = file.targets.to_numpy()
    for row in np.flatnonzero(~is_one_hot(table))[:1]:
        raise InputError(f"the targets on {file.places[row]} are not 0 but for one 1")
    labels = range(1, len(names) + 1) if names[0] == "target1" else names
    return Column.of_categories("target", table.argmax(axis=1).astype(np.float64), labels)


def sequence_prints(sequences: list[NDArray[np.float64]]) -> Fingerprints:
    digests = (hashlib.blake2b((each + 0.0).tobytes(), digest_size=8) for each in sequences)
    return np.frombuffer(b"".join(each.digest() for each in digests), "<u8")
