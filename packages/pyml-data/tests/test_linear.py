import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn import datasets
from sklearn import linear_model as theirs
from sklearn.model_selection import GridSearchCV

import pyml_data as D
from pyml_array import ConvergenceWarning, InputError, load, save, set_threads

each_format = pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
each_intercept = pytest.mark.parametrize("intercept", [True, False])
weighted = pytest.mark.parametrize("is_weighted", [False, True])
MODELS = [D.LinearRegression, D.Ridge, D.RidgeCV]
MODELS += [D.RidgeClassifier, D.RidgeClassifierCV, D.LogisticRegression]


def table(rows=80, columns=5, outputs=(), is_weighted=False, seed=0):
    rng = np.random.default_rng(seed)
    X = (2 + rng.normal(size=(rows, columns))) * (rng.random((rows, columns)) < 0.6)
    X[:, 0] += 3
    y = X @ rng.normal(size=(columns, *outputs)) + rng.normal(size=(rows, *outputs))
    return X, y, rng.uniform(0.2, 3, rows) if is_weighted else None


def exact_ridge(X, y, alpha=0):
    """Solve the normal equations in rational numbers. The intercept comes first."""
    A = np.vectorize(Fraction)(np.c_[np.ones(len(X)), X, y])
    M = A[:, :-1].T @ A
    for j in range(len(M)):
        M[j, j] += Fraction(alpha) * (j > 0)
    for j in range(len(M)):
        pivot = M[j] / M[j, j]
        M -= np.outer(M[:, j], pivot)
        M[j] = pivot
    return M[:, -1].astype(float)


def logistic_objective(model, X, y, ratio=0):
    own = model.predict_log_proba(X)[np.arange(len(y)), y.astype(int)]
    penalty = ratio * np.abs(model.coef_).sum() + (1 - ratio) * np.square(model.coef_).sum() / 2
    return penalty / model.C - own.sum()


def their_logistic(X, y, weights=None, C=1, **options):
    """scikit-learn's versions name the penalty differently, but in all, weights can stand for C."""
    weights = np.ones(len(y)) if weights is None else weights
    return theirs.LogisticRegression(**options).fit(X, y, weights * min(C, 1e12))


def assert_same_inference(model, peer, rtol):
    for ours, name in {
        "params_": "params",
        "std_errors_": "bse",
        "t_values_": "tvalues",
        "p_values_": "pvalues",
        "r2_": "rsquared",
        "adjusted_r2_": "rsquared_adj",
        "f_value_": "fvalue",
        "f_p_value_": "f_pvalue",
        "df_residual_": "df_resid",
    }.items():
        assert_allclose(getattr(model, ours), getattr(peer, name), rtol=rtol, err_msg=name)
    assert_allclose(model.confidence_intervals(0.9), peer.conf_int(0.1), rtol=rtol)


@each_format
@each_intercept
@weighted
def test_inference_agrees_with_statsmodels(form, intercept, is_weighted):
    X, y, w = table(is_weighted=is_weighted)
    model = D.LinearRegression(fit_intercept=intercept).fit(form(X), y, w)
    peer = sm.WLS(y, sm.add_constant(X) if intercept else X, 1 if w is None else w).fit()
    assert_same_inference(model, peer, 1e-9)
    other = theirs.LinearRegression(fit_intercept=intercept).fit(X, y, w)
    assert_allclose([model.rank_, *model.singular_], [other.rank_, *other.singular_])
    assert_allclose(model.predict(form(X)), other.predict(X))


@each_format
def test_longley(form):
    data = sm.datasets.longley.load_pandas()
    X, y = data.exog.to_numpy(), data.endog.to_numpy()
    model = D.LinearRegression().fit(form(X), y)
    assert_same_inference(model, sm.OLS(y, sm.add_constant(X)).fit(), 1e-7)
    assert_allclose(model.params_, exact_ridge(X, y), rtol=1e-10)


@each_format
@pytest.mark.parametrize(("degree", "rtol"), [(5, 1e-9), (8, 1e-7), (10, 1e-6)])
def test_polynomials_are_as_accurate_as_their_condition_allows(form, degree, rtol):
    x = np.linspace(-8.8, -3.1, 82)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.random.default_rng(0).normal(size=82) + x
    assert_allclose(D.LinearRegression().fit(form(X), y).params_, exact_ridge(X, y), rtol=rtol)


@each_format
def test_columns_near_1e9_and_of_any_scale(form):
    X, y, _ = table()
    X = X * [1, 1e-9, 1e9, 1, 1e4] + [1e9, 0, 0, 0, 0]
    X[:, 3] = X[:, 4] / 1e4 + 1e-5 * X[:, 3]
    for model, alpha in [(D.LinearRegression(), 0), (D.Ridge(1e-9), 1e-9), (D.RidgeCV([0.5]), 0.5)]:
        assert_allclose(model.fit(form(X), y).coef_, exact_ridge(X, y, alpha)[1:], rtol=1e-7)


