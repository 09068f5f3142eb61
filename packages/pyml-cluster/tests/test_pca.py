import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import decomposition
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

from pyml_array import InputError
from pyml_cluster import PCA, EigenfaceClassifier, SubspaceClassifier, plot_scree

ATTRIBUTES = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_"


def decaying(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, columns)) / np.sqrt(1 + rng.permutation(columns)) + 1


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("shape", "wanted", "solver"),
    [
        ((50, 4), None, "auto"),
        ((3001, 37), 0.9, "auto"),
        ((70_001, 3), 1, "auto"),
        ((700, 531), 5, "full"),
        ((540, 800), 5, "full"),
        ((60, 900), 0.5, "auto"),
        ((400, 300), 4, "arpack"),
        ((300, 400), 4, "arpack"),
    ],
)
def test_agrees_with_scikit_learn(shape, wanted, solver, whiten):
    X = decaying(*shape)
    ours = PCA(wanted, svd_solver=solver, whiten=whiten).fit(X)
    theirs = decomposition.PCA(wanted, svd_solver="full", whiten=whiten).fit(X)
    for name in *ATTRIBUTES.split(), "noise_variance_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7, err_msg=name)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-6)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-6)


@settings(max_examples=60)
@given(st.integers(2, 30), st.integers(1, 30), st.integers(0, 30), st.booleans())
def test_all_components_are_a_basis_that_rebuilds_the_rows(rows, columns, rank, is_sparse):
    rng = np.random.default_rng(rows * columns + rank)
    X = rng.integers(-2, 3, (rows, rank)) @ rng.integers(-1, 2, (rank, columns)) * 1.0
    table = sparse.csr_array(X) if is_sparse else X
    model = PCA(whiten=True).fit(table)
    values = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(model.singular_values_, values, atol=1e-9)
    assert_allclose(model.components_ @ model.components_.T, np.eye(len(values)), atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(table)), X, atol=1e-8)


@pytest.mark.parametrize("solver", ["full", "arpack"])
@pytest.mark.parametrize("shape", [(400, 200), (200, 400)])
@pytest.mark.parametrize("standardize", [False, True])
def test_sparse_input_and_columns_far_from_zero(shape, solver, standardize):
    X = np.round(1024 * decaying(*shape)) / 1024 * (decaying(*shape, seed=1) > 1)
    X[:, 0] = np.arange(len(X)) % 3
    far = X + 1e9 * (np.arange(shape[1]) == 0)
    plain = X / X.std(axis=0, ddof=1) if standardize else X
    expected = decomposition.PCA(3, svd_solver="full").fit(plain)
    for table in far, sparse.csc_matrix(far), sparse.coo_array(X):
        model = PCA(3, svd_solver=solver, standardize=standardize).fit(table)
        assert_allclose(model.explained_variance_, expected.explained_variance_, rtol=1e-10)
        assert_allclose(model.transform(table), expected.transform(plain), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "solver"), [((500, 9), "auto"), ((9, 500), "auto"), ((300, 200), "arpack")]
)
def test_a_huge_direction_does_not_hide_the_others(shape, solver):
    X, rng = decaying(*shape), np.random.default_rng(1)
    X += 1e8 * np.outer(rng.normal(size=shape[0]), rng.normal(size=shape[1]))
    values = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(PCA(4, svd_solver=solver).fit(X).singular_values_, values[:4], rtol=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1, 2e4), (1e25, 0), (1e-25, 0)])
def test_large_float32_tables(scale, offset):
    X = (decaying(60_000, 35) * scale + offset).astype(np.float32)
    expected = np.linalg.eigvalsh(np.cov(X.T.astype(float)))[::-1]
    assert_allclose(PCA().fit(X).explained_variance_, expected, rtol=1e-6)


def test_the_truncated_solver_finds_every_copy_of_a_variance():
    sizes = np.append(np.full(20, 3.0), np.linspace(2.9, 1, 380))
    X = sparse.vstack([sparse.diags_array(sizes), sparse.diags_array(-sizes)])
    assert_allclose(PCA(21).fit(X).singular_values_, np.sqrt(2) * sizes[:21])


