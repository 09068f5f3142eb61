"""Training members side by side."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from pyml_array import InputError
from pyml_array.copies import seeded
from pyml_array.jobs import Job, run_all
from pyml_array.threads import thread_count, thread_limit
from pyml_easy._ensembles.adapter import Adapter
from pyml_easy._ensembles.base import Model, log, within
from pyml_easy._ensembles.halt import Halt
from pyml_easy._ensembles.network import NetworkModel
from pyml_easy._ensembles.rows import Rows, progress_of

_Result = TypeVar("_Result")
_TRIAL_SHARE = 0.2


@dataclass(frozen=True)
class Order:
    """A member to train. Its seed is drawn beforehand, so the order of work changes nothing.

    Attributes:
        key: Where the ensemble's parameters hold the `template`.
    """

    key: str
    template: Any
    seed: int

    @classmethod
    def of(cls, key: str, template: Any, rng: np.random.Generator) -> "Order":
        return cls(key, template, int(rng.integers(2**31)))

    def fitted(self, rows: Rows) -> Model:
        """Return a copy that has learnt from `rows`."""
        model = self.template if isinstance(self.template, Model) else Adapter(self.template)
        own: Model = seeded(model, self.seed)
        with within(self.key):
            return own.learn(rows)

    def rated(self, rows: Rows) -> Model:
        """Like `fitted`. If the copy holds out no rows by itself, a second one is tried out."""
        model = self.fitted(rows)
        if np.isnan(model.confidence_).all():
            rows = rows.apart(model.gap)
            if split := rows.held_out(_TRIAL_SHARE, np.random.default_rng(self.seed)):
                model.confidence_ = self.fitted(rows.take(split[0])).rate(rows.take(split[1]))
        return model


def listed(members: Any) -> dict[str, Any]:
    """Return a `members` parameter's estimators by their keys."""
    if members is None:
        members = [
            NetworkModel(),
            NetworkModel((128,), activation="tanh"),
            NetworkModel((128, 64), activation="elu", dropout=0.1),
        ]
    if not isinstance(members, list | tuple) or not members:
        raise InputError(f"members must be a list of one estimator or more, got {members!r:.60}")
    return {f"members[{index}]": each for index, each in enumerate(members)}


def names_of(templates: dict[str, Any]) -> tuple[str, ...]:
    """Return a different name for each of the `listed` members."""
    kinds = [type(each).__name__ for each in templates.values()]
    return tuple(
        kind if kinds.count(kind) == 1 else f"{kind} {kinds[: index + 1].count(kind)}"
        for index, kind in enumerate(kinds)
    )


def train_all(
    work: Callable[..., _Result], rows: Rows, jobs: Sequence[Job], n_jobs: int | None
) -> list[_Result]:
    """Return `work(rows, *job)` for each job, on threads unless joblib was told otherwise."""
    workers = min(len(jobs), thread_limit(n_jobs) or thread_count())
    halt, numbers = Halt(rows.halt), itertools.count(1)

    def count(_: object) -> None:
        log.debug("Trained member %d of %d.", next(numbers), len(jobs))
        advance(1)

    try:
        halt.check()
        with halt.passing_on(), progress_of(rows, len(jobs), "member") as advance:
            shared = replace(rows, halt=halt)
            return run_all(work, shared, jobs, workers, prefer="threads", done=count)
    finally:
        halt.end()
