import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes

from pyml_array import InputError, load, save, set_threads
from pyml_nlp import BernoulliNB, MultinomialNB

both = pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
either_form = pytest.mark.parametrize("form", [np.array, sparse.csr_array])
ATTRIBUTES = ("class_count_", "class_log_prior_", "feature_count_", "feature_log_prob_")


def counts(rows=300, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    return rng.poisson(rng.gamma(0.5, 1, (classes, 23))[y]).astype(float), y


@pytest.fixture
def _small_pieces(monkeypatch):
    monkeypatch.setattr("pyml_nlp._bayes.counting._PIECE", 100)
    monkeypatch.setattr("pyml_nlp._bayes.scoring._MOST_SUMS", 100)
    yield
    set_threads(None)


@both
@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"class_prior": [0.9, 0.1]}),
        (11, {"alpha": 0.01, "fit_prior": False}),
        (19, {"alpha": np.linspace(0.5, 2, 23)}),
        (70, {}),
    ],
)
def test_it_agrees_with_scikit_learn(kind, form, classes, options):
    (X, y), new = counts(classes=classes), form(counts(seed=1)[0])
    weights = np.random.default_rng(0).random(len(y))
    options = options | ({"binarize": 1.0} if kind is BernoulliNB and classes == 11 else {})
    options = options | ({"alpha": 2} if kind is BernoulliNB and classes == 19 else {})
    ours = kind(**options).fit(form(X), y, weights)
    theirs = getattr(naive_bayes, kind.__name__)(**options).fit(form(X), y, weights)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12, err_msg=name)
    for name in "predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba":
        assert_allclose(getattr(ours, name)(new), getattr(theirs, name)(new), atol=1e-9)


@pytest.mark.parametrize("fit_prior", [True, False])
def test_the_values_of_clmls_manual(shared_data, fit_prior):
    train, test = (pd.read_csv(shared_data / f"clml/bow-{part}.csv") for part in ("train", "test"))
    flags = BernoulliNB(fit_prior=fit_prior).fit(train.iloc[:, :-1], train.iloc[:, -1])
    expected = [np.array([1, 15, 3]) / 37, np.array([1, 2, 13]) / 51]
    assert_allclose(np.exp(flags.feature_log_prob_[:, [0, 2, 6]]), expected)
    words = MultinomialNB(fit_prior=fit_prior).fit(train.iloc[:, :-1], train.iloc[:, -1])
    assert_allclose(np.exp(words.feature_log_prob_[:, 2]), [0.0060328185, 0.0001953697], atol=1e-10)
    for model in flags, words:
        assert model.score(test, test.iloc[:, -1]) == pytest.approx(69 / 70)
    assert test.iloc[:, -1][flags.predict(test) != test.iloc[:, -1]].tolist() == ["lisp"]


@both
@either_form
def test_batches_add_up_to_the_whole(kind, form, tmp_path):
    X, y = counts()
    order, labels, model = np.argsort(y), np.array(["c", "a", "b"])[y], kind()
    for rows in np.array_split(order, 7):
        model.partial_fit(form(X[rows]), labels[rows], classes=["c", "a", "b"])
        assert np.isfinite(model.predict_proba(X)).all()
        save(model, tmp_path / "model")
        model = pickle.loads(pickle.dumps(load(tmp_path / "model")))
    assert_allclose(model.predict_proba(X), kind().fit(X, labels).predict_proba(X))


@both
@either_form
@pytest.mark.usefixtures("_small_pieces")
def test_threads_change_no_bit(kind, form):
    (X, y), results = counts(), []
    for threads in 1, 3:
        set_threads(threads)
        results.append(kind().fit(form(X / 7), y, X[:, 0] / 3).predict_log_proba(form(X)))
    assert_array_equal(*results)


@both
def test_given_probabilities_predict_as_the_model_that_they_came_from(kind, tmp_path):
    X, y = counts()
    frame = pd.DataFrame(X).add_prefix("word")
    fitted = kind(class_prior=[0.5, 0.3, 0.2]).fit(frame, y)
    table = pd.DataFrame(np.exp(fitted.feature_log_prob_)[::-1], columns=frame.columns)
    save(kind.from_probabilities(table, [2, 1, 0], [0.2, 0.3, 0.5]), tmp_path / "model")
    given = load(tmp_path / "model")
    assert_allclose(given.predict_proba(frame.iloc[:, ::-1]), fitted.predict_proba(frame))
    with pytest.raises(InputError, match="no counts"):
        given.partial_fit(frame, y)