def test_the_randomized_solver_is_as_good_as_scikit_learns():
    X = np.random.default_rng(0).normal(size=(500, 400))
    ours, theirs = (
        kind(5, svd_solver="randomized", random_state=0).fit(X) for kind in (PCA, decomposition.PCA)
    )
    exact = PCA(5).fit(X).explained_variance_.sum()
    assert theirs.explained_variance_.sum() <= ours.explained_variance_.sum() < exact


@pytest.mark.parametrize("seed", range(5))
def test_minkas_count_and_the_density(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 7)) * 0.6 ** np.arange(7) @ rng.normal(size=(7, 12))
    X += 0.5 * rng.normal(size=X.shape)
    ours, theirs = PCA("mle").fit(X), decomposition.PCA("mle").fit(X)
    assert ours.n_components_ == theirs.n_components_
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-10)
    model = PCA(3, standardize=True).fit(X)
    density = stats.multivariate_normal(model.mean_, model.get_covariance())
    assert_allclose(model.score(X), density.logpdf(X).mean())


def test_the_manuals_values(shared_data):
    X = pd.read_csv(shared_data / "clml/pos.csv.gz").iloc[:, -2:]
    model = PCA(standardize=True, ddof=0).fit(X)
    expected = [[0.1864678769, 0.5587877417], [1.9046466459, 1.0149423562]]
    assert_allclose(abs(model.transform(X)[[0, 7]]), expected)
    assert_allclose(model.explained_variance_, [1.0766620036, 0.9233379964])
    X = pd.read_csv(shared_data / "clml/syobu.csv").iloc[:, 1:]
    variances = PCA(standardize=True).fit(X).explained_variance_
    assert_allclose(variances, [2.8218755, 0.8315545, 0.3168641, 0.0297059], atol=1e-7)
    variances = PCA(ddof=0).fit(X).explained_variance_
    assert_allclose(variances, [439.7748244, 41.2194379, 14.8834784, 3.1149259])


def test_the_manuals_faces(shared_data):
    eyes = pd.read_csv(shared_data / "clml/eyes200.csv.gz")
    X, y = eyes.iloc[:, 2:].to_numpy(), eyes["personID"].to_numpy()

    def hits(model):
        return round(100 * model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]))

    assert [hits(EigenfaceClassifier(d)) for d in (1, 5, 10, 20, 30)] == [46, 79, 86, 89, 89]
    assert_allclose([hits(SubspaceClassifier(d)) for d in (3, 5)], 97, atol=1)


