"""The deep test: training and testing again and again, to see how much one split can mislead."""

import logging
from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse
from pyml_array.copies import seeded
from pyml_array.errors import counted
from pyml_array.parameters import generator, real, whole
from pyml_array.progress import progress
from pyml_array.schema import Column, is_frame
from pyml_array.targets import as_labels, as_targets, coded
from pyml_data import RegressionErrors
from pyml_easy._assessing.answers import Answers, ClassAnswers, Figures
from pyml_easy._assessing.arrays import flattened, rows_of
from pyml_easy._assessing.evaluation import ByTarget, Evaluation, exam_of
from pyml_easy._assessing.exam import Exam
from pyml_easy._assessing.figures import spelled, tabulated
from pyml_easy._assessing.measuring import evaluated
from pyml_easy._assessing.resplits import Resplits
from pyml_easy._building.build import build
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._ensembles.rows import ranks
from pyml_easy._examples.examples import Examples

Round = Callable[[int], dict[str, Evaluation]]  # from a seed to each target's evaluation

log = logging.getLogger("pyml_easy")
_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True, eq=False)
class DeepTest:
    """The figures of several rounds of splitting, training and testing. `print` shows a table.

    Attributes:
        rounds: Each round's `Evaluation`, without its rows.
        errors: The error statistics of all rounds, merged.
        interrupted: Whether Ctrl-C ended the test early.
    """

    rounds: tuple[Evaluation, ...]
    errors: RegressionErrors
    notes: tuple[str, ...]
    interrupted: bool

    @property
    def mean(self) -> Figures:
        """Each metric's mean over the rounds."""
        return self._over_rounds("metrics", np.mean)

    @property
    def spread(self) -> Figures:
        """Each metric's standard deviation over the rounds."""
        return self._over_rounds("metrics", partial(np.std, ddof=int(len(self.rounds) > 1)))

    @property
    def baseline(self) -> Figures:
        """The mean of the baseline's metrics."""
        return self._over_rounds("baseline", np.mean)

    def to_dict(self) -> dict[str, Any]:
        """Return all but `errors`, as plain data."""
        names = "mean", "spread", "baseline", "notes", "interrupted"
        rounds = [{"rows": each.rows, "metrics": each.metrics} for each in self.rounds]
        return {name: getattr(self, name) for name in names} | {"rounds": rounds}

    def __str__(self) -> str:
        heading = f"Deep test of {counted(len(self.rounds), 'round')}:"
        return "\n".join([heading, tabulated(summary_rows(self)), "", *self.notes])

    def _over_rounds(self, kind: str, summary: Callable[[list[float]], Any]) -> Figures:
        tables = [getattr(each, kind) for each in self.rounds]
        return {n: float(summary([table[n] for table in tables])) for n in self.rounds[0].metrics}


def summary_rows(test: DeepTest) -> list[tuple[str, ...]]:
    """Return a header, and the figures of each metric."""
    lowest, highest = (test._over_rounds("metrics", end) for end in (min, max))
    columns = test.mean, test.spread, lowest, highest, test.baseline
    return [
        ("metric", "mean", "spread", "lowest", "highest", "baseline"),
        *((name, *(spelled(name, column[name]) for column in columns)) for name in lowest),
    ]


def deep_test(
    data: Any,
    target: Any,
    model: Any = "auto",
    *,
    rounds: int = 10,
    test: float = 0.2,
    gap: int | None = None,
    random_state: int | None = 0,
    **options: Any,
) -> Any:
    """Split, train and test several times, and return the figures as a `DeepTest`.

    Groups stay whole, and rows in time order are only ever tested after earlier ones. Ctrl-C
    keeps the rounds that are over.

    Args:
        data: A frame, as for `build`; or an estimator's `X`.
        target: A column's name; a list of names, which gives a dict of tests; or `y`.
        model: As for `build`. With `y`, it must be an estimator, of which copies are fitted.
        test: The share of the rows that each round holds out.
        gap: In time order, how many rows before the test rows are not trained on. By default
            1% of the training rows. Overlapping windows need their length.
        options: `build`'s, such as `group` or `time_budget`, which holds for each round. With
            `y` they are `groups` and `times`, each with a value for every row.
    """
    rng, gap = generator(random_state), None if gap is None else whole(gap, "gap", 0)
    splits = Resplits(whole(rounds, "rounds", 2, 10_000), real(test, "test", 0, 1, "()"), gap)
    is_listed = isinstance(target, list | tuple) and all(isinstance(n, str) for n in target)
    is_listed = (
        is_listed and is_frame(data) and (len(target) != len(data) or isinstance(model, str))
    )
    run: Round
    if is_listed or not np.iterable(target) or isinstance(target, str):
        run = partial(_table_round, data, target, model, splits, options)
    else:
        run = _ArrayRounds(data, target, model, splits, options)

    results: list[dict[str, Evaluation]] = []
    try:
        with progress(rounds, "Deep test", "round") as advance:
            while splits.done < splits.rounds:
                result = run(int(rng.integers(2**31)))
                results.append({name: _without_model(each) for name, each in result.items()})
                splits.done += 1
                log.info("Round %d of %d: %s.", splits.done, splits.rounds, _words(result))
                advance(1)
    except KeyboardInterrupt:
        if not results:
            raise
    notes, is_cut = [splits.manner], len(results) < splits.rounds
    if splits.rounds < rounds:
        notes.append(f"The rows' times allow only {counted(splits.rounds, 'different split')}.")
    if splits.hurried:
        notes.append(f"The time budget cut the search short in {counted(splits.hurried, 'round')}.")
    if is_cut:
        notes.append(f"Ctrl-C ended the test after {len(results)} of {splits.rounds} rounds.")
    tests = {name: _merged([each[name] for each in results], notes, is_cut) for name in results[0]}
    return ByTarget(tests) if is_listed else tests.popitem()[1]


