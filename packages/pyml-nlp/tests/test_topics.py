import itertools
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln

from pyml_array import InputError, NotFittedError, load, save, set_threads
from pyml_nlp import HDP, BagOfWords
from pyml_nlp._topics.chain import Chain
from pyml_nlp._topics.corpus import spell_out
from pyml_nlp._topics.merging import merging_gains

TEXTS = ["goal match team coach " * 6] * 14 + ["vote party law senate " * 6] * 6
CORPORA = arrays(np.int64, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 30))
EXTREME_PRIORS = dict.fromkeys(["alpha", "beta", "gamma"], st.sampled_from([1e-6, 1e6]))


def planted(documents, topics, words, seed=0, length=80):
    """Return counts, the topics' words and the documents' mixes."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.02] * words, topics)
    mixes = rng.dirichlet([1.5 / topics] * topics, documents)
    return rng.multinomial(length, mixes @ chances), chances, mixes


def matched(model, chances):
    """Return the model's topic for each true one, and the largest total variation between them."""
    distances = np.abs(chances[:, None] - model.components_).sum(2) / 2
    rows, columns = linear_sum_assignment(distances)
    return columns, distances[rows, columns].max()


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for index, block in enumerate(rest):
            yield [*rest[:index], [items[0], *block], *rest[index + 1 :]]


def log_restaurant(blocks, concentration):
    sizes = np.array([len(block) for block in blocks])
    rising = gammaln(concentration + sizes.sum()) - gammaln(concentration)
    return len(sizes) * np.log(concentration) + gammaln(sizes).sum() - rising


def log_polya(counts, prior):
    prior = np.broadcast_to(prior, counts.shape[-1])
    whole = gammaln(prior.sum()) - gammaln(prior.sum() + counts.sum(-1))
    return (gammaln(counts + prior) - gammaln(prior)).sum() + whole.sum()


def test_the_chain_draws_from_the_exact_posterior():
    """Every seating of five tokens in the Chinese restaurant franchise is enumerated."""
    words, alpha, beta, gamma = np.array([0, 0, 1, 1, 2]), 1.5, 0.3, 0.8
    exact, drawn = Counter(), Counter()
    for first, second in itertools.product(partitions([0, 1, 2]), partitions([3, 4])):
        for dishes in partitions(first + second):
            topics = [sorted(itertools.chain(*dish)) for dish in dishes]
            counts = np.array([np.bincount(words[topic], minlength=3) for topic in topics])
            seating = log_restaurant(first, alpha) + log_restaurant(second, alpha)
            weight = np.exp(seating + log_restaurant(dishes, gamma) + log_polya(counts, beta))
            exact[frozenset(map(tuple, topics))] += weight
    corpus = spell_out(sparse.csr_array([[2.0, 1, 0], [0, 1, 1]]))
    chain = Chain(corpus, 2, False, (alpha, beta, gamma), np.random.default_rng(0))
    for _ in range(20_000):
        chain.sweep(False, False)
        topics = chain.state.topics
        drawn[frozenset(tuple(np.flatnonzero(topics == k).tolist()) for k in chain.used)] += 1
    errors = [abs(drawn[key] / 20_000 - weight / exact.total()) for key, weight in exact.items()]
    assert sum(errors) / 2 < 0.03


def test_with_one_word_the_concentrations_keep_their_prior():
    """The data then say nothing, so the chain must reproduce the prior's mean of 10."""
    corpus = spell_out(sparse.csr_array([[3.0], [2.0]]))
    slots = 200  # so many that cutting off the stick of unseen topics has no effect
    chain, drawn = Chain(corpus, slots, False, (1.0, 0.1, 1.0), np.random.default_rng(0)), []
    for _ in range(4000):
        chain.sweep(True, True)
        drawn.append((chain.alpha, chain.gamma))
    assert_allclose(np.mean(drawn, 0), 10, rtol=0.15)


