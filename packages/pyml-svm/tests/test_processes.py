"""Gaussian processes and their kernels, against scikit-learn, SciPy and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from sklearn import gaussian_process as sk
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression

from pyml_array import ConvergenceWarning, InputError, set_threads
from pyml_svm import GaussianProcessRegressor, kernels, plot_process

X, Y = make_friedman1(460, 5, noise=1, random_state=0)
X[1] = X[0]
KERNELS = {
    "rbf": lambda k: 2 * k.RBF(0.7) + k.WhiteKernel(0.1),
    "lengths": lambda k: k.RBF([1, 2, 3, 0.5, 1]) * k.ConstantKernel(2, "fixed") + 0.3,
    **{
        f"matern {nu}": lambda k, nu=nu: k.Matern([1, 2, 3, 0.5, 1], nu=nu) + k.Matern(2, nu=nu)
        for nu in (0.5, 1.5, 2.5, np.inf)
    },
    "rational": lambda k: k.RationalQuadratic(0.8, 1.7) * (k.DotProduct(0.5) + k.WhiteKernel()),
    "polynomial": lambda k: k.DotProduct(2.0) ** 3,
}


def fixed(kernel, kind=GaussianProcessRegressor, **options):
    return kind(kernel, optimizer=None, **{"alpha": 0.05} | options)


@pytest.mark.parametrize("build", KERNELS.values(), ids=KERNELS)
@pytest.mark.parametrize("rows", [40, 300])
def test_a_fixed_kernel_gives_scikit_learn_s_posterior_and_gradient(build, rows):
    y, alpha = np.stack([Y, X[:, 0] ** 2], axis=1)[:rows], np.linspace(0.01, 0.1, rows)
    ours = fixed(build(kernels), alpha=alpha, normalize_y=True).fit(X[:rows], y)
    theirs = fixed(build(sk.kernels), sk.GaussianProcessRegressor, alpha=alpha, normalize_y=True)
    theirs.fit(X[:rows], y)
    for name in ("alpha_", "L_", "y_train_", "log_marginal_likelihood_value_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-8)
    assert_allclose(ours.kernel_.bounds, theirs.kernel_.bounds)
    theta = theirs.kernel_.theta + 0.1
    for call in (
        lambda model: model.predict(X[-300:], return_std=True),
        lambda model: model.predict(X[-300:], return_cov=True),
        lambda model: model.log_marginal_likelihood(theta, eval_gradient=True),
        lambda model: (model.kernel_(X[:9]), model.kernel_(X[:9], X[:4]), model.kernel_.diag(X)),
    ):
        for actual, expected in zip(call(ours), call(theirs), strict=True):
            assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.RoughExponential([1, 2, 3, 0.5, 1], 1.3) * 2,
        kernels.RoughExponential(0.5, 0.7),
        kernels.Matern(0.8, nu=0.8) + kernels.Matern([1.0] * 5, nu=3.3),
        kernels.ExpSineSquared(1.5, 0.9) * (twice := kernels.RBF(2.0)) + twice,
        kernels.Custom(lambda a, b: a @ b.T) * 3,
    ],
    ids=repr,
)
def test_gradients_match_finite_differences(kernel):
    model = fixed(kernel, normalize_y=True).fit(X[:50], Y[:50])
    expected = approx_fprime(model.kernel_.theta, model.log_marginal_likelihood, 1e-7)
    assert_allclose(model.log_marginal_likelihood(eval_gradient=True)[1], expected, rtol=1e-3)


def test_the_other_kernels_have_their_stated_values():
    line, gaps = X[:30, :1] * 5, np.abs(X[:30, :1] - X[:30, 0]) * 5
    assert_allclose(kernels.RoughExponential(2, 1.3)(line), np.exp(-((gaps / 2) ** 1.3) / 2))
    for build in (lambda k: k.ExpSineSquared(0.7, 1.3), lambda k: k.Matern(0.6, nu=3.3)):
        assert_allclose(build(kernels)(line), build(sk.kernels)(line), atol=1e-12)
    assert np.linalg.eigvalsh(kernels.ExpSineSquared(0.7, 0.3)(X[:100])).min() > -1e-10


def test_the_periodic_kernel_repeats_far_from_zero():
    periodic, hours = kernels.ExpSineSquared(0.7, 24), np.arange(-30.0, 30)[:, np.newaxis]
    expected = np.exp(-2 * (np.sin(np.pi * (hours - hours.T) / 24) / 0.7) ** 2)
    assert_allclose(periodic(hours, hours + 24e12), expected, rtol=1e-13)


@pytest.mark.parametrize("module", [kernels, sk.kernels], ids=["ours", "scikit-learn's"])
def test_tuning_finds_scikit_learn_s_optimum(module):
    ours = GaussianProcessRegressor(KERNELS["rbf"](module), normalize_y=True).fit(X[:200], Y[:200])
    theirs = sk.GaussianProcessRegressor(KERNELS["rbf"](sk.kernels), normalize_y=True)
    theirs.fit(X[:200], Y[:200])
    assert_allclose(ours.kernel_.theta, theirs.kernel_.theta, atol=1e-3)
    assert_allclose(ours.predict(X[200:]), theirs.predict(X[200:]), atol=1e-3)
    assert ours.kernel.k2.noise_level == 0.1


def test_restarts_leave_a_poor_optimum_and_bounds_are_reported():
    x = np.linspace(0, 5, 40)[:, None]
    y = np.sin(3 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 40)
    kernel = kernels.RBF(100, (0.01, 100)) + kernels.WhiteKernel(1, (1e-4, 10))
    with pytest.warns(ConvergenceWarning, match="length_scale ended at one of its bounds"):
        stuck = GaussianProcessRegressor(kernel).fit(x, y)
    best = GaussianProcessRegressor(kernel, n_restarts_optimizer=6, random_state=0).fit(x, y)
    assert best.log_marginal_likelihood() > stuck.log_marginal_likelihood() + 20


@settings(max_examples=15)
@given(st.lists(st.integers(0, 150), min_size=2, max_size=3).filter(any))
def test_updating_equals_fitting_on_all_rows(sizes):
    model = prior = fixed(KERNELS["rbf"](kernels), mean=lambda rows: 10 * rows[:, 3])
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        earlier, expected = model, model.predict(X[-9:])
        model = model.update(X[start : start + size], Y[start : start + size])
        assert_array_equal(earlier.predict(X[-9:]), expected)
    whole = prior.fit(X[: sum(sizes)], Y[: sum(sizes)])
    assert_allclose(model.L_, whole.L_, atol=1e-10)
    assert_allclose(model.predict(X[-9:], return_std=True), whole.predict(X[-9:], return_std=True))
    assert model.log_marginal_likelihood() == pytest.approx(whole.log_marginal_likelihood())


@pytest.mark.parametrize("mean", [7.5, lambda rows: rows @ np.arange(5), LinearRegression()])
def test_the_mean_is_what_the_kernel_leaves_alone(mean):
    line = LinearRegression().fit(X[:50], Y[:50]).predict
    function = mean if callable(mean) else line if hasattr(mean, "fit") else lambda rows: mean
    theirs = fixed(sk.kernels.RBF(), sk.GaussianProcessRegressor).fit(
        X[:50], Y[:50] - function(X[:50])
    )
    actual = fixed(kernels.RBF(), mean=mean).fit(X[:50], Y[:50]).predict(X * 2)
    assert_allclose(actual, theirs.predict(X * 2) + function(X * 2))


@pytest.mark.parametrize("rows", [0, 20])
def test_samples_have_the_posterior_s_moments(rows):
    model = fixed(kernels.RBF(0.7) * 2, mean=3.0).update(X[:rows], Y[:rows])
    new = X[[30, 31, 31, 32, 0]]
    draws, (mean, covariance) = model.sample_y(new, 40_000), model.predict(new, return_cov=True)
    assert_allclose(draws.mean(axis=1), mean, atol=0.03)
    assert_allclose(np.cov(draws), covariance, atol=0.05)
    assert_allclose(draws[1], draws[2], atol=1e-6)


def test_duplicate_rows_without_noise_get_jitter():
    model = fixed(kernels.RBF(3.0), alpha=0).fit(np.tile(X[:20], (2, 1)), np.tile(X[:20, 0], 2))
    assert 0 < model.jitter_ < 1e-9
    assert_allclose(model.update(X[:3], X[:3, 0]).predict(X[:20]), X[:20, 0], atol=1e-6)


@pytest.mark.parametrize(("variance", "alpha", "step"), [(1e6, 1e-10, 10), (1, 0, 10), (1, 0, 1)])
def test_updating_with_noiseless_rows_stays_accurate(variance, alpha, step):
    x, grid = np.random.default_rng(4).uniform(0, 6, (120, 1)), np.linspace(0.2, 5.8)[:, None]
    model = fixed(variance * kernels.RBF(), alpha=alpha)
    for rows in np.split(x, 120 // step):
        model = model.update(rows, variance**0.5 * np.sin(rows[:, 0]))
    assert_allclose(model.predict(grid) / variance**0.5, np.sin(grid[:, 0]), atol=1e-5)


def test_wide_rows_and_mixed_kernels_agree_with_scikit_learn():
    rows = np.random.default_rng(0).normal(5, 1, (40, 100))
    rows[1], rows[2] = rows[7], rows[7] + 1e-9
    ours = kernels.Matern(9.0, nu=0.5) + sk.kernels.WhiteKernel(1.0, (0, np.inf))
    assert ours == kernels.Matern(9.0, nu=0.5) + kernels.WhiteKernel(1.0, (0, np.inf)) != ours.k1
    assert_allclose(ours(rows), sk.kernels.Matern(9.0, nu=0.5)(rows) + np.eye(40), rtol=1e-12)
    with pytest.raises(InputError, match="pyml has no Mine"):
        GaussianProcessRegressor(type("Mine", (sk.kernels.RBF,), {})()).fit(X, Y)


def test_features_far_from_zero_lose_nothing():
    rows = np.round(X[:60] * 1024) / 1024
    near, far = (fixed(kernels.RBF([0.3] * 5)).fit(rows + shift, Y[:60]) for shift in (0, 1e9))
    assert_allclose(far.predict(rows + 1e9), near.predict(rows), rtol=1e-10)
    slopes = (model.log_marginal_likelihood(eval_gradient=True)[1] for model in (far, near))
    assert_allclose(*slopes, rtol=1e-5)


def test_the_number_of_threads_changes_no_bit():
    results = []
    try:
        for threads in (1, 3):
            set_threads(threads)
            model = fixed(KERNELS["rbf"](kernels)).fit(X, Y)
            slope = model.log_marginal_likelihood(eval_gradient=True)[1]
            results.append(np.concatenate([slope, *model.predict(X / 2, return_std=True)]))
    finally:
        set_threads(None)
    assert_array_equal(*results)


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(InputError, match=r"on 3,000,000 rows needs [\d,.]+ GiB"):
        GaussianProcessRegressor().fit(np.zeros((3_000_000, 1)), np.zeros(3_000_000))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": kernels.RBF([1, 2])}, "one for each of the 5 columns"),
        ({"kernel": kernels.RBF(-1)}, "length_scale"),
        ({"kernel": kernels.RBF(1, (2, 1))}, "length_scale_bounds"),
        ({"kernel": kernels.RoughExponential(1, 2.5)}, "roughness"),
        ({"kernel": kernels.RBF() + "x"}, "constant_value"),
        ({"kernel": "rbf"}, "must be a function"),
        ({"kernel": lambda a, b: -a @ b.T}, "not positive definite"),
        ({"kernel": lambda a, b: 1.0}, "shape"),
        ({"alpha": -1}, "negative"),
        ({"alpha": [1, 2]}, "shape"),
        ({"mean": lambda rows: rows}, "5 columns"),
        ({"optimizer": "adam"}, "optimizer"),
    ],
)
def test_mistakes_are_named_and_keep_the_model(options, message):
    model = fixed(None).fit(X[:9], Y[:9])
    expected = model.predict(X)
    with pytest.raises(InputError, match=message):
        model.set_params(**options).fit(X[:20], Y[:20])
    assert_array_equal(model.predict(X), expected)


def test_the_plot_shows_the_rows_the_mean_and_its_band():
    from matplotlib.figure import Figure

    model = fixed(kernels.RBF(0.3), normalize_y=True, mean=2.0).fit(X[:20, :1], Y[:20])
    ax = plot_process(model, samples=2, ax=Figure().subplots())
    *draws, line, dots = ax.lines
    mean, deviation = model.predict(line.get_xdata()[:, None], return_std=True)
    assert len(draws) == 2
    assert_allclose(line.get_ydata(), mean)
    assert_allclose(dots.get_ydata(), Y[:20])
    top = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(np.max(mean + 1.959964 * deviation))


def test_a_kernel_s_matrix_in_several_blocks():
    rows = np.random.default_rng(0).normal(size=(700, 2))
    bell = np.exp(-np.square(rows[:, None] - rows).sum(axis=2) / 2)
    kernel = kernels.RBF() + kernels.WhiteKernel(0.5)
    assert_allclose(kernel(rows), bell + 0.5 * np.eye(700))
    assert_allclose(kernel(rows, rows[:300]), bell[:, :300])
