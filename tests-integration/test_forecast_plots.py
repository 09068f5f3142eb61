import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pyml


@pytest.mark.parametrize("dated", [False, True])
def test_a_reservoirs_forecast_is_drawn_after_its_series(dated):
    y = np.sin(np.arange(200) / 4)
    if dated:
        y = pd.Series(y, pd.date_range("2020-01-01", periods=200))
    model = pyml.ReservoirForecaster(30, random_state=0).fit(y)
    past, future = pyml.plot_forecast(model, y, 5, ax=Figure().subplots()).lines
    assert future.get_xdata()[0] > past.get_xdata()[-1]
    assert_allclose(future.get_ydata(), model.forecast(5))


def test_a_reservoirs_forecast_is_drawn_where_it_stands():
    y = pd.Series(np.sin(np.arange(200) / 4), pd.date_range("2020-01-01", periods=200))
    model = pyml.ReservoirForecaster(30, random_state=0).fit(y[:150]).update(y[150:180])
    for observed in y, y.to_numpy():
        past, future = pyml.plot_forecast(model, observed, 5, ax=Figure().subplots()).lines
        assert (future.get_xdata() == past.get_xdata()[180:185]).all()
