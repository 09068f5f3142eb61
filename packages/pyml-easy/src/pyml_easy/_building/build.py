"""From a data frame to a trained, tested model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_array.folds import Split
from pyml_array.parameters import choice, generator, real
from pyml_array.schema import Columns, column_names, read_columns
from pyml_easy._assessing.measuring import evaluate, measure
from pyml_easy._assessing.resplits import Resplits
from pyml_easy._auto.metrics import choose_metric
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._building.table_model import TableModel
from pyml_easy._building.training import AutomaticTraining, Training
from pyml_easy._ensembles.base import task_of
from pyml_easy._ensembles.target import TASKS
from pyml_easy._examples.coding import Coding
from pyml_easy._examples.examples import Examples
from pyml_easy._examples.wild_targets import tamed
from pyml_easy._learners.kinds import MODELS, choose_learner
from pyml_easy._preparing.idle_texts import idle_texts
from pyml_easy._preparing.leaks import leak_warnings
from pyml_easy._preparing.origin import gap_marks
from pyml_easy._preparing.prepare import EstimatorError, Wishes, check_varies, listed, prepare
from pyml_easy._preparing.spelt_dates import Format, as_trained

_USUAL_SECONDS = 60.0
log = logging.getLogger("pyml_easy")


def build(
    frame: object,
    target: str | Sequence[str],
    model: object = "auto",
    *,
    test: object = None,
    task: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    use: Sequence[str] = (),
    time: str | bool = True,
    group: str | None = None,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    metric: str | None = None,
    time_budget: float | None = None,
    random_state: int | None = 0,
) -> Any:
    """Train a model that predicts the column `target` of a pandas or polars frame.

    What it infers is kept in the model's `notes`, and logged to "pyml_easy" as it happens.

    Args:
        target: A column's name, for a `TableModel`, or a list of names, for a `MultiModel`.
        model: "auto", "mlp", "linear", "tree", "forest", "boosting", "svm", "gp", or an
            estimator, of which a copy is fitted.
        test: Rows to measure on, for the model's `evaluation`. Either a second frame, or the
            share of `frame` to hold out, after which the model is refitted on all rows.
        task: "classification" or "regression"; by default it follows from the target, unless
            an ensemble or its members do only one of them.
        drop: Columns not to learn from.
        categorical: Columns whose numbers are only names.
        text: Columns to take as bags of words, besides those that look like free text.
        use: Columns to learn from although they look like identifiers.
        time: The column that orders the rows, so that every split runs forward. True takes a
            date column if there is one and `group` is not given. False shuffles.
        group: A column whose equal values no split may separate. If there are no dates, one
            named like `patient_id` that has many values is taken by default.
        hidden: The networks' hidden layer sizes. With it or `activation`, "auto" means "mlp".
        activation: The networks' activation, such as "relu" or "tanh".
        metric: What "auto" ranks by: "accuracy" (the default), "balanced_accuracy",
            "cross_entropy" or "roc_auc"; or "rmse" (the default), "mae" or "r2".
        time_budget: The seconds that "auto" plans its work for; 60 by default.
        random_state: The seed of all randomness, or None for a fresh one.
    """
    learner = choose_learner(model, hidden, activation)
    if learner is not None and (metric is not None or time_budget is not None):
        raise InputError("metric and time_budget steer automatic choice, so the model must be auto")
    budget = (
        _USUAL_SECONDS if time_budget is None else real(time_budget, "time_budget", 0, ends="()")
    )
    names = _target_names(frame, target)
    own_task, estimator = task_of(model), type(model).__name__
    if own_task and task and choice(task, "task", TASKS) != own_task:
        raise EstimatorError(f"the {estimator} is for {own_task}, but the task is {task}")
    columns = drop, categorical, use, time, group, text
    wishes = Wishes("", own_task or task, *columns, estimator if own_task else None)
    jobs = [
        _Job(frame, test, replace(wishes, target=name, drop=[*listed(drop), *others]), metric)
        for name, others in ((name, [n for n in names if n != name]) for name in names)
    ]
    models = {}
    for job in jobs:
        training = (
            Training(learner)
            if learner
            else AutomaticTraining(job.metric, budget / len(jobs), job.say)
        )
        models[job.examples.target.name] = job.run(training, generator(random_state))
        if training.is_interrupted:
            learner = MODELS["linear"]
            for later in jobs[len(models) :]:
                later.say(f"After Ctrl-C, {later.examples.target.name!r} gets a linear model.")
    return MultiModel(models) if _is_list(target) else models.popitem()[1]


def _is_list(target: object) -> bool:
    return np.iterable(target) and not isinstance(target, str)


def _target_names(frame: object, target: Any) -> list[str]:
    wanted, present = listed(target) if _is_list(target) else [str(target)], column_names(frame)
    names = [present[match_columns([name], present)[0]] for name in wanted]
    if not names or len(set(names)) < len(names):
        raise InputError(f"target must name at least one column, and none twice; got {target!r}")
    return names


class _Job:
    """One target. Making it finds the mistakes that should not cost a training run."""

    def __init__(self, frame: object, test: object, wishes: Wishes, metric: str | None) -> None:
        self.frame, self.test, self.notes = frame, test, list[str]()
        self.examples, self.kind, self.manner, self.formats = prepare(frame, wishes, self.say)
        target = self.examples.target
        self.metric = choose_metric(metric, self.kind.name, len(target.distinct()[0]))
        if len(wild := target.values[tamed(target).values != target.values]):
            self.say(
                f"Check the target in {counted(len(wild), 'row')}: {wild[0]:,.12g} is far beyond "
                "all other values. Training takes it as the nearest of those; tests take it as it "
                "is."
            )
        if not isinstance(test, Real | Resplits | None):
            self.test = _test_columns(test, self.examples, self.formats)

    def say(self, note: str, level: int = logging.INFO) -> None:
        self.notes.append(note)
        if isinstance(self.test, Resplits) and (self.test.done or level < logging.WARNING):
            level = logging.DEBUG  # each round of a deep test would say the same
        log.log(level, "%s", note)

    def run(self, training: Training, rng: np.random.Generator) -> TableModel:
        split_rng, trial_rng, final_rng, leak_rng = rng.spawn(4)
        for warning in leak_warnings(self.examples, leak_rng):
            self.say(warning, logging.WARNING)
        gaps = tuple(m for m in gap_marks(self.frame) if m not in self.examples.target.labels)
        if isinstance(self.test, Real | Resplits):
            model = self._tested(training, self.test, split_rng, trial_rng, final_rng)
        else:
            self._without_idle_texts(self.examples, trial_rng)
            model = replace(self._on_all_rows(training, final_rng), target_gaps=gaps)
            if self.test is not None:
                evaluation = evaluate(model, self.test)
                rows = counted(model.training_rows, "row")
                rows = f"all {rows}" if model.training_rows == len(self.examples) else rows
                self.say(
                    f"Trained on {rows}, and tested on {evaluation.rows:,} from the test table."
                )
                model = replace(model, evaluation=evaluation)
        used = (column.name for column in self.examples.columns)
        formats = {name: self.formats[name] for name in used if name in self.formats}
        return replace(model, notes=tuple(self.notes), formats=formats, target_gaps=gaps)

    def _tested(
        self, training: Training, test: Real | Resplits, *rngs: np.random.Generator
    ) -> TableModel:
        """Train and test on a split, and then train on all rows."""
        split_rng, trial_rng, final_rng = rngs
        train, held = map(self.examples.take, _hold_out(self.examples, test, split_rng))
        rows = counted(len(train), "row")
        self.say(f"Training on {rows} and testing on {len(held):,}: {self.manner}.")
        coding = Coding(self._without_idle_texts(train, trial_rng), self.kind)
        model = training.train(coding, trial_rng, is_final=False)
        evaluation = measure(
            model, model.schema.read(Columns(held.inputs)), held.target, held.places
        )
        tested = model
        if not (training.is_interrupted or isinstance(test, Resplits)):
            try:
                model = self._on_all_rows(training, final_rng)
                rows = counted(len(self.examples), "row")
                self.say(f"After the test, the model was refitted on all {rows}.")
            except KeyboardInterrupt:
                if model.ranking is None:
                    raise
                training.is_interrupted = True
                model = replace(model, ranking=replace(model.ranking, stopped="interrupt"))
                self.say("After Ctrl-C, the tested model is kept. It was not refitted on all rows.")
        if model.intervals and held.times is not None:  # errors may grow with time
            predicted = tested.predict(Columns(held.inputs))
            model = replace(model, intervals=model.intervals.widened(predicted, held.target.values))
        return replace(model, evaluation=evaluation)

    def _on_all_rows(self, training: Training, rng: np.random.Generator) -> TableModel:
        return training.train(Coding(self.examples, self.kind), rng, is_final=True)

    def _without_idle_texts(self, train: Examples, rng: np.random.Generator) -> Examples:
        """Decide once, for all rows, so that the saved model has the inputs of the tested one."""
        idle = idle_texts(train, rng)
        for name in idle:
            self.say(
                f"Left out {name!r} after all: a quick check found no use for its words, alone or "
                "paired with another column (--text overrides)."
            )
        self.examples = self.examples.without(idle)
        return train.without(idle)


def _hold_out(examples: Examples, share: Real | Resplits, rng: np.random.Generator) -> Split:
    if isinstance(share, Resplits):
        return share.split(examples, rng)
    try:
        train, test = examples.holdout(float(share), rng)
        check_varies(examples.target.take(train), "training row")
    except InputError as error:
        way_out = "Add rows" if examples.times is None else "Shuffle with --no-time"
        raise InputError(f"{error}. {way_out}, or give test rows with --test") from None
    return train, test


def _test_columns(test: object, examples: Examples, formats: dict[str, Format]) -> Columns:
    """A mistake in the test table should not cost a whole training run."""
    kinds = {column.name: column.kind for column in examples.columns}
    try:
        return Columns(read_columns(as_trained(test, kinds, formats), kinds))
    except InputError as error:
        raise InputError(f"in the test table, {error}") from None
