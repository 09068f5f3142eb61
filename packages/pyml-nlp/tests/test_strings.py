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
quick = settings(max_examples=150)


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


@quick
@given(
    *[st.lists(st.text("ab😀", max_size=40), max_size=12)] * 2,
    st.sampled_from([*PEERS]),
    st.sampled_from([1, 3, None]),
    st.sampled_from([0, 0.3, 0.5, 0.8, 1]),
    st.sampled_from([0, 2, None]),
    st.sampled_from(["", "\0"]),  # a NUL rules out the path for small jobs
)
def test_few_matches_are_the_head_of_a_stable_sort(a, b, metric, limit, floor, reach, extra):
    b = [*b, extra, *(text[1:] for text in a)]
    found = best_matches(a, b, limit, metric=metric, min_similarity=floor, max_distance=reach)
    for query, matches in zip(a, found, strict=True):
        every = [
            (text, string_similarity(query, text, metric), PEERS[metric].distance(query, text), j)
            for j, text in enumerate(b)
        ]
        passing = [m for m in every if m[1] >= floor and (reach is None or m[2] <= reach)]
        assert matches == sorted(passing, key=lambda match: -match[1])[:limit]


@both_metrics
@pytest.mark.parametrize(("floor", "reach"), [(0.9, None), (0, 3), (0.75, 20)])
def test_lengths_rule_out_no_match(metric, floor, reach, two_threads):
    """Each choice is a prefix of one text, so the lengths alone decide."""
    text = strings([700])[0]
    a, b = [text[:n] for n in range(0, 700, 9)], [text[:n] for n in range(700)] * 20
    allowed = similarity_matrix(a, b[:700], metric) >= floor
    allowed &= distance_matrix(a, b[:700], metric) <= (reach or 700)
    found = best_matches(a, b, None, metric=metric, min_similarity=floor, max_distance=reach)
    for row, matches in zip(allowed, found, strict=True):
        assert sorted(m.position for m in matches) == np.flatnonzero(np.tile(row, 20)).tolist()


@both_metrics
@pytest.mark.parametrize("count", [1, 40, 3000])
@pytest.mark.parametrize("alphabet", ["ab", ALPHABETS[-1][:30]], ids=["Latin", "Han"])
def test_pairs_and_thin_matrices_of_each_length(metric, count, alphabet):
    lengths = np.random.default_rng(count).integers(0, [[70], [400]], (2, count)).T.ravel()
    a, b = strings(lengths, alphabet), strings(np.roll(lengths, 2), alphabet, seed=1)
    b[::5] = [text[:9] + "x" + text[12:] for text in a[::5]]
    distance = PEERS[metric].distance
    assert paired_distances(a, b, metric).tolist() == list(map(distance, a, b))
    for rows in a, a[::2]:
        matrix = distance_matrix(rows, b[:3], metric)
        assert_array_equal(matrix, cdist(rows, b[:3], scorer=distance))
        assert matrix.flags.c_contiguous


def test_every_match_groups_repeated_names():
    names = ["Acme Ltd"] * 5 + ["Acme Ltd."] * 5
    matches = best_matches(names, names, None, min_similarity=0.8)
    links = ((a, b.choice) for a, near in zip(names, matches, strict=True) for b in near)
    assert equivalence_clustering(links) == [["Acme Ltd", "Acme Ltd."]]
    many = [f"{number:05}" for number in range(20_000)]
    found = best_matches(many, many, len(many), max_distance=0)
    assert found == [[(name, 1, 0, int(name))] for name in many]


def test_one_iterator_on_both_sides():
    assert [row[0].position for row in best_matches(*[iter(["a", "b"])] * 2)] == [0, 1]
    assert paired_distances(*[iter(["a", "b"])] * 2).tolist() == [0, 0]


@pytest.mark.parametrize(
    "rows",
    [
        [{"a": "x", "b": "y", "same": "1"}, {"same": "False", "b": "q", "a": "p"}],
        np.array([("x", "y", 1), ("p", "q", -1)]),
        pd.DataFrame([("x", "y", 1), ("p", "q", 0)], columns=["name", "name", "same"]),
    ],
)
def test_every_form_of_rows(rows):
    assert equivalence_clustering(rows) == [["x", "y"], ["p"], ["q"]]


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
        (lambda: equivalence_clustering([("a", "b", "yes")]), "label 'yes'"),
        (lambda: equivalence_clustering([{"a": 1, "b": 2}, {"a": 1, "c": 2}]), "row 1 .* keys"),
        (lambda: best_matches(np.nan, ["a"]), "queries must be a string or a list of strings"),
        (lambda: best_matches("a", None), "choices must be a list of strings"),
        (lambda: best_matches([""] * 10**5, [""] * 10**5, None), "GiB.*limit"),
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