def test_duplicate_columns_and_an_exact_share():
    X = np.array([[1, 1, 1, 1], [1, 1, 1, -1], [-1, -1, -1, 1], [-1, -1, -1, -1]])
    assert_allclose(PCA(standardize=True).fit(X).explained_variance_, [3, 1, 0, 0], atol=1e-12)
    assert [PCA(share).fit(X).n_components_ for share in (0.75, 0.7501)] == [1, 2]


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"standardize": True}, pd.DataFrame({"a": range(30), "b": 0.1}), "'b' of X is constant"),
        ({"n_components": 3}, np.eye(2), "only 2"),
        ({"n_components": 1.0}, np.eye(2), "n_components"),
        ({"svd_solver": "quick"}, np.eye(2), "svd_solver"),
        ({}, np.array([[0, 1], [2, np.nan], [4, 5]]), "NaN .* row 1, column 1"),
        ({}, np.array([[0, 1e200], [2, 0], [4, 5]]), "column 1 of X is too large"),
        ({}, [[1, 2]], "1 sample"),
        ({}, sparse.eye_array(10**6), "GiB .* Set n_components"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(InputError, match=message):
        PCA(**options).fit(X)


def test_frames_in_and_out():
    frame = pd.DataFrame(decaying(6, 3), list("uvwxyz"), list("abc"))
    model = PCA(2).fit(frame)
    scores = model.transform(frame)
    assert_array_equal(model.transform(frame[["c", "a", "b"]].assign(note="x")), scores)
    piped = make_pipeline(PCA(2)).set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(piped, pd.DataFrame(scores, frame.index, ["pca0", "pca1"]))


@pytest.mark.parametrize("whiten", [False, True])
def test_eigenfaces_are_nearest_centroids_on_components(whiten):
    X, y = decaying(200, 12), np.arange(200) % 5
    peer = make_pipeline(decomposition.PCA(4, whiten=whiten), NearestCentroid()).fit(X, y)
    assert_array_equal(EigenfaceClassifier(4, whiten=whiten).fit(X, y).predict(X), peer.predict(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_subspace_distances_are_reconstruction_errors(form):
    X, y = decaying(91, 8), np.append(np.arange(90) % 3, 3)
    model = SubspaceClassifier(2, standardize=True).fit(form(X), y)
    distances, X = model.class_distances(form(X)), X / X.std(axis=0)
    for label in range(3):
        pca = decomposition.PCA(2).fit(X[y == label])
        errors = np.linalg.norm(X - pca.inverse_transform(pca.transform(X)), axis=1)
        assert_allclose(distances[:, label], errors)
    assert_allclose(distances[:, 3], np.linalg.norm(X - X[-1], axis=1), atol=1e-12)
    with pytest.raises(InputError, match="below n_features=8"):
        SubspaceClassifier(8).fit(X, y)


def test_the_scree_plot_shows_shares_and_their_sum():
    from matplotlib.figure import Figure

    model, ax = PCA().fit(decaying(30, 4)), Figure().subplots()
    assert plot_scree(model, ax=ax) is ax
    assert_allclose([bar.get_height() for bar in ax.patches], model.explained_variance_ratio_)
    assert_allclose(ax.lines[0].get_ydata()[-1], 1)


def with_a_huge_column(shape, scale):
    rng = np.random.default_rng(0)
    B, huge = rng.normal(size=shape), rng.random(shape[0])
    B *= abs(B) > 1
    known = np.column_stack([np.ones(len(B)), huge])
    rest = B - known @ np.linalg.lstsq(known, B)[0]
    variances = np.linalg.svd(rest, compute_uv=False) ** 2 / (len(B) - 1)
    return np.insert(B, 7, scale * huge, axis=1), variances


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["full", "arpack"])
@pytest.mark.parametrize("shape", [(300, 150), (150, 300)])
@pytest.mark.parametrize(("scale", "count"), [(1e9, 1), (1e9, 3), (1e11, 1), (1e11, 3)])
def test_scores_and_noise_beside_a_huge_column(form, solver, shape, scale, count):
    X, variances = with_a_huge_column(shape, scale)
    model = PCA(count, svd_solver=solver)
    scores = model.fit_transform(form(X))
    assert_allclose(scores.var(axis=0, ddof=1)[1:], variances[: count - 1], rtol=1e-6)
    noise = variances[count - 1 :].sum() / (min(X.shape) - count)
    assert_allclose(model.noise_variance_, noise, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f4", 300), ("f8", 1e7)])
def test_faint_noise_is_counted_and_measured(dtype, scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120_000, 3)) @ rng.normal(size=(3, 20)) * scale
    X = (X + 0.01 * rng.normal(size=X.shape)).astype(dtype)
    values = np.linalg.svd(X - X.mean(axis=0, dtype=float), compute_uv=False)
    for wanted in 3, "mle":
        model = PCA(wanted).fit(X)
        assert model.n_components_ == 3
        assert_allclose(model.noise_variance_, np.mean(values[3:] ** 2) / (len(X) - 1), rtol=1e-6)


def test_minkas_count_beside_a_huge_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 12)) + 0.1 * rng.normal(size=(500, 12))
    assert PCA("mle").fit(np.column_stack([X, 1e9 * rng.random(500)])).n_components_ == 4


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e4), ("f8", 1e9), ("f4", 0), ("f4", 1e3)])
def test_the_inputs_rounding_is_not_variance(dtype, offset, form, standardize):
    B = (np.random.default_rng(0).normal(size=(200, 3)) + offset).astype(dtype)
    X = form(np.column_stack([B, B.sum(axis=1), B[:, 0] + B[:, 1]]))
    model = PCA(whiten=True, standardize=standardize).fit(X)
    assert_allclose(model.transform(X).std(axis=0, ddof=1), [1, 1, 1, 0, 0], atol=1e-6)
    assert PCA("mle", standardize=standardize).fit(X).n_components_ == 3
    for count in 3, 4, 5:
        with pytest.raises(InputError, match="no density"):
            PCA(count, standardize=standardize).fit(X).score(X)


def test_a_subspace_takes_no_direction_from_rounding():
    X = np.outer(np.random.default_rng(0).normal(size=40), [1, 2, 3]) + 1e9
    model = SubspaceClassifier(2).fit(X, np.arange(40) % 2)
    assert [len(axes) for axes in model.components_] == [1, 1]
