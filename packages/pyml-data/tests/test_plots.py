import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pyml_data as D
from pyml_array import InputError


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_confusion(ax):
    assert D.plot_confusion(["$1_$", "b", "b"], ["b", "b", "b"], normalize=True, ax=ax) is ax
    assert_array_equal(ax.images[0].get_array(), [[0, 1], [0, 1]])
    assert [text.get_text() for text in ax.texts] == ["0%", "100%"] * 2


def test_roc(ax):
    D.plot_roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], label="mine", ax=ax)
    assert_array_equal(ax.lines[1].get_data(), [[0, 0, 0.5, 0.5, 1], [0, 0.5, 0.5, 1, 1]])
    assert ax.get_legend().get_texts()[0].get_text() == "mine, AUC 0.750"


def test_learning_curve(ax):
    D.plot_learning_curve({"train": [3, 1], "test": [[3, 5], [1, 3]]}, [10, 20], ax=ax)
    assert_array_equal([line.get_ydata() for line in ax.lines], [[3, 1], [4, 2]])
    assert len(ax.collections) == 1
    with pytest.raises(InputError, match="a point for each"):
        D.plot_learning_curve([1, 2, 3], [1, 2], ax=ax)


def test_residuals(ax):
    D.plot_residuals([1, 5], [2, 3], ax=ax)
    assert_allclose(ax.collections[0].get_offsets(), [[2, -1], [3, 2]])
    D.plot_residuals(*np.random.default_rng(0).normal(size=(2, 9000)), ax=ax)
    assert ax.collections[1].get_array().sum() == 9000
