from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from scipy.cluster import hierarchy
from sklearn import decomposition
from sklearn.metrics import adjusted_rand_score

from pyml_array import ConvergenceWarning, InputError
from pyml_cluster import NMF, Corpus, nmf_search, rho_k, sparseness
from pyml_cluster._nmf.sparseness import nearest_direction

pytestmark = pytest.mark.filterwarnings("ignore:.*(max_iter|Maximum number of iterations)")
KL = "kullback-leibler"
FORMS = [np.asarray, sparse.csr_array]


def counts(rows=90, columns=70, rank=4, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.poisson(rng.gamma(0.5, size=(rows, rank)) @ rng.gamma(0.5, size=(rank, columns))) * 1.0
    )


def start(X, rank):
    rng = np.random.default_rng(1)
    return {"W": rng.random((len(X), rank)), "H": rng.random((rank, X.shape[1]))}


def blocks():
    rows, columns = np.arange(45) % 3, np.arange(30) % 3
    return (
        np.random.default_rng(0).poisson(0.2 + 5 * (rows[:, np.newaxis] == columns)),
        rows,
        columns,
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loss", ["frobenius", KL])
@pytest.mark.parametrize(("rank", "alpha"), [(3, 0), (35, 0.002)])
def test_multiplicative_updates_follow_scikit_learns(form, loss, rank, alpha):
    X = counts()
    options = {"init": "custom", "solver": "mu", "beta_loss": loss, "tol": 0, "max_iter": 15}
    options |= {"alpha_W": alpha, "alpha_H": 2 * alpha, "l1_ratio": 0.3}
    ours, theirs = NMF(rank, **options), decomposition.NMF(rank, **options)
    W = ours.fit_transform(form(X), **start(X, rank))
    assert_allclose(W, theirs.fit_transform(X, **start(X, rank)), atol=1e-6)
    assert_allclose(ours.components_, theirs.components_, atol=1e-6)
    assert_allclose(ours.reconstruction_err_, theirs.reconstruction_err_, rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"solver": "mu", "beta_loss": KL}, {"init": "random"}])
def test_large_fits_are_as_good_as_scikit_learns(form, options):
    X = counts(700, 210, rank=5)
    model = NMF(5, random_state=0, **options)
    product = model.fit_transform(form(X)) @ model.components_
    cost = (
        2 * special.kl_div(X, product).sum() if "solver" in options else np.sum((X - product) ** 2)
    )
    assert_allclose(model.reconstruction_err_, np.sqrt(cost), rtol=1e-9)
    peer = decomposition.NMF(5, random_state=0, **options).fit(X)
    assert model.reconstruction_err_ < 1.0005 * peer.reconstruction_err_


@settings(max_examples=40)
@given(st.integers(1, 80), st.integers(1, 80), st.integers(1, 9), st.sampled_from([0, 0.01]))
def test_descent_ends_where_no_entry_can_improve(rows, columns, rank, alpha):
    X = counts(rows, columns, seed=rank)
    model = NMF(rank, alpha_W=alpha, l1_ratio=0.5, tol=1e-7, max_iter=3000, random_state=0)
    W, H = model.fit_transform(X), model.components_
    for factor, slope, size in (W, (W @ H - X) @ H.T, columns), (H, W.T @ (W @ H - X), rows):
        slope = slope + size * alpha / 2 * (1 + factor)
        assert factor.min() >= 0
        assert abs(np.minimum(factor, slope)).max() < 1e-3 * (1 + X.max())


@pytest.mark.parametrize("options", [{"solver": "mu"}, {"beta_loss": KL}, {"sparseness_H": 0.6}])
def test_the_cost_never_rises(options):
    models = (NMF(4, max_iter=n, tol=0, random_state=0, **options) for n in range(1, 14))
    assert np.all(np.diff([model.fit(counts()).reconstruction_err_ for model in models]) < 0)


