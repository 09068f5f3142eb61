"""A weighted mean of different models' answers, and the search for its weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import register
from pyml_array.schema import Columns, Record, require
from pyml_easy._auto.metrics import Judge, tilted
from pyml_easy._learners.members import Member
from pyml_easy._learners.penalty_search import Floats

_PORTIONS = 10
_LEAST_GAIN = 0.002  # of the loss, for which a model may be slower and harder to explain


@register("easy.Blend")
@dataclass(frozen=True, eq=False)
class Blend(Record):
    """It takes the columns as they were read, since each member codes them in its own way.

    Attributes:
        tilt: A factor for each class's probability, or none.
    """

    members: dict[str, Member]
    weights: Floats
    tilt: Floats

    def __post_init__(self) -> None:
        members = list(self.members.values())
        require(
            all(isinstance(member, Member) for member in members)
            and len({len(member.is_seen) for member in members}) == 1
            and self.weights.shape == (len(members),)
            and bool(np.isclose(self.weights.sum(), 1) and self.weights.min() > 0)
            and self.tilt.shape in ((0,), members[0].is_seen.shape)
            and bool(np.all((self.tilt > 0) & (self.tilt < np.inf))),
            "the blend",
        )

    def parts(self) -> list[tuple[str, Member]]:
        return list(self.members.items())

    def predict(self, columns: Columns) -> NDArray[Any]:
        answers = self.predict_proba(columns)
        return answers.argmax(axis=1) if answers.shape[1] > 1 else answers[:, 0]

    def predict_proba(self, columns: Columns) -> Floats:
        answers = [member.predict_proba(columns) for member in self.members.values()]
        return tilted(mixed(answers, self.weights), self.tilt)


def mixed(answers: Sequence[Floats], weights: Floats) -> Floats:
    return np.asarray(sum(w * each for w, each in zip(weights, answers, strict=True) if w))


def blending_weights(answers: Sequence[Floats], judge: Judge) -> Floats:
    """Start from the first alone, and move a tenth of the weight at a time while that helps."""
    steps = np.eye(len(answers), dtype=int)
    portions, loss = steps[0] * _PORTIONS, judge.loss(answers[0])
    while True:
        moves = [portions + to - off for off in steps[portions > 0] for to in steps]
        losses = [judge.loss(mixed(answers, move / _PORTIONS)) for move in moves]
        if not min(losses) < loss * (1 - _LEAST_GAIN):
            return np.asarray(portions / _PORTIONS)
        portions, loss = moves[int(np.argmin(losses))], min(losses)
