"""Time-series statistics, forecasting and anomaly detection."""

from pyml_array.forecasts import Forecast
from pyml_ts._autoregression.model import AutoRegression
from pyml_ts._autoregression.parcor import parcor_filter
from pyml_ts._autoregression.plots import plot_parcor
from pyml_ts._detectors.base import Detector
from pyml_ts._detectors.changefinder import ChangeFinder
from pyml_ts._detectors.changes import ChangePoint, change_points
from pyml_ts._detectors.direction import DirectionDetector
from pyml_ts._detectors.eec import EECDetector
from pyml_ts._detectors.periodic import PeriodicDetector
from pyml_ts._detectors.plots import plot_scores
from pyml_ts._detectors.snn import SNNDetector
from pyml_ts._forecasting.backtest import Backtest, backtest
from pyml_ts._forecasting.base import Forecaster
from pyml_ts._forecasting.holt_winters import HoltWinters
from pyml_ts._forecasting.naive import SeasonalNaive
from pyml_ts._forecasting.period import find_period
from pyml_ts._forecasting.plots import plot_decomposition, plot_forecast
from pyml_ts._forecasting.structural import SeasonalModel, TrendModel
from pyml_ts._series.stamps import calendar_periods, evenly_spaced, time_range, time_series
from pyml_ts._statistics.averages import moving_average
from pyml_ts._statistics.correlation import acf, ccf, lagged_correlation, lagged_covariance, pacf
from pyml_ts._statistics.plots import plot_acf, plot_ccf, plot_periodogram
from pyml_ts._statistics.spectrum import Periodogram, periodogram
from pyml_ts._statistics.transforms import difference, log_transform, logit, ratio

__all__ = [
    "AutoRegression",
    "Backtest",
    "ChangeFinder",
    "ChangePoint",
    "Detector",
    "DirectionDetector",
    "EECDetector",
    "Forecast",
    "Forecaster",
    "HoltWinters",
    "PeriodicDetector",
    "Periodogram",
    "SNNDetector",
    "SeasonalModel",
    "SeasonalNaive",
    "TrendModel",
    "acf",
    "backtest",
    "calendar_periods",
    "ccf",
    "change_points",
    "difference",
    "evenly_spaced",
    "find_period",
    "lagged_correlation",
    "lagged_covariance",
    "log_transform",
    "logit",
    "moving_average",
    "pacf",
    "parcor_filter",
    "periodogram",
    "plot_acf",
    "plot_ccf",
    "plot_decomposition",
    "plot_forecast",
    "plot_parcor",
    "plot_periodogram",
    "plot_scores",
    "ratio",
    "time_range",
    "time_series",
]
