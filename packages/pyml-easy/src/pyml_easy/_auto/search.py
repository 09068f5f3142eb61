"""Trying each kind of model on the same folds, and choosing one or a blend."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyml_array import ConvergenceWarning, InputError
from pyml_array.checks import is_sparse
from pyml_array.folds import Split
from pyml_array.jobs import Job, cluster_threads, run_all
from pyml_array.progress import progress
from pyml_array.schema import Columns
from pyml_easy._auto.blend import Blend, blending_weights, mixed
from pyml_easy._auto.metrics import Judge
from pyml_easy._auto.plan import planned_rows
from pyml_easy._auto.ranking import Entry, Ranking
from pyml_easy._building.intervals import Intervals
from pyml_easy._examples.coding import Coding, taken
from pyml_easy._learners.kinds import CANDIDATES, COMPILING_ORDER, MODELS
from pyml_easy._learners.members import Member, Rows, fitted, judging_folds, sample
from pyml_easy._learners.penalty_search import Floats
from pyml_easy._learners.recipes import Recipe, Size
from pyml_easy._learners.side_by_side import side_by_side
from pyml_easy._preparing.prepare import Say

log = logging.getLogger("pyml_easy")
_REHEARSED_ROWS, _REHEARSED_CELLS = (300, 2500), 200_000  # larger tables take other kernels


@dataclass(frozen=True, eq=False)
class Candidate:
    """A recipe with its answers for the validation rows. `latest` is its last fold's model."""

    name: str
    recipe: Recipe
    most_rows: int | None
    answers: Floats
    latest: Member


@dataclass(frozen=True, eq=False)
class Choice:
    """The candidates that make up the model, with their weights."""

    candidates: list[Candidate]
    weights: Floats
    ranking: Ranking
    intervals: Intervals | None

    def blend(self, coding: Coding, rng: np.random.Generator | None) -> Blend:
        """Fit on all rows of `coding` or, without `rng`, make do with the last fold's models."""
        members = {each.name: each.latest for each in self.candidates}
        if rng:
            rows = np.arange(len(coding.y))
            jobs = [
                (each.name, each.recipe, _some_rows(coding, rows, each.most_rows, rng))
                for each in self.candidates
            ]
            with _ignoring_convergence():
                members = dict(zip(members, run_all(_member, coding, jobs, 1), strict=True))
        return Blend(
            members, self.weights, Judge.of(self.ranking.metric, coding.y, np.arange(0)).tilt
        )

    def stopped(self, cause: str) -> "Choice":
        return replace(self, ranking=replace(self.ranking, stopped=cause))


def search(
    coding: Coding,
    folds: list[Split],
    metric: str,
    seconds: float,
    rng: np.random.Generator,
    say: Say,
) -> Choice:
    """Rank the candidates that the budget allows. After Ctrl-C, rank those that are finished."""
    from pyml_easy._auto.rehearsal import Rehearsal, clock  # it loads the compiler

    deadline, stopped = clock() + seconds, None
    sizes = {name: _size(coding, name) for name in CANDIDATES}
    plan = planned_rows({name: (cost, sizes[name]) for name, cost in CANDIDATES.items()}, seconds)
    if skipped := [name for name in CANDIDATES if name not in plan]:
        say(f"Not tried, since they would need a larger --time-budget: {', '.join(skipped)}.")
    rngs = dict(zip(CANDIDATES, rng.spawn(len(CANDIDATES)), strict=True))
    judge = Judge.of(metric, coding.y, np.concatenate([test for _, test in folds]))
    is_local, outcomes = not cluster_threads(), dict[str, Candidate | InputError]()
    later = [name for name in COMPILING_ORDER if name in plan and is_local]
    rehearsal = Rehearsal({name: partial(_scene, coding, name, sizes[name]) for name in later})

    def jobs() -> Iterator[Job]:
        nonlocal stopped
        for name, most_rows in plan.items():
            if is_local and outcomes and clock() - rehearsal.waited > deadline:
                stopped = "clock"
                return
            rehearsal.finish(name)
            yield name, most_rows, rngs[name]

    def keep(result: tuple[str, Candidate | InputError]) -> None:
        name, outcome = result
        if isinstance(outcome, Candidate):
            log.debug("%s has %s %g", name, metric, judge.score(outcome.answers))
        elif name == next(iter(plan)):
            raise outcome
        else:
            say(f"Could not try {name}: {outcome}")
        outcomes[name] = outcome
        advance(1)

    try:
        with rehearsal, progress(len(plan), "trying models", "model") as advance:
            run_all(_try_kind, (coding, folds), jobs(), 1, done=keep)
    except KeyboardInterrupt:
        stopped = "interrupt"
    tried = [each for name in plan if isinstance(each := outcomes.get(name), Candidate)]
    if not tried:
        raise KeyboardInterrupt
    if stopped:
        rest = ", ".join(name for name in plan if name not in {each.name for each in tried})
        cause = "Ctrl-C" if stopped == "interrupt" else f"The time budget of {seconds:g} s"
        say(f"{cause} cut the search short before {rest}, so another run may choose another model.")
    return _chosen(tried, judge, stopped)


