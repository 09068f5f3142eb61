"""What every estimator promises, whatever its family."""

import copy
import pickle
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import check_estimator

import pyml
from every_estimator import cases
from pyml import InputError, NotFittedError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def each(*families):
    chosen = [case for case in cases() if not families or case.family in families]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


of_numbers = each("table", "sequence", "series", "stream")


@cache
def expected(case):
    X, y = case.data()
    return case.ask(case.fit(X, y), X)


def answers_new_input(case):
    return case.family != "series" and not case.name.endswith(("Clustering", "OPTICS"))


def assert_usable(case, answer):
    if case.family == "stream":  # scores are NaN until a detector has seen enough
        answer = answer[~np.isnan(answer)]
    assert np.isfinite(answer).all()


def read_only(values):
    values = np.array(values)
    values.flags.writeable = False
    return values


def in_library(library):
    def convert(values):
        values = np.asarray(values)
        if values.ndim == 3:
            return [convert(sample) for sample in values]
        if values.ndim == 1:
            return library.Series(values)
        return library.DataFrame({f"x{i}": column for i, column in enumerate(values.T)})

    return convert


FORMS = {
    "lists": lambda values: np.asarray(values).tolist(),
    "integers": lambda values: values.astype(np.int16),
    "float32": lambda values: values.astype(np.float32),
    "strided": lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
    "column order": np.asfortranarray,
    "read-only": read_only,
    "pandas": in_library(pd),
    "polars": in_library(pl),
}


def test_all_families_are_found():
    families = [case.family for case in cases()]
    assert set(families) == {"table", "sequence", "series", "stream", "text"}
    assert len(families) > 60


