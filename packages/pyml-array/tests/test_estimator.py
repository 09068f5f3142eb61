import io
import pickle
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import exceptions, metrics
from sklearn.base import clone

from pyml_array import InputError, NotFittedError, progress, scores
from pyml_array.estimator import Classifier


class First(Classifier):
    def __init__(self, inner=None, *, depth=3):
        self.inner, self.depth = inner, depth

    def fit(self, X, y):
        self._learn_columns(X)
        self.classes_ = np.array(y[:1])
        return self

    def predict(self, X):
        rows, _ = self._known_columns(X).shape
        return self.classes_.repeat(rows)


def test_parameters_nest_and_clone():
    model = First().set_params(inner__depth=5, inner=First())
    assert repr(clone(model)) == "First(inner=First(depth=5))"
    assert model.get_params()["inner__depth"] == 5
    with pytest.raises(TypeError, match="Did you mean 'depth'"):
        model.set_params(dept=1)


def test_not_fitted_is_both_our_error_and_scikit_learns():
    with pytest.raises(NotFittedError) as caught:
        First().predict([[1]])
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), exceptions.NotFittedError)


def test_text_labels_are_not_scored_against_numbers():
    model = First().fit([[0]], [1])
    assert model.score([[0], [0]], [1, 2], sample_weight=[3, 1]) == 0.75
    with pytest.raises(InputError, match="text never equals a number"):
        model.score([[0]], ["1"])


@settings(max_examples=50)
@given(st.integers(2, 30), st.integers(1, 3))
def test_scores_match_scikit_learn(rows, outputs):
    rng = np.random.default_rng([rows, outputs])
    (truth, guess), weights = rng.integers(0, 2, (2, rows, outputs)), rng.random(rows)
    assert scores.accuracy(truth, guess, weights) == pytest.approx(
        metrics.accuracy_score(truth, guess, sample_weight=weights)
    )
    assert scores.r_squared(truth, guess, weights) == pytest.approx(
        metrics.r2_score(truth, guess, sample_weight=weights)
    )


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_bar_shows_only_on_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.progress(10, "training", "epoch") as advance:
        advance(1)
    assert ("training" in stream.getvalue()) == is_terminal
