import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster as theirs
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from pyml_array import InputError, load, save
from pyml_cluster import OPTICS, plot_reachability


def test_the_manuals_example(shared_data):
    flowers = pd.read_csv(shared_data / "clml/syobu.csv").iloc[:, 1:]
    options = {"max_eps": 10, "metric": "manhattan", "cluster_method": "dbscan"}
    model = OPTICS(min_samples=3, **options).fit(flowers)
    assert np.bincount(model.labels_ + 1).tolist() == [6, 48, 96]
    assert np.flatnonzero(model.labels_ < 0).tolist() == [5, 16, 106, 109, 117, 131]
    assert model.core_distances_[[0, 4, 37, 40]].tolist() == [2, 2, 4, 3]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(
    rows=st.integers(10, 150),
    spread=st.sampled_from([1, 4, 100]),
    options=st.fixed_dictionaries(
        {
            "min_samples": st.sampled_from([2, 3, 7, 0.1]),
            "max_eps": st.sampled_from([np.inf, 3, 60]),
            "xi": st.sampled_from([0.01, 0.05, 0.3]),
            "predecessor_correction": st.booleans(),
            "min_cluster_size": st.sampled_from([None, 2, 0.2]),
        }
    ),
)
def test_all_results_match_scikit_learn_also_with_ties(rows, spread, options):
    X = (make_blobs(rows, random_state=rows)[0] * spread).round()
    ours, peer = (kind(p=1, **options).fit(X) for kind in (OPTICS, theirs.OPTICS))
    for name in "ordering_", "reachability_", "core_distances_", "predecessor_", "labels_":
        assert_array_equal(getattr(ours, name), getattr(peer, name))
    assert_array_equal(ours.cluster_hierarchy_, peer.cluster_hierarchy_.reshape(-1, 2))


@pytest.mark.parametrize("form", ["euclidean", "precomputed", "function"])
def test_each_form_of_distance_matches_scikit_learn(form):
    X = 1.7e9 + (make_blobs(150, 3, random_state=0)[0] * 50).round()
    matrix, options = cdist(X, X), {"max_eps": 70, "cluster_method": "dbscan", "eps": 45}
    peer = theirs.OPTICS(metric="precomputed", **options).fit(matrix)
    metric = (lambda a, b: np.linalg.norm(a - b)) if form == "function" else form
    ours = OPTICS(metric=metric, **options).fit(matrix if form == "precomputed" else X)
    assert_array_equal(ours.ordering_, peer.ordering_)
    assert_allclose(ours.reachability_, peer.reachability_)
    assert_array_equal(ours.labels_, peer.labels_)


def test_a_neighbor_at_exactly_max_eps_counts():
    X, distance = [[0, 0, 0], [1, 1, 1]], np.sqrt(3)
    assert distance**2 < 3
    assert OPTICS(min_samples=2, max_eps=distance).fit(X).reachability_[1] == distance
    with pytest.warns(UserWarning, match="all are noise"):
        assert OPTICS(min_samples=2, max_eps=np.nextafter(distance, 0)).fit_predict(X).max() == -1


def test_planted_shapes_are_recovered_by_a_loaded_model_too(tmp_path):
    X, planted = make_moons(600, noise=0.04, random_state=0)
    model = OPTICS(cluster_method="dbscan", eps=0.1, normalize=True).fit(X * [1000, 1])
    save(model, tmp_path / "model")
    assert adjusted_rand_score(model.labels_, planted) == 1
    assert_array_equal(load(tmp_path / "model").labels_at(0.1), model.labels_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_samples": 7}, "min_samples is 7"),
        ({"min_samples": 1}, "min_samples"),
        ({"min_samples": 2.5}, "as a share"),
        ({"cluster_method": "dbscan", "eps": 2, "max_eps": 1}, "at most max_eps"),
        ({"metric": "precomputed"}, "square"),
        ({"metric": "mahalanobis"}, "VI"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        OPTICS(**options).fit(np.eye(6, 2))


def test_the_plot_has_a_colour_for_each_cluster_and_for_noise():
    model = OPTICS(min_samples=2).fit([[0], [1], [5], [8], [9]])
    ax = plot_reachability(model, eps=1.5, ax=Figure().subplots())
    tops = [area.get_paths()[0].vertices[:, 1].max() for area in ax.collections]
    assert tops == pytest.approx([4, ax.get_ylim()[1], 3])
    assert ax.lines[0].get_ydata()[0] == 1.5
