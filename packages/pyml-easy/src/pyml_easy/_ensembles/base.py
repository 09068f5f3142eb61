"""What all the models share: the checks of `fit`, the task, and the forms of their answers."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError, scores
from pyml_array.checks import as_weights
from pyml_array.estimator import Classifier, Regressor
from pyml_array.features import Features
from pyml_array.parameters import choice, generator, whole
from pyml_array.schema import require
from pyml_array.targets import as_labels, as_targets
from pyml_array.threads import thread_limit
from pyml_easy._ensembles.rows import Rows, ranks
from pyml_easy._ensembles.target import (
    CLASSIFICATION,
    REGRESSION,
    TASKS,
    Floats,
    Target,
    suitable_task,
)

log = logging.getLogger("pyml_easy.ensembles")
_ROWS_PER_GAP_ROW = 100
_UNSUPERVISED = "clusterer", "density_estimator", "outlier_detector"  # in scikit-learn's words


@dataclass(repr=False, eq=False, kw_only=True)
class Model(Estimator):
    """A model for any task, whose inner splits respect the ties between rows.

    Args:
        task: "classification" or "regression". By default the members tell, or else `y`.
        gap: With `times`, how many of the latest training rows each inner split leaves out, such
            as the length of a window. By default a hundredth of all rows, or the outer model's.

    Attributes:
        confidence_: For each class or flag its F0.5, and for each number 1/RMSE, on rows that
            were held out of training. NaN where there were none.
    """

    takes_ties: ClassVar[bool] = True
    seeds_members = True
    task: str | None = None
    gap: int | None = None
    random_state: Any = None

    target_: Target = field(init=False)
    confidence_: Floats = field(init=False)

    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Train. If that fails, the model stays as it was.

        Args:
            X: An array, a frame of numbers or a sparse matrix.
            y: A label or a number for each row, or a table of 0/1 flags or of numbers.
            groups: A value for each row. No split separates rows that share one.
            times: A number or date for each row. Every split then runs forward in time.
        """
        self.check_settings()
        with self._all_or_nothing():
            self._forget()
            X = _table(self._learn_columns(X))
            count, task = X.shape[0], self.task_for(y)
            target, coded = Target.learn(y, count, task)
            self._require_task(task)
            if self._known_task() is None:
                log.info("Task: %s, to judge by y (task= overrides).", task)
            rows = Rows(
                X,
                coded,
                target,
                getattr(self, "feature_names_in_", None),
                ranks(groups, count, "groups"),
                ranks(times, count, "times"),
                usual_gap=max(1, count // _ROWS_PER_GAP_ROW),
            )
            return self.learn(rows)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label or a number for each row, or a row of flags or of numbers."""
        outputs = self._answers(X)
        return self.target_.decided(outputs)

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """Return the probability of each of `classes_`, or of each flag, for each row of `X`."""
        if self._task() == REGRESSION:
            raise AttributeError("a regression model gives no probabilities; use predict")
        return self._answers

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, or the flags' numbers, in the order of `predict_proba`'s columns."""
        target = self.target_
        if target.task == REGRESSION:
            raise AttributeError("a regression model has no classes")
        return np.arange(target.width) if target.classes is None else target.classes

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are wholly right, or for numbers R²."""
        predicted = self.predict(X)
        weights = as_weights(sample_weight, len(predicted))
        if self.target_.task == REGRESSION:
            return scores.r_squared(as_targets(y, len(predicted)), predicted, weights)
        truth = as_labels(y, len(predicted))
        if (truth.dtype.kind in "OUS") != (predicted.dtype.kind in "OUS"):
            raise InputError("y and the model's labels must both be text, or both be numbers")
        return scores.accuracy(truth, predicted, weights)

    def task_for(self, y: Any) -> str:
        """Return the task that `fit` would take on, given these targets."""
        return self._known_task() or suitable_task(y)

    def check_settings(self) -> None:
        """Raise `InputError` for a mistake in the parameters, here or in a member of this kind."""
        choice(self.task, "task", (None, *TASKS))
        whole(0 if self.gap is None else self.gap, "gap", 0)
        if not isinstance(self.random_state, np.random.RandomState):  # that would move it on
            generator(self.random_state)
        self._check_own()
        for key, template in self._templates().items():
            if isinstance(template, type) or not all(
                hasattr(template, method) for method in ("fit", "predict")
            ):
                raise InputError(
                    f"{key} must be an estimator with fit and predict, got {template!r:.60}"
                )
            with within(key):
                require_supervised(template)
                if isinstance(template, Model):
                    template.check_settings()
        if task := self._known_task():
            self._require_task(task)

    def learn(self, rows: Rows) -> Self:
        """Train on rows that are checked already, as an ensemble's members do."""
        self.n_features_in_, self.target_ = rows.X.shape[1], rows.target
        if rows.names is not None:
            self.feature_names_in_ = rows.names
        self.confidence_ = np.full(rows.target.width, np.nan)
        self._learn(rows.apart(self.gap), generator(self.random_state))
        return self

    def outputs(self, X: Any) -> Floats:
        """Return the probabilities or numbers for rows that are checked already."""
        raise NotImplementedError

    def rate(self, rows: Rows) -> Floats:
        """Return the confidence that these rows give."""
        return self.target_.confidence(self.outputs(rows.X), rows.y)

    def _learn(self, rows: Rows, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _check_own(self) -> None:
        """Check the parameters that a subclass adds."""

    def _templates(self) -> dict[str, Any]:
        """Return the estimators of which copies are trained, by where the parameters hold them."""
        return {}

    def _answers(self, X: Any) -> Floats:
        return self.outputs(_table(self._known_columns(X)))

    def _task(self) -> str | None:
        return self.target_.task if hasattr(self, "target_") else self.task

    def _known_task(self) -> str | None:
        return self.task or next(filter(None, map(task_of, self._templates().values())), None)

    def _require_task(self, task: str) -> None:
        for key, template in self._templates().items():
            if (own := task_of(template)) not in (None, task):
                raise InputError(
                    f"{key} is a {type(template).__name__} for {own}, but the task is {task}"
                )

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(isinstance(self.target_, Target) and self.n_features_in_ > 0, "the target")
        require(np.shape(self.confidence_) == (self.target_.width,), "the confidence")

    def _require_member(self, member: object, inputs: int) -> None:
        """Refuse a member from a file unless it takes so many inputs and gives our outputs."""
        if not isinstance(member, Model):
            raise InputError("a member of the ensemble is no model")
        theirs = member.n_features_in_, member.target_.kind, member.target_.width
        require(theirs == (inputs, self.target_.kind, self.target_.width), "a member")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags

        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        try:
            task = self._task() or self._known_task()
        except InputError:  # `fit` will say so
            task = None
        if task == CLASSIFICATION:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_label=True)
        elif task == REGRESSION:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
            tags.target_tags.multi_output = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class Ensemble(Model):
    """A model with members. `n_jobs` of them train at once: by default one for each core."""

    n_jobs: int | None = None

    members_: tuple[Model, ...] = field(init=False)
    member_names_: tuple[str, ...] = field(init=False)

    def parts(self) -> list[tuple[str, Model]]:
        """Return the fitted members by name. They take the same input, and answer alike."""
        self._require_fitted()
        return list(zip(self.member_names_, self.members_, strict=True))

    def _check_own(self) -> None:
        thread_limit(self.n_jobs)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(len(self.members_) == len(self.member_names_) > 0, "the members")
        for member in self.members_:
            self._require_member(member, self.n_features_in_)


class MemberError(InputError):
    """A mistake in the member that `key` leads to, such as "members[1].meta"."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"in {self.key}: {self.problem}"


@contextmanager
def within(key: str) -> Iterator[None]:
    """Let an `InputError` say which member it is about."""
    try:
        yield
    except MemberError as error:
        raise MemberError(f"{key}.{error.key}", error.problem) from None
    except InputError as error:
        raise MemberError(key, str(error)) from None


def task_of(estimator: Any) -> str | None:
    """Return the only task that an estimator can do, if it says so."""
    if isinstance(estimator, Model):
        return estimator._known_task()
    kind = None
    if isinstance(estimator, Classifier | Regressor):  # their tags would import scikit-learn
        kind = "classifier" if isinstance(estimator, Classifier) else "regressor"
    elif hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, Estimator | type):
        kind = estimator.__sklearn_tags__().estimator_type
    return {"classifier": CLASSIFICATION, "regressor": REGRESSION}.get(kind or "")


def require_supervised(estimator: Any) -> None:
    """Refuse one that would ignore the target, and answer with the numbers of its clusters."""
    ignores_y, fit = False, estimator.fit
    if isinstance(estimator, Estimator) and not isinstance(estimator, Classifier | Regressor):
        after_X = list(inspect.signature(fit).parameters.values())[1:]
        ignores_y = not after_X or after_X[0].default is None
    elif hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, Estimator):
        ignores_y = estimator.__sklearn_tags__().estimator_type in _UNSUPERVISED
    if ignores_y:
        raise InputError(
            f"{type(estimator).__name__} does not learn from a target. Use a classifier or a "
            "regressor"
        )


def _table(features: Features) -> Any:
    return features.dense() if features.sparse is None else features.sparse