def failed_checks(model):
    results = check_estimator(model, on_fail=None)
    assert len(results) > 30
    return {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


@each("table")
def test_it_passes_each_of_scikit_learns_checks_that_their_own_class_passes(case):
    if failed := failed_checks(ours := case.make()):
        nearest = {"RBM": "BernoulliRBM", "SelfOrganizingMap": "KMeans"}.get(case.name, case.name)
        theirs = dict(all_estimators()).get(nearest)
        assert theirs, failed
        current = {name for name, value in theirs().get_params().items() if value != "deprecated"}
        shared = current & ours.get_params().keys() - {"init", "algorithm"}
        excused = failed_checks(theirs(**{name: getattr(ours, name) for name in shared}))
        excused |= {name.replace("dense", "sparse"): None for name in excused}  # if theirs lacks it
        assert {name: error for name, error in failed.items() if name not in excused} == {}


@each()
def test_the_same_seed_gives_the_same_model_and_inputs_stay(case):
    X, y = case.data()
    answer = case.ask(case.fit(X, y), X)
    assert_usable(case, answer)
    assert len(np.unique(answer[~np.isnan(answer)])) > 1
    assert_array_equal(answer, expected(case))
    for used, fresh in zip((X, y), case.data(), strict=True):
        assert_array_equal(used, fresh)


@pytest.mark.parametrize(
    "case", [case for case in cases() if hasattr(case.make(), "set_output")], ids=str
)
def test_a_model_file_keeps_the_choice_of_output(case, tmp_path):
    X, y = case.data()
    model = case.fit(X, y).set_output(transform="polars")
    pyml.save(model, tmp_path / "model")
    assert type(pyml.load(tmp_path / "model").transform(X)) is type(model.transform(X))


@each()
def test_copies_answer_the_same(case, tmp_path):
    X, y = case.data()
    model = case.fit(X, y)
    pyml.save(model, tmp_path / "model")
    for twin in (
        pyml.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert type(twin) is type(model)
        assert_array_equal(case.ask(twin, X), expected(case))


@each()
def test_a_model_keeps_no_hold_on_the_callers_arrays(case):
    X, y = case.data()
    model = case.fit(X, y)
    for values in X, y:
        if isinstance(values, np.ndarray):
            values[...] = 0
    assert_array_equal(case.ask(model, case.data()[0]), expected(case))


@pytest.mark.parametrize("form", FORMS)
@each()
def test_the_form_of_the_input_does_not_matter(case, form):
    X, y = case.data()
    if case.family != "text" or form not in ("integers", "float32"):
        X = FORMS[form](X)
    y = None if y is None else FORMS[form](y)
    tolerance = 1e-3 if form == "float32" else 1e-9
    assert_allclose(case.ask(case.fit(X, y), X), expected(case), tolerance, tolerance)


@each()
def test_an_unfitted_model_says_so(case):
    if case.name == "GaussianProcessRegressor":  # as in scikit-learn, it has its prior
        assert not case.ask(case.make(), case.data()[0]).any()
    elif answers_new_input(case) or case.family == "series":
        with pytest.raises(NotFittedError):
            case.ask(case.make(), case.data()[0])
    else:
        assert not hasattr(case.make(), "labels_")


@each()
def test_empty_input_is_refused(case):
    X, y = case.data()
    with pytest.raises(InputError):
        case.fit(X[:0], None if y is None else y[:0])


@each()
def test_one_row_is_learnt_or_refused(case):
    X, y = case.data()
    X, y = X[:1], None if y is None else y[:1] + 2
    with suppress(InputError):
        model = case.fit(X, y)
        assert_usable(case, case.ask(model, X))
        if case.is_classifier:
            assert_array_equal(model.predict(X), y)
        elif case.family == "series":
            assert_allclose(case.ask(model, X), X[0])


@each("table", "sequence")
def test_one_row_is_answered_as_among_many(case):
    X, y = case.data()
    model = case.fit(X, y)
    if answers_new_input(case):
        assert_allclose(case.ask(model, X[:1]), expected(case)[:1], 1e-3, 1e-3)
    else:
        assert model.labels_.shape == (len(X),)


@of_numbers
def test_constant_input_is_learnt_or_refused(case):
    X, y = case.data()
    X = np.ones_like(X)
    with suppress(InputError):
        answer = case.ask(case.fit(X, y), X)
        assert_usable(case, answer)
        if case.family == "series":
            assert_allclose(answer, 1, 1e-6)
        elif case.name.endswith(("Regressor", "Model", "Ridge", "RidgeCV", "LinearRegression")):
            assert np.ptp(answer) < 1e-4
            assert y.min() <= answer[0] <= y.max()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@of_numbers
def test_a_value_that_is_no_number_is_a_gap_or_refused(case, value):
    X, y = case.data()
    model, spoilt = case.fit(X, y), X.copy()
    spoilt.flat[30] = value
    calls = [lambda: case.ask(case.fit(spoilt, y), X)]
    calls += [lambda: case.ask(model, spoilt)] * answers_new_input(case)
    for call in calls:
        try:
            answer = call()
        except InputError:
            continue
        assert np.isnan(value), "infinity was accepted"
        assert_usable(case, answer)


@each()
def test_wrong_shapes_are_refused(case):
    X, y = case.data()
    model = case.fit(X, y)
    for wrong in None, 3.0, np.ones((len(X), 2, 2, 2)), [[1.0, [2.0]], [3.0]]:
        with pytest.raises(InputError):
            case.fit(wrong, y)
    if case.family in ("table", "sequence") and answers_new_input(case):
        with pytest.raises(InputError):
            case.ask(model, np.concatenate([X, X], axis=-1))


@each("table", "sequence")
def test_targets_that_do_not_fit_are_refused(case):
    X, y = case.data()
    if hasattr(case.make(), "predict") and case.make().__sklearn_tags__().target_tags.required:
        for wrong in y[:-1], np.where(np.arange(len(y)) == 5, np.nan, y), None:
            with pytest.raises(InputError):
                case.fit(X, wrong)
    elif case.name != "ReservoirComputer":
        assert_array_equal(case.ask(case.fit(X, None), X), expected(case))