def _size(coding: Coding, name: str) -> Size:
    rows, X = len(coding.y), coding.inputs(MODELS[name].form)[1]
    columns = len(X) if isinstance(X, Columns) else X.shape[1]
    return Size(rows, X.nnz / rows if is_sparse(X) else columns, columns, max(1, coding.classes))


def _some_rows(
    coding: Coding, rows: Rows, most: int | None, rng: np.random.Generator
) -> Rows | None:
    chosen = rows if most is None else sample(coding, rows, most, rng)
    return None if len(chosen) == len(coding.y) else chosen


def _ignoring_convergence() -> AbstractContextManager[None]:
    """A candidate is judged by its answers, whether it converged or not."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def _member(coding: Coding, name: str, recipe: Recipe, rows: Rows | None) -> Member:
    return fitted(recipe, coding, MODELS[name].form, rows)


def _scene(coding: Coding, name: str, size: Size) -> Callable[[], object]:
    """Return a trial that is quick, and needs the same compiled code as the real one."""
    rng = np.random.default_rng(0)
    most = np.clip(_REHEARSED_CELLS / (1 + size.width) / size.classes, *_REHEARSED_ROWS)
    rows = sample(coding, np.arange(len(coding.y)), int(most), rng)
    small = Coding(coding.examples.take(rows), type(coding.task))
    return partial(_try_kind, (small, judging_folds(small, rng)[-1:]), name, None, rng)


def _try_kind(
    shared: tuple[Coding, list[Split]], name: str, most_rows: int | None, rng: np.random.Generator
) -> tuple[str, Candidate | InputError]:
    try:
        with _ignoring_convergence():
            return name, _tried(name, most_rows, *shared, rng)
    except InputError as error:
        return name, error


def _tried(
    name: str, most_rows: int | None, coding: Coding, folds: list[Split], rng: np.random.Generator
) -> Candidate:
    learner = MODELS[name]
    X = coding.inputs(learner.form)[1]
    y, examples, own = coding.y, coding.examples, X
    if (rows := _some_rows(coding, np.arange(len(y)), most_rows, rng)) is not None:
        y, examples, own = y[rows], examples.take(rows), taken(X, rows)
    recipe = learner.choose(own, y, examples, rng)
    splits = [(_some_rows(coding, train, most_rows, rng), test) for train, test in folds]

    def judged(index: int) -> tuple[Floats, Member | None]:
        train, test = splits[index]
        member = _member(coding, name, recipe, train)
        return member.answers(taken(X, test)), member if index == len(splits) - 1 else None

    answers, members = zip(*side_by_side(judged, range(len(splits)), X), strict=True)
    return Candidate(name, recipe, most_rows, np.concatenate(answers), members[-1])


def _chosen(tried: list[Candidate], judge: Judge, stopped: str | None) -> Choice:
    tried = sorted(tried, key=lambda each: judge.badness(each.answers))
    answers = [each.answers for each in tried]
    weights = blending_weights(answers, judge)
    blended, is_blend = mixed(answers, weights), np.count_nonzero(weights) > 1
    helps = is_blend and judge.is_no_worse(blended, answers[0])
    final = weights if helps else np.eye(len(tried))[0]
    entries = [
        (each.answers, Entry(each.name, _settings(each), judge.score(each.answers), float(weight)))
        for each, weight in zip(tried, final, strict=True)
    ]
    if is_blend:
        names = " + ".join(each.name for each, weight in zip(tried, weights, strict=True) if weight)
        entries.append((blended, Entry("blend", names, judge.score(blended), float(helps))))
    entries.sort(key=lambda pair: judge.badness(pair[0]))
    ranking = Ranking(judge.metric, len(judge.truth), tuple(e for _, e in entries), stopped)
    predicted = mixed(answers, final)
    intervals = Intervals.learn(predicted[:, 0], judge.truth) if predicted.shape[1] == 1 else None
    members = [each for each, weight in zip(tried, final, strict=True) if weight]
    return Choice(members, final[final > 0], ranking, intervals)


def _settings(candidate: Candidate) -> str:
    most = candidate.most_rows
    return candidate.recipe.settings + ("" if most is None else f"; on {most:,} rows")
