import pickle
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from pyml_array import InputError, NotFittedError, load, save, set_threads
from pyml_nlp import BagOfWords, MultinomialNB, register_tokenizer, tokenize

TEXTS = ["I me mine, I me", "", "Mine alone"]


def texts(count, seed=0, words=3000):
    """Words of many lengths, of which the long ones share their first bytes."""
    rng = np.random.default_rng(seed)
    stems = ["w", "Жé", "internationalisation", "seven_", "X"]
    known = np.array([f"{stems[n % 5]}{n}" for n in range(words)], object)
    return [" ".join(known[rng.zipf(1.2, rng.integers(40)) % words]) for _ in range(count)]


def assert_same(ours, theirs):
    assert ours.shape == theirs.shape
    assert abs(ours - theirs).max() < 1e-12
    ours.check_format()
    rows = np.repeat(np.arange(ours.shape[0]), np.diff(ours.indptr))
    assert np.all(np.diff(rows * ours.shape[1] + ours.indices) > 0)


@pytest.fixture
def _small_chunks(monkeypatch):
    monkeypatch.setattr("pyml_nlp._text.documents._CHUNK_SIZE", 3000)
    set_threads(3)
    yield
    set_threads(None)


@pytest.mark.usefixtures("_small_chunks")
@pytest.mark.parametrize("kind", ["frequency", "binary", "tfidf"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lowercase": False, "min_df": 2, "max_df": 0.3},
        {"ngram_range": (1, 3), "stop_words": ["жé1", "x4"]},
        {"ngram_range": (2, 2), "min_df": 0.01, "max_df": 50},
        {"analyzer": "char", "ngram_range": (2, 4)},
        {"analyzer": "char_wb", "ngram_range": (5, 7)},
        {"vocabulary": ["x4", "never", "w5 x4", "жé1"], "ngram_range": (1, 2)},
        {"tokenizer": lambda text: text.split("1"), "ngram_range": (1, 2)},
    ],
)
@pytest.mark.filterwarnings("ignore:The parameter 'token_pattern'")
def test_it_agrees_with_scikit_learn(kind, options):
    ours, old, new = BagOfWords(kind, **options), texts(200), texts(50, seed=1)
    theirs = CountVectorizer(binary=kind == "binary", **options)
    theirs = TfidfVectorizer(**options) if kind == "tfidf" else theirs
    assert_same(ours.fit_transform(iter(old)), theirs.fit_transform(old))
    assert ours.vocabulary_ == theirs.vocabulary_
    assert_same(ours.fit(old).transform(iter(new)), theirs.transform(new))


def test_a_vocabulary_too_wide_to_sort_a_chunk_at_once():
    documents = [f"a{n} b{n // 2} a{n} common" for n in range(70_000)]
    options = {"sublinear_tf": True}
    ours = BagOfWords("tfidf", **options).fit_transform(documents)
    assert_same(ours, TfidfVectorizer(**options).fit_transform(documents))


@settings(max_examples=100)
@given(
    st.lists(st.text(st.characters() | st.sampled_from("ab \0'東่"))),
    st.sampled_from(["words", "whitespace"]),
)
def test_texts_and_their_token_lists_give_the_same_counts(documents, tokenizer):
    documents = [*documents, "x"]
    lists = [tokenize(text, tokenizer) for text in documents]
    bag = BagOfWords(tokenizer=tokenizer, ngram_range=(1, 2))
    X, names = bag.fit_transform(documents), bag.get_feature_names_out().tolist()
    assert names == sorted(names)
    for row, tokens in zip(X.toarray(), lists, strict=True):
        pairs = map(" ".join, pairwise(tokens))
        assert Counter(dict(zip(names, row, strict=True))) == Counter([*tokens, *pairs])
    for other in bag.transform(documents), bag.transform(lists), bag.fit_transform(lists):
        assert_same(other, X)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("frequency", [3, 1]),
        ("binary", [1, 1]),
        ("normalized_frequency", [0.75, 0.25]),
        ("normalized_binary", [0.5, 0.5]),
        ("compacted_binary", [True, True]),
    ],
)
def test_the_five_kinds(kind, expected):
    bag = BagOfWords(kind, vocabulary=["I", "me"])
    X = bag.transform([["All", "day", "I", "me", "mine", "I", "I"], ["unknown"]])
    assert X.toarray().tolist() == [expected, [0, 0]]
    assert X.dtype == np.array(expected).dtype
    assert [terms.tolist() for terms in bag.inverse_transform(X)] == [["I", "me"], []]