@pytest.mark.parametrize("form", FORMS)
def test_transform_solves_non_negative_least_squares(form):
    model, X = NMF(5, random_state=0).fit(counts()), counts(seed=1)
    expected = [optimize.nnls(model.components_.T, row)[0] for row in X]
    assert_allclose(model.transform(form(X)), expected, atol=1e-8)


def test_transform_minimises_the_divergence():
    X = counts()
    model = NMF(4, beta_loss=KL, random_state=0, tol=1e-7, max_iter=2000)
    W = model.fit_transform(X)
    again, fitted = (special.kl_div(X, V @ model.components_) for V in (model.transform(X), W))
    assert np.all(again.sum(axis=1) < 1.001 * fitted.sum(axis=1))


@pytest.mark.parametrize("scale", [1e-100, 1e9, 1e100])
@pytest.mark.parametrize("loss", ["frobenius", KL])
def test_the_scale_of_the_data_hardly_matters(scale, loss):
    X = counts(400, 200)
    plain, scaled = (
        NMF(4, beta_loss=loss, random_state=0).fit(X * s).reconstruction_err_ for s in (1, scale)
    )
    assert_allclose(scaled / scale ** (0.5 if loss == KL else 1), plain, rtol=2e-3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "options", [{}, {"solver": "mu"}, {"beta_loss": KL}, {"sparseness_W": 0.5}]
)
def test_a_matrix_of_zeros(form, options):
    model, X = NMF(2, **options), form(np.zeros((4, 3)))
    assert_allclose(model.fit_transform(X) @ model.components_, 0, atol=1e-12)
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.parametrize("offset", [1e9, 1e9 * (np.arange(100) == 0)])
def test_values_near_a_billion_leave_only_the_noise(offset):
    noise = np.random.default_rng(0).random((1000, 100))
    model = NMF(3, random_state=0).fit(noise + offset)
    assert model.reconstruction_err_ < 1.05 * np.linalg.norm(noise - 0.5)


def test_the_manuals_matrix_reaches_the_bound():
    X = [[5, 33, 13, 29], [55, 84, 74, 96], [11, 69, 92, 48], [15, 86, 36, 89]]
    for solver in "cd", "mu":
        model = NMF(3, init="random", solver=solver, max_iter=5000, tol=0, random_state=0).fit(X)
        assert_allclose(model.reconstruction_err_, 2.8921, atol=1e-3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("left", "right"), [(0.7, None), (None, 0.3), (0.5, 0.8), (0, 1)])
def test_sparseness_holds(form, left, right):
    model = NMF(3, sparseness_W=left, sparseness_H=right, random_state=0)
    W = model.fit_transform(form(counts()))
    for factor, level in (W.T, left), (model.components_, right):
        assert factor.min() >= 0
        if level is not None:
            assert_allclose(sparseness(factor), level, atol=1e-6)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_sparseness_by_its_definition(scale):
    X = np.random.default_rng(0).normal(size=(4, 9, 3))
    expected = (3 - np.abs(X).sum(axis=1) / np.linalg.norm(X, axis=1)) / 2
    assert_allclose(sparseness(scale * X, axis=1), expected)
    extremes = sparseness(scale * np.array([[0.1] * 3, [0, -0.3, 0], [0, 0, 0]]))
    assert_allclose(extremes, [0, 1, np.nan], atol=1e-15)


def test_planted_sparse_factors_are_recovered():
    H = np.kron(np.eye(3), [1, 2, 3, 4.0])
    X = np.random.default_rng(0).random((60, 3)) @ H
    model = NMF(3, sparseness_H=sparseness(H[0]), tol=1e-9, random_state=0).fit(X)
    assert model.reconstruction_err_ < 1e-4


@settings(max_examples=200)
@given(st.lists(st.integers(-3, 3), min_size=2, max_size=12), st.floats(0, 1))
def test_no_vector_of_that_sparseness_agrees_better(target, level):
    target, rng = np.array(target, float), np.random.default_rng(0)
    best = nearest_direction(target, level)
    assert best.min() >= 0
    assert_allclose([sparseness(best), np.linalg.norm(best)], [level, 1], atol=1e-6)
    for _ in range(10):
        rival = nearest_direction(target + rng.normal(size=len(target)), level)
        assert rival @ target <= best @ target + 1e-6


