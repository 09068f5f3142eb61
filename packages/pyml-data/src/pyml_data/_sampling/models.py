"""Cross-validation of estimators."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.copies import unfitted
from pyml_array.errors import counted
from pyml_array.estimator import Classifier, Estimator
from pyml_array.folds import Split
from pyml_array.parameters import choice
from pyml_array.targets import coded
from pyml_array.threads import thread_count
from pyml_data._metrics.inputs import labels_of, positions_in
from pyml_data._metrics.scoring import NEED_EVERY_CLASS, Scorer, scorer
from pyml_data._sampling.dataset import Dataset
from pyml_data._sampling.jobs import resampled
from pyml_data._sampling.splitters import ContiguousFolds, GroupedFolds, StratifiedFolds
from pyml_data._sampling.validation import checked_splits


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: str | Scorer | None = None,
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
) -> NDArray[np.float64]:
    """Return each fold's score on its test rows, after fitting a copy of `estimator` on the rest.

    Args:
        scoring: A name such as "roc_auc" or "neg_mean_absolute_error", or a function of model, X
            and y. By default the estimator's own `score`.
        cv: A splitter, pairs of indices, or a number of folds (5). Those are stratified for a
            classifier, keep `groups` whole, and are otherwise stretches of rows.
        groups: A value for each row, or the name of a column of `X`.
        n_jobs: How many threads run folds at once; by default one for each core.

    Raises:
        InputError: A fold's score is undefined, such as ROC AUC on one class.
    """
    score, rows = scorer(scoring), Dataset({"X": X, "y": y}, "X and y")
    splits = estimator_splits(estimator, rows, cv, groups)
    if isinstance(scoring, str) and scoring in NEED_EVERY_CLASS:
        require_every_class(y, splits, scoring)
    scores = _each_fold(
        estimator, rows, splits, lambda model, test: score(model, test["X"], test["y"]), n_jobs
    )
    return np.array(scores, np.float64)


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: str = "predict",
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """Return each row's prediction by the copy of `estimator` that did not train on it.

    `method` may be "predict_proba" or "decision_function", whose columns are the sorted classes.
    Other arguments are `cross_val_score`'s.
    """
    method = choice(method, "method", ("predict", "predict_proba", "decision_function"))
    rows = Dataset({"X": X, "y": y}, "X and y")
    splits = estimator_splits(estimator, rows, cv, groups)
    tested = np.concatenate([test for _, test in splits])
    if not np.array_equal(np.sort(tested), np.arange(rows.size)):
        raise InputError("cross_val_predict needs folds that test each row exactly once")
    classes = None if method == "predict" else coded(labels_of(y, "y").reshape(-1))[0]

    def predict(model: Any, test: dict[str, Any]) -> NDArray[Any]:
        answers = np.asarray(getattr(model, method)(test["X"]))
        if classes is None or len(model.classes_) == len(classes):
            return answers
        if method == "decision_function":
            raise InputError("a class is missing from the training rows. Use predict_proba")
        padded = np.zeros((len(answers), len(classes)))
        padded[:, positions_in(classes, model.classes_, "classes_")] = answers
        return padded

    return np.concatenate(_each_fold(estimator, rows, splits, predict, n_jobs))[np.argsort(tested)]


def estimator_splits(estimator: Any, rows: Dataset, cv: Any, groups: Any) -> list[Split]:
    """Return the folds that `cv` stands for, for a dict of X and y."""
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise InputError(f"estimator must be a model such as Ridge(), got {estimator!r:.60}")
    y = rows.data["y"]
    if groups is not None:
        groups = rows.parts[0].values(groups, "groups")
    if cv is None or isinstance(cv, int | np.integer):
        folds = 5 if cv is None else int(cv)
        if groups is not None:
            cv = GroupedFolds(folds)
        elif _is_classifier(estimator, y) and np.shape(y)[1:] in ((), (1,)):
            cv = StratifiedFolds(folds)
        else:
            cv = ContiguousFolds(folds)
    return checked_splits(cv, rows, y, groups)


def require_every_class(y: Any, splits: list[Split], scoring: str) -> None:
    """Refuse, before any training, folds on which the score would be undefined."""
    labels = labels_of(y, "y")
    if labels.ndim != 1:
        return
    classes, codes = coded(labels)
    for number, (_, test) in enumerate(splits):
        for code in np.flatnonzero(np.bincount(codes[test], minlength=len(classes)) == 0)[:1]:
            size = int(np.count_nonzero(codes == code))
            fewer = f"Use at most {size} stratified folds, or" if size > 1 else "Add rows, or"
            raise InputError(
                f"{scoring} is undefined in fold {number} of {len(splits)}, which tests no row of "
                f"the class {str(classes[code])!r} ({counted(size, 'row')} in all). {fewer} score "
                "the pooled predictions of cross_val_predict"
            )


def _is_classifier(estimator: Any, y: Any) -> bool:
    if hasattr(estimator, "task_for"):  # pyml-easy's models do whichever task suits y
        return bool(estimator.task_for(y) == "classification")
    if isinstance(estimator, Estimator):  # its tags would import scikit-learn
        return isinstance(estimator, Classifier)
    tags = getattr(estimator, "__sklearn_tags__", None)
    return (
        hasattr(estimator, "predict_proba") if not tags else tags().estimator_type == "classifier"
    )


def _each_fold(
    estimator: Any,
    rows: Dataset,
    splits: list[Split],
    use: Callable[[Any, dict[str, Any]], Any],
    n_jobs: int | None,
) -> list[Any]:
    def fold(rows: Dataset, number: int, train: Any, test: Any) -> Any:
        model, taken = unfitted(estimator), rows.take(train)
        try:
            model.fit(taken["X"], taken["y"])
            return use(model, rows.take(test))
        except InputError as error:
            raise InputError(f"in fold {number}, counting only its own rows: {error}") from None

    arguments = ((number, *split) for number, split in enumerate(splits))
    jobs = thread_count() if n_jobs is None else n_jobs
    return resampled(fold, rows, arguments, len(splits), jobs, prefer="threads")
