import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import pyml_data as D
from pyml_array import InputError, load, save

DOCUMENTS = [["hello", "world"], ["this", "is", "our", "world"]]


def test_the_manual_s_examples():
    assert D.count_features(DOCUMENTS) == {"hello": 1, "is": 1, "our": 1, "this": 1, "world": 2}
    expected = dict.fromkeys(["hello", "is", "our", "this"], 2.6032386) | {"world": 0}
    assert D.feature_llrs(DOCUMENTS, ["a", "b"], smoothing=0.01) == pytest.approx(expected)
    indexer = D.Indexer({"mine": 1, "I": 3, "me": 2}, 2)
    assert [indexer.encode(word) for word in ("I", "me", "mine")] == [0, 1, None]
    assert [indexer.decode(index) for index in (0, 1, 2, -1)] == ["I", "me", None, None]


def test_scores_against_counting_one_by_one():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(list("abcdefgh"), 5)) for _ in range(90)]
    labels = rng.choice(list("xyz"), 90)
    ratios = D.feature_llrs(iter(texts), labels, str.split)
    shares = D.feature_disambiguities(texts, labels, str.split)
    for word in "abcdefgh":
        counts = np.char.count(texts, word)
        table = [[np.sum(((counts > 0) == has) & (labels == c)) for c in "xyz"] for has in (0, 1)]
        assert ratios[word] == pytest.approx(chi2_contingency(table, lambda_=0).statistic)
        assert shares[word] == max(counts[labels == c].sum() for c in "xyz") / counts.sum()


def test_an_indexer_is_saved(tmp_path):
    save(D.Indexer([("new", "york"), 7, "x", 7], start=1), tmp_path / "indexer")
    indexer = load(tmp_path / "indexer")
    assert (len(indexer), indexer.encode(("new", "york")), indexer.decode(3)) == (3, 1, "x")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: D.count_features(["a text"]), "features=str.split"),
        (lambda: D.count_features(["a", np.nan], str.split), "document 1 is nan"),
        (lambda: D.feature_llrs(DOCUMENTS, ["a"]), "more documents"),
        (lambda: D.feature_llrs(DOCUMENTS, list("abc")), "only 2 documents"),
        (lambda: D.Indexer({"a": np.nan}), "score of 'a'"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_pandas_column_is_features_and_its_counts_are_scores():
    column = pd.Series([10, 20, 20], name="code")
    assert list(D.Indexer(column)) == [10, 20]
    assert list(D.Indexer(column.value_counts())) == [20, 10]
