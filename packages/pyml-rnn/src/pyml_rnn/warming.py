"""Runs that compile the usual recurrent networks. `pyml warm` calls them."""

from typing import Any

import numpy as np

from pyml_bp import lumps
from pyml_rnn import LSTM, RNN, RNNClassifier, RNNRegressor, steps

_GROUPS = np.arange(32) % 3


def _sequences(length: int = 4) -> Any:
    return np.random.default_rng(0).normal(size=(len(_GROUPS), length, 2))


def _estimators(X: Any, **settings: Any) -> None:
    for y in _GROUPS > 0, _GROUPS:
        classifier = RNNClassifier(max_iter=1, **settings).fit(X, y)
        classifier.predict(X)
        classifier.predict_proba(X)
    RNNRegressor(max_iter=1, **settings).fit(X, _GROUPS).predict(X)


def lstm() -> None:
    X = _sequences()
    _estimators(X, hidden_size=4)
    _estimators(X.astype(np.float32), hidden_size=4, early_stopping=True)
    _estimators(_sequences(20))  # in stripes


def gru() -> None:
    _estimators(_sequences(), cell="gru", hidden_size=4)


def layers() -> None:
    for is_two_way in False, True:
        model = RNNClassifier(hidden_size=4, num_layers=2, bidirectional=is_two_way, max_iter=1)
        model.fit(_sequences(), _GROUPS).predict(_sequences())


def step_by_step() -> None:
    X = _sequences()
    for truncate in None, 2:
        model = RNNRegressor(hidden_size=4, per_step=True, truncate=truncate, max_iter=1)
        model.fit(X, X[..., 0]).predict(X)
    RNN(lumps.Dense(LSTM(steps.Input(2), 4), 1)).stream().step(X[0, 0])


JOBS = lstm, gru, layers, step_by_step
