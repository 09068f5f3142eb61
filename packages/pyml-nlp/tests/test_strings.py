import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rapidfuzz.distance import Indel, LCSseq, Levenshtein
from rapidfuzz.process import cdist

from pyml_array import InputError
from pyml_nlp import (
    best_matches,
    distance_matrix,
    equivalence_clustering,
    lcs_distance,
    lcs_length,
    levenshtein,
    paired_distances,
    similarity_matrix,
    string_similarity,
)
from pyml_nlp._strings import pairs, tiles

PEERS = {"levenshtein": Levenshtein, "lcs": Indel}
# The last two have characters that share hash slots, and so many that the tables fill up.
ALPHABETS = ["a", "ab", "\0é\ud800😀\ufeff", [chr(2048 * n) for n in range(40)]]
ALPHABETS.append([chr(0x4E00 + n) for n in range(3000)])
EDGES = [0, 1, 31, 32, 33, 63, 64, 65, 128, 320, 321, 511, 512, 513, 1023, 1024, 1025, 2500]
both_metrics = pytest.mark.parametrize("metric", PEERS)
quick = settings(max_examples=150, deadline=None, derandomize=True)


def strings(lengths, alphabet="abcd", seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(alphabet[i] for i in rng.integers(len(alphabet), size=n)) for n in lengths]


def ragged(count, longest, seed=0):
    return strings(np.random.default_rng(seed).integers(longest + 1, size=count), seed=seed)


def test_the_manuals_pair():
    assert string_similarity("kitten", "sitting") == 4 / 7
    assert string_similarity("kitten", "sitting", "lcs") == 8 / 13
    assert string_similarity("", "") == string_similarity("", "", "lcs") == 1
    assert levenshtein("Case", "case") == 1


@quick
@given(st.text(), st.text(), st.text(max_size=3))
def test_pairs_agree_with_rapidfuzz(a, b, end):
    a, b = end + a + end, end + b + end
    assert levenshtein(a, b) == Levenshtein.distance(a, b)
    assert lcs_distance(a, b) == Indel.distance(a, b)
    assert lcs_length(a, b) == LCSseq.similarity(a, b)


@quick
@given(st.lists(st.text(), max_size=5), st.lists(st.text(), max_size=5), st.sampled_from([*PEERS]))
def test_small_matrices_agree_with_pairs(a, b, metric):
    expected = [[PEERS[metric].normalized_similarity(x, y) for y in b] for x in a]
    assert_allclose(similarity_matrix(a, b, metric), np.reshape(expected, (len(a), len(b))))


@both_metrics
@pytest.mark.parametrize("alphabet", ALPHABETS, ids=range(len(ALPHABETS)))
def test_lengths_around_each_word_size(metric, alphabet):
    a, b = strings(EDGES, alphabet), strings(EDGES * 4, alphabet, seed=1)
    b += [text[3:] + text[:5] for text in a]
    expected = np.array([[PEERS[metric].distance(x, y) for y in b] for x in a])
    assert_array_equal(distance_matrix(a, b, metric), expected)
    assert_array_equal(distance_matrix(b, a, metric), expected.T)
    every_a, every_b = [x for x in a for _ in b], b * len(a)
    assert_array_equal(paired_distances(every_a, every_b, metric), expected.ravel())


@both_metrics
@pytest.mark.parametrize("shape", [(700, 1100, 40), (3, 20_000, 10), (1100, 2, 70)])
def test_many_tiles(metric, shape, two_threads):
    a, b = ragged(shape[0], shape[2]), ragged(shape[1], shape[2], seed=1)
    assert_array_equal(distance_matrix(a, b, metric), cdist(a, b, scorer=PEERS[metric].distance))


@both_metrics
def test_half_of_a_square_matrix_is_mirrored(metric, two_threads):
    a = [*ragged(700, 150), *strings([3000]), *ragged(400, 150, seed=1)]
    assert_array_equal(
        distance_matrix(a, metric=metric), cdist(a, a, scorer=PEERS[metric].distance)
    )
    expected = cdist(a, a, scorer=PEERS[metric].normalized_similarity, dtype=np.float64)
    assert_allclose(similarity_matrix(a, metric=metric), expected, atol=1e-15)


