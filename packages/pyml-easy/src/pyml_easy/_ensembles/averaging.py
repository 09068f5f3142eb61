"""Ensembles that answer with the weighted average of their members."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from pyml_array import register
from pyml_array.checks import saved_array
from pyml_array.copies import seeded
from pyml_array.folds import Split
from pyml_array.parameters import real
from pyml_easy._ensembles.base import Ensemble, Model
from pyml_easy._ensembles.members import Order, listed, names_of, train_all
from pyml_easy._ensembles.network import NetworkModel
from pyml_easy._ensembles.rows import Rows
from pyml_easy._ensembles.target import Floats

_MOST_LUCK = 2.0  # how far from the median confidence a copy of the same recipe can count


@dataclass(repr=False, eq=False)
class Averaging(Ensemble):
    """Averages numbers as they are, and probabilities as logits.

    Attributes:
        weights_: Each member's share in each output, from its confidence.
    """

    weights_: Floats = field(init=False)

    def outputs(self, X: Any) -> Floats:
        target, total = self.target_, np.zeros((X.shape[0], self.target_.width))
        for member, weights in zip(self.members_, self.weights_, strict=True):
            total += weights * target.linear(member.outputs(X))
        return target.from_linear(total)

    def _adopt(self, members: Sequence[Model], names: Sequence[str], alike: bool) -> None:
        """Members that are `alike` differ mostly by the luck of their few held-out rows."""
        self.members_, self.member_names_ = tuple(members), tuple(names)
        scores = np.array([member.confidence_ for member in members])
        known = np.count_nonzero(~np.isnan(scores), axis=0)
        self.confidence_ = np.nansum(scores, axis=0) / np.where(known, known, np.nan)
        scores = np.nan_to_num(np.where(np.isnan(scores), self.confidence_, scores))
        if alike:
            usual = np.median(scores, axis=0)
            scores = scores.clip(usual / _MOST_LUCK, usual * _MOST_LUCK)
        scores[:, ~scores.any(axis=0)] = 1
        self.weights_ = scores / scores.sum(axis=0)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        saved_array(self.weights_, "weights_", (len(self.members_), self.target_.width))


@register("easy.CrossValModel")
@dataclass(repr=False, eq=False)
class CrossValModel(Averaging):
    """The average of one member for each fold, trained on the other folds and rated on that one.

    >>> X = [[x] for x in range(60)]
    >>> model = CrossValModel(fold_ratio=0.25, random_state=0).fit(X, ["low"] * 30 + ["high"] * 30)
    >>> model.predict([[5], [55]]).tolist(), len(model.parts())
    (['low', 'high'], 4)

    Args:
        member: Any estimator; by default a `NetworkModel`, which also stops early on its fold.
        fold_ratio: Each fold's share of the rows, up to 0.5.
    """

    member: Any = None
    _: KW_ONLY
    fold_ratio: float = 0.1

    def _templates(self) -> dict[str, Any]:
        return {"member": NetworkModel() if self.member is None else self.member}

    def _check_own(self) -> None:
        super()._check_own()
        fold_count(self.fold_ratio)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        template, folds = self._templates()["member"], rows.folds(fold_count(self.fold_ratio), rng)
        seeds = rng.integers(2**31, size=len(folds)).tolist()
        orders = [Order("member", seeded(template, seed, anew=True), seed) for seed in seeds]
        members = train_all(_on_fold, rows, list(zip(orders, folds, strict=True)), self.n_jobs)
        self._adopt(members, [f"fold {n + 1}" for n in range(len(folds))], alike=True)


@register("easy.CompositeModel")
@dataclass(repr=False, eq=False)
class CompositeModel(Averaging):
    """The average of different models, each given all rows and weighed by held-out ones.

    Args:
        members: A list of any estimators; by default three different networks.
    """

    members: Sequence[Any] | None = None

    def _templates(self) -> dict[str, Any]:
        return listed(self.members)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        templates = self._templates()
        jobs = [(Order.of(*each, rng),) for each in templates.items()]
        self._adopt(train_all(_rated, rows, jobs, self.n_jobs), names_of(templates), alike=False)


def fold_count(ratio: object) -> int:
    """Return the number of folds that a `fold_ratio` stands for."""
    return round(1 / real(ratio, "fold_ratio", 0.001, 0.5, "[]"))


def _on_fold(rows: Rows, order: Order, fold: Split) -> Model:
    training, held = map(rows.take, fold)
    if isinstance(order.template, NetworkModel):
        training = replace(training, validation=held)
    member = order.fitted(training)
    member.confidence_ = member.rate(held)
    return member


def _rated(rows: Rows, order: Order) -> Model:
    return order.rated(rows)
