import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

from pyml_array import InputError
from pyml_cluster import SpectralClustering
from pyml_cluster._spectral.embedding import embedding
from pyml_cluster._spectral.graph import Graph

METHODS = ["kmeans", "discretize", "cluster_qr", "mcut"]
FORMS = [np.asarray, sparse.csr_array]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def eigenvalues(W, count):
    """Return the Laplacian's eigenvalues along our vectors, which must be orthonormal."""
    places = embedding(Graph(W, has_loops=True), count, np.random.default_rng(0), 1e-5)
    weighted = W.sum(axis=1)[:, np.newaxis] * places
    assert_allclose(places.T @ weighted, np.eye(count), atol=1e-7)
    return np.sum(places * (weighted - W @ places), axis=0)


@pytest.mark.parametrize("method", METHODS[:3])
@pytest.mark.parametrize("affinity", ["rbf", "laplacian", "nearest_neighbors"])
def test_agrees_with_scikit_learn(affinity, method):
    X, _ = datasets.make_blobs(500, 4, centers=4, cluster_std=2.5, random_state=0)
    options = {"affinity": affinity, "gamma": 0.1, "assign_labels": method, "random_state": 0}
    ours, theirs = (
        SpectralClustering(4, **options).fit(X),
        cluster.SpectralClustering(4, **options).fit(X),
    )
    assert_allclose(dense(ours.affinity_matrix_), dense(theirs.affinity_matrix_), atol=1e-12)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.98


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("options", [{"gamma": 60}, {"affinity": "nearest_neighbors"}])
def test_rings_far_from_zero(method, options):
    X, y = datasets.make_circles(600, noise=0.04, factor=0.4, random_state=0)
    model = SpectralClustering(2, assign_labels=method, random_state=0, **options)
    assert adjusted_rand_score(model.fit_predict(X + 1e9), y) == 1


def test_a_remote_row_joins_its_nearest_cluster():
    X, y = datasets.make_blobs(400, centers=[[0, 0], [6, 0]], cluster_std=0.7, random_state=0)
    X, y = np.vstack([X, [[-14, 0], [20, 0]]]), np.append(y, [0, 1])
    assert adjusted_rand_score(SpectralClustering(2, random_state=0).fit_predict(X), y) == 1


@pytest.mark.parametrize(
    ("form", "size"), [(np.asarray, 600), (sparse.csr_array, 400), (sparse.csr_array, 20_000)]
)
def test_a_long_cycle_has_its_known_double_eigenvalues(form, size):
    step = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    W = sparse.csr_array(step + step.T)
    expected = 1 - np.cos(2 * np.pi * np.array([0, 1, 1, 2, 2]) / size)
    assert_allclose(eigenvalues(W.toarray() if form is np.asarray else W, 5), expected, 1e-5, 1e-13)