def test_the_most_frequent_terms_stay_and_ties_go_by_order():
    documents = ["z z z c", "d b c", "b d"]
    assert list(BagOfWords(max_features=3).fit(documents).vocabulary_) == ["b", "c", "z"]
    assert list(BagOfWords("binary", max_features=3).fit(documents).vocabulary_) == ["b", "c", "d"]


def test_a_share_on_the_boundary_is_kept():
    documents = ["tea"] * 7 + ["milk"] * 29 + [""] * 64
    assert list(BagOfWords(min_df=0.07, max_df=0.29).fit(documents).vocabulary_) == ["milk", "tea"]


def test_stop_words_are_spelled_as_the_texts_are():
    text = ["The café isn\u2019t open, it's NOT"]
    assert list(BagOfWords(stop_words="english").fit(text).vocabulary_) == [
        "café",
        "isn't",
        "not",
        "open",
    ]
    own = {"THE", "cafe\u0301", "isn't", "it\u2019s"}
    assert list(BagOfWords(stop_words=own).fit(text).vocabulary_) == ["not", "open"]


@pytest.mark.parametrize("tokenizer", ["words", lambda text: text.replace("\u2019", "'").split()])
def test_given_terms_are_spelled_as_the_texts_are(tokenizer):
    terms = ["don\u2019t" if tokenizer == "words" else "don't", "cafe\u0301", "win"]
    bag = BagOfWords(vocabulary=terms, tokenizer=tokenizer)
    assert bag.fit_transform(["Don\u2019t cafe\u0301 café"]).toarray().tolist() == [[1, 2, 0]]
    assert bag.transform([terms]).toarray().tolist() == [[1, 1, 1]]
    assert list(bag.vocabulary_) == terms


@settings(max_examples=200)
@given(
    st.lists(st.text("aB5.,-' \n東่ที\u200c\u0301\u0130")),
    st.sampled_from(
        [{"tokenizer": name} for name in ("words", "whitespace", "13a", "characters")]
        + [{"analyzer": name} for name in ("char", "char_wb")]
    ),
    st.sampled_from([(1, 2), (4, 5)]),
)
def test_learnt_terms_can_be_given(documents, options, sizes):
    documents = [*documents, "a b c d..5 x..5,6"]
    bag = BagOfWords(ngram_range=sizes, **options)
    X = bag.fit_transform(documents)
    assert_same(bag.set_params(vocabulary=bag.vocabulary_).fit_transform(documents), X)


def test_stop_words_that_leave_nothing_behind_and_phrases_as_tokens_are_fine():
    bag = BagOfWords(stop_words=[",", "e-mail", "e", "mail"]).fit(["e-mail, x"])
    assert list(bag.vocabulary_) == ["x"]
    tags = [("new york", "rome"), ("new york", "oslo")]
    for documents in map(list, tags), map(iter, tags):
        assert list(BagOfWords().fit(documents).vocabulary_) == ["new york", "oslo", "rome"]


def test_tokens_may_be_any_hashable_objects():
    bag = BagOfWords(ngram_range=(1, 2))
    X = bag.fit_transform([np.array([2, 10, 2]), (token for token in ["a", 2])])
    counts = dict(zip(bag.vocabulary_, X.toarray().T.tolist(), strict=True))
    assert counts == {
        2: [2, 1],
        10: [1, 0],
        (2, 10): [1, 0],
        (10, 2): [1, 0],
        "a": [0, 1],
        ("a", 2): [0, 1],
    }
    assert bag.transform(["A 2"]).sum() == 1


