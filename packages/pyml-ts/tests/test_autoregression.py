import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from statsmodels.regression.linear_model import burg, yule_walker
from statsmodels.tsa.statespace.sarimax import SARIMAX

from pyml_array import InputError, load, save
from pyml_ts import AutoRegression, backtest, parcor_filter

COEF = [0.6, -0.3, 0.2]


def simulated(*shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return 10 + lfilter([1], [1, *np.negative(COEF)], noise, axis=0)


def test_reference_values(shared_data):
    gas = pd.read_csv(shared_data / "clml/UKgas.csv")["UKgas"].to_numpy()
    model = AutoRegression().fit(gas)
    coef = [0.1743891337, -0.2096626335, 0.4592025051, 1.0144694385, 0.2871426376]
    coef += [-0.0927350542, -0.1308757474, -0.3446739854, -0.1765456124]
    assert_allclose(model.coef_, coef, atol=1e-10)
    assert_allclose([model.sigma2_, model.aic_], [1231.505368951, 1095.0179215])
    band = model.forecast_interval(12)
    assert_allclose(band.mean[[0, 1, 11]], [1158.968335, 674.082541, 864.145487])
    assert_allclose(band.std_error[[0, 1, 11]], [35.092811, 35.622428, 86.757902])
    for rows, expected in {80: [-0.0317192329, 890.348034], 81: [0.0385501809, 741.562636]}.items():
        model = AutoRegression().fit(gas[:rows])
        assert_allclose([model.order_, model.coef_[0], model.sigma2_], [9, *expected])
    model = AutoRegression(method="yule-walker").fit(gas)
    found = [model.order_, *model.coef_[[0, 5]], model.sigma2_]
    assert_allclose(found, [6, 0.5283542812, -0.2709346583, 8496.197975])


def test_parcor_reference_values(shared_data):
    traffic = pd.read_csv(shared_data / "clml/mawi-traffic.csv").iloc[:, 1:]
    picture = parcor_filter(traffic)
    assert picture.shape == (35, 74)
    assert_allclose(picture.iloc[:3, 0], [0.3162113153, 0.8438345044, 0.8254382934])
    assert picture.stack().between(0, 1).all()


def test_parcor_blocks_dates_and_forecast():
    y = pd.Series(simulated(205), pd.date_range("2024-01-01", periods=205, freq="h"))
    y.iloc[:20] = 0.1
    sizes = parcor_filter(y, block=20, order=2, steps=3)
    assert sizes.index.equals(pd.date_range("2024-01-01", periods=13, freq="20h"))
    assert_allclose(sizes.iloc[:2], [0, abs(burg(y.to_numpy()[20:40], 2)[0][1])])
    assert_allclose(sizes.iloc[10:], AutoRegression().fit(sizes.to_numpy()[:10]).forecast(3))


@pytest.mark.parametrize("demean", [True, False])
@pytest.mark.parametrize(("length", "order"), [(12, 1), (203, 7), (5000, 40)])
def test_matches_statsmodels(length, order, demean):
    y = simulated(length)
    ours = AutoRegression(order, demean=demean).fit(y)
    assert_allclose(ours.coef_, burg(y, order, demean)[0], atol=1e-9)
    ours = AutoRegression(order, "yule-walker", demean=demean).fit(y)
    coef, sigma = yule_walker(y, order, "mle", demean=demean)[:2]
    assert_allclose(ours.coef_, coef, atol=1e-9)
    assert ours.sigma2_ == pytest.approx(sigma**2 * length / (length - order - 1))


@pytest.mark.parametrize("gaps", [[], [-1], [-9, -7, -6, -3, -2]])
def test_forecast_matches_a_kalman_filter(gaps):
    y = simulated(300)
    y[gaps] = np.nan
    model = AutoRegression(4).fit(y)
    peer = SARIMAX(y - model.mean_, order=(4, 0, 0)).filter([*model.coef_, model.sigma2_])
    band, expected = model.forecast_interval(6), peer.get_forecast(6)
    assert_allclose(band.mean, model.mean_ + expected.predicted_mean)
    assert_allclose(band.std_error, expected.se_mean)
    assert np.isnan(model.fitted_[:4]).all()
    assert_allclose(model.fitted_[4:290], model.mean_ + peer.fittedvalues[4:290])


def test_burg_allows_for_gaps():
    y = simulated(20_000)
    y[np.random.default_rng(1).random(len(y)) < 0.2] = np.nan
    model = AutoRegression().fit(y)
    assert model.order_ < 8
    assert_allclose([*model.coef_[:3], model.sigma2_], [*COEF, 1], atol=0.05)
    with pytest.raises(InputError, match="method='burg'"):
        AutoRegression(method="yule-walker").fit(y)
    with pytest.raises(InputError, match="too many gaps for order 60"):
        AutoRegression(60).fit(y)


@pytest.mark.parametrize("method", ["burg", "yule-walker"])
def test_many_series_equal_each_alone(method):
    series = [simulated(length, seed=length) for length in (6, 31, 150, 90_000)]
    together = AutoRegression(method=method).fit(series).forecast_interval(5)
    for column, y in enumerate(series):
        alone = AutoRegression(method=method).fit(y).forecast_interval(5)
        assert_allclose(np.array(together)[..., column], alone)


@pytest.mark.parametrize("method", ["burg", "yule-walker"])
def test_intervals_cover(method):
    result = backtest(AutoRegression(method=method), simulated(300, 3000), 6, origins=1)
    coverage = result.coverage.mean(axis=1)
    assert coverage.min() > 0.93
    assert coverage.max() < 0.97


@pytest.mark.parametrize("method", ["burg", "yule-walker"])
def test_constant_exact_and_far_series(method):
    band = AutoRegression(method=method).fit([0.1] * 30).forecast_interval(2)
    assert_array_equal(band[:3], 0.1)
    assert_array_equal(AutoRegression(3, method).fit([0.1] * 30).coef_, 0)
    assert_allclose(AutoRegression(method=method).fit([1, 3] * 200).forecast(2), [1, 3], atol=0.02)
    y = np.rint(100 * simulated(200))
    plain = AutoRegression(method=method).fit(y)
    for changed in (y + 1e9, y * 1e-9):
        assert_allclose(AutoRegression(method=method).fit(changed).coef_, plain.coef_, atol=1e-12)


@pytest.mark.parametrize("order", [0, 3])
def test_save_load_and_dates(order, tmp_path):
    frame = pd.DataFrame(simulated(60, 2), pd.date_range("2020-01-01", periods=60, freq="MS"))
    frame.iloc[-2, 0] = np.nan
    for y in (frame, frame[1]):
        model = AutoRegression(order).fit(y)
        assert model.forecast(1).index[0] == pd.Timestamp("2025-01-01")
        save(model, tmp_path / "ar")
        for copy in (load(tmp_path / "ar"), pickle.loads(pickle.dumps(model))):
            assert copy.forecast_interval(3).upper.equals(model.forecast_interval(3).upper)
    model.latest_ = np.zeros(7)
    save(model, tmp_path / "ar")
    with pytest.raises(InputError, match="latest_"):
        load(tmp_path / "ar")


def test_failed_fit_changes_nothing():
    model = AutoRegression(3).fit(simulated(50))
    before = model.forecast(2)
    for y, message in (([1, 2, 3, 4], "too short"), (1e200 * simulated(50), "too large")):
        with pytest.raises(InputError, match=message):
            model.fit(y)
    assert_array_equal(model.forecast(2), before)
