"""Ensembles in which a meta-learner combines the members' outputs.

It learns only from outputs for rows that played no part in a member's training or stopping.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import register
from pyml_array.folds import Split
from pyml_array.parameters import flag, whole
from pyml_easy._ensembles.averaging import Averaging, fold_count
from pyml_easy._ensembles.base import Ensemble, Model
from pyml_easy._ensembles.members import Order, listed, names_of, train_all
from pyml_easy._ensembles.readout import Readout
from pyml_easy._ensembles.routing import routed
from pyml_easy._ensembles.rows import Rows
from pyml_easy._ensembles.target import Floats, Target


@dataclass(repr=False, eq=False)
class _StackSettings(Ensemble):
    members: Sequence[Any] | None = None
    meta: Any = None
    _: KW_ONLY
    route_input: bool = False

    def _templates(self) -> dict[str, Any]:
        return listed(self.members) | {"meta": Readout() if self.meta is None else self.meta}

    def _check_own(self) -> None:
        super()._check_own()
        flag(self.route_input, "route_input")


@dataclass(repr=False, eq=False)
class _Stack(_StackSettings):
    meta_: Model = field(init=False)
    route_input_: bool = field(init=False)

    def outputs(self, X: Any) -> Floats:
        told = [_told(self.target_, member.outputs(X)) for member in self.members_]
        return self.meta_.outputs(routed(X if self.route_input_ else None, told))

    def _orders(self, rng: np.random.Generator) -> list[Order]:
        return [Order.of(*each, rng) for each in listed(self.members).items()]

    def _adopt(
        self, members: Sequence[Model], held: Rows, told: list[Floats], rng: np.random.Generator
    ) -> None:
        """Train the meta-learner on what was `told` about the `held` rows."""
        self.members_, self.member_names_ = tuple(members), names_of(listed(self.members))
        self.route_input_ = bool(self.route_input)
        inputs = routed(held.X if self.route_input_ else None, told)
        self.meta_ = Order.of("meta", self._templates()["meta"], rng).rated(held.reading(inputs))
        self.confidence_ = self.meta_.confidence_

    def _check_learnt(self) -> None:
        super()._check_learnt()
        each = _told(self.target_, np.ones((1, self.target_.width))).size
        direct = flag(self.route_input_, "route_input_") * self.n_features_in_
        self._require_member(self.meta_, direct + each * len(self.members_))


@register("easy.StackingModel")
@dataclass(repr=False, eq=False)
class StackingModel(_Stack):
    """A meta-learner on the members' outputs for held-out folds. They are then given all rows.

    Args:
        members: A list of any estimators; by default three different networks.
        meta: Any estimator; by default a ridge or logistic regression that chooses its penalty.
        route_input: Whether the meta-learner also gets the input, in front of those outputs.
        fold_ratio: Each fold's share of the rows, up to 0.5.
    """

    _: KW_ONLY
    fold_ratio: float = 0.1

    def _check_own(self) -> None:
        super()._check_own()
        fold_count(self.fold_ratio)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        folds = rows.folds(fold_count(self.fold_ratio), rng)
        jobs = [(order, fold) for fold in [None, *folds] for order in self._orders(rng)]
        results = train_all(_final_or_fold, rows, jobs, self.n_jobs)
        count = len(jobs) // (1 + len(folds))
        told = [np.concatenate(results[count + index :: count]) for index in range(count)]
        held = rows.take(np.concatenate([test for _, test in folds]))
        self._adopt(results[:count], held, told, rng)


@register("easy.HalfStackModel")
@dataclass(repr=False, eq=False)
class HalfStackModel(_Stack):
    """The members learn from one half of the rows, and the meta-learner from the other.

    It is the part that `BHSModel` is made of. Its parameters are `StackingModel`'s.
    """

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        held = rows.validation
        if held is None:
            rows, held = map(rows.take, _halves(rows, 1, rng)[0])
        jobs = [(order, None) for order in self._orders(rng)]
        members = train_all(_final_or_fold, replace(rows, validation=None), jobs, self.n_jobs)
        self._adopt(members, held, [_told(rows.target, m.outputs(held.X)) for m in members], rng)


@register("easy.BHSModel")
@dataclass(repr=False, eq=False)
class BHSModel(_StackSettings, Averaging):
    """Bagged half-stacks: the average of two `HalfStackModel`s for each halving of the rows.

    With `times` the halves can't swap, so each half-stack cuts the rows at another moment.

    Args:
        repetitions: How often the rows are halved. The other parameters are `StackingModel`'s.
    """

    _: KW_ONLY
    repetitions: int = 1

    def _check_own(self) -> None:
        super()._check_own()
        whole(self.repetitions, "repetitions", 1, 1000)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        shared: dict[str, Any] = {"route_input": self.route_input, "n_jobs": self.n_jobs}
        jobs = [
            (HalfStackModel(self.members, self.meta, **shared, random_state=seed), halves)
            for halves in _halves(rows, self.repetitions, rng)
            for seed in [int(rng.integers(2**31))]
        ]
        stacks = train_all(_half_stack, rows, jobs, self.n_jobs)
        self._adopt(stacks, [f"half-stack {n + 1}" for n in range(len(jobs))], alike=True)


def _halves(rows: Rows, repetitions: int, rng: np.random.Generator) -> list[Split]:
    """Return two splits for each repetition."""
    if rows.times is None:
        return [split for _ in range(repetitions) for split in rows.folds(2, rng)]
    return [rows.split(share, rng) for share in np.linspace(0.5, 0.25, 2 * repetitions)]


def _told(target: Target, outputs: Floats) -> NDArray[Any]:
    """Return outputs as a meta-learner gets them. Of two classes, one says it all."""
    is_pair = target.kind == "classes" and target.width == 2
    return target.linear(outputs[:, 1:] if is_pair else outputs)


def _final_or_fold(rows: Rows, order: Order, fold: Split | None) -> Any:
    """Return the final member or, of one that lives for a fold only, what it tells about that."""
    if fold is None:
        return order.fitted(rows)
    return _told(rows.target, order.fitted(rows.take(fold[0])).outputs(rows.X[fold[1]]))


def _half_stack(rows: Rows, stack: HalfStackModel, halves: Split) -> Model:
    first, second = map(rows.take, halves)
    return stack.learn(replace(first, validation=second))