def _table_round(
    frame: Any, target: Any, model: Any, splits: Resplits, options: dict[str, Any], seed: int
) -> dict[str, Evaluation]:
    built = build(frame, target, model, test=splits, random_state=seed, **options)
    models = built.models.values() if isinstance(built, MultiModel) else [built]
    stops = [each.ranking.stopped for each in models if each.ranking]
    splits.hurried += "clock" in stops
    if "interrupt" in stops:
        raise KeyboardInterrupt  # half a search would not compare with the other rounds
    return {each.target: evaluated(each, None, None) for each in models}


class _ArrayRounds:
    def __init__(self, X: Any, y: Any, model: Any, splits: Resplits, ties: dict[str, Any]) -> None:
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise InputError(f"with X and y, the model must be an estimator, got {model!r}")
        if not (isinstance(X, Sized) or is_sparse(X)):
            raise InputError(f"X must be a table or a list of sequences, got a {type(X).__name__}")
        self.X, self.y, self.model, self.splits = X.tocsr() if is_sparse(X) else X, y, model, splits
        rows, self.ties = X.shape[0] if is_sparse(X) else len(X), dict[str, NDArray[Any]]()
        for name, given in ties.items():
            if name not in ("groups", "times"):
                raise InputError(f"with X and y, the options are groups and times, not {name}")
            if (numbered := ranks(given, rows, name)) is not None:
                self.ties[name] = numbered.astype(np.float64)
        self.examples = Examples(
            [], _strata(y, rows), self.ties.get("groups"), self.ties.get("times")
        )

    def __call__(self, seed: int) -> dict[str, Evaluation]:
        train, test = self.splits.split(self.examples, generator(seed))
        model, ties = seeded(self.model, seed), {n: each[train] for n, each in self.ties.items()}
        ties = ties if getattr(model, "takes_ties", False) else {}
        model.fit(rows_of(self.X, train), rows_of(self.y, train), **ties)
        return {"y": evaluated(model, rows_of(self.X, test), rows_of(self.y, test))}


def _strata(y: Any, rows: int) -> Column:
    """Return what every split shares out evenly: the classes, or the sum of a row's numbers."""
    y = flattened(y.toarray() if is_sparse(y) else y)
    if as_array(y, "y").dtype.kind in "OUST" and np.ndim(y) == 1:
        return Column("y", "category", coded(as_labels(y, rows))[1].astype(np.float64))
    numbers = as_targets(y, rows).astype(np.float64)
    if numbers.ndim > 1:
        return Column("y", "number", numbers @ np.linspace(1, 2, numbers.shape[1]))
    is_few = len(np.unique(numbers)) <= min(_MOST_NUMBERED_CLASSES, rows / 2)
    return Column("y", "category" if is_few else "number", numbers)


def _without_model(evaluation: Evaluation) -> Evaluation:
    return replace(evaluation, exam=Exam(exam_of(evaluation).answers, None, None))


def _words(result: dict[str, Evaluation]) -> str:
    firsts = ((target, *next(iter(each.metrics.items()))) for target, each in result.items())
    return ", ".join(
        f"{name} {spelled(name, value)}" + f" for {target!r}" * (len(result) > 1)
        for target, name, value in firsts
    )


def _merged(rounds: list[Evaluation], notes: list[str], interrupted: bool) -> DeepTest:
    answers: list[Answers] = [exam_of(each).answers for each in rounds]
    # In time order, the early rounds may lack a class.
    names = list(dict.fromkeys(name for each in reversed(answers) for name in each.names))
    alike = (each.among(names) if isinstance(each, ClassAnswers) else each for each in answers)
    errors = reduce(RegressionErrors.merge, (each.errors() for each in alike))
    bare = tuple(replace(each, exam=None) for each in rounds)
    return DeepTest(bare, errors, tuple(notes), interrupted)
