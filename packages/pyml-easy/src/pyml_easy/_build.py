"""From a data frame to a trained, tested model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.folds import Split
from pyml_array.parameters import generator
from pyml_array.schema import Columns, Schema, read_columns
from pyml_easy._examples import Examples
from pyml_easy._fingerprints import fingerprints, sample_of
from pyml_easy._idle_texts import without_idle_texts
from pyml_easy._learners import Learner, choose_learner
from pyml_easy._origin import gap_marks, saved_formats
from pyml_easy._prepare import Wishes, check_varies, prepare
from pyml_easy._table_model import TableModel, coded, evaluate, measure
from pyml_easy._tasks import Task
from pyml_easy._text_schema import Form, TextSchema
from pyml_easy._wild_targets import tamed

log = logging.getLogger("pyml_easy")


def build(
    frame: object,
    target: str,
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
    random_state: int | None = 0,
) -> TableModel:
    """Train a model that predicts the column `target` of a pandas or polars frame.

    What it infers is kept in the model's `notes`, and logged to "pyml_easy" as it happens.

    Args:
        model: "auto", "mlp", "linear", "tree", "forest", "boosting", or an estimator,
            of which a copy is fitted.
        test: Rows to measure on, for the model's `evaluation`. Either a second frame, or the
            share of `frame` to hold out, after which the model is refitted on all rows.
        task: "classification" or "regression"; by default it follows from the target.
        drop: Columns not to learn from.
        categorical: Columns whose numbers are only names.
        text: Columns to take as bags of words, besides those that look like free text.
        use: Columns to learn from although they look like identifiers.
        time: The column that orders the rows, so that every split runs forward. True takes a
            date column if there is one and `group` is not given. False shuffles.
        group: A column whose equal values no split may separate. If there are no dates, one
            named like `patient_id` that has many values is taken by default.
        hidden: The networks' hidden layer sizes.
        activation: The networks' activation, such as "relu" or "tanh".
        random_state: The seed of all randomness, or None for a fresh one.
    """
    learner = choose_learner(model, hidden, activation)
    split_rng, trial_rng, final_rng = generator(random_state).spawn(3)
    notes: list[str] = []

    def say(note: str) -> None:
        notes.append(note)
        log.info("%s", note)

    wishes = Wishes(target, task, drop, categorical, use, time, group, text)
    examples, kind, manner = prepare(frame, wishes, say)
    values = examples.target.values
    if len(wild := values[tamed(examples.target).values != values]):
        say(
            f"Check the target in {counted(len(wild), 'row')}: {wild[0]:,.12g} is far beyond all "
            "other values. Training takes it as the nearest of those; tests take it as it is."
        )
    evaluation = None
    if isinstance(test, Real):
        train, held = map(examples.take, _hold_out(examples, float(test), split_rng))
        say(f"Training on {counted(len(train), 'row')} and testing on {len(held):,}: {manner}.")
        trial = _train(without_idle_texts(train, trial_rng), kind, learner, trial_rng)
        evaluation = measure(trial, trial.schema.read(Columns(held.inputs)), held.target)
    elif test is not None:
        _check_test_table(test, examples)

    texts, examples = examples.texts, without_idle_texts(examples, final_rng)
    for name in (name for name in texts if name not in examples.texts):
        say(f"Left out {name!r} after all: its words don't help to predict (--text overrides).")
    gaps = tuple(mark for mark in gap_marks(frame) if mark not in examples.target.labels)
    trained = replace(_train(examples, kind, learner, final_rng), target_gaps=gaps)
    rows = counted(len(examples), "row")
    if evaluation is not None:
        say(f"After the test, the model was refitted on all {rows}.")
    elif test is not None:
        evaluation = evaluate(trained, test)
        say(f"Trained on all {rows}, and tested on {evaluation.rows:,} from the test table.")
    formats = saved_formats(frame, (column.name for column in examples.columns))
    return replace(trained, notes=tuple(notes), evaluation=evaluation, formats=formats)


def _hold_out(examples: Examples, share: float, rng: np.random.Generator) -> Split:
    try:
        train, test = examples.holdout(share, rng)
        check_varies(examples.target.take(train), "training row")
    except InputError as error:
        way_out = "Add rows" if examples.times is None else "Shuffle with --no-time"
        raise InputError(f"{error}. {way_out}, or give test rows with --test") from None
    return train, test


def _check_test_table(test: object, examples: Examples) -> None:
    """A mistake in the test table should not cost a whole training run."""
    try:
        read_columns(test, {column.name: column.kind for column in examples.columns})
    except InputError as error:
        raise InputError(f"in the test table, {error}") from None


def _learn_schema(examples: Examples, learner: Learner) -> Schema | TextSchema:
    if not examples.texts:
        return Schema.learn(examples.inputs, learner.takes_columns)
    form: Form = (
        "columns" if learner.takes_columns else "sparse" if learner.takes_sparse else "dense"
    )
    return TextSchema.learn(examples.inputs, examples.texts, form)


def _train(
    examples: Examples, kind: type[Task], learner: Learner, rng: np.random.Generator
) -> TableModel:
    """Learn everything, the coding of the columns included, from `examples` alone."""
    target = tamed(examples.target)
    schema, task = _learn_schema(examples, learner), kind.learn(target)
    X = coded(schema, examples.inputs, learner.takes_columns)
    estimator = learner.train(X, task.encode(target), examples, rng)
    sample = sample_of(fingerprints(examples.columns))
    return TableModel(examples.target.name, task, schema, estimator, len(examples), sample)
