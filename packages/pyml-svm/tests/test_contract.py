"""What the common contract does not reach: other kernels, saving them, errors and Ctrl-C."""

import pickle
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from pyml_array import InputError, load, save
from pyml_svm import SVC, SVR, GaussianProcessRegressor, OneClassSVM, kernels, register_function
from pyml_svm._solving import decomposition, small_duels

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4)).clip(0)
Y = (X[:, 0] > 0.3) * 1 + (X[:, 1] > 0.5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [SVC(kernel="linear", probability=True), SVR(kernel="precomputed")], ids=repr
)
def test_scikit_learn_s_checks_with_other_kernels(model):
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    check_estimator(model, expected_failed_checks=dict.fromkeys(names, "tol ignores weights"))


@register_function("tests.overlap")
def overlap(a, b):
    return np.minimum(a[:, None], b).sum(axis=2)


@register_function("tests.first")
def first(rows):
    return rows[:, 0]


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (SVC(probability=True, class_weight={0: 2}), X),
        (SVC(kernel="linear"), sparse.csr_array(X)),
        (SVC(kernel=overlap), X),
        (SVC(kernel="precomputed"), X @ X.T),
        (SVR(kernel="poly"), sparse.csr_matrix(X)),
        (SVR(epsilon=9), X),
        (SVR(epsilon=9), sparse.csr_array(X)),
        (SVR(kernel=kernels.Matern() * 2), pd.DataFrame(X, columns=list("abcd"))),
        (OneClassSVM(), X.astype(np.float32)),
        (GaussianProcessRegressor(RBF([1.0] * 4) + WhiteKernel(), optimizer=None), X),
        (GaussianProcessRegressor(kernels.Custom(overlap) * 2, alpha=1, mean=first), X),
        (GaussianProcessRegressor(overlap, alpha=1, mean=SVR(), normalize_y=True), X),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore::pyml_array.ConvergenceWarning")
def test_saving_and_pickling_keep_every_answer(model, rows, tmp_path):
    save(model.fit(rows, Y), tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for method in ("predict", "decision_function", "predict_proba"):
            if hasattr(model, method):
                assert_array_equal(getattr(other, method)(rows), getattr(model, method)(rows))
        if isinstance(model, GaussianProcessRegressor):
            assert_allclose(other.predict(X[:9], True), model.predict(X[:9], True))
        assert_array_equal(other.fit(rows, Y).predict(rows), model.predict(rows))


def test_a_linear_model_s_file_holds_no_rows(tmp_path):
    save(SVC(kernel="linear").fit(X, Y), tmp_path / "model")
    save(loaded := load(tmp_path / "model"), tmp_path / "again")
    with pytest.raises(AttributeError, match="loaded from a model file"):
        _ = loaded.support_vectors_
    assert_array_equal(loaded.fit(X, Y).support_vectors_, X[loaded.support_])


def test_an_unnamed_function_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="register_function"):
        save(SVR(kernel=lambda a, b: a @ b.T).fit(X, Y), tmp_path / "model")


@pytest.mark.parametrize(
    "model", [SVC(probability=True), SVR(kernel="linear"), GaussianProcessRegressor(optimizer=None)]
)
def test_a_saved_array_of_the_wrong_size_is_refused(model):
    saved = model.fit(X[:40], Y[:40]).to_saved()
    for name, value in saved["learnt"].items():
        if isinstance(value, np.ndarray) and name != "n_iter_":
            damaged = saved["learnt"] | {name: np.concatenate([value, value])}
            with pytest.raises(InputError):
                type(model).from_saved(saved | {"learnt": damaged})


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_and_dense_rows_mix_and_are_left_alone(kernel):
    columns = np.tile([3, 0, 0, 1, 2], 600)  # out of order, and one twice
    data = np.stack([X[:, 3], X[:, 0] / 2, X[:, 0] / 2, X[:, 1], X[:, 2]], axis=1).ravel()
    untidy = sparse.csr_array((data.copy(), columns, np.arange(601) * 5), shape=X.shape)
    expected = SVR(kernel=kernel).fit(X, Y).predict(X)
    for train, test in ((untidy, untidy), (untidy, X), (X, untidy)):
        assert_allclose(SVR(kernel=kernel).fit(train, Y).predict(test), expected, atol=5e-3)
    assert_array_equal(untidy.data, data)


def test_frames_are_matched_by_name_and_kernels_can_be_searched():
    frame = pd.DataFrame(X, columns=list("abcd"))
    grid = {"kernel__length_scale": [1e-3, 1.0]}
    search = GridSearchCV(SVC(kernel=kernels.RBF()), grid, cv=2).fit(frame, Y)
    assert search.best_params_ == {"kernel__length_scale": 1.0}
    model = search.best_estimator_
    assert_array_equal(model.predict(frame.assign(note="x")[["note", *"dcba"]]), model.predict(X))


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"C": 0}, X, "C must"),
        ({"C": 1e300}, X, "C times"),
        ({"gamma": "big"}, X, "gamma"),
        ({"kernel": "cubic"}, X, "kernel"),
        ({"kernel": "precomputed"}, X, "square"),
        ({"kernel": "precomputed"}, RNG.random((600, 600)), "symmetric"),
        ({"kernel": lambda a, b: 1.0}, X, "two tables"),
        ({"kernel": lambda a, b: a @ b.T * np.nan}, X, "NaN"),
        ({"kernel": kernels.RBF()}, sparse.csr_array(X), "dense"),
        ({"kernel": "poly", "gamma": 1}, X * 1e60, "Scale"),
        ({}, X * 1e200, "Scale"),
        ({"gamma": 1}, X * 1e200, "Scale"),
    ],
)
def test_mistakes_are_named_and_keep_the_model(options, rows, message):
    model = SVC().fit(X[:50], Y[:50])
    expected = model.decision_function(X)
    with pytest.raises(InputError, match=message):
        model.set_params(**options).fit(rows, Y)
    assert_array_equal(model.decision_function(X), expected)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="at most 1,000"):
        SVC().fit(np.arange(1001)[:, None], np.arange(1001))


@pytest.mark.usefixtures("two_threads")
def test_ctrl_c_stops_every_thread(monkeypatch):
    calls, optimise, has_begun = [], decomposition.optimise_pairs, threading.Event()

    def interrupted(*arguments):
        if threading.current_thread() is threading.main_thread():
            has_begun.wait(30)
            raise KeyboardInterrupt
        has_begun.set()
        calls.append(time.sleep(0.01))
        return optimise(*arguments)

    monkeypatch.setattr(decomposition, "optimise_pairs", interrupted)
    model = SVC(kernel="poly", degree=1, gamma=1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X * 1e5, RNG.integers(3, size=600))
    assert 0 < len(calls) < 2000  # left alone, the other thread would go on for 4,800
    assert not hasattr(model, "classes_")


@pytest.mark.usefixtures("two_threads")
def test_ctrl_c_stops_the_duels_of_small_classes(monkeypatch):
    calls, has_begun = [], threading.Event()

    def interrupted(*arguments):
        if threading.current_thread() is threading.main_thread():
            has_begun.wait(10)
            raise KeyboardInterrupt
        has_begun.set()
        calls.append(time.sleep(0.01))

    monkeypatch.setattr(small_duels, "_fight", interrupted)
    monkeypatch.setattr(small_duels, "_CYCLES_PER_VALUE", 2**26)  # a call for each duel
    with pytest.raises(KeyboardInterrupt):
        SVC().fit(X, np.arange(600) % 200)
    assert 0 < len(calls) < 190  # left alone, the other thread would go on for 198