def test_merging_gains_match_the_joint_probability():
    X = planted(30, 3, 40, length=300)[0]
    corpus = spell_out(sparse.csr_array(X.astype(float)))
    chain = Chain(corpus, 4, True, (2.0, 0.1, 4.0), np.random.default_rng(0))
    for _ in range(5):
        chain.sweep(False, False)
    topics, prior = chain.state.topics, chain._prior()
    gains, doubts = merging_gains(corpus, chain.state, np.arange(4), prior, 0.1)
    prior, documents = prior[:4].astype(float), np.repeat(np.arange(30), 300)
    by_word, by_document = np.zeros((4, 40)), np.zeros((30, 4))
    np.add.at(by_word, (topics, corpus.words), 1)
    np.add.at(by_document, (documents, topics), 1)
    own = np.eye(4)[topics]
    chances = (by_document[documents] - own + prior) * (by_word.T[corpus.words] - own + 0.1)
    chances /= by_word.sum(1) - own + 4
    before = log_polya(by_word, 0.1) + log_polya(by_document, prior)
    for a, b in itertools.combinations(range(4), 2):
        join = np.delete(np.eye(4) + np.outer(np.eye(4)[a], np.eye(4)[b]), b, 0)
        after = log_polya(join @ by_word, 0.1) + log_polya(by_document @ join.T, join @ prior)
        assert gains[a, b] == pytest.approx(after - before)
        among = np.isin(topics, [a, b])
        odds = (chances * own).sum(1)[among] / chances[among][:, [a, b]].sum(1)
        assert doubts[a, b] == pytest.approx(-np.log(odds).sum(), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(("topics", "documents"), [(1, 100), (3, 200), (12, 600), (45, 2000)])
@pytest.mark.parametrize("fixed", [False, True])
def test_planted_topics_are_recovered(topics, documents, fixed):
    X, chances, mixes = planted(documents + 100, topics, 1000, seed=topics)
    model = HDP(topics if fixed else None, random_state=0).fit(X[:documents])
    assert model.n_topics_ == topics
    order, distance = matched(model, chances)
    assert distance < 0.15
    errors = np.abs(model.transform(X[documents:])[:, order] - mixes[documents:]).sum(1) / 2
    assert errors.mean() < 0.15
    assert_allclose(model.topic_shares_[order], mixes[:documents].mean(0), atol=0.02)
    if topics > 1:
        assert model.alpha_ == pytest.approx(1.5, rel=0.25)


@pytest.mark.parametrize("seed", range(4))
def test_disjoint_vocabularies_leave_no_stray_topic(seed):
    rng, chances = np.random.default_rng(0), np.kron(np.eye(5), np.full(10, 0.1))
    X = rng.multinomial(50, rng.dirichlet([0.2] * 5, 300) @ chances)
    model = HDP(random_state=seed).fit(X)
    assert sorted(map(sorted, model.top_words()[:5])) == np.arange(50).reshape(5, 10).tolist()
    assert model.topic_shares_.min() > 0.005
    grown = HDP(initial_topics=1, random_state=seed).fit(X)
    assert grown.score(X) == pytest.approx(model.score(X), abs=0.02)


@pytest.mark.parametrize("seed", range(2))
def test_topics_that_share_all_words_are_not_left_in_pieces(seed):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([1] * 1000, 5)
    X = rng.multinomial(100, rng.dirichlet([0.2] * 5, 1000) @ chances)
    model = HDP(random_state=seed).fit(X)
    assert model.n_topics_ == 5
    assert matched(model, chances)[1] < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_no_stray_outlasts_the_search(seed):
    rng, zipf = np.random.default_rng(0), 1 / np.arange(1, 2001)
    mixed = rng.multinomial(100, np.repeat(rng.dirichlet([1] * 5, 500) / 200, 200, 1))
    wide = rng.multinomial(200, np.repeat(rng.dirichlet([0.3] * 3, 300) / 1000, 1000, 1))
    corpora = mixed, wide, rng.multinomial(100, zipf / zipf.sum(), 1000)
    assert [HDP(random_state=seed).fit(X).n_topics_ for X in corpora] == [5, 3, 1]


def test_a_small_topic_of_borrowed_words_is_kept():
    X, chances, _ = planted(400, 4, 300)
    rare = np.isin(np.arange(300), np.argsort(-chances)[:, 2:6]).astype(float)
    rare /= rare.sum()
    X = np.vstack([X, np.random.default_rng(0).multinomial(80, rare, 6)])
    model = HDP(random_state=0).fit(X)
    assert model.n_topics_ == 5
    assert matched(model, np.vstack([chances, rare]))[1] < 0.15


def test_a_rare_topic_with_words_of_its_own_is_kept():
    X = sparse.block_diag([planted(300, 3, 200)[0], sparse.csr_array(np.full((1, 10), 6))])
    assert sorted(HDP(random_state=0).fit(X).top_words()[-1]) == list(range(200, 210))


def test_the_manuals_corpus(shared_data):
    frame = pd.read_csv(shared_data / "clml/sports-corpus.csv.gz", index_col="File")
    model = HDP(random_state=0)
    shares = model.fit_transform(frame)
    assert shares.shape == (100, model.n_topics_)
    assert 10 < model.n_topics_ < 60
    assert_allclose(shares.sum(1), 1)
    assert_allclose(model.components_.sum(1), 1)
    assert any("マラソン" in words for words in model.top_words(15))
    assert_array_equal(model.transform(frame[frame.columns[::-1]]), shares)


def test_one_topic_is_the_smoothed_frequencies():
    X = planted(40, 3, 30)[0]
    model = HDP(1, beta=0.5, alpha=2, gamma=3).fit(X[:30])
    chances = (X[:30].sum(0) + 0.5) / (X[:30].sum() + 15)
    assert_allclose(model.components_, [chances])
    assert model.perplexity(X[30:]) == pytest.approx(np.exp(-X[30:].sum(0) @ np.log(chances) / 800))
    assert (model.alpha_, model.gamma_) == (2, 3)


def test_inference_is_near_the_exact_posterior_mean():
    model = HDP(2, max_iter=1).fit([[1, 1, 1]])
    model.components_ = np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]])
    model.alpha_, model.topic_weights_ = 2.0, np.array([0.7, 0.3])
    words, prior, mean = [0, 1, 1, 2, 2, 2], np.array([1.4, 0.6]), np.zeros(2)
    for topics in itertools.product([0, 1], repeat=6):
        counts = np.bincount(topics, minlength=2)
        likelihood = model.components_[topics, words].prod()
        mean += likelihood * np.exp(log_polya(counts, prior)) * (counts + prior)
    expected = [mean / mean.sum(), [0.7, 0.3]]
    assert_allclose(model.transform([[1, 2, 3], [0, 0, 0]]), expected, atol=0.03)