def test_an_almost_exact_fit_keeps_its_standard_errors():
    X, noise, _ = table()
    y = X.sum(axis=1) + 1e-9 * np.sin(noise)
    expected = sm.OLS(y, sm.add_constant(X)).fit().bse
    assert_allclose(D.LinearRegression().fit(X, y).std_errors_, expected, rtol=1e-5)


def test_the_air_quality_regression(shared_data):
    air = D.read_table(shared_data / "clml" / "airquality.csv")
    model = D.LinearRegression().fit(air[["Solar", "Wind", "Temp"]], air["Ozone"])
    assert_allclose(model.params_, [-64.3420789286, 0.05982059, -3.3335913055, 1.652092911], 1e-7)
    assert_allclose(model.std_errors_, [23.0547243, 0.0231865, 0.6544071, 0.2535298], atol=1e-7)
    figures = [model.r2_, model.adjusted_r2_, model.f_value_]
    assert_allclose(figures, [0.6058946, 0.5948449, 54.833658], rtol=1e-7)
    lines = model.summary().splitlines()
    assert lines[5].split()[:4] == ["Wind", "-3.33359", "0.654407", "-5.09406"]
    assert lines[-2:] == ["R² 0.6059, adjusted 0.5948", "F(3, 107) = 54.8337, p = 1.51e-21"]


@pytest.mark.parametrize(("dtype", "offset"), [(float, 0), (float, 1e9), (np.float32, 0)])
def test_collinear_columns_are_named_and_get_the_shortest_answer(dtype, offset):
    X, y, _ = table(columns=3)
    kind = np.arange(80) % 2
    frame = pd.DataFrame(X, columns=list("abc"))
    frame = frame.assign(total=X[:, 0] + 3 * X[:, 1], on=kind, off=1 - kind, fixed=0.1)
    moved = (frame + np.multiply(offset, [1, 1, 0, 4, 0, 0, 0])).astype(dtype)
    with pytest.warns(D.CollinearityWarning, match="'a', 'b', 'total' depend on each other"):
        model = D.LinearRegression().fit(moved, y)
    groups = [["a", "b", "total"], ["intercept", "on", "off"], ["intercept", "fixed"]]
    assert (model.collinear_, model.rank_) == (groups, 4)
    assert_allclose(model.coef_, np.linalg.pinv(frame - frame.mean(), 1e-10) @ y, atol=1e-5)
    reduced = sm.OLS(y, sm.add_constant(frame[["a", "b", "c", "on"]])).fit()
    assert_allclose(model.std_errors_, np.where(np.arange(8) == 3, reduced.bse["c"], np.nan), 1e-5)
    assert_allclose(model.f_value_, reduced.fvalue, rtol=1e-5)
    assert "'intercept', 'on', 'off'" in model.summary()


@pytest.mark.filterwarnings("ignore:Collinear")
@settings(max_examples=80)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 999), st.booleans(), st.booleans())
def test_any_small_table_gets_the_pseudoinverse_s_answer(rows, columns, seed, intercept, is_sparse):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(2, size=(rows, columns)) * 1.0, rng.normal(size=rows)
    given, centred = sparse.csr_array(X) if is_sparse else X, X - intercept * X.mean(axis=0)
    model = D.LinearRegression(fit_intercept=intercept).fit(given, y)
    assert_allclose(model.coef_, np.linalg.pinv(centred, 1e-10) @ y, atol=1e-10)
    assert model.rank_ == np.linalg.matrix_rank(centred, 1e-10)
    assert model.summary()
    expected = np.linalg.solve(centred.T @ centred + np.eye(columns), centred.T @ y)
    for ridge in [D.Ridge(), D.RidgeCV([1.0])][:rows]:
        ridge.set_params(fit_intercept=intercept)
        assert_allclose(ridge.fit(given, y).coef_, expected, atol=1e-10)


@each_intercept
@pytest.mark.parametrize("repeats", [0, 3])
def test_a_wide_table_gets_the_shortest_fit(intercept, repeats):
    X, y, w = table(20, 50, is_weighted=True)
    X[:repeats] = X[0]
    with pytest.warns(D.CollinearityWarning):
        model = D.LinearRegression(fit_intercept=intercept).fit(X, y, w)
    peer = theirs.LinearRegression(fit_intercept=intercept).fit(X, y, w)
    assert_allclose([model.rank_, *model.coef_], [peer.rank_, *peer.coef_], atol=1e-10)
    assert_allclose(model.singular_, peer.singular_, atol=1e-10)