@dataclass
class Elastic:
    strength: float
    on: str | None = None

    def score(self, matrix):
        return np.sum(abs(matrix) + matrix**2 / 2) / 2

    def compute(self, matrix):
        return (np.sign(matrix) + matrix) / 2


@pytest.mark.parametrize("options", [{}, {"solver": "mu"}, {"beta_loss": KL}])
@pytest.mark.parametrize("strength", [0.01, 0.3])
def test_mixins_reach_the_same_cost_as_built_in_penalties(options, strength):
    X, term, costs = counts(), Elastic(strength), []
    for penalties in (
        {"alpha_W": strength, "l1_ratio": 0.5},
        {"mixins": [term, Elastic(strength, "W")]},
    ):
        model = NMF(3, tol=1e-7, max_iter=600, random_state=0, **options, **penalties)
        W = model.fit_transform(X)
        added = len(X) * term.score(model.components_) + X.shape[1] * term.score(W)
        costs.append(model.reconstruction_err_**2 / 2 + strength * added)
    assert_allclose(costs[1], costs[0], rtol=2e-3)


@pytest.mark.parametrize("loss", ["frobenius", KL])
@pytest.mark.parametrize("name", ["L1", "L2", "CosineSim", "Perplexity", "Top"])
def test_each_mixin_lowers_its_score(loss, name):
    options = {"keep": 5} if name == "Top" else {}
    mixin = getattr(pytest.importorskip("pyml_opt"), name)(2 if len(name) > 3 else 0.05, **options)
    plain, pulled = (
        NMF(4, beta_loss=loss, mixins=m, random_state=0).fit(counts()) for m in (None, [mixin])
    )
    assert mixin.score(pulled.components_) < 0.97 * mixin.score(plain.components_)
    assert pulled.reconstruction_err_ < 1.5 * plain.reconstruction_err_


@pytest.mark.parametrize("loss", ["frobenius", KL])
def test_planted_clusters_of_rows_and_columns(loss):
    X, rows, columns = blocks()
    frame = pd.DataFrame(X).rename(index="r{}".format, columns="c{}".format)
    model = NMF(3, beta_loss=loss, random_state=0)
    assert adjusted_rand_score(model.fit_predict(frame), rows) == 1
    assert adjusted_rand_score(model.column_labels_, columns) == 1
    assert np.array_equal(model.predict(frame.iloc[:, ::-1]), model.row_labels_)
    for top, best, weights in zip(
        model.top_features(4), model.top_rows(frame), model.components_, strict=True
    ):
        assert [weight for _, weight in top] == sorted(weights)[:-5:-1]
        assert len({int(name[1:]) % 3 for name, _ in top + best}) == 1


def test_rho_k_peaks_at_the_planted_count():
    for of in "rows", "columns":
        few, right, many = (
            rho_k(blocks()[0], k, of=of, repeats=12, random_state=0) for k in (2, 3, 6)
        )
        assert right == 1 > max(few, many)


def test_rho_k_is_the_cophenetic_correlation_of_the_consensus():
    X, seeds = counts(9, 30), np.random.default_rng(0).integers(2**62, size=40)
    runs = [
        NMF(3, init="random", solver="mu", max_iter=5, random_state=s).fit_predict(X) for s in seeds
    ]
    parted = np.mean([run[:, np.newaxis] != run for run in runs], axis=0)[np.triu_indices(9, 1)]
    expected = hierarchy.cophenet(hierarchy.linkage(parted, "average"), parted)[0]
    assert_allclose(rho_k(X, 3, repeats=40, max_iter=5, random_state=0), expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(90, 70), (400, 9), (12, 3), (3, 2)])
