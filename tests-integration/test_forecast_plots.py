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