def test_no_word_helps_to_predict_itself():
    X = planted(300, 6, 200)[0]
    model = HDP(random_state=0).fit(X[:200])
    unaided = np.log(model.topic_weights_ @ model.components_).mean()
    assert model.score(np.eye(200)) == pytest.approx(unaided)
    assert model.perplexity(X[200:]) < 0.6 * HDP(1).fit(X[:200]).perplexity(X[200:])


def test_a_seed_gives_one_model_on_any_number_of_threads(two_threads):
    X = planted(700, 8, 300)[0]
    first = HDP(max_iter=30, random_state=1).fit_transform(X)
    set_threads(1)
    assert_array_equal(HDP(max_iter=30, random_state=1).fit_transform(X), first)
    assert not np.array_equal(HDP(max_iter=30, random_state=2).fit_transform(X), first)


def test_every_form_of_a_corpus_gives_the_same_model():
    counts = BagOfWords().fit_transform(TEXTS)
    tokens, dense = [text.split() for text in TEXTS], counts.toarray()
    expected = HDP(random_state=0).fit_transform(counts)
    forms = [TEXTS, iter(TEXTS), np.array(TEXTS), pd.Series(TEXTS), pl.DataFrame({"text": TEXTS})]
    forms += [tokens, map(iter, tokens), dense, dense.tolist(), counts.tocoo(), pd.DataFrame(dense)]
    for X in forms:
        assert_array_equal(HDP(random_state=0).fit_transform(X), expected)
    assert_array_equal(counts.toarray(), dense)
    numbered = HDP(bag_of_words=BagOfWords()).fit([[7, 9], [9, 9]])
    assert numbered.words_.tolist() == [7, 9]


