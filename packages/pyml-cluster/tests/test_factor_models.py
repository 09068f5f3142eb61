"""What PCA, its classifiers, NMF and spectral clustering must all do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster, decomposition
from sklearn.base import clone

from pyml_array import load, save, set_threads
from pyml_cluster import NMF, PCA, EigenfaceClassifier, SpectralClustering, SubspaceClassifier

pytestmark = pytest.mark.filterwarnings("ignore:.*(max_iter|not fully connected)")
MODELS = [
    PCA(5, whiten=True),
    PCA(5, svd_solver="arpack", standardize=True),
    EigenfaceClassifier(3, metric="manhattan"),
    SubspaceClassifier(2),
    NMF(6, max_iter=8, random_state=0),
    NMF(6, max_iter=8, beta_loss=1, random_state=0),
    SpectralClustering(3, gamma=0.01, random_state=0),
    SpectralClustering(3, affinity="nearest_neighbors", random_state=0),
]


def table(rows, columns):
    X = np.random.default_rng(0).poisson(1 / np.arange(1, columns + 1) ** 0.3, (rows, columns))
    X = X.astype(float)
    X.flags.writeable = False
    return X, np.arange(rows) % 3


def answers(model, X):
    method = getattr(model, "transform", None) or getattr(model, "class_distances", None)
    return method(X) if method else model.labels_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_number_of_threads_changes_nothing(model, form):
    X, y = table(900 if isinstance(model, SpectralClustering) else 3000, 250)
    results = []
    try:
        for threads in 1, 3:
            set_threads(threads)
            results.append(answers(clone(model).fit(form(X), y), form(X)))
    finally:
        set_threads(None)
    assert_array_equal(*results)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_saving_and_loading(model, tmp_path):
    X, y = table(60, 12)
    model, path = clone(model).fit(X, y), tmp_path / "model"
    save(model, path)
    assert_array_equal(answers(load(path), X), answers(model, X))


@pytest.mark.parametrize("model", [PCA(3), NMF(3, random_state=0)], ids=repr)
def test_inverse_transform_matches_the_outputs_names(model):
    X, _ = table(60, 12)
    scores = model.fit_transform(X)
    frame, expected = pd.DataFrame(scores), model.inverse_transform(scores)
    assert_allclose(model.inverse_transform(frame), expected)
    frame.columns = model.get_feature_names_out()
    assert_allclose(model.inverse_transform(frame.iloc[:, [2, 0, 1]]), expected)


@pytest.mark.parametrize(
    ("ours", "theirs", "lacking"),
    [
        (PCA, decomposition.PCA, {"power_iteration_normalizer"}),
        (NMF, decomposition.NMF, {"shuffle", "verbose"}),
        (
            SpectralClustering,
            cluster.SpectralClustering,
            {"coef0", "degree", "kernel_params", "verbose"},
        ),
    ],
)
def test_the_parameters_that_we_lack_are_refused(ours, theirs, lacking):
    assert theirs().get_params().keys() - ours().get_params().keys() == lacking
    for name in lacking:
        with pytest.raises(TypeError, match=name):
            ours(**{name: None})
