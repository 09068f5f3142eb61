"""Recurrent neural networks: any graph of lumps with lags, cells, and estimators for sequences."""

from pyml_rnn import steps
from pyml_rnn._cells import GRU, LSTM, PlainCell
from pyml_rnn._estimators import RNNClassifier, RNNRegressor
from pyml_rnn._lag import lag
from pyml_rnn._rnn import RNN
from pyml_rnn._stream import Stream

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "PlainCell",
    "RNNClassifier",
    "RNNRegressor",
    "Stream",
    "lag",
    "steps",
]
