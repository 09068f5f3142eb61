"""What the models promise beyond the contract that all of pyml's estimators keep."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import check_clustering

import pyml_cluster as pc
from pyml_array import InputError, load, save, set_threads, threads

X, y = make_blobs(60, 4, random_state=0)
X = np.abs(X)
KMEANS, MAP = pc.KMeans(3, standardize=True, random_state=0), pc.SelfOrganizingMap((2, 2))
MIXTURE = pc.DirichletProcessMixture(n_sweeps=5, random_state=0)
SPECTRAL, TREE = pc.SpectralClustering(3, random_state=0), pc.AgglomerativeClustering()
CHECKED = [
    (KMEANS, "cluster_centers_ cluster_weights_ labels_"),
    (MAP, "cluster_centers_ hits_ labels_"),
    (MIXTURE, "weights_ means_ covariances_ labels_"),
    (SPECTRAL, "labels_"),
    (TREE, "linkage_matrix_ labels_"),
    (pc.OPTICS(), "ordering_ predecessor_ reachability_ core_distances_ labels_"),
    (pc.NMF(2, tol=0, max_iter=5), "components_ row_labels_"),
    (pc.PCA(2), "components_ mean_ scale_ explained_variance_"),
    (pc.EigenfaceClassifier(2), "centroids_"),
    (pc.SubspaceClassifier(1), "means_ scale_"),
    (pc.KNeighborsClassifier(normalize=True), "rows_ ranges_ codes_"),
]


@pytest.mark.parametrize("model", [pc.KMeans(), MIXTURE, SPECTRAL, TREE, pc.OPTICS()], ids=repr)
def test_scikit_learns_check_of_clusterers(model):
    """check_estimator runs it only for subclasses of its own mixin."""
    check_clustering(type(model).__name__, model)


@pytest.mark.parametrize(("model", "names"), CHECKED, ids=[repr(model) for model, _ in CHECKED])
def test_saved_arrays_of_the_wrong_shape_or_with_no_numbers_are_refused(model, names):
    model = clone(model).fit(X, y)
    type(model).from_saved(model.to_saved())
    for name in names.split():
        array = getattr(model, name)
        spoilt = array - 1000 if array.dtype.kind == "i" else array * np.nan
        for wrong in spoilt, array[..., np.newaxis]:
            saved = model.to_saved()
            saved["learnt"][name] = wrong
            with pytest.raises(InputError):
                type(model).from_saved(saved)


def test_a_file_holds_no_similarities_of_pairs(tmp_path):
    save(model := clone(SPECTRAL).fit(X), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < model.affinity_matrix_.nbytes / 10
    assert_array_equal(load(tmp_path / "model").labels_, model.labels_)


def test_priors_taken_from_a_frame_are_saved(tmp_path):
    frame = pd.DataFrame(X)
    model = clone(MIXTURE).set_params(mean_prior=frame.mean(), covariance_prior=frame.cov() / 9)
    save(model.fit(frame), tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").fit(frame).labels_, model.labels_)


def test_one_job_measures_silhouettes_on_one_thread(monkeypatch):
    rows, labels = make_blobs(4000, 16, random_state=0)
    try:
        set_threads(2)
        expected = pc.silhouette_samples(rows, labels)
        monkeypatch.setattr(threads, "_pool", None)
        assert_array_equal(pc.silhouette_samples(rows, labels, n_jobs=1), expected)
    finally:
        set_threads(None)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model",
    [pc.KMeans(1), pc.KMeans(3), pc.KMeans(3, metric="manhattan"), MAP, pc.PCA(1)],
    ids=repr,
)
def test_answers_that_check_rows_afterwards_name_the_value(model, dtype, value):
    model = clone(model).fit(np.c_[X, np.zeros(len(X))])
    for count in 3, 70_000:
        rows = np.ones((count, 5), dtype)
        rows[-1, 4] = value
        for method in {"predict", "transform"} & set(dir(model)):
            with pytest.raises(InputError, match=f"row {count - 1}, column 4"):
                getattr(model, method)(rows)