@either_form
def test_probabilities_of_zero_and_one_give_no_nan(form):
    words = MultinomialNB(alpha=0).fit(form([[2.0, 2, 0, 0], [1, 0, 3, 0]]), ["a", "b"])
    rows = form([[1.0, 0, 0, 0], [1, 1, 0, 0], [1, 0, 0, 1]])
    assert_allclose(words.predict_proba(rows), [[2 / 3, 1 / 3], [1, 0], [2 / 3, 1 / 3]])
    assert_allclose(
        np.exp(words.predict_joint_log_proba(rows)), [[1 / 4, 1 / 8], [1 / 8, 0], [0, 0]]
    )
    flags = BernoulliNB.from_probabilities([[1, 0.5], [0.5, 0]], ["a", "b"])
    assert_allclose(
        flags.predict_proba(form([[1.0, 0], [0, 0], [1, 1]])), [[0.5, 0.5], [0, 1], [1, 0]]
    )


@either_form
def test_a_float32_value_on_the_threshold_is_no_flag(form):
    model = BernoulliNB(binarize=0.1).fit(form(np.float32([[0.1], [0.2]])), [0, 1])
    assert model.feature_count_.tolist() == [[0], [1]]


def test_a_tiny_chance_of_absence_keeps_its_digits():
    model = BernoulliNB(alpha=1e-9).fit([[1], [1]], [0, 1], sample_weight=[1e9, 3e9])
    assert_allclose(
        np.exp(model.predict_joint_log_proba([[0]])), [[0.25e-18, 0.25e-18]], rtol=1e-12
    )


@both
def test_repeated_and_unsorted_entries_mean_their_sums(kind):
    X = sparse.csr_array(([1.0, 2, 1, 3, -1], [2, 0, 2, 1, 1], [0, 3, 5]), shape=(2, 3))
    model, expected = kind().fit(X, [0, 1]), kind().fit(X.toarray(), [0, 1])
    assert_allclose(model.predict_log_proba(X), expected.predict_log_proba(X.toarray()))
    assert X.indices.tolist() == [2, 0, 2, 1, 1]


@both
@pytest.mark.parametrize("column", [-1, 3])
def test_a_damaged_sparse_matrix_is_refused(kind, column):
    X = sparse.csr_array(np.eye(3))
    model = kind().fit(X, [0, 1, 1])
    X.indices[1] = column
    for call in model.predict, lambda X: model.fit(X, [0, 1, 1]):
        with pytest.raises(InputError, match="not a valid sparse matrix"):
            call(X)