@pytest.mark.parametrize(
    "container",
    [tuple, np.array, pd.Series, pl.Series, pd.DataFrame, pl.DataFrame, pd.Categorical, iter],
)
def test_documents_come_in_any_container(container):
    assert_same(BagOfWords().fit_transform(container(TEXTS)), BagOfWords().fit_transform(TEXTS))


def test_no_documents_transform_to_no_rows():
    assert BagOfWords("tfidf").fit(TEXTS).transform([]).shape == (0, 4)


def test_fit_holds_no_more_of_a_long_stream_than_of_a_short_one(peak_bytes):
    def peak(count):
        stream = (f"{n % 10} word " * 1000 for n in range(count))
        return peak_bytes(lambda: BagOfWords(min_df=2).fit(stream))

    peak(10)
    assert peak(15_000) < 1.5 * peak(4000)  # both are many batches


@register_tokenizer("test.commas")
def at_commas(text):
    return text.split(",")


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "tfidf", "ngram_range": (1, 2), "stop_words": {"me"}, "dtype": np.float32},
        {"tokenizer": at_commas},
        {"vocabulary": {"mine": 1, "i": 0}},
    ],
)
def test_it_is_saved_and_pickled(options, tmp_path):
    bag = BagOfWords(**options).fit(TEXTS)
    expected = bag.transform(TEXTS)
    save(bag, tmp_path / "bag")
    for copy in load(tmp_path / "bag"), pickle.loads(pickle.dumps(bag)):
        assert_same(copy.transform(TEXTS), expected)
        assert copy.transform(TEXTS).dtype == expected.dtype


def test_what_cannot_be_saved_or_loaded_is_refused(tmp_path):
    with pytest.raises(InputError, match="register_tokenizer"):
        save(BagOfWords(tokenizer=str.split).fit(TEXTS), tmp_path / "bag")
    bag = BagOfWords("tfidf").fit(TEXTS)
    bag.idf_ = bag.idf_[:-1]
    save(bag, tmp_path / "bag")
    with pytest.raises(InputError, match="idf_ must have shape"):
        load(tmp_path / "bag")


def test_an_edited_vocabulary_is_noticed():
    bag = BagOfWords().fit(TEXTS)
    bag.transform(TEXTS)
    bag.vocabulary_["new"] = 4
    assert_array_equal(bag.transform(["new me"]).toarray(), [[0, 0, 1, 0, 1]])
    del bag.vocabulary_["i"]
    with pytest.raises(InputError, match="from 0 to 3"):
        bag.transform(TEXTS)


@pytest.mark.parametrize("factor", [0, -1, np.nan, np.inf])
def test_an_edited_idf_is_used_and_checked(factor, tmp_path):
    bag = BagOfWords("tfidf").fit(["a b", "b"])
    bag.idf_ = [3, 4]
    assert_allclose(bag.transform(["a b"]).toarray(), [[0.6, 0.8]])
    bag.idf_ = np.array([3.0, factor])
    with pytest.raises(InputError, match="idf_ must be positive and finite"):
        bag.transform(["a b"])
    save(bag, tmp_path / "bag")
    with pytest.raises(InputError, match="idf_"):
        load(tmp_path / "bag")


def test_edited_stop_words_are_noticed():
    bag = BagOfWords(stop_words=["c"]).fit(["a b c"])
    assert_array_equal(bag.transform(["a b"]).toarray(), [[1, 1]])
    bag.stop_words[0] = "B"
    assert_array_equal(bag.transform(["a b"]).toarray(), [[1, 0]])