@both_metrics
def test_work_cut_into_small_calls(metric, monkeypatch):
    for module in pairs, tiles:
        monkeypatch.setattr(module, "CELLS_PER_CALL", 2**16)
    monkeypatch.setattr(tiles, "_CELLS_PER_TILE", 2**22)
    a = [*strings([2600, 1500]), *ragged(600, 120)]
    expected = cdist(a, a, scorer=PEERS[metric].distance)
    assert_array_equal(distance_matrix(a, metric=metric), expected)
    nearest = [row[0].similarity for row in best_matches(a[:300], a[300:], 1, metric=metric)]
    assert_allclose(nearest, similarity_matrix(a[:300], a[300:], metric).max(1))


def test_a_long_pair():
    a, b = strings([40_000, 33_000])
    assert levenshtein(a, b) == Levenshtein.distance(a, b)
    assert lcs_length(a, b) == LCSseq.similarity(a, b)
    assert (levenshtein(a, a), levenshtein(a + a, ""), levenshtein(a + "x", a)) == (0, 80_000, 1)


@both_metrics
@pytest.mark.parametrize(
    "options",
    [{}, {"limit": 1}, {"limit": 10**9, "min_similarity": 0.8}, {"limit": 7, "max_distance": 2}],
)
def test_best_matches_are_the_head_of_a_stable_sort(metric, options, two_threads):
    a, b = ragged(530, 9), ragged(1100, 40, seed=1)
    distances = cdist(a, b, scorer=PEERS[metric].distance)
    values = cdist(a, b, scorer=PEERS[metric].normalized_similarity, dtype=np.float64).round(12)
    allowed = values >= options.get("min_similarity", 0)
    allowed &= distances <= options.get("max_distance", 99)
    for row, found in enumerate(best_matches(a, b, metric=metric, **options)):
        order = np.argsort(-values[row], kind="stable")
        order = order[allowed[row, order]][: options.get("limit", 5)]
        expected = [(b[j], values[row, j], distances[row, j], j) for j in order]
        assert [(m.choice, np.round(m.similarity, 12), *m[2:]) for m in found] == expected


def test_one_query_a_processor_and_nothing_to_match():
    assert best_matches("ROME", ["home", "Rome"], 1, processor=str.casefold) == [("Rome", 1, 0, 1)]
    assert best_matches("a", []) == best_matches([], ["a"]) == []
    assert best_matches(["a"], ["b"], min_similarity=0.1) == [[]]


@pytest.mark.parametrize("form", [tuple, iter, np.array, pd.Series, pl.Series, pd.Categorical])
def test_any_column_of_strings(form):
    assert distance_matrix(form(["ab", "b"])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: levenshtein("a", b"a"), "b must be a string"),
        (lambda: distance_matrix("abc"), "strings must be a list"),
        (lambda: distance_matrix(["a"], pd.Series(["a", None])), r"others\[1\] must be a string"),
        (lambda: distance_matrix(["a"], metric="jaro"), "metric must be one of"),
        (lambda: distance_matrix([""] * 10**6), "GiB.*best_matches"),
        (lambda: paired_distances(["a"], []), "equally many"),
        (lambda: best_matches("a", ["a"], min_similarity=80), r"min_similarity .* \[0, 1\]"),
        (lambda: best_matches("a", ["a"], 0), "limit"),
        (lambda: best_matches("a", ["a"], processor=len), "what processor returns"),
        (lambda: equivalence_clustering([("a", "b", 0.7)]), "row 0 .* label 0.7"),
        (lambda: equivalence_clustering([("a", "b"), ("a", np.nan)]), "row 1 .* nan"),
        (lambda: equivalence_clustering(["ab"]), "row 0"),
        (lambda: equivalence_clustering([("a", "b", "1")]), "label '1'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_the_manuals_equivalence_classes(shared_data, read):
    groups = equivalence_clustering(read(shared_data / "clml/equivalence-class.csv"))
    assert groups == [["x", "y", "z", "f"], ["w"], ["a", "b"], ["c"], ["e"]]


@quick
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12), st.sampled_from([1, -1, False]))))
def test_equivalence_classes_are_the_transitive_closure(rows):
    classes = {item: {item} for row in rows for item in row[:2]}
    for a, b, label in rows:
        if label == 1:
            joined = classes[a] | classes[b]
            classes |= dict.fromkeys(joined, joined)
    expected = sorted({tuple(sorted(group)) for group in classes.values()})
    assert sorted(tuple(sorted(group)) for group in equivalence_clustering(rows)) == expected