@either_form
@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        (MultinomialNB(), -1, "is -1 at row 1, column 0"),
        (MultinomialNB(), np.inf, "infinity at row 1, column 0"),
        (BernoulliNB(), np.nan, "NaN.* at row 1, column 0"),
        (BernoulliNB(binarize=None), 2, "is 2 at row 1, column 0"),
    ],
)
def test_a_bad_value_is_named_and_leaves_the_model_as_it_was(form, model, value, message):
    model.fit(np.eye(2), [0, 1])
    X = form([[1.0, 0], [value, 1]])
    for call in (
        model.predict,
        lambda X: model.fit(X, [0, 1]),
        lambda X: model.partial_fit(X, [0, 1]),
    ):
        with pytest.raises(InputError, match=message):
            call(X)
    assert_array_equal(model.feature_count_, np.eye(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MultinomialNB().partial_fit([[1]], [0]), "needs classes"),
        (lambda: MultinomialNB().partial_fit([[1]], [2], [0, 1]), "not among the classes"),
        (lambda: MultinomialNB().fit([[1]], [0]).partial_fit([[1]], [0], [0, 1]), "but it was"),
        (lambda: MultinomialNB(alpha=-1).fit([[1]], [0]), "alpha must"),
        (lambda: MultinomialNB(alpha=None).fit([[1]], [0]), "alpha"),
        (lambda: MultinomialNB(class_prior=[0.5, 0.5]).fit([[1]], [0]), "class_prior must"),
        (lambda: MultinomialNB().fit([[1e308], [1e308]], [0, 0]), "overflow"),
        (lambda: MultinomialNB().fit([[0, 99]], [0]).predict([[1e308, 0]]), "too large"),
        (lambda: BernoulliNB(binarize=-1).fit(sparse.eye(2), [0, 1]), "binarize must not"),
        (lambda: MultinomialNB.from_probabilities([[0.5, 0.1]], [0]), "row 0 sums to 0.6"),
        (lambda: BernoulliNB.from_probabilities([[0.5, -2]], [0]), "column 1 is -2"),
        (lambda: BernoulliNB.from_probabilities([[0.5], [0.1]], [0, 0]), "2 different labels"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("name", [*ATTRIBUTES, "classes_"])
def test_a_file_with_an_array_of_the_wrong_size_is_refused(name, tmp_path):
    model = MultinomialNB().fit(*counts())
    setattr(model, name, getattr(model, name)[:-1])
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="shape"):
        load(tmp_path / "model")


def test_labelled_probabilities_and_priors_are_matched_by_label(tmp_path):
    given = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], index=["s", "h"], columns=["u", "v"])
    model = MultinomialNB.from_probabilities(given, ["h", "s"])
    assert model.predict(pd.DataFrame({"u": [3], "v": [0]})).tolist() == ["s"]
    for prior in {"s": 0.01, "h": 0.99}, pd.Series({"s": 0.01, "h": 0.99}):
        for classes in ["s", "h"], ["h", "s"]:
            model = MultinomialNB.from_probabilities(given.to_numpy(), classes, prior)
            assert_allclose(model.predict_proba([[0, 0]]), [[0.99, 0.01]])
        save(MultinomialNB(class_prior=prior), tmp_path / "model")
        for model in MultinomialNB(class_prior=prior), load(tmp_path / "model"):
            model.fit([[1, 0], [0, 1]], ["s", "h"])
            assert_allclose(model.predict_proba([[0, 0]]), [[0.99, 0.01]])
    unlabelled = given.reset_index(drop=True)
    assert MultinomialNB.from_probabilities(unlabelled, ["s", "h"]).feature_log_prob_[1, 0] > -0.2
    with pytest.raises(InputError, match="probabilities is labelled 's', 'h'"):
        MultinomialNB.from_probabilities(given, ["ham", "spam"])
    with pytest.raises(InputError, match="may mean places or the labels"):
        MultinomialNB.from_probabilities(unlabelled, [1, 0], pd.Series([0.9, 0.1]))


def test_a_labelled_alpha_is_matched_to_a_frames_columns():
    X, y = pd.DataFrame({"u": [1, 0], "v": [0, 2]}), [0, 1]
    model = MultinomialNB(alpha=pd.Series({"v": 5, "u": 1})).fit(X, y)
    assert_allclose(
        model.feature_log_prob_, MultinomialNB(alpha=[1, 5]).fit(X, y).feature_log_prob_
    )


@both
@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_a_large_frame_is_read_as_its_array_is(kind, dtype):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(0.5, (9000, 21)).astype(dtype), rng.integers(3, size=9000)
    frame, weights = pd.DataFrame(X), rng.random(9000)
    ours, expected = kind().fit(frame, y, weights), kind().fit(X, y, weights)
    assert_allclose(ours.feature_count_, expected.feature_count_)
    for columns in frame, frame.iloc[:, ::-1]:
        assert_allclose(ours.predict_proba(columns), expected.predict_proba(X))
    with pytest.raises(InputError, match="row 8000, column '3'"):
        ours.predict(frame.astype(float).mask(np.outer(frame.index == 8000, frame.columns == 3)))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [
        (np.float64, -0.0, None),
        (np.float64, -5e-324, "Negative"),
        (np.float64, -np.nan, "NaN"),
        (np.float32, np.nan, "NaN"),
        (np.float32, np.inf, "infinity"),
        (np.int64, -1, "Negative"),
    ],
)
def test_one_odd_value_among_many_is_judged_rightly(form, dtype, value, message):
    X, y = np.ones((9000, 21), dtype), np.arange(9000) % 2
    X[8000, 3] = value
    if message is None:
        assert MultinomialNB().fit(form(X), y).feature_count_[:, 3].tolist() == [4499, 4500]
        return
    with pytest.raises(InputError, match=f"{message}.* row 8000, column '?3"):
        MultinomialNB().fit(form(X), y)
