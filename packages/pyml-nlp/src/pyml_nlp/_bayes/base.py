"""What the naive Bayes classifiers share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_weights, is_sparse, saved_array
from pyml_array.errors import quoted
from pyml_array.estimator import Classifier
from pyml_array.features import require_table_shape
from pyml_array.memory import read_only, require_memory
from pyml_array.parameters import flag
from pyml_array.predictions import row_weights
from pyml_array.targets import as_labels, class_codes, coded, distinct
from pyml_nlp._bayes.counting import Floats, dense_sums, sparse_sums
from pyml_nlp._bayes.rows import Dense, Reading, on_sparse
from pyml_nlp._bayes.scoring import Linear, linear_form, score_dense, score_sparse

_LEAST_ALPHA = 1e-10  # without force_alpha


class NaiveBayes(Classifier):
    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    class_count_: Floats
    feature_count_: Floats
    class_log_prior_: Floats
    feature_log_prob_: Floats
    # The last `feature_log_prob_` used, with its linear form. Hence that array is read-only.
    _forms: list[tuple[Floats, Linear]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count each class's features."""
        with self._all_or_nothing():
            self._forget()
            return self._add(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to the counts. The first call needs the `classes` of all batches."""
        known = getattr(self, "classes_", None)
        if known is not None and not hasattr(self, "feature_count_"):
            raise InputError("a model from given probabilities has no counts to add to; use fit")
        if classes is not None:
            classes = distinct(_as_classes(classes))
            if known is not None and classes.tolist() != known.tolist():
                raise InputError(f"classes is {quoted(classes)}, but it was {quoted(known)} before")
        elif known is None:
            raise InputError("the first call of partial_fit needs classes: all that y will hold")
        with self._all_or_nothing():
            return self._add(X, y, classes if known is None else known, sample_weight)

    @classmethod
    def from_probabilities(
        cls, probabilities: Any, classes: Any, class_prior: Any = None, **parameters: Any
    ) -> Self:
        """Build a model that predicts without having been fitted.

        Args:
            probabilities: Each feature's, with a row for each class. A frame names the features.
            classes: The label of each row.
            class_prior: The probability of each row's class. By default they are equal.

        A frame's rows, and a prior that is a series or a dict, are matched by their labels.
        """
        model, labels = cls(**parameters), _as_classes(classes)
        table = model._learn_columns(probabilities).dense(np.float64)
        if len(table) != len(labels) or len(distinct(labels)) < len(labels):
            raise InputError(f"classes must hold {len(table)} different labels, one for each row")
        for row, column in np.argwhere((table < 0) | (table > 1))[:1]:
            raise InputError(
                f"probabilities must lie from 0 to 1, but row {row}, column {column} is "
                f"{table[row, column]:g}"
            )
        model._check_rows(table)
        table = table[_places(probabilities, labels.tolist(), "probabilities")]
        prior = np.ones(len(labels)) if class_prior is None else _as_prior(class_prior, labels)
        order = np.argsort(labels)
        model.classes_, model._forms = labels[order], []
        with np.errstate(divide="ignore"):
            model.feature_log_prob_ = read_only(np.log(table[order]))
            model.class_log_prior_ = np.log(prior[order] / prior.sum())
        return model

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likeliest class."""
        best = self._scored_rows(X, lambda scores: scores.argmax(axis=1), per_class=False)
        return np.asarray(self.classes_.take(best))

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability, with shape (rows, classes)."""
        return self._scored_rows(X, _probabilities)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`, also where that would round to 0."""
        return self._scored_rows(X, _log_probabilities)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """Return log P(row, class), less a multinomial coefficient that all classes share."""
        return self._scored_rows(X, lambda scores: scores, is_relative=False)

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        for name in "alpha", "class_prior":
            if hasattr(series := getattr(self, name), "to_dict"):
                is_counter = _is_counter(series.index)
                saved["parameters"][name] = series.tolist() if is_counter else series.to_dict()
        return saved

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.classifier_tags.poor_score = True, True
        return tags

    def _reading(self) -> Reading:
        raise NotImplementedError

    def _log_probabilities(self, alpha: Floats) -> Floats:
        raise NotImplementedError

    def _log_absences(self, log_probabilities: Floats) -> Floats | None:
        """Return the log-probability of each feature's absence, if that counts."""
        return None

    def _check_rows(self, probabilities: Floats) -> None:
        """Raise unless given probabilities fit together."""

    def _checked_shape(self, X: Any) -> tuple[int, int]:
        require_table_shape(X.shape, "X")
        if hasattr(self, "n_features_in_"):
            self._require_width(X.shape[1])
        return int(X.shape[0]), int(X.shape[1])

    def _add(self, X: Any, y: Any, classes: NDArray[Any] | None, sample_weight: Any) -> Self:
        reading, is_first = self._reading().for_input(X), not hasattr(self, "feature_count_")
        if is_sparse(X):
            rows, self.n_features_in_ = self._checked_shape(X)
        else:
            X = Dense(X, self._learn_columns(X) if is_first else self._known_columns(X), reading)
            rows = X.shape[0]
        labels, alpha = as_labels(y, rows), self._checked_alpha()
        if labels.ndim > 1:
            raise InputError(f"y must hold one label per row, but has shape {labels.shape}")
        classes, codes = (
            coded(labels) if classes is None else (classes, class_codes(labels, classes))
        )
        codes, weights = np.array(codes, np.intp), _batch_weights(sample_weight, rows, is_first)
        require_memory(
            32 * len(classes) * self.n_features_in_,
            f"counting {self.n_features_in_:,} features in {len(classes):,} classes",
            "Use fewer of either.",
        )
        arguments: Any = {"codes": codes, "weights": weights, "classes": len(classes)}
        if is_sparse(X):
            sums = on_sparse(X, reading, partial(sparse_sums, reading=reading, **arguments))
        else:
            sums = dense_sums(X, **arguments)
        sizes = np.bincount(codes, weights, len(classes)).astype(np.float64)
        with np.errstate(over="ignore"):
            if not is_first:
                sums += self.feature_count_
                sizes += self.class_count_
            if not np.isfinite(sums.sum() + sizes.sum()):
                raise InputError("the sums of X overflow. Scale it, or sample_weight, down")
        self.classes_, self.feature_count_, self.class_count_ = classes, sums, sizes
        with np.errstate(divide="ignore"):
            self.feature_log_prob_ = read_only(self._log_probabilities(alpha))
            self.class_log_prior_ = np.log(self._prior())
        self._forms = []
        return self

    def _checked_alpha(self) -> Floats:
        given = _unlabelled(self.alpha)
        shape = (self.n_features_in_,) if np.ndim(given) else (1,)
        alpha = saved_array(np.atleast_1d(given), "alpha", shape).astype(np.float64)
        if np.ndim(given) and hasattr(self, "feature_names_in_"):
            alpha = alpha[_places(self.alpha, self.feature_names_in_.tolist(), "alpha", str)]
        if alpha.min() < 0 or alpha.max() > 1e290:
            raise InputError(f"alpha must lie from 0 to 1e290, got {self.alpha!r:.60}")
        return alpha if flag(self.force_alpha, "force_alpha") else np.maximum(alpha, _LEAST_ALPHA)

    def _prior(self) -> Floats:
        if self.class_prior is not None:
            return _as_prior(self.class_prior, self.classes_)
        sizes = (
            self.class_count_ if flag(self.fit_prior, "fit_prior") else np.ones(len(self.classes_))
        )
        return np.asarray(sizes / sizes.sum())

    def _form(self) -> Linear:
        for source, form in self._forms:
            if source is self.feature_log_prob_:
                return form
        shape = len(self.classes_), self.n_features_in_
        present = _as_logs(self.feature_log_prob_, "feature_log_prob_", shape)
        form = linear_form(present, self._log_absences(present))
        self._forms[:] = [(self.feature_log_prob_, form)]
        return form

    def _scored_rows(
        self,
        X: Any,
        finish: Callable[[Floats], NDArray[Any]],
        per_class: bool = True,
        is_relative: bool = True,
    ) -> NDArray[Any]:
        """With `is_relative`, if all classes are vetoed, those with the fewest vetoes compete."""
        self._require_fitted()
        reading, form, classes = self._reading().for_input(X), self._form(), len(self.classes_)
        X = X if is_sparse(X) else Dense(X, self._known_columns(X), reading)
        rows, prior = self._checked_shape(X)[0], self.class_log_prior_
        require_memory(
            8 * rows * classes * per_class, "the result", "Predict fewer rows at a time."
        )
        result = np.empty((rows, classes)) if per_class else np.empty(rows, np.intp)

        def consume(start: int, sums: Floats) -> None:
            if sums.min() == -np.inf:
                row = start + np.argwhere(np.isinf(sums))[0, 0]
                raise InputError(f"X is too large to compute with at row {row}")
            scores = sums[:, :classes]
            scores += prior
            if sums.shape[1] > classes:
                vetoes = np.where(np.isinf(prior), np.inf, sums[:, classes:])
                scores[vetoes > is_relative * vetoes.min(axis=1, keepdims=True)] = -np.inf
            result[start : start + len(sums)] = finish(scores)

        if is_sparse(X):
            on_sparse(
                X, reading, partial(score_sparse, reading=reading, form=form, consume=consume)
            )
        else:
            score_dense(X, form, consume)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_forms": []} if hasattr(self, "_forms") else {})

    def _check_learnt(self) -> None:
        super()._check_learnt()
        classes = _as_classes(self.classes_)
        if distinct(classes).tolist() != classes.tolist():
            raise InputError("classes_ must be sorted, and hold no label twice")
        shape = len(classes), self.n_features_in_
        self.feature_log_prob_ = read_only(
            _as_logs(self.feature_log_prob_, "feature_log_prob_", shape)
        )
        self.class_log_prior_ = np.asarray(self.class_log_prior_, np.float64)
        prior = saved_array(np.exp(self.class_log_prior_), "class_log_prior_", shape[:1])
        self.classes_, self._forms = classes, []
        _as_prior(prior, classes)
        if hasattr(self, "feature_count_") or hasattr(self, "class_count_"):
            for name, size in ("feature_count_", shape), ("class_count_", shape[:1]):
                counts = saved_array(getattr(self, name), name, size).astype(np.float64)
                if counts.min() < 0:
                    raise InputError(f"{name} must not be negative")
                setattr(self, name, counts)


def _probabilities(scores: Floats) -> Floats:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _log_probabilities(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _batch_weights(sample_weight: Any, rows: int, is_first: bool) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    return (
        np.asarray(as_weights(sample_weight, rows))
        if is_first
        else row_weights(sample_weight, rows)
    )


def _as_classes(classes: Any) -> NDArray[Any]:
    listed = list(classes) if isinstance(classes, set | frozenset) else classes
    if as_array(listed, "classes").ndim != 1:
        raise InputError(f"classes must be a list of labels, got {classes!r:.60}")
    return as_labels(listed, len(listed), "classes")


def _places(
    values: Any, wanted: list[Any], name: str, form: Callable[[Any], Any] = lambda label: label
) -> list[int]:
    """Return where each wanted label is in a dict or a pandas object. Else the order is theirs."""
    in_order = list(range(len(wanted)))
    index: Any = values if isinstance(values, Mapping) else getattr(values, "index", None)
    if index is None or callable(index):
        return in_order
    places = {form(label): place for place, label in enumerate(index)}
    is_counter = _is_counter(index)
    if is_counter and (values.ndim == 2 or places.keys() != set(wanted)):
        return in_order  # pandas' default index labels nothing
    if places.keys() != set(wanted):
        raise InputError(
            f"{name} is labelled {quoted(list(index))}, but should be {quoted(wanted)}. Relabel "
            "it, or pass an array in that order"
        )
    if is_counter and list(places) != wanted:
        raise InputError(
            f"{name} is numbered from 0, which may mean places or the labels {quoted(wanted)}. "
            "Pass an array in the order of those labels"
        )
    return [places[label] for label in wanted]


def _is_counter(index: Any) -> bool:
    return getattr(index, "start", None) == 0 and index.step == 1


def _unlabelled(values: Any) -> Any:
    return list(values.values()) if isinstance(values, Mapping) else values


def _as_prior(prior: Any, classes: NDArray[Any]) -> Floats:
    shares = saved_array(_unlabelled(prior), "class_prior", classes.shape).astype(np.float64)
    shares = shares[_places(prior, classes.tolist(), "class_prior")]
    if shares.min() < 0 or not shares.any():
        raise InputError(f"class_prior must not be negative or all zero, got {prior!r:.60}")
    return shares


def _as_logs(values: Any, name: str, shape: tuple[int, int]) -> Floats:
    logs = np.asarray(values, np.float64)
    if logs.shape != shape or not logs.max() <= 0:
        raise InputError(f"{name} must hold logarithms of probabilities, with shape {shape}")
    return logs
