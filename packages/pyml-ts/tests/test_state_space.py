import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, companion
from scipy.optimize import minimize
from statsmodels.tsa.statespace.mlemodel import MLEModel
from statsmodels.tsa.statespace.structural import UnobservedComponents

from pyml_array import InputError, load, save
from pyml_ts import SeasonalModel, TrendModel

# Periods, and the polynomial in the lag that turns each of their seasons into noise.
SEASONS = {
    (2,): [[1, 1]],
    (12,): [[1] * 12],
    (19,): [[1] * 19],
    (3, 5): [[1] * 3, [1] * 5],
    (6, 3): [[1, 0, 0, 1], [1] * 3],
    (4, 6): [[1] * 4, [1, 0, 1, 0, 1]],
}


def seasonal_series(seed, length=120, period=4):
    rng, t = np.random.default_rng(seed), np.arange(length)
    trend = (rng.normal(0, 0.05, length).cumsum() + rng.normal(0, 0.5, length)).cumsum()
    seasons = rng.normal(0, 0.3, (length // period + 1, period)).cumsum(axis=0).ravel()[:length]
    return 50 + trend + 5 * np.sin(2 * np.pi * t / period + 1) + seasons + rng.normal(size=length)


def dense_filter(y, polynomials, variances, level, noise):
    """Return statsmodels' general smoother for the same model, and each part's first state."""
    blocks = [companion(each) for each in polynomials]
    heads = np.cumsum([0, *map(len, blocks)])
    size, heads, order = heads[-1], heads[:-1], len(blocks[0])
    shocks = np.zeros((size, size))
    shocks[heads, heads] = variances
    shocks[:order, :order] += level
    transition = block_diag(*blocks)
    model = MLEModel(y, size)
    model["design", 0, heads] = 1
    model["transition"], model["selection"] = transition, np.eye(size)
    model["state_cov"], model["obs_cov"] = shocks, [[noise]]
    start = np.nanmean(y) * (np.arange(size) < order)
    model.initialize_known(start, np.nanvar(y) * transition @ transition.T + shocks)
    model.ssm.tolerance = 0
    return model.ssm.smooth(), heads


def test_reference_values_of_the_trend(shared_data):
    y = pd.read_csv(shared_data / "clml" / "tokyo-temperature.csv").temperature.to_numpy()
    aics = [TrendModel(2, ratio, 1).fit(y).profile_aic_ for ratio in (0.1, 0, 0.2)]
    assert_allclose(aics, [2395.0737549, 3125.5442, 2421.0164])
    model = TrendModel(2, 0.1, 1).fit(y)
    band, ends = model.forecast_interval(10), [0, -1]
    assert_allclose(model.log_likelihood_, -1781.932957)
    assert_allclose(model.trend_[ends], [10.8143302, 19.8042699])
    assert_allclose(band.mean[ends], [19.8722474, 20.4840449])
    assert_allclose(band.std_error[ends], [1.4958282, 7.7744964])
    best = TrendModel(2).fit(y)
    assert_allclose([best.trend_variance_, best.noise_variance_], [0.003705, 8.156], rtol=0.01)
    assert_allclose([best.log_likelihood_, best.aic_], [-1156.676, 2321.352], atol=1e-3)


def test_reference_values_of_seasonal_adjustment(shared_data):
    y = pd.read_csv(shared_data / "clml" / "bls-food.csv")["food labor"].to_numpy()
    model = SeasonalModel(12, trend_variance=20, seasonal_variance=0.01, noise_variance=40).fit(y)
    found = [model.log_likelihood_, model.trend_[-1], model.seasonal_[-1]]
    assert_allclose(found, [-647.936579, 1719.97652, -15.562838])
    assert_allclose(model.forecast(12)[[0, -1]], [1661.251024, 1741.419857])
    assert_allclose(model.adjusted_, y - model.seasonal_)


@settings(max_examples=40)
@given(
    st.sampled_from(sorted(SEASONS)),
    st.integers(1, 3),
    st.integers(1, 2),
    st.lists(st.floats(0.01, 3), min_size=5, max_size=5),
    st.sets(st.integers(1, 69), max_size=12),
)
def test_filter_and_smoother_match_statsmodels(periods, order, seasonal_order, variances, gaps):
    y, power = seasonal_series(0, 70), np.polynomial.polynomial.polypow
    y[list(gaps)] = np.nan
    noise, level, trend, *seasonal = variances[: 3 + len(periods)]
    model = SeasonalModel(periods, order, seasonal_order, trend_variance=trend)
    model.set_params(noise_variance=noise, level_variance=level, seasonal_variance=seasonal).fit(y)
    polynomials = [power([1, -1], order), *(power(p, seasonal_order) for p in SEASONS[periods])]
    longer = np.append(y, [np.nan] * 25)
    peer, heads = dense_filter(longer, polynomials, [trend, *seasonal], level, noise)
    band = model.forecast_interval(25)
    assert_allclose(model.log_likelihood_, peer.llf)
    assert_allclose([*model.fitted_, *band.mean], peer.forecasts[0], rtol=1e-6)
    errors = np.sqrt(peer.forecasts_error_cov[0, 0])
    assert_allclose([*model.fitted_std_error_, *band.std_error], errors, rtol=1e-6)
    observed, *parts = model.decompose().values()
    assert_allclose(parts[:-1], peer.smoothed_state[heads, :70], atol=1e-4)
    assert_allclose(sum(parts), observed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_the_maximum_is_found(seed):
    y = seasonal_series(seed)
    y[[7, 50, 51]] = np.nan
    names = "noise_variance", "level_variance", "trend_variance", "seasonal_variance"

    def cost(deviations):
        variances = dict(zip(names, deviations**2, strict=True))
        return -SeasonalModel(4, **variances).fit(y).log_likelihood_

    theirs = UnobservedComponents(y, "local linear trend", seasonal=4).fit(disp=False)
    polished = minimize(cost, np.sqrt(theirs.params), method="Nelder-Mead")
    model = SeasonalModel(4).fit(y)
    assert model.log_likelihood_ > -polished.fun - 1e-3
    assert_allclose(model.forecast(8), theirs.forecast(8), atol=0.2)


def test_regressors_without_a_wandering_trend_are_least_squares():
    rng = np.random.default_rng(0)
    X = rng.normal([5, -300], [1, 40], (206, 2))
    y = 3 + X[:200] @ [2, 0.1] + rng.normal(size=200)
    model = TrendModel(1, 0, 1).fit(y, X[:200])
    design, future = np.split(np.column_stack([np.ones(206), X]), [200])
    coef, covariance = np.linalg.lstsq(design, y)[0], np.linalg.inv(design.T @ design)
    band = model.forecast_interval(6, X=X[200:])
    assert_allclose([model.trend_[0], *model.coef_], coef)
    assert_allclose(model.coef_covariance_, covariance[1:, 1:])
    assert_allclose(band.mean, future @ coef)
    assert_allclose(band.std_error**2, 1 + np.diag(future @ covariance @ future.T), rtol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_regressors_match_statsmodels_and_go_by_name(tmp_path):
    rng, days = np.random.default_rng(1), pd.date_range("2024", periods=125)
    X = pd.DataFrame({"price": rng.normal(size=125).cumsum(), "sale": rng.random(125) < 0.2}, days)
    past, future = X[:120], X[120:]
    y = seasonal_series(1) - 2 * past.price + 6 * past.sale
    y.iloc[30] = np.nan
    save(fitted := SeasonalModel(4).fit(y, past), tmp_path / "model")
    model = load(tmp_path / "model")
    peer = UnobservedComponents(y, "lltrend", seasonal=4, exog=past * 1.0)
    theirs = peer.fit(disp=False, maxiter=500)
    assert_allclose(model.coef_, theirs.params[-2:], atol=0.03)
    forecast = model.forecast(5, future[["sale", "price"]])
    assert_allclose(forecast, theirs.forecast(5, exog=future * 1.0), atol=0.2)
    observed, *parts = fitted.decompose().values()
    assert_allclose(sum(parts), observed)
    for bad, message in (None, "needs X"), (future[:4], "shape"), (past[:5], "must run from"):
        with pytest.raises(InputError, match=message):
            model.forecast(5, bad)
    assert_allclose(model.fit(y[::-1], past[::-1]).coef_, theirs.params[-2:], atol=0.03)
    with pytest.raises(InputError, match="can't be paired"):
        model.fit(y[::-1], past[::-1].to_numpy())
    with pytest.raises(InputError, match="column 'twice' of X is constant, or follows"):
        model.fit(y, past.assign(twice=2 * past.price + 1))


def test_seasons_alone_have_a_fixed_level():
    assert np.ptp(SeasonalModel(4, trend_order=0).fit(seasonal_series(0)).trend_) < 1e-8


def test_a_daily_and_a_weekly_pattern_are_told_apart():
    t = np.arange(24 * 7 * 4)
    daily, weekly = 3 * np.sin(2 * np.pi * t / 24), 2 * np.cos(2 * np.pi * t / 168)
    y = 10 + daily + weekly + np.random.default_rng(0).normal(0, 0.1, len(t))
    fixed = {"trend_variance": 0, "seasonal_variance": 0, "noise_variance": 0.01}
    parts = SeasonalModel([24, 168], 1, **fixed).fit(y).decompose()
    assert_allclose([parts["seasonal 24"], parts["seasonal 168"]], [daily, weekly], atol=0.2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TrendModel(0), "order"),
        (TrendModel(noise_variance=-1), "noise_variance"),
        (SeasonalModel(1), "period"),
        (SeasonalModel([4, 4]), "twice"),
        (SeasonalModel([4, 5], seasonal_variance=[1]), "for each"),
        (SeasonalModel(2500), "limit"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.arange(5000))