@each_format
@pytest.mark.parametrize("span", [1e3, 3e7, 1e8, 1e10])
@pytest.mark.parametrize("pause", [0, 5])
def test_a_small_column_is_named_in_a_dependency_of_large_ones(form, span, pause):
    rng = np.random.default_rng(0)
    start, length = 1.7e9 + rng.integers(0, span, 300), rng.integers(0, 60, 300)
    other, y = rng.normal(size=300), length + rng.normal(size=300)
    with pytest.warns(D.CollinearityWarning, match="'x0', 'x1', 'x2' depend"):
        model = D.LinearRegression().fit(
            form(np.c_[start, length, start + length + pause, other]), y
        )
    assert model.collinear_ == [["intercept"] * bool(pause) + ["x0", "x1", "x2"]]
    _, a, b, c = exact_ridge(np.c_[start, length, other], y)
    assert_allclose(model.coef_, np.array([2 * a - b, 2 * b - a, a + b, 3 * c]) / 3, rtol=1e-5)
    peer = sm.OLS(y, sm.add_constant(np.c_[(start - 1.7e9) / span, length, other])).fit()
    assert_allclose(model.p_values_[1:], [np.nan] * 3 + [peer.pvalues[3]], rtol=1e-5)


@each_format
@pytest.mark.parametrize(("level", "span"), [(20240101, 5), (1.6e7, 3), (1.7e9, 600)])
def test_a_coarse_float32_column_is_fitted_as_it_is(form, level, span):
    rng = np.random.default_rng(0)
    X = np.c_[level + rng.integers(0, span, 200), rng.normal(size=200)].astype(np.float32)
    y = 3 * X[:, 1] + (X[:, 0] - X[0, 0]) / span + rng.normal(size=200)
    expected = exact_ridge(X.astype(float), y)[1:]
    assert_allclose(D.LinearRegression().fit(form(X), y).coef_, expected, rtol=1e-9)
    with pytest.warns(D.CollinearityWarning):
        model = D.LinearRegression().fit(form(X[:, [0, 1, 1]]), y)
    assert_allclose(model.coef_, expected[[0, 1, 1]] / [1, 2, 2], rtol=1e-7)


def test_whole_numbers_are_exact_in_float32():
    year = np.random.default_rng(0).integers(2018, 2021, 100)
    X, y = np.c_[year, year**2] * 1.0, (year - 2019) ** 2 + np.sin(np.arange(100))
    model = D.LinearRegression().fit(X.astype(np.float32), y)
    assert_allclose(model.params_, exact_ridge(X, y), rtol=1e-8)


def test_each_column_of_a_frame_has_its_own_precision():
    rng = np.random.default_rng(0)
    (a, b), (fine, gap) = rng.normal(size=(2, 100)).astype(np.float32), rng.normal(size=(2, 100))
    frame = pd.DataFrame({"a": a, "b": b, "c": a + b, "k": rng.integers(9, size=100)})
    frame, y = frame.assign(fine=fine, near=fine + 1e-8 * gap), a + gap + rng.normal(size=100)
    with pytest.warns(D.CollinearityWarning):
        model = D.LinearRegression().fit(frame, y)
    assert model.collinear_ == [["a", "b", "c"]]
    _, a, b, *rest = exact_ridge(frame.drop(columns="c").to_numpy(), y)
    assert_allclose(model.coef_, [(2 * a - b) / 3, (2 * b - a) / 3, (a + b) / 3, *rest], rtol=1e-5)


@each_format
@weighted
@pytest.mark.parametrize("constant", ["ones", "levels", "nearly"])
def test_a_constant_among_the_columns_counts_as_an_intercept(form, is_weighted, constant):
    X, _, w = table(is_weighted=is_weighted)
    noise, y = np.random.default_rng(1).normal([[0], [100]], size=(2, 80))
    first = {"ones": np.ones(80), "levels": np.eye(4)[np.arange(80) % 4], "nearly": 1e4 + noise}
    X = np.c_[first[constant], X]
    model = D.LinearRegression(fit_intercept=False).fit(form(X), y, w)
    assert_same_inference(model, sm.WLS(y, X, 1 if w is None else w).fit(), 1e-7)


def test_several_targets_are_fitted_one_by_one():
    X, Y, _ = table(outputs=(2,))
    both, second = D.LinearRegression().fit(X, Y), D.LinearRegression().fit(X, Y[:, 1])
    for name in ("params_", "p_values_", "adjusted_r2_", "f_p_value_"):
        assert_allclose(getattr(both, name)[1], getattr(second, name))
    assert both.summary().endswith(second.summary().partition("\n")[2])


