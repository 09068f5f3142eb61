"""Time-series statistics, forecasting and anomaly detection."""

from pyml_ts._forecasting.backtest import Backtest, backtest
from pyml_ts._forecasting.base import Forecast, Forecaster
from pyml_ts._forecasting.holt_winters import HoltWinters
from pyml_ts._forecasting.naive import SeasonalNaive
from pyml_ts._forecasting.state_space import SeasonalModel, TrendModel
from pyml_ts._series.stamps import time_range, time_series

__all__ = [
    "Backtest",
    "Forecast",
    "Forecaster",
    "HoltWinters",
    "SeasonalModel",
    "SeasonalNaive",
    "TrendModel",
    "backtest",
    "time_range",
    "time_series",
]
