import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.holtwinters import ExponentialSmoothing

from pyml_array import InputError
from pyml_ts import HoltWinters

FORMS = ["additive", "multiplicative"]
MEASURES = {
    "mse": lambda y, f: np.mean((y - f) ** 2),
    "mape": lambda y, f: np.mean(2 * abs(y - f) / (abs(y) + abs(f))),
    "rae": lambda y, f: abs(y - f).sum() / abs(y - y.mean()).sum(),
    "re": lambda y, f: np.mean(abs(y - f) / y),
    "rr": lambda y, f: np.mean(((y - f) / y) ** 2),
}


@pytest.fixture(scope="module")
def gas(shared_data):
    return pd.read_csv(shared_data / "clml" / "UKgas.csv").UKgas.to_numpy()


def seasonal_series(seed, length=80, period=4):
    rng, t = np.random.default_rng(seed), np.arange(length)
    level = 100 + 0.5 * t + rng.normal(size=length).cumsum()
    return level * (1 + 0.2 * np.sin(2 * np.pi * t / period + 1)) + rng.normal(size=length)


def textbook(y, m, form, alpha, beta, gamma):
    """Return the one-step predictions from row m on."""
    join, part = (np.add, np.subtract) if form == "additive" else (np.multiply, np.divide)
    level = y[:m].mean()
    slope, season, predictions = (y[m : 2 * m].mean() - level) / m, list(part(y[:m], level)), []
    for value in y[m:]:
        predictions.append(join(level + slope, season[-m]))
        value = predictions[-1] if np.isnan(value) else value
        new = alpha * part(value, season[-m]) + (1 - alpha) * (level + slope)
        level, slope = new, beta * (new - level) + (1 - beta) * slope
        season.append(gamma * part(value, level) + (1 - gamma) * season[-m])
    return np.array(predictions)


def test_reference_values(gas):
    model = HoltWinters(4, "multiplicative", 0.1, 0.2, 0.8).fit(gas)
    assert_allclose(model.error_, 1098.183968)
    assert_allclose(model.forecast(4), [1256.866562, 650.727059, 357.109175, 847.132174])
    model = HoltWinters(4, "additive", 0.1, 0.2, 0.8).fit(gas)
    assert_allclose([model.error_, *model.forecast(1)], [1312.822939, 1193.862912])
    assert_allclose(HoltWinters(4, "additive", 0.1, 0.2, 1).fit(gas).error_, 1253.160401)
    assert HoltWinters(4, start="classical").fit(gas).error_ < 1253.16
    assert HoltWinters(4, "multiplicative", start="classical").fit(gas).error_ < 1098.18