def test_search_ranks_by_the_leading_singular_pair(form, shape):
    X = counts(*shape) + np.random.default_rng(0).random(shape) / 10
    by_sums = 1.7 * X.sum(axis=0).max() / X[:, 1].sum()
    leading = 4 / 3 * np.linalg.norm(np.delete(X, 1, axis=1), 2) / np.linalg.norm(X[:, 1])
    is_query = np.arange(shape[1]) == 1
    left, _, right = np.linalg.svd(X * np.where(is_query, max(by_sums, leading), 1))
    for ranking, vector in zip(
        nmf_search(form(X), column=1), (abs(left[:, 0]), abs(right[0])), strict=True
    ):
        assert [name for name, _ in ranking] == list(np.argsort(-vector)[:10])
        assert_allclose([score for _, score in ranking], np.sort(vector)[:-11:-1] / vector.max())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shared", [0, 0.01])
def test_a_large_group_does_not_drown_the_query(form, shared):
    X = np.repeat([[1, 1, 0, 0, shared], [0, 0, 1, 1, shared]], [200, 3], axis=0)
    rows, columns = nmf_search(form(X), row=201, count=4)
    assert rows[0] == (201, 1)
    assert len(rows) == (4 if shared else 3)
    assert set(dict(rows[:3])) == {200, 201, 202}
    assert set(dict(columns[:2])) == {2, 3}
    assert set(dict(Corpus(form(X)).search(document=201).documents)) == {200, 201, 202}


@pytest.mark.parametrize("form", FORMS)
def test_search_along_a_chain_ranks_by_distance(form):
    rows = nmf_search(form(np.eye(60, 61) + np.eye(60, 61, 1)), row=59).rows
    assert [name for name, _ in rows] == list(range(59, 49, -1))


def test_search_in_a_single_row_and_for_a_faint_one():
    assert nmf_search([[1, 0, 2]], row=0) == ([(0, 1)], [(2, 1), (0, 0.5)])
    plain, faint = (nmf_search([[size, size], [1, 0]], row=0).rows for size in (0.5, 1e-200))
    assert_allclose(faint, plain)


@pytest.mark.parametrize("form", FORMS)
def test_search_among_the_smallest_floats(form):
    X = np.random.default_rng(0).random((6, 4))
    assert_allclose(nmf_search(form(X * 1e-310), row=2).rows, nmf_search(X, row=2).rows, 1e-9)
    X[2] *= 1e-310
    with pytest.raises(InputError, match="no weight"):
        nmf_search(form(X), row=2)


def test_the_manuals_corpora(shared_data):
    sports, politics = (
        Corpus(pd.read_csv(shared_data / "clml" / name, dtype={"File": str}).set_index("File"))
        for name in ("sports-corpus.csv.gz", "politics-corpus.csv")
    )
    assert_allclose(
        [sports.cluster_count(), politics.cluster_count()], [20.9749042712, 15.2904760485]
    )
    team, race = sports.search(term="西武", count=5), sports.search(document="00267800", count=5)
    for ranking, names, ratio in [
        (team.terms, "西武 所沢 埼玉 期待 松坂", 0.0605715389),
        (team.documents, "00261790 00266250 00261710 00261730 00265240", 0.4723466601),
        (race.terms, "大阪 マラソン 距離 練習 経験", 0.8587802877),
        (
            race.documents,
            "00267800 00267780 00267810 00261590 00267690",
            1.1463577559 / 7.9702967826,
        ),
        (
            politics.search(term="クリントン", count=5).terms,
            "クリントン 大統領 アイオワ 米 ヒラリー",
            0.2443516442,
        ),
    ]:
        assert [name for name, _ in ranking] == names.split()
        assert_allclose(ranking[1][1] / ranking[0][1], ratio, rtol=1e-6)
    topics = sports.topics(4, count=3, random_state=0)
    assert ["マラソン", "大阪", "世界"] in [[term for term, _ in topic.terms] for topic in topics]


