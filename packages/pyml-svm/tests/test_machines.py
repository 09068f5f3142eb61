"""The three machines against LIBSVM, through scikit-learn, and against published values."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import load_breast_cancer, make_classification, make_friedman1
from sklearn.metrics import log_loss, pairwise_kernels

from pyml_array import ConvergenceWarning, InputError, set_threads
from pyml_svm import SVC, SVR, OneClassSVM, kernels
from pyml_svm._machines import tournament

pytestmark = pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
MACHINES = {SVC: svm.SVC, SVR: svm.SVR, OneClassSVM: svm.OneClassSVM}


def table(kind, rows, columns=6, seed=0, classes=2):
    if kind is SVR:
        X, y = make_friedman1(rows, columns, noise=1, random_state=seed)
        return 3 * X - 1, y / 4
    shape = {"n_informative": 4, "n_redundant": 0, "n_classes": classes, "flip_y": 0.05}
    return make_classification(rows, columns, random_state=seed, **shape)


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def dual_objective(model, X, y):
    beta, rows = dense(model.dual_coef_)[0], dense(X)[model.support_]
    options = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    K = pairwise_kernels(rows, metric=model.kernel, filter_params=True, **options)
    if hasattr(model, "offset_"):
        return beta @ K @ beta / 2
    if hasattr(model, "classes_"):
        return beta @ K @ beta / 2 - np.abs(beta).sum()
    return beta @ K @ beta / 2 - y[model.support_] @ beta + model.epsilon * np.abs(beta).sum()


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_like_libsvm(kind, X, y, weights=None, atol=0.02, **options):
    options = {"gamma": 0.2} | options
    ours = kind(**options).fit(X, y, sample_weight=weights)
    theirs = MACHINES[kind](**options).fit(dense(X), y, sample_weight=weights)
    assert dual_objective(ours, X, y) == pytest.approx(dual_objective(theirs, X, y), rel=1e-5)
    assert_allclose(values(ours, X), values(theirs, dense(X)), rtol=3e-3, atol=atol)
    total = ours.nu * (len(y) if weights is None else weights.sum()) if kind is OneClassSVM else 0
    assert ours.dual_coef_.sum() == pytest.approx(total, abs=1e-8 * np.abs(ours.dual_coef_).sum())
    return ours


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(("rows", "is_sparse"), [(150, False), (1700, False), (1600, True)])
def test_the_dual_objective_is_libsvm_s(kind, kernel, rows, is_sparse):
    X, y = table(kind, rows)
    X = X + 2 * (kind is OneClassSVM)  # around the origin, the linear optimum would be 0
    X = sparse.csr_array(X * (np.abs(X) > 0.5)) if is_sparse else X
    atol = 0.02 if kind is not OneClassSVM else 0.2
    assert_like_libsvm(kind, X, y, atol=atol, kernel=kernel, degree=2, coef0=1.0)


@pytest.mark.parametrize(("kind", "rows"), [(SVC, 300), (SVC, 1800), (SVR, 200)])
def test_a_large_c_with_duplicate_rows(kind, rows):
    X, y = table(kind, rows, seed=1)
    X[: rows // 4] = X[-(rows // 4) :]  # with their own labels, so many contradict each other
    assert_like_libsvm(kind, X, y, C=1000, atol=0.1)


@settings(max_examples=40)
@given(
    kind=st.sampled_from([SVC, SVR, OneClassSVM]),
    rows=st.integers(12, 700),
    columns=st.integers(5, 70),
    power=st.floats(-2, 2),
    seed=st.integers(0, 99),
)
def test_random_weighted_problems(kind, rows, columns, power, seed):
    X, y = table(kind, rows, columns, seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, rows)
    options = {"nu": 0.05 + abs(power) / 3} if kind is OneClassSVM else {"C": 10**power}
    assert_like_libsvm(kind, X, y, weights, gamma=1 / columns, tol=2e-4, **options)


@pytest.mark.parametrize("options", [{}, {"cache_size": 1}, {"shrinking": False}])
def test_wide_rows_go_through_the_cache(options):
    X, y = table(SVC, 1900, 150)
    assert_like_libsvm(SVC, X, y, C=3, gamma=0.004, **options)


@pytest.mark.parametrize("kind", [SVC, SVR])
def test_the_linear_solver_on_wide_sparse_rows(kind):
    rng = np.random.default_rng(0)
    X = sparse.random_array((1600, 3000), density=0.004, format="csr", rng=rng)
    y = X @ rng.normal(size=3000) + rng.normal(0, 0.5, 1600)
    model = assert_like_libsvm(kind, X, y > 0 if kind is SVC else y, kernel="linear")
    assert_allclose(model.coef_.toarray(), model.dual_coef_ @ model.support_vectors_, atol=1e-3)


def test_the_linear_solver_s_steps_hardly_grow_with_the_rows():
    X, y = table(SVC, 60_000)
    model = SVC(kernel="linear").fit(X, y)
    assert model.n_iter_[0] < 3 * SVC(kernel="linear").fit(X[:2000], y[:2000]).n_iter_[0] < 1000
    w, hinges = model.coef_[0], np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    assert w @ w / 2 + hinges.sum() == pytest.approx(
        np.abs(model.dual_coef_).sum() - w @ w / 2, 1e-5
    )


def test_the_sigmoid_kernel():
    assert_like_libsvm(SVC, *table(SVC, 300), kernel="sigmoid", gamma=0.02, coef0=-0.5)


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.parametrize("rows", [100, 1600])
def test_every_way_to_give_a_kernel_is_the_same(kind, rows):
    X, y = table(kind, rows + 20, classes=3)
    train, new, y = X[:rows], X[rows:], y[:rows]

    def bell(a, b):
        return np.exp(-0.125 * cdist(a, b, "sqeuclidean"))

    expected = values(kind(gamma=0.125).fit(train, y), new)
    given = kind(kernel="precomputed").fit(bell(train, train), y)
    assert_allclose(values(given, bell(new, train)), expected, atol=0.01)
    for kernel in (bell, kernels.RBF(2.0)):
        assert_allclose(values(kind(kernel=kernel).fit(train, y), new), expected, atol=0.01)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"c": 5}])
def test_several_classes_have_scikit_learn_s_attributes(kernel, class_weight):
    X, y = table(SVC, 600, classes=4)
    y, options = np.array(list("dcba"))[y], {"kernel": kernel, "class_weight": class_weight}
    ours, theirs = (kind(tol=1e-6, **options).fit(X, y) for kind in (SVC, svm.SVC))
    for name in ("classes_", "support_", "n_support_", "support_vectors_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=0.02)
    for more in ({}, {"break_ties": True}, {"break_ties": False, "decision_function_shape": "ovo"}):
        ours.set_params(**more), theirs.set_params(**more)
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_many_small_classes_beside_a_large_one(kernel, convert):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(9), [3, 20, 1, 160, 7, 12, 2, 30, 9]))
    X, weights = rng.normal(size=(9, 5))[y] + rng.normal(1, 1, (len(y), 5)), rng.random(len(y))
    X, convert = (X @ X.T, np.asarray) if kernel == "precomputed" else (X, convert)
    ours = SVC(kernel=kernel, tol=1e-6, decision_function_shape="ovo").fit(convert(X), y, weights)
    theirs = svm.SVC(kernel=kernel, tol=1e-6, decision_function_shape="ovo").fit(X, y, weights)
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
    assert_allclose(ours.decision_function(convert(X)), theirs.decision_function(X), atol=1e-3)


def test_small_classes_need_no_table_with_all_rows():
    y, sizes = np.repeat(np.arange(8), [200, 5, 5, 5, 200, 5, 5, 5]), []

    def dots(a, b):
        sizes.append(max(len(a), len(b)))
        return a @ b.T

    SVC(kernel=dots).fit(np.random.default_rng(0).normal(size=(len(y), 2)), y)
    assert max(sizes) == 400  # the duel of the two large classes


@pytest.mark.parametrize(("rows", "rare"), [(30, 7), (37, 9), (50, 11)])
@pytest.mark.parametrize(("kernel", "spread"), [("rbf", 0), ("linear", 1e-9), ("linear", 1e-8)])
def test_decisions_that_differ_only_by_rounding_give_the_classes_shares(rows, rare, kernel, spread):
    X, y = spread * np.random.default_rng(0).normal(size=(rows, 2)), np.arange(rows) < rare
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(10 * X)[:, 1], rare / rows, atol=0.01)


@pytest.mark.parametrize(("kernel", "C"), [("rbf", 1), ("linear", 1), ("linear", 3000)])
def test_small_classes_get_the_probabilities_of_one_duel_at_a_time(kernel, C, monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(140) % 7
    X = 1e6 + rng.normal(size=(7, 3))[y] + rng.normal(size=(140, 3))
    model = SVC(kernel=kernel, C=C, tol=1e-5, probability=True, random_state=0)
    together = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(tournament, "_SMALL_CLASS", 0)
    assert_allclose(together, model.fit(X, y).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.parametrize("scale", [0.03, 1, 30])
def test_the_linear_kernel_on_words(kind, scale):
    rng = np.random.default_rng(0)
    words = (rng.zipf(1.2, (300, 30)) % 2000).ravel()
    X = sparse.csr_matrix((np.full(9000, scale / 6), (np.arange(9000) // 30, words)), (301, 2000))
    y = X @ rng.normal(size=2000) / scale
    y, weights = y > np.median(y) if kind is SVC else y, rng.uniform(0.5, 2, 301)
    tol = 1e-4 * scale**2 if kind is OneClassSVM else 1e-4
    assert_like_libsvm(kind, X, y, weights, kernel="linear", tol=tol, atol=200 * tol)


@pytest.mark.parametrize("offset", [0, 3])
def test_a_polynomial_s_optimum_holds_in_float64(offset):
    X, y = table(SVC, 700)
    model, signs = SVC(kernel="poly", gamma=0.1).fit(X + offset, y), 2 * y - 1
    margins, sizes = signs * model.decision_function(X + offset), np.zeros(700)
    sizes[model.support_] = np.abs(model.dual_coef_[0])
    assert margins[sizes < 1].min() > 1 - 2e-3
    assert margins[sizes > 0].max() < 1 + 2e-3


def test_a_weight_of_zero_removes_a_row_or_a_class():
    X, y = table(SVC, 200, classes=3)
    weights = (y > 0) * (np.arange(200) % 3 > 0)
    whole = SVC(gamma=0.2, probability=True).fit(X, y, weights)
    part = SVC(gamma=0.2).fit(X[weights], y[weights])
    assert_array_equal(whole.predict(X), part.predict(X))
    assert_array_equal(whole.predict_proba(X).argmax(1), whole.predict(X))


@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_adding_a_billion_changes_nothing(kind, convert):
    X, y = table(kind, 600)
    X = np.round(X * 1024) / 1024
    near, far = (kind().fit(convert(rows), y) for rows in (X, X + 1e9))
    assert_allclose(values(far, convert(X + 1e9)), values(near, convert(X)), atol=3e-3)
    if kind is SVC:
        assert_array_equal(far.predict(convert(X + 1e9)), near.predict(convert(X)))


@pytest.mark.parametrize("gap", [100, 1e9])
def test_groups_far_apart_keep_their_detail(gap):
    X, y = table(SVC, 600)
    X = np.round(X * 1024) / 1024
    side = np.arange(600)[:, None] % 2
    expected = svm.SVC(gamma=0.2).fit(X + 30 * side, y).decision_function(X + 30 * side)
    actual = SVC(gamma=0.2).fit(X + gap * side, y).decision_function(X + gap * side)
    assert_allclose(actual, expected, atol=5e-3)


@pytest.mark.parametrize(("C", "dtype"), [(1, "float32"), (9000, "float64")])
def test_float32_is_used_only_where_it_is_accurate(C, dtype):
    X, y = table(SVC, 1200)
    model = SVC(C=C, gamma=0.01).fit(X, y)
    K = np.exp(-0.01 * cdist(X, model.support_vectors_, "sqeuclidean"))
    assert model.dtype_ == dtype
    exact = K @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), exact, atol=1e-4)
    assert model.decision_function(np.full((1, 6), 1e200)) == model.intercept_


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_regression_follows_the_units_of_the_target(scale):
    X, y = table(SVR, 600)
    model = SVR(C=scale, epsilon=0.1 * scale, tol=1e-3 * scale).fit(X, (y + 1e6) * scale)
    assert_allclose(model.predict(X) / scale - 1e6, SVR().fit(X, y).predict(X), atol=3e-3)


@pytest.mark.parametrize(("kind", "columns"), [(SVC, 6), (SVR, 150), (OneClassSVM, 6)])
def test_threads_and_batches_change_no_bit(kind, columns):
    X, y = table(kind, 2600, columns, classes=3)
    results = []
    try:
        for threads in (1, 3):
            set_threads(threads)
            results.append(values(model := kind().fit(X, y), X))
    finally:
        set_threads(None)
    assert_array_equal(*results)
    assert_array_equal(values(model, X[77:78]), results[0][77:78])


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_agree_with_predict_and_are_as_good_as_platt_s(classes):
    X, y = table(SVC, 2600, classes=classes)
    y = np.where(np.arange(2600) % 3, y, 0)
    model = SVC(probability=True, random_state=0).fit(X[:600], y[:600])
    shares = model.predict_proba(X[600:])
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1), model.predict(X[600:]))
    assert_array_equal(model.predict(X), SVC().fit(X[:600], y[:600]).predict(X))
    from sklearn.calibration import CalibratedClassifierCV

    platt = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X[:600], y[:600])
    assert log_loss(y[600:], shares) < 1.03 * log_loss(y[600:], platt.predict_proba(X[600:]))


@settings(max_examples=30)
@given(rows=st.integers(2, 30), classes=st.integers(2, 6), seed=st.integers(0, 99))
def test_probabilities_never_contradict_predict_on_tiny_noisy_tables(rows, classes, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(rows, 2)), rng.permutation(rows) % classes
    model, new = SVC(probability=True, random_state=seed).fit(X, y), rng.normal(1, 2, (200, 2))
    shares = model.predict_proba(new)
    assert shares.min() >= 0
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1), model.predict(new))


@pytest.mark.parametrize("rows", [50, 3000])
@pytest.mark.parametrize("nu", [0.02, 0.3])
def test_at_most_the_share_nu_lies_outside(rows, nu):
    X, _ = table(SVC, rows)
    model = OneClassSVM(nu=nu).fit(X)
    assert np.mean(model.predict(X) < 0) <= nu <= len(model.support_) / rows
    assert_allclose(model.score_samples(X) - model.offset_, model.decision_function(X), atol=1e-9)


def test_unscaled_input_ends_at_the_optimum_or_with_advice():
    X, y = 1e5 * np.arange(1.0, 6)[:, None], [0, 1, 0, 1, 0]
    model = SVC(kernel="linear").fit(X, y)
    assert_allclose(model.decision_function(X), -1, atol=1e-3)
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        model = SVC(kernel="poly", degree=1, gamma=1).fit(X, y)
    assert (model.fit_status_, model.n_iter_[0]) == (1, 10**7)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_max_iter_is_a_limit_that_warns(kernel):
    with pytest.warns(ConvergenceWarning, match="after 3 steps"):
        SVC(kernel=kernel, max_iter=3).fit(*table(SVC, 2000))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_hard_margin_is_refused_where_classes_overlap(kernel):
    with pytest.raises(InputError, match="no hard margin was found between the classes 'a', 'b'"):
        SVC(C=math.inf, kernel=kernel).fit([[0], [1], [1], [2]], list("aabb"))


def test_a_hard_margin_on_columns_of_very_different_sizes():
    X, y = load_breast_cancer(return_X_y=True)
    assert SVC(C=math.inf, kernel="linear").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_columns_that_never_occur_cost_nothing(kernel):
    X, y = table(SVC, 200, classes=4)
    narrow = sparse.csr_array(X.clip(0))
    wide = sparse.csr_array((narrow.data, narrow.indices * 100_000, narrow.indptr), (200, 2**20))
    model, plain = (SVC(kernel=kernel, gamma=0.2).fit(rows, y) for rows in (wide, narrow))
    assert_allclose(model.decision_function(wide[:1]), plain.decision_function(narrow[:1]))
    assert len(pickle.dumps(model)) < 30_000


def test_probabilities_tell_a_rare_class_apart_although_predict_never_names_it():
    X, y = make_classification(4000, 10, random_state=0, weights=[0.9], flip_y=0)
    model = SVC(C=0.01, probability=True, random_state=0).fit(X[:2000], y[:2000])
    assert not model.predict(X).any()
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 0.65 * log_loss(
        y, np.full(4000, 0.1)
    )


def test_a_hard_margin_on_many_rows():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    X = X[np.abs(X[:, 0]) > 0.05]
    model, y = SVC(C=math.inf, kernel="linear").fit(X, X[:, 0] > 0), X[:, 0] > 0
    assert_allclose(model.coef_, svm.SVC(C=1e8, kernel="linear").fit(X, y).coef_, atol=0.05)


@pytest.fixture
def clml(shared_data):
    return lambda name: np.loadtxt(shared_data / "clml" / name, delimiter=",", skiprows=1)


@pytest.mark.parametrize("C", [1e6, math.inf])
def test_clml_s_hard_margin(clml, C):
    toy = clml("svm-toy.csv")
    linear = SVC(C=C, kernel="linear").fit(toy[:, :2], toy[:, 2])
    assert_allclose([*linear.coef_[0], *linear.intercept_], [-2.25, -0.25, 86], atol=0.01)
    assert_allclose(linear.decision_function([[36, 16]]), 1, atol=0.01)
    cubic = SVC(C=C, kernel="poly", gamma=1, coef0=1).fit(toy[:, :2], toy[:, 2])
    assert_allclose(cubic.decision_function([[36, 16], [30, 20]]), [1, 3.25], atol=0.01)


def test_clml_s_breast_cancer_files(clml):
    train, test = clml("bc-train-for-svm.csv"), clml("bc-test-for-svm.csv")
    model = SVC(C=10, gamma=0.05).fit(train[:, :9], train[:, 9])
    pairs = np.stack([test[:, 9], model.predict(test[:, :9])], axis=1)
    assert np.unique(pairs, axis=0, return_counts=True)[1].tolist() == [120, 2, 10, 213]
    assert model.score(test[:, :9], test[:, 9]) == pytest.approx(0.965217, abs=1e-6)
    actual = [*model.intercept_, *model.decision_function(test[:3, :9])]
    assert_allclose(actual, [-0.68294, 1.44049, 1.86091, 1.78923], atol=2e-3)

    model = SVR(C=10, gamma=0.001, epsilon=0.01).fit(np.delete(train, 1, 1), train[:, 1])
    sizes = model.predict(np.delete(test, 1, 1))
    assert_allclose([sizes[0], np.mean((sizes - test[:, 1]) ** 2)], [1.0230, 1.41978], atol=1e-3)

    model = OneClassSVM(nu=0.01, gamma=0.005).fit(train)
    assert model.decision_function(train).min() >= 0
    assert_allclose(
        [*model.offset_, model.decision_function(train)[0]], [1.13393, 0.21613], atol=2e-3
    )
    assert_allclose(OneClassSVM(nu=0.1, gamma=0.005).fit(train[:, :9]).offset_, 12.9528, atol=2e-3)


def test_clml_s_benchmark_files(clml):
    train, test = clml("svm-benchmark-train.csv.gz"), clml("svm-benchmark-test.csv.gz")
    model = SVC(C=10, gamma=0.05).fit(train[:, :-1], train[:, -1])
    assert np.sum(model.predict(test[:, :-1]) == test[:, -1]) == pytest.approx(15765, abs=10)
    assert len(model.support_) == pytest.approx(1440, abs=20)