@settings(max_examples=40)
@given(
    st.integers(2, 9),
    st.sampled_from(FORMS),
    st.tuples(*[st.floats(0, 1)] * 3),
    st.sampled_from(sorted(MEASURES)),
    st.sets(st.integers(18, 39), max_size=5),
)
def test_recursion_and_measures_match_the_textbook(period, form, weights, measure, gaps):
    y = seasonal_series(period, 40, period)
    y[list(gaps)] = np.nan
    model = HoltWinters(period, form, *weights, measure=measure).fit(y)
    expected, known = textbook(y, period, form, *weights), ~np.isnan(y[period:])
    assert_allclose(model.fitted_[period:], expected, rtol=1e-9)
    assert_allclose(model.error_, MEASURES[measure](y[period:][known], expected[known]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("measure", MEASURES)
def test_the_optimiser_beats_a_grid(form, measure):
    y = seasonal_series(1, 40)
    grid = itertools.product(np.linspace(0, 1, 6), repeat=3)
    best = min(MEASURES[measure](y[4:], textbook(y, 4, form, *weights)) for weights in grid)
    classical = HoltWinters(4, form, measure=measure, start="classical").fit(y)
    assert classical.error_ <= best * (1 + 1e-6)
    estimated = HoltWinters(4, form, measure=measure).fit(y)
    assert_allclose(estimated.error_, MEASURES[measure](y, estimated.fitted_))
    assert estimated.error_ < classical.error_


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("trend", "form"), [(None, None), ("add", None), ("add", "additive")])
def test_fits_as_well_as_statsmodels(seed, trend, form):
    y = seasonal_series(seed)
    theirs = ExponentialSmoothing(y, trend, seasonal=form, seasonal_periods=4).fit()
    ours = HoltWinters(4, form, trend=bool(trend)).fit(y)
    assert ours.error_ <= theirs.sse / len(y) * (1 + 1e-5)


def test_a_given_weight_stays():
    model = HoltWinters(4, beta=0.25).fit(seasonal_series(0))
    assert model.beta_ == 0.25


def test_intervals_widen_as_in_statsmodels():
    y = pd.Series(seasonal_series(0))
    errors = HoltWinters(4, "additive", 0.4, 0.25, 0.5).fit(y).forecast_interval(11).std_error
    peer = ETSModel(y, trend="add", seasonal="add", seasonal_periods=4)
    fixed = peer.smooth(np.array([0.4, 0.1, 0.3, 100, 0, 0, 0, 0, 0]))
    expected = np.sqrt(fixed.get_prediction(80, 90).forecast_variance)
    assert_allclose(errors / errors.iloc[0], expected / expected[0])


def test_zeros_under_a_multiplicative_season():
    with pytest.raises(InputError, match=r"zero at position 1,.*additive"):
        HoltWinters(4, "multiplicative").fit([4, 0, 6, 9] * 4)
    assert_allclose(HoltWinters(4).fit([4, 0, 6, 9] * 4).forecast(4), [4, 0, 6, 9], atol=1e-9)


def test_a_phase_that_was_never_seen_gets_a_wide_interval():
    y = seasonal_series(0)
    y[::4] = np.nan
    errors = HoltWinters(4).fit(y).forecast_interval(2).std_error
    assert errors[0] > 3 * errors[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": None}, "period is not given"),
        ({"period": 0}, "period"),
        ({"alpha": 1.5}, "alpha"),
        ({"beta": 0.1, "trend": False}, "no trend"),
        ({"measure": "re"}, "zero at position 1"),
        ({"seasonal": "both"}, "seasonal"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(InputError, match=message):
        HoltWinters(**{"period": 4} | options).fit([4, 0, 6, 9] * 4)


@pytest.mark.parametrize("seasonal", ["additive", "multiplicative"])
def test_intervals_count_the_steps_since_the_last_value(seasonal):
    walks = np.random.default_rng(0).normal(size=(152, 200)).cumsum(axis=0)
    truth = 100 + walks + 5 * np.sin(np.arange(152) * np.pi / 6)[:, None]
    y = truth[:140].copy()
    y[120:, 1:] = np.nan
    band = HoltWinters(12, seasonal).fit(y).forecast_interval(12)
    assert ((band.lower <= truth[140:]) & (truth[140:] <= band.upper)).mean(axis=1).min() > 0.9
    for column, length in ((0, 140), (1, 120)):
        alone = HoltWinters(12, seasonal).fit(truth[:length, column])
        expected = alone.forecast_interval(152 - length).std_error[-12:]
        assert_allclose(band.std_error[:, column], expected, rtol=0.05)


def test_multiplicative_factors_stay_positive():
    wave = 1 + 0.3 * np.sin(np.arange(120) * np.pi / 6)[:, None]
    y = np.exp(np.random.default_rng(0).normal(size=(120, 300))) * wave
    model = HoltWinters(12, "multiplicative").fit(y)
    assert model.season_.min() > 0
    assert model.fitted_.min() > 0
    assert (np.abs(model.forecast(12)) < 3 * y.max(axis=0)).all()
    assert HoltWinters(12, "multiplicative").fit(wave[:, 0] * 0.8 ** np.arange(120)).level_ > 0


@pytest.mark.parametrize("noise", [0, 2, 30])
def test_single_smoothing_is_as_good_as_statsmodels(noise):
    rng = np.random.default_rng(noise)
    y = 100 + rng.normal(size=200).cumsum() + noise * rng.normal(size=200)
    assert HoltWinters(1, trend=False).fit(y).error_ <= ExponentialSmoothing(y).fit().sse / 199.9999