def test_a_corpus_from_a_vocabulary_leaves_the_counts_alone():
    X = sparse.csr_array([[1.0, 2, 0], [3, 0, 0], [1, 1, 4]])
    corpus = Corpus(X, terms={"milk": 1, "the": 0, "oil": 2})
    last = np.array([0, np.log(3 / 2), 4 * np.log(3)])
    assert_allclose(corpus.weights.toarray(), [[0, 1, 0], [0, 0, 0], last / np.linalg.norm(last)])
    assert X.sum() == 12
    with pytest.raises(InputError, match="'the' has no weight"):
        corpus.search(term="the")
    with pytest.raises(InputError, match="Did you mean 'milk'"):
        corpus.search(term="mlik")
    with pytest.raises(InputError, match="exactly one of document and term"):
        corpus.search()


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, pd.DataFrame({"a": [1, 2], "b": [3, -4]}), "row 1, column 'b' is -4"),
        ({}, sparse.csr_array([[1, 2], [-3, 0]]), "row 1, column 0 is -3"),
        ({"init": "custom"}, np.eye(3), "needs both W and H"),
        ({"init": "nndsvd", "n_components": 4}, np.eye(3), "at most 3"),
        ({"beta_loss": KL, "sparseness_H": 0.5}, np.eye(3), "frobenius"),
        ({"sparseness_W": 1.5}, np.eye(3), "sparseness_W"),
        ({"mixins": ["L1"]}, np.eye(3), "mixins"),
        ({"mixins": Elastic(1, "V")}, np.eye(3), "'W' or 'H'"),
        ({}, sparse.eye_array(10**6), "GiB .* Lower n_components"),
    ],
)
def test_bad_input_is_named(options, X, message):
    with pytest.raises(InputError, match=message):
        NMF(**options).fit(X)


def test_sparse_words_converge_to_balanced_factors():
    X = sparse.random_array((2000, 3000), density=0.012, rng=0).tocsr()
    model = NMF(4, random_state=0)
    W = model.fit_transform(X * (1 / np.arange(1, 3001) ** 0.5))
    assert model.n_iter_ < 100
    assert_allclose(np.linalg.norm(W, axis=0), np.linalg.norm(model.components_, axis=1))


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        NMF(4, max_iter=2).fit(counts())


def planted(seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(0.5, size=(200, 5)) @ rng.gamma(0.5, size=(5, 30))


@pytest.mark.parametrize("form", [*FORMS, sparse.csr_matrix, np.transpose])
@pytest.mark.parametrize("scale", [1e2, 1e4, 1e6])
def test_a_large_column_does_not_spoil_the_fit(form, scale):
    X = form(planted() * np.where(np.arange(30) == 0, scale, 1))
    model = NMF(5, random_state=0).fit(X)
    assert model.reconstruction_err_ < 0.002 * np.linalg.norm(planted())
    assert np.array_equal(model.predict(X), model.row_labels_)


def test_the_fill_does_not_drown_weak_components():
    X = planted() * np.where(np.arange(30) == 0, 1e4, 1)
    filled, bare = (NMF(5, init=init, random_state=0).fit(X) for init in ("nndsvda", "nndsvd"))
    assert filled.reconstruction_err_ < 1.01 * bare.reconstruction_err_


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_weights_are_exact_for_components_that_are_alike(alpha):
    X = planted() * np.where(np.arange(30) == 0, 1e3, 1)
    model = NMF(5, init="random", alpha_W=alpha, alpha_H=0, random_state=0)
    W = model.fit_transform(X)
    matrix = np.vstack([model.components_.T, np.sqrt(30 * alpha) * np.eye(5)])
    expected = [optimize.nnls(matrix, np.pad(row, (0, 5)))[0] for row in X]
    assert_allclose([W, model.transform(X)], [expected] * 2, atol=1e-5 * W.max())


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_weights_are_optimal_with_more_components_than_columns(alpha):
    X = planted()[:, :4]
    model = NMF(7, alpha_W=alpha, l1_ratio=1, random_state=0).fit(X)
    W, H = model.transform(X), model.components_
    assert abs(np.minimum(W, (W @ H - X) @ H.T + 4 * alpha)).max() < 1e-6