def test_a_frame_of_shares_keeps_the_index_of_a_series():
    texts = pd.Series(TEXTS, range(40, 20, -1))
    assert HDP().set_output(transform="pandas").fit_transform(texts).index.equals(texts.index)


def test_hot_and_cold_topics():
    bag = BagOfWords(stop_words=["coach", "senate"])
    model = HDP(bag_of_words=bag, random_state=0).fit(TEXTS)
    hot, cold = model.trend_topics(n_words=3)
    assert (hot.number, set(hot.words)) == (0, {"goal", "match", "team"})
    assert hot.share == pytest.approx(0.7, abs=0.02)
    assert model.trend_topics("cold", 1, 3) == [cold]
    assert model.trend_topics(X=["law law party novel"])[0].number == 1
    assert model.transform([]).shape == (0, 2)
    assert not hasattr(bag, "vocabulary_")


@settings(max_examples=60)
@given(
    CORPORA.filter(np.any),
    st.none() | st.integers(1, 40),
    st.integers(1, 60),
    st.fixed_dictionaries({}, optional=EXTREME_PRIORS),
)
def test_any_corpus_and_priors_give_probabilities(X, topics, sweeps, priors):
    model = HDP(topics, max_iter=sweeps, random_state=0, **priors).fit(X)
    assert topics in (None, model.n_topics_)
    for chances in model.components_, model.transform(X), model.topic_shares_:
        assert chances.min() > 0
        assert_allclose(chances.sum(-1), 1)
    assert model.score(X) <= 1e-12
    HDP.from_saved(model.to_saved())


def test_saving_and_pickling(tmp_path):
    model = HDP(bag_of_words=BagOfWords(min_df=2), random_state=0).fit(TEXTS)
    save(model, tmp_path / "model")
    for other in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(other.transform(TEXTS), model.transform(TEXTS))
        assert other.trend_topics() == model.trend_topics()
    for name, value in ("components_", np.eye(2)), ("topic_weights_", [2, -1]), ("alpha_", 0):
        saved = model.to_saved()
        saved["learnt"][name] = value
        with pytest.raises(InputError, match=name):
            HDP.from_saved(saved)


@pytest.mark.parametrize(
    ("parameters", "X", "message"),
    [
        ({}, pd.DataFrame({"a": [1, 1], "b": [1, 0.5]}), "whole.* row 1, column 'b'"),
        ({}, [[1, -1]], "Negative.* row 0, column 1"),
        ({}, [[0, 0]], "no words"),
        ({}, [[2**24 + 1]], "the most is"),
        ({}, [[(0, 2), (3, 1)]], "pairs"),
        ({}, [[1, 2, 3], [4, 5]], "token numbers, pass bag_of_words"),
        ({}, "one text", "not one string"),
        ({}, ["a text", None], r"\[1\] is None"),
        ({"bag_of_words": BagOfWords("tfidf")}, TEXTS, "bag_of_words"),
        ({"n_topics": 1001}, TEXTS, "n_topics"),
        ({"beta": 0}, TEXTS, "beta"),
    ],
)
def test_a_failed_fit_names_the_cause_and_changes_nothing(parameters, X, message):
    model = HDP(random_state=0).fit(TEXTS)
    before = model.transform(TEXTS)
    with pytest.raises(InputError, match=message):
        model.set_params(**parameters).fit(X)
    assert_array_equal(model.transform(TEXTS), before)


def test_later_input_must_be_of_the_same_kind():
    with pytest.raises(NotFittedError):
        HDP().top_words()
    with pytest.raises(InputError, match="fitted on counts"):
        HDP().fit([[1, 2]]).transform(["a text"])
    model = HDP().fit(TEXTS)
    with pytest.raises(InputError, match="fitted on documents"):
        model.transform(np.ones((2, 8)))
    with pytest.raises(InputError, match="no word"):
        model.perplexity(["unheard of"])
