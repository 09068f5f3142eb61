"""From examples to a `TableModel`, with one kind of model or with the best of several."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.schema import Schema
from pyml_easy._auto.blend import Blend
from pyml_easy._auto.search import Choice, search
from pyml_easy._building.intervals import ENOUGH_ROWS, Intervals
from pyml_easy._building.table_model import TableModel
from pyml_easy._examples.coding import Coding, taken
from pyml_easy._examples.fingerprints import fingerprints, sample_of
from pyml_easy._examples.text_schema import TextSchema
from pyml_easy._learners.kinds import MODELS, Learner
from pyml_easy._learners.members import fitted, judging_folds
from pyml_easy._preparing.prepare import Say

_FEWEST_ROWS_TO_RANK = 10


class Training:
    """Trains one kind of model, and chooses its settings anew for each table."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self.is_interrupted = learner, False

    def train(self, coding: Coding, rng: np.random.Generator, is_final: bool) -> TableModel:
        form = self._learner.form
        schema, X = coding.inputs(form)
        recipe = self._learner.choose(X, coding.y, coding.examples, rng)
        model = _table_model(coding, schema, fitted(recipe, coding, form).estimator)
        if coding.classes or not is_final:
            return model
        predicted, truth = [], []
        for train, test in judging_folds(coding, rng, ENOUGH_ROWS):
            try:
                predicted.append(fitted(recipe, coding, form, train).answers(taken(X, test))[:, 0])
            except InputError:  # a user's estimator may need more rows than a fold has
                continue
            truth.append(coding.y[test])
        if not truth:
            return model
        return replace(model, intervals=Intervals.learn(*map(np.concatenate, (predicted, truth))))


class AutomaticTraining(Training):
    """Searches on the first table that it is given, and fits the same choice on a later one."""

    def __init__(self, metric: str, seconds: float, say: Say) -> None:
        super().__init__(MODELS["linear"])
        self._metric, self._seconds, self._say = metric, seconds, say
        self._choice: Choice | None = None
        self._is_linear = False

    def train(self, coding: Coding, rng: np.random.Generator, is_final: bool) -> TableModel:
        if self._choice is not None:
            return self._model(coding, self._choice.blend(coding, rng), self._choice)
        may_rank = len(coding.y) >= _FEWEST_ROWS_TO_RANK and not self._is_linear
        if not (folds := judging_folds(coding, rng) if may_rank else []):
            if not self._is_linear:
                cause = (
                    "can't be split again by their groups or times" if may_rank else "are too few"
                )
                self._say(f"The model is linear: to compare models, the training rows {cause}.")
            self._is_linear = True  # also on all rows, or the saved model would be untested
            return super().train(coding, rng, is_final)
        self._choice = choice = search(coding, folds, self._metric, self._seconds, rng, self._say)
        if choice.ranking.stopped != "interrupt":
            try:
                return self._model(coding, choice.blend(coding, rng), choice)
            except KeyboardInterrupt:
                choice = choice.stopped("interrupt")
        self.is_interrupted = True
        rows = max(min(len(folds[-1][0]), each.most_rows or 2**62) for each in choice.candidates)
        self._say(f"After Ctrl-C, the best model so far is kept. It learnt from {rows:,} rows.")
        return replace(self._model(coding, choice.blend(coding, None), choice), training_rows=rows)

    def _model(self, coding: Coding, blend: Blend, choice: Choice) -> TableModel:
        first, *others = blend.members.values()
        is_plain = not others and first.is_seen.all() and not len(blend.tilt)
        model = _table_model(coding, first.schema, first.estimator if is_plain else blend)
        return replace(model, ranking=choice.ranking, intervals=choice.intervals)


def _table_model(coding: Coding, schema: Schema | TextSchema, estimator: Any) -> TableModel:
    examples = coding.examples
    sample = sample_of(fingerprints(examples.columns))
    return TableModel(examples.target.name, coding.task, schema, estimator, len(examples), sample)