@each_format
@each_intercept
@weighted
@pytest.mark.parametrize("shape", [(80, 5), (30, 70), (300, 70)])
def test_ridge_agrees_with_scikit_learn(form, intercept, is_weighted, shape):
    X, Y, w = table(*shape, (2,), is_weighted)
    options = {"alpha": np.array([0.3, 40]), "fit_intercept": intercept}
    model, peer = D.Ridge(**options).fit(form(X), Y, w), theirs.Ridge(**options).fit(X, Y, w)
    assert_allclose(model.coef_, peer.coef_, atol=1e-9)
    assert_allclose(model.predict(form(X)), peer.predict(X), atol=1e-8)
    options = {"alphas": [0.01, 1, 30, 900], "fit_intercept": intercept, "store_cv_results": True}
    for extra in ({}, {"alpha_per_target": True}, {"scoring": "neg_mean_absolute_error"}):
        model = D.RidgeCV(**options, **extra).fit(form(X), Y, w)
        peer = theirs.RidgeCV(**options, **extra).fit(X, Y, w)
        for name in ("alpha_", "best_score_", "coef_", "intercept_", "cv_results_"):
            assert_allclose(getattr(model, name), getattr(peer, name), 1e-6, 1e-8, err_msg=name)


@pytest.mark.parametrize("shape", [(14, 4), (8, 12)])
@pytest.mark.parametrize("scale", [1, 1e9])
def test_leave_one_out_equals_refitting(shape, scale):
    X, y, _ = table(*shape)
    X[:, 0] *= scale
    model = D.RidgeCV([1e-6], store_cv_results=True).fit(X, y)
    for row in range(3):
        fit = exact_ridge(np.delete(X, row, 0), np.delete(y, row), 1e-6)
        assert_allclose(model.cv_results_[row], (y[row] - fit[0] - X[row] @ fit[1:]) ** 2, 1e-7)
    assert_allclose(model.coef_, exact_ridge(X, y, 1e-6)[1:], rtol=1e-7)
    assert_allclose(D.Ridge(1e-6).fit(X, y).coef_, model.coef_, rtol=1e-7)


@each_format
@pytest.mark.parametrize("shape", [(24, 2), (6, 2), (8, 9)])
@pytest.mark.parametrize("scale", [1, 1e3, 1e6, 1e9])
def test_leave_one_out_of_rows_that_have_a_column_to_themselves(form, shape, scale):
    X, y, _ = table(*shape)
    X = np.c_[X, np.eye(len(X))[:, :3] * scale]
    model = D.RidgeCV([1e-3], store_cv_results=True).fit(form(X), y)
    for row in range(5):
        fit = exact_ridge(np.delete(X, row, 0), np.delete(y, row), 1e-3)
        assert_allclose(model.cv_results_[row], (y[row] - fit[0] - X[row] @ fit[1:]) ** 2, 1e-5)
    assert_allclose(model.best_score_, -model.cv_results_.mean())


@each_intercept
def test_leave_one_out_of_heavy_rows(intercept):
    X, Y, w = table(30, 3, (2,), is_weighted=True)
    w[:2] = 1e10
    model = D.RidgeCV([1, 9], fit_intercept=intercept, store_cv_results=True).fit(X, Y, w)
    for row in range(3):
        peer = theirs.Ridge(9, fit_intercept=intercept, solver="svd")
        peer.fit(*(np.delete(each, row, 0) for each in (X, Y, w)))
        expected = w[row] * (Y[row] - peer.predict(X)[row]) ** 2
        assert_allclose(model.cv_results_[row, :, 1], expected, rtol=1e-4)


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_leave_one_out_of_wide_sparse_rows_with_a_timestamp(scale):
    rng = np.random.default_rng(0)
    words = sparse.random(200, 500, 0.05, rng=rng) * scale
    X = sparse.hstack([words, 1.7e9 + rng.uniform(0, 3e8, (200, 1))]).tocsr()
    y, dense = words @ rng.normal(size=500), X.toarray()
    model = D.RidgeCV([0.1], store_cv_results=True).fit(X, y)

    def refit(rows):
        """The penalty is nothing to the timestamp, so it may have any large scale."""
        tame = (dense - dense.mean(axis=0)) * np.append(np.ones(500), 1e-5)
        return theirs.Ridge(0.1, solver="svd").fit(tame[rows], y[rows]).predict(tame)

    assert_allclose(model.predict(X), refit(slice(None)), atol=1e-7 * scale)
    assert_allclose(model.cv_results_[0], (y[0] - refit(slice(1, None))[0]) ** 2, rtol=1e-6)