def test_matrices_of_one_shape_share_nothing():
    bag = BagOfWords().fit(["a b c"])
    first, second = bag.transform(["a c c"]), bag.transform(["b"])
    first.resize(2, 2)
    first.has_sorted_indices = False
    for matrix in second, bag.transform(["b"]):
        matrix.check_format()
        assert matrix.has_canonical_format
        assert_array_equal(matrix.toarray(), [[0, 1, 0]])


def test_it_works_in_a_search_over_a_pipeline():
    documents, labels = ["not good", "good not", "not good at all", "so good not"] * 3, [0, 1] * 6
    grid = {"bagofwords__ngram_range": [(1, 1), (1, 2)]}
    search = GridSearchCV(make_pipeline(BagOfWords(), MultinomialNB()), grid, cv=3)
    assert_allclose(search.fit(documents, labels).cv_results_["mean_test_score"][1], 1)


@pytest.mark.parametrize(
    ("options", "documents", "message"),
    [
        ({}, "one text", "not one string"),
        ({}, [], "no documents"),
        ({}, {"a": "b"}, "got a dict"),
        ({}, pd.DataFrame({"a": ["x"], "b": ["y"]}), "2 columns"),
        ({}, pd.Series(["a"] * 20 + [None]), r"documents\[20\] is .*missing"),
        ({}, ["a", b"b"], r"documents\[1\] is bytes"),
        ({}, ["a", ["b"]], "one form"),
        ({}, [["a"], [["b"]]], r"documents\[1\] holds a list"),
        ({}, np.array([["a text"], ["another text"]]), "one column of texts"),
        ({"stop_words": "english"}, ["the", "?"], "no term in the 2 documents"),
        ({"min_df": 3}, TEXTS, "at least 3 and at most 3"),
        ({"max_df": 1.5}, TEXTS, "max_df"),
        ({"kind": "count"}, TEXTS, "kind must be"),
        ({"ngram_range": (2, 1)}, TEXTS, "end of ngram_range"),
        ({"stop_words": "german"}, TEXTS, "stop_words must be"),
        ({"stop_words": iter(["a"])}, TEXTS, "stop_words must be"),
        ({"analyzer": "char"}, [["a"]], "takes texts"),
        ({"vocabulary": ["a", "a"]}, TEXTS, "'a' more than once"),
        ({"vocabulary": {"a": 1}}, TEXTS, "from 0 to 0"),
        ({"vocabulary": ["I"]}, TEXTS, "lowercase=False"),
        ({"vocabulary": ["e-mail"]}, TEXTS, r"makes \['e', 'mail'\] of it"),
        ({"vocabulary": ["東京都"]}, TEXTS, "can never match"),
        ({"vocabulary": ["a prize"]}, TEXTS, r"2 words, and ngram_range is \(1, 1\)"),
        ({"vocabulary": ["ab"], "analyzer": "char"}, TEXTS, "2 characters"),
        ({"vocabulary": ["the"], "stop_words": "english"}, TEXTS, "holds a stop word"),
        ({"vocabulary": ["é", "e\u0301"]}, TEXTS, "two spellings"),
        ({"stop_words": ["u.s."]}, TEXTS, "stop word 'u.s.' can never match"),
        ({}, [("good film", "pos"), ("bad film", "neg")], "texts in column 0"),
        ({}, np.array([["pos", "good film"], ["neg", "bad film"]]), "texts in column 1"),
        ({}, [["it was a good film", 1], ["it was a bad film", 0]], "texts in column 0"),
        ({"sublinear_tf": True}, TEXTS, "for kind='tfidf'"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(options, documents, message):
    bag = BagOfWords().fit(["kept"]).set_params(**options)
    with pytest.raises(InputError, match=message):
        bag.fit_transform(documents)
    assert bag.vocabulary_ == {"kept": 0}


def test_it_must_be_fitted_first():
    for bag in BagOfWords(), BagOfWords("tfidf", vocabulary=["a"]):
        with pytest.raises(NotFittedError):
            bag.transform(TEXTS)
