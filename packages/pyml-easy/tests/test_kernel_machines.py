"""The models "svm" and "gp", which scale the table and choose their own settings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyml_array import InputError, load, save
from pyml_easy import build


@pytest.fixture(scope="module")
def rings():
    """A target that no straight line predicts, from columns of very different sizes."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 600))
    radius = np.hypot(a, b)
    frame = pd.DataFrame({"a": 1e5 * a + 1e9, "b": 1e-4 * b, "kind": rng.choice(["x", "y"], 600)})
    return frame.assign(size=1e6 * (radius + 0.05 * noise), ring=np.where(radius > 1, "out", "in"))


@pytest.mark.parametrize(
    ("model", "target", "metric", "least"),
    [("svm", "ring", "accuracy", 0.94), ("svm", "size", "r2", 0.97), ("gp", "size", "r2", 0.98)],
)
def test_unscaled_columns_and_targets_are_learnt(rings, model, target, metric, least, tmp_path):
    frame = rings[["a", "b", "kind", target]]
    built = build(frame[:300], target, model, test=frame[300:])
    assert built.evaluation.metrics[metric] > least
    save(built, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(frame), built.predict(frame))


@pytest.mark.parametrize("model", ["svm", "gp"])
def test_noise_is_not_fitted(model):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 4)), columns=list("abcy"))
    assert build(frame[:200], "y", model, test=frame[200:]).evaluation.metrics["r2"] > -0.08


@pytest.mark.parametrize(
    ("model", "target"), [("svm", [1.5, 2.5, 7.1]), ("gp", [1.5, 2.5, 7.1]), ("svm", list("abb"))]
)
def test_three_rows_are_enough(model, target):
    frame = pd.DataFrame({"x": [1.5, 2.0, 9.0], "y": target})
    assert len(build(frame, "y", model).predict(frame)) == 3


def test_a_process_refuses_classes(rings):
    with pytest.raises(InputError, match="predicts numbers, and 'ring' holds classes"):
        build(rings, "ring", "gp")