@pytest.mark.parametrize("name", ["Ridge", "RidgeClassifier"])
def test_ridge_s_folds_take_groups_and_names_of_columns(name):
    X, y, _ = table()
    who, t = np.arange(80) // 4, np.random.default_rng(0).permutation(80)
    frame, alphas = pd.DataFrame(X).add_prefix("x").assign(who=who, t=t), [0.1, 30, 1000]
    y = y if name == "Ridge" else y > y.mean()
    for cv, groups, splits in [
        (D.GroupedFolds(3), who, D.GroupedFolds(3).split(X, y, who)),
        (3, "who", D.GroupedFolds(3).split(X, y, who)),
        (None, who, D.GroupedFolds(5).split(X, y, who)),
        (D.ForwardFolds(3, times="t"), None, D.ForwardFolds(3, times=t).split(X)),
    ]:
        model = getattr(D, name + "CV")(alphas, cv=cv).fit(frame, y, groups=groups)
        peer = GridSearchCV(getattr(theirs, name)(), {"alpha": alphas}, cv=list(splits))
        assert_allclose(model.best_score_, peer.fit(frame, y).best_score_)
        assert model.alpha_ == peer.best_params_["alpha"]


def test_ridge_by_folds_and_as_a_classifier():
    X, y, w = table(is_weighted=True)
    labels = np.array(list("abc"))[np.digitize(y, np.quantile(y, [0.2, 0.7]))]
    alphas = {"alphas": [0.1, 10, 1000]}
    for name, target, options, weights in [
        ("RidgeCV", y, alphas | {"cv": 4}, w),
        ("RidgeCV", y[:, None], alphas, None),
        ("Ridge", y[:, None], {}, None),
        ("RidgeClassifier", labels, {"class_weight": "balanced"}, None),
        ("RidgeClassifier", labels == "b", {"class_weight": {True: 3}}, w),
        ("RidgeClassifierCV", labels, alphas, w),
        ("RidgeClassifierCV", labels, alphas | {"cv": 3}, None),
        ("RidgeClassifierCV", labels == "b", alphas | {"scoring": "roc_auc", "cv": 3}, None),
    ]:
        model, peer = (
            getattr(home, name)(**options).fit(X, target, weights) for home in (D, theirs)
        )
        assert_allclose(model.coef_, peer.coef_, strict=True)
        assert_allclose(model.intercept_, peer.intercept_, strict=True)
        assert_allclose(getattr(model, "best_score_", 0), getattr(peer, "best_score_", 0))
        assert model.predict(X).shape == peer.predict(X).shape
        assert model.score(X, target) == pytest.approx(peer.score(X, target))


def test_positive_coefficients():
    X, y, _ = table(seed=1)
    for name, extra in [("LinearRegression", {}), ("Ridge", {"alpha": 30, "tol": 1e-10})]:
        model, peer = (
            getattr(home, name)(positive=True, **extra).fit(X, y) for home in (D, theirs)
        )
        assert model.coef_.min() == 0
        assert_allclose(model.coef_, peer.coef_, atol=1e-5)
    with pytest.raises(InputError, match="no standard errors"):
        D.LinearRegression(positive=True).fit(X, y).summary()


def test_wide_sparse_input_is_solved_by_iteration():
    rng = np.random.default_rng(0)
    X = sparse.hstack([1e9 + rng.normal(size=(3000, 1)), sparse.random(3000, 1100, 0.01, rng=rng)])
    y, w = X @ rng.normal(size=1101) + rng.normal(size=3000), rng.uniform(1, 2, 3000)
    for model in (D.Ridge(tol=1e-9), D.LinearRegression(tol=1e-10)):
        assert_allclose(model.fit(X, y, w).coef_, model.fit(X.toarray(), y, w).coef_, atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="after 2 iterations"):
        D.Ridge(max_iter=2).fit(X, y)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("follows", ["one", "difference"])
def test_iteration_goes_on_after_large_columns_are_fitted(alpha, follows):
    rng = np.random.default_rng(0)
    (z, d), words = rng.normal(size=(2, 2000, 1)), sparse.random(2000, 1001, 0.01, rng=rng)
    X = sparse.hstack([words, z * 1e6, z * 1e6 + 10 * d]).tocsr()
    y = words @ rng.normal(size=1001) + (z * 1e6 if follows == "one" else d)[:, 0]
    y += 0.1 * rng.normal(size=2000)
    model = D.Ridge(alpha) if alpha else D.LinearRegression()
    expected = model.fit(X.toarray(), y).predict(X)
    assert np.std(model.fit(X, y).predict(X) - expected) < 0.01


