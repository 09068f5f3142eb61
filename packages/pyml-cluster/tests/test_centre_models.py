"""What k-means, maps and mixtures promise as estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs

from pyml_array import load, save, set_threads
from pyml_cluster import DirichletProcessMixture, KMeans, SelfOrganizingMap, silhouette_samples

X = make_blobs(12_000, 6, centers=5, cluster_std=3, random_state=0)[0]
MODELS = [
    KMeans(20, random_state=0),
    KMeans(4, metric="manhattan", standardize=True, random_state=0),
    KMeans(4, metric="cosine", init="random", n_init=2, random_state=0),
    SelfOrganizingMap(random_state=0),
    DirichletProcessMixture(n_sweeps=3, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_survives_files_and_matches_columns_by_name(model, tmp_path):
    frame = pd.DataFrame(X[:500], columns=list("abcdef"))
    model = clone(model).fit(frame)
    save(model, tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(frame.iloc[:, ::-1]), model.labels_)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_threads_change_no_bit_and_nothing_changes_the_input(model):
    outcomes, rows = [], X.copy()
    try:
        for threads in 1, 3:
            set_threads(threads)
            fitted = clone(model).fit(rows)
            widths = silhouette_samples(rows[:3000], fitted.labels_[:3000])
            outcomes.append(np.r_[fitted.labels_, fitted.score(rows), widths])
    finally:
        set_threads(None)
    assert_array_equal(*outcomes)
    assert_array_equal(rows, X)


@pytest.mark.parametrize("model", [KMeans(4), SelfOrganizingMap((2, 2), n_epochs=1)])
def test_a_frame_of_first_centres_is_matched_by_name_and_saved(model, tmp_path):
    frame = pd.DataFrame(X[:300], columns=list("abcdef"))
    expected = clone(model).set_params(init=X[:4]).fit(frame).cluster_centers_
    model = clone(model).set_params(init=frame.iloc[:4, ::-1]).fit(frame)
    assert_array_equal(model.cluster_centers_, expected)
    save(model, tmp_path / "model.pyml")
    assert_array_equal(load(tmp_path / "model.pyml").fit(frame).cluster_centers_, expected)


@pytest.mark.parametrize("model", [KMeans(4), SelfOrganizingMap((2, 2))])
def test_tiny_rows_can_be_measured_against_ordinary_centres(model):
    model = clone(model).fit(X[:300])
    assert_array_equal(model.transform(X[:3] * 1e-170), model.transform(X[:3] * 0))
