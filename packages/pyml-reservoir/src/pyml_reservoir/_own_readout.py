"""Any estimator as a readout."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.features import Features
from pyml_array.scaling import Scaling
from pyml_array.schema import Record, require
from pyml_reservoir._base import seeded_copy
from pyml_reservoir._kinship import Kinship
from pyml_reservoir._readout import RidgeReadout
from pyml_reservoir._wiring import Floats, Indices


@register("reservoir.OwnReadout")
@dataclass(frozen=True, eq=False)
class OwnReadout(Record):
    """Copies of the user's estimator, one for each output, which read z-scored predictors.

    Attributes:
        classes: How many class numbers the estimator learnt, or 0 if it predicts quantities.
    """

    scaling: Scaling
    estimators: tuple[Any, ...]
    classes: int

    def __post_init__(self) -> None:
        can_predict = all(hasattr(each, "predict") for each in self.estimators)
        require(isinstance(self.scaling, Scaling) and can_predict, "the readout")

    @classmethod
    def fitted(
        cls,
        template: Any,
        table: Floats,
        targets: Any,
        classes: int,
        rng: np.random.Generator,
        kin: Kinship,
    ) -> Self:
        scaling = Scaling.of(Features(table))
        scaled = scaling.apply(Features(table), np.float64)
        estimators = tuple(seeded_copy(template, rng) for _ in targets.T)
        for estimator, target in zip(estimators, targets.T, strict=True):
            ties = {}
            if getattr(estimator, "takes_ties", False):  # its inner splits must not shuffle time
                estimator.task = "classification" if classes else "regression"
                ties = {"times": kin.sources if kin.reach else None}
            estimator.fit(scaled, target, **ties)
        return cls(scaling, estimators, classes)

    def numbers(self, table: Floats) -> Floats:
        scaled = self.scaling.apply(Features(table), np.float64)
        return np.column_stack([each.predict(scaled) for each in self.estimators])

    def probabilities(self, table: Floats) -> Floats:
        """An estimator that has none is taken to be sure of its answer."""
        (estimator,) = self.estimators
        if hasattr(estimator, "predict_proba"):
            scaled = self.scaling.apply(Features(table), np.float64)
            return np.asarray(estimator.predict_proba(scaled), np.float64)
        is_answer = self.numbers(table) == np.arange(self.classes)
        if not is_answer.any(axis=1).all():
            raise InputError(f"the readout {estimator!r} predicts no classes. Use a classifier")
        return np.asarray(is_answer, np.float64)

    def fits(self, predictors: int, outputs: int) -> bool:
        width = self.classes or len(self.estimators)
        return (len(self.scaling.mean), width) == (predictors, outputs)


Readout = RidgeReadout | OwnReadout


def check_template(readout: object) -> None:
    """Refuse a `readout` parameter before the reservoir has run."""
    is_estimator = hasattr(readout, "fit") and hasattr(readout, "predict")
    if readout is not None and (isinstance(readout, type) or not is_estimator):
        raise InputError(f"readout must be an estimator with fit and predict, got {readout!r}")


def readout_for_classes(
    template: Any,
    table: Floats,
    codes: Indices,
    classes: int,
    rng: np.random.Generator,
    kin: Kinship,
) -> Readout:
    if template is None:
        return RidgeReadout.for_classes(table, codes, classes, kin)
    return OwnReadout.fitted(template, table, codes[:, np.newaxis], classes, rng, kin)


def readout_for_numbers(
    template: Any,
    table: Floats,
    targets: Floats,
    groups: list[Indices],
    rng: np.random.Generator,
    kin: Kinship,
) -> Readout:
    if template is None:
        return RidgeReadout.for_numbers(table, targets, [each for each in groups if len(each)], kin)
    return OwnReadout.fitted(template, table, targets, 0, rng, kin)