@pytest.mark.parametrize("kind", MODELS)
def test_sparse_input_is_never_made_dense(kind):
    columns = np.random.default_rng(0).integers(10**6, size=600)
    X = sparse.csr_array((np.ones(600), (np.arange(600) // 2, columns)), (300, 10**6))
    X = sparse.vstack([X] * (1 if "CV" in kind.__name__ else 100))
    y = np.arange(X.shape[0]) % 2
    assert_array_equal(kind().fit(X, y).predict(X) > 0.5, y)


@each_format
@each_intercept
@weighted
@pytest.mark.parametrize("classes", [2, 3, 11])
def test_logistic_regression_agrees_with_scikit_learn(form, intercept, is_weighted, classes):
    X, scores, w = table(300, 9, (classes,), is_weighted)
    y = (scores - scores.mean(axis=0)).argmax(axis=1)
    options = {"C": 0.5, "fit_intercept": intercept, "class_weight": "balanced", "tol": 1e-9}
    model = D.LogisticRegression(**options).fit(form(X), y, w)
    peer = their_logistic(X, y, w, solver="newton-cholesky", **options)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-5)
    assert_allclose(model.predict_proba(form(X)), peer.predict_proba(X), atol=1e-6)
    assert_allclose(model.predict_log_proba(X), peer.predict_log_proba(X), atol=1e-4)


@pytest.mark.parametrize(("alpha", "C"), [(20, 0.05), (0.5, 2), (0, math.inf)])
def test_alpha_is_the_inverse_of_c(alpha, C):
    X, scores, _ = table(300, 3)
    y = scores + 3 * np.random.default_rng(0).normal(size=300) > scores.mean()
    peer = their_logistic(X, y, None, C=C, solver="newton-cholesky", tol=1e-10)
    assert_allclose(D.LogisticRegression(alpha=alpha, tol=1e-9).fit(X, y).coef_, peer.coef_, 1e-5)
    with pytest.raises(InputError, match="both set the penalty"):
        D.LogisticRegression(alpha=alpha, C=C).fit(X, y)


@pytest.mark.parametrize("solver", ["auto", "newton-cd", "newton-cd-gram", "liblinear"])
def test_the_solver_s_name_changes_nothing(solver):
    X, y, _ = table()
    named, usual = (D.LogisticRegression(solver=name).fit(X, y > 0) for name in (solver, "lbfgs"))
    assert_array_equal(named.coef_, usual.coef_)


def test_logistic_regression_needs_no_scaling():
    X, y, _ = table(400)
    y = y + 3 * np.sin(np.arange(400)) > y.mean()
    expected, scales = sm.Logit(y, sm.add_constant(X)).fit(disp=0), [1, 1e-9, 1e9, 1, 1]
    moved = X * scales + [1e9, 0, 0, 0, 0]
    model = D.LogisticRegression(C=math.inf).fit(moved, y)
    assert_allclose(model.coef_[0] * scales, expected.params[1:], rtol=1e-5)
    assert_allclose(model.predict_proba(moved)[:, 1], expected.predict(), atol=1e-5)


@pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
@pytest.mark.parametrize("name", ["breast_cancer", "wine", "digits"])
def test_logistic_regression_converges_on_raw_real_data(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = D.LogisticRegression().fit(X, y)
    peer = theirs.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=2e-3)


@pytest.mark.parametrize(("classes", "ratio"), [(2, 1), (3, 0.5)])
def test_lasso_penalties(classes, ratio):
    X, scores, _ = table(150, 9, (classes,))
    X, y = X - 1, (scores - scores.mean(axis=0)).argmax(axis=1)
    options = {"C": 0.03, "l1_ratio": ratio, "tol": 1e-8, "max_iter": 9000, "solver": "saga"}
    model, peer = D.LogisticRegression(**options).fit(X, y), their_logistic(X, y, **options)
    assert_allclose(model.coef_, peer.coef_, atol=1e-4)
    assert 0 < np.count_nonzero(model.coef_) == np.count_nonzero(peer.coef_) < model.coef_.size


@pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("far", [1e8, 999999999, -1e15, 1e30])
@pytest.mark.parametrize("options", [{}, {"C": math.inf}, {"l1_ratio": 1}])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_far_row_on_its_own_side_changes_nothing(form, far, options, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = (X[:, :1] * 3 * np.arange(classes) + rng.gumbel(size=(2000, classes))).argmax(axis=1)
    X[0, 0], y[0] = far, (classes - 1) * (far > 0)
    model = D.LogisticRegression(**options).fit(form(X), y)
    solver = "saga" if "l1_ratio" in options else "lbfgs"
    peer = their_logistic(X[1:], y[1:], solver=solver, tol=1e-7, max_iter=9000, **options)
    assert_allclose(model.predict_proba(X[1:]), peer.predict_proba(X[1:]), atol=1e-3)


@pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
@pytest.mark.parametrize("rows", [2000, 40_000])
def test_a_far_row_on_the_wrong_side_holds_only_its_own_column(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    y = X.sum(axis=1) * 2 + rng.logistic(size=rows) > 0
    X[1, 0], X[2, 1], y[1:3] = 1e9, 1e9, [False, True]
    peer = theirs.LogisticRegression(tol=1e-9).fit(X[3:, 1:], y[3:])
    assert_allclose(D.LogisticRegression().fit(X, y).coef_[0], [0, peer.coef_[0, 0]], atol=5e-3)


@pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
@pytest.mark.parametrize("scale", [1e3, 1e6, 1e8])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_logistic_regression_finds_the_difference_of_large_columns(scale, ratio):
    rng = np.random.default_rng(0)
    z, d = rng.normal(size=(2, 2000))
    X, y = np.c_[z * scale, z * scale + d], 3 * d + rng.logistic(size=2000) > 0

    def in_tame_terms(terms):
        scores, coef = terms @ [np.ones(2000), z, d], [terms[1] / scale - terms[2], terms[2]]
        penalty = ratio * np.abs(coef).sum() + (1 - ratio) * np.square(coef).sum() / 2
        return penalty - special.log_expit(np.where(y, scores, -scores)).sum()

    model = D.LogisticRegression(l1_ratio=ratio).fit(X, y)
    least = optimize.minimize(in_tame_terms, [0, 0, 1]).fun
    assert logistic_objective(model, X, y, ratio) == pytest.approx(least, abs=1e-3)


@pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
@pytest.mark.parametrize("scale", [1e4, 1e7])
@pytest.mark.parametrize("ratio", [0, 1])
def test_so_it_does_among_many_sparse_columns(scale, ratio):
    rng = np.random.default_rng(0)
    (z, d), words = rng.normal(size=(2, 3000, 1)), sparse.random(3000, 5000, 0.002, rng=rng)
    X = sparse.hstack([words, z * scale, z * scale + d]).tocsr()
    y = 3 * d[:, 0] + rng.logistic(size=3000) > 0
    # The pair costs what one column of this length does, and z is as free as the intercept.
    tame = sparse.hstack([np.ones_like(z), z, words, d / (2 if ratio else np.sqrt(2))])
    halves = sparse.hstack([tame, -tame]).tocsr()  # a coefficient is a difference of two sizes
    costs = np.tile(np.arange(tame.shape[1]) > 1, 2)

    def with_slopes(sizes):
        scores = halves @ sizes
        penalty = costs @ (ratio * sizes + (1 - ratio) * sizes**2 / 2)
        slopes = halves.T @ (special.expit(scores) - y) + costs * (ratio + (1 - ratio) * sizes)
        return penalty - special.log_expit(np.where(y, scores, -scores)).sum(), slopes

    start, bounds = np.zeros(len(costs)), optimize.Bounds(0)
    least = optimize.minimize(with_slopes, start, jac=True, bounds=bounds).fun
    model = D.LogisticRegression(l1_ratio=ratio).fit(X, y)
    assert logistic_objective(model, X, y, ratio) == pytest.approx(least, abs=0.05)


@pytest.mark.filterwarnings("error::pyml_array.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_no_penalty_with_collinear_columns_and_a_level_of_one_class(dtype):
    X, y, _ = table(400, 2)
    X, y, is_rare = X.astype(dtype), y + 3 * np.sin(np.arange(400)) > y.mean(), np.arange(400) < 9
    X = np.c_[X, X.sum(axis=1), is_rare]
    model = D.LogisticRegression(None).fit(X, y & ~is_rare)
    expected = sm.Logit(y[9:], sm.add_constant(X[9:, :2].astype(float))).fit(disp=0).predict()
    assert_allclose(model.predict_proba(X)[:, 1], np.pad(expected, (9, 0)), atol=1e-4)


def test_separable_classes_end_and_a_limit_warns():
    X, y = np.arange(10.0).reshape(-1, 1), np.arange(10) > 4
    assert_array_equal(
        D.LogisticRegression(None).fit(np.c_[X, X, X * 0], y).predict([[4, 4, 0], [5, 5, 0]]),
        [0, 1],
    )
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        D.LogisticRegression(max_iter=1).fit(X, y)


@pytest.mark.parametrize("kind", MODELS)
@each_format
def test_threads_change_nothing_and_models_are_saved(kind, form, tmp_path):
    X, y, _ = table(40_000, 40)
    X, y = form(X), y > y.mean()
    before, model = X.copy(), kind().fit(X, y)
    set_threads(1)
    try:
        save(kind().fit(X, y), tmp_path / "model")
    finally:
        set_threads(None)
    assert_array_equal(load(tmp_path / "model").coef_, model.coef_)
    assert_allclose(load(tmp_path / "model").predict(X), model.predict(X), atol=1e-12)
    assert (before != X).sum() == 0
    peer = getattr(theirs, kind.__name__)(**{"tol": 1e-9} if "tol" in model.get_params() else {})
    assert_allclose(
        np.ravel(model.coef_), np.ravel(peer.fit(X, y).coef_), atol=2e-3 * model.coef_.max()
    )


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        (D.Ridge, {"coef_": np.ones(4)}),
        (D.Ridge, {"intercept_": np.ones(2)}),
        (D.RidgeCV, {"coef_": np.full(5, np.nan)}),
        (D.LinearRegression, {"std_errors_": np.ones(2)}),
        (D.LogisticRegression, {"classes_": np.arange(3)}),
    ],
)
def test_a_damaged_model_is_refused(kind, damage, tmp_path):
    X, y, _ = table()
    model = kind().fit(X, y > y.mean())
    vars(model).update(damage)
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="can't load"):
        load(tmp_path / "model")


@pytest.mark.parametrize("kind", MODELS)
def test_frames_are_matched_by_name_and_gaps_are_named(kind):
    X, y, _ = table()
    frame, y = pd.DataFrame(X, columns=list("abcde"), copy=True), y > y.mean()
    model = kind().fit(frame, y)
    reordered = frame.iloc[:, ::-1].assign(note="x")
    assert_allclose(model.predict(reordered), model.predict(X), atol=1e-12)
    X[7, 2] = np.nan
    for call in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(InputError, match=r"NaN .* row 7, column 2"):
            call(X)
    assert_allclose(model.predict(frame), kind().fit(frame, y).predict(frame))  # nothing was lost


@pytest.mark.parametrize(
    ("model", "scale", "cause"),
    [
        (D.Ridge(-1), 1, "alpha must"),
        (D.Ridge([1, 2]), 1, "alpha has 2 values"),
        (D.Ridge(), 1e200, "too large to be squared"),
        (D.RidgeCV([0, 1]), 1, "alphas must"),
        (D.RidgeCV(cv=3, store_cv_results=True), 1, "need cv=None"),
        (D.RidgeCV(scoring="mse"), 1, "scoring must"),
        (D.LogisticRegression(), 1e200, "too large to be squared"),
        (D.LogisticRegression(C=0), 1, "C must"),
        (D.LogisticRegression("l2", l1_ratio=0.5), 1, "contradicts"),
        (D.LogisticRegression(class_weight={"yes": 2}), 1, "names 'yes'"),
        (D.LogisticRegression(class_weight={True: 0}), 1, "only one class with a weight"),
    ],
)
def test_bad_input_is_named(model, scale, cause):
    X, y, _ = table()
    with pytest.raises(InputError, match=cause):
        model.fit(X * scale, y > y.mean())


@pytest.mark.parametrize(
    ("intercept", "is_weighted", "shift", "common"),
    [(False, False, 0, 0), (True, True, 3, 1), (True, False, 1e4, 1), (True, True, 0, 1e3)],
)
def test_ridge_on_a_large_wide_table_is_as_exact_as_an_svd(intercept, is_weighted, shift, common):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 600)) + common * rng.normal(size=(400, 1)) + shift
    X[:, 7], y = 3, rng.normal(size=(400, 2))
    weights = rng.uniform(0.5, 2, 400) if is_weighted else None
    ours = D.Ridge(fit_intercept=intercept).fit(X, y, weights)
    peer = theirs.Ridge(fit_intercept=intercept, solver="svd").fit(X, y, weights)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-10)


@pytest.mark.parametrize("shape", [(15, 200), (20, 20)])
@pytest.mark.parametrize("decades", [0, 4, 12])
def test_a_tiny_penalty_does_not_blow_up_rounding(shape, decades):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * np.logspace(0, -decades, shape[1])
    y = rng.normal(size=(2, len(X)))
    for model in (D.Ridge(alpha=1e-40), D.RidgeCV(alphas=[1e-40])):
        model.fit(np.vstack([X, X]), y.ravel())  # each row twice, with two targets
        assert_allclose(model.predict(X), y.mean(axis=0), atol=1e-8)


def test_wide_ridge_on_values_past_float32_with_weights_that_make_up_for_them():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 500)), rng.normal(size=400)
    scaled = D.Ridge(alpha=30).fit(X * 1e40, y, np.full(400, 1e-80))
    assert_allclose(scaled.coef_ * 1e40, D.Ridge(alpha=30).fit(X, y).coef_, atol=1e-12)