@settings(max_examples=30)
@given(
    st.integers(8, 400),
    st.sampled_from([0.004, 0.03, 1]),
    st.integers(2, 7),
    st.sampled_from(FORMS),
)
def test_random_graphs_have_lapacks_eigenvalues(size, density, count, form):
    W = np.random.default_rng(size).random((size, size)) < density
    W = (W | W.T | np.eye(size, dtype=bool)) * 1.0
    degrees = np.diag(W.sum(axis=1))
    expected = linalg.eigvalsh(degrees - W, degrees)[:count]
    assert_allclose(eigenvalues(form(W), count), expected, atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_the_manuals_min_max_cut(shared_data, form):
    W = pd.read_csv(shared_data / "clml/spectral-matrix.csv.gz").to_numpy()
    expected = np.zeros(500)
    expected[219] = 1
    expected[[45, 50, 55, 61, 73, 74, 86, 95, 111, 146, 157, 198, 257, 294, 376]] = 2
    model = SpectralClustering(3, affinity="precomputed", assign_labels="mcut")
    with pytest.warns(UserWarning, match="1 lone row"):
        labels = model.fit_predict(form(W))
    assert adjusted_rand_score(labels, expected) == 1
    joined = np.delete(np.delete(W, 219, 0), 219, 1)
    assert_allclose(eigenvalues(form(joined), 2)[1], 0.0184768566, rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "W", [np.ones((5, 5)), linalg.block_diag(np.ones((2, 2)), np.ones((3, 3)))]
)
def test_the_min_max_cut_can_part_every_node(form, W):
    model = SpectralClustering(5, affinity="precomputed", assign_labels="mcut")
    assert sorted(model.fit_predict(form(W))) == [0, 1, 2, 3, 4]


def test_each_way_to_give_the_same_graph():
    X = np.random.default_rng(0).normal(size=(40, 3))

    def graph(data, affinity):
        return dense(SpectralClustering(2, affinity=affinity).fit(data).affinity_matrix_)

    assert_allclose(graph(X, lambda a, b: np.exp(-np.sum((a - b) ** 2))), rbf_kernel(X, gamma=1))
    assert_allclose(graph(X, "cosine"), np.maximum(1 - pairwise_distances(X, metric="cosine"), 0))
    for distances in (
        pairwise_distances(X),
        kneighbors_graph(X, 15, mode="distance", include_self=True),
    ):
        assert_allclose(
            graph(distances, "precomputed_nearest_neighbors"), graph(X, "nearest_neighbors")
        )


@pytest.mark.parametrize("method", METHODS[:3])
def test_too_many_parts_are_reported_and_none_is_split(method):
    W = linalg.block_diag(np.ones((5, 5)), np.ones((4, 4)), np.ones((2, 2)), 1)
    with pytest.warns(UserWarning, match="3 parts and 1 lone row"):
        labels = SpectralClustering(
            2, affinity="precomputed", assign_labels=method, random_state=0
        ).fit_predict(W)
    assert set(labels[:5]) == {1 - labels[5]}
    assert len(set(labels[5:9])) == len(set(labels[9:11])) == 1


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"affinity": "precomputed"}, [[1, 2], [3, 1]], "symmetric"),
        ({"affinity": "precomputed"}, sparse.csr_array([[1, 2], [0, 1]]), "rows 0 and 1"),
        ({"affinity": "precomputed"}, [[1, -2], [-2, 1]], "negative"),
        ({"affinity": "precomputed"}, np.ones((3, 2)), "square"),
        ({"affinity": "nearest"}, np.eye(3), "affinity must be one of"),
        ({"affinity": "nearest_neighbors"}, np.eye(3), "n_neighbors is 10"),
        ({}, [[0], [100], [200]], "gamma"),
        ({}, [[0]], "n_clusters is 2"),
        ({}, np.zeros((10**6, 1)), "GiB .*'nearest_neighbors'"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(InputError, match=message):
        SpectralClustering(2, **options).fit(X)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_checks_the_connections(method):
    model = SpectralClustering(3, assign_labels=method, random_state=0)
    with pytest.raises(InputError, match="no two rows have any similarity"):
        model.fit(datasets.load_wine().data * 1000)
    with pytest.warns(UserWarning, match="4 parts"):
        model.fit([[100 * (i // 2) + i % 2] for i in range(8)])


def test_every_eigen_solver_gives_the_same_labels():
    X = np.random.default_rng(0).normal(size=(300, 2))
    labels = [
        SpectralClustering(4, eigen_solver=solver, random_state=0).fit_predict(X).tolist()
        for solver in (None, "arpack", "lobpcg", "amg")
    ]
    assert labels == [labels[0]] * 4


def test_a_loaded_model_says_why_it_has_no_similarities():
    model = SpectralClustering(2, random_state=0).fit([[0], [1], [4], [5]])
    loaded = SpectralClustering.from_saved(model.to_saved())
    with pytest.raises(AttributeError, match="loaded from a model file"):
        _ = loaded.affinity_matrix_
    assert loaded.fit([[0], [1], [4]]).affinity_matrix_.shape == (3, 3)
