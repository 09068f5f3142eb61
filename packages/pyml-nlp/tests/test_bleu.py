import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sacrebleu.metrics import BLEU

from pyml_array import InputError
from pyml_nlp import bleu, bleu_by_sentence, bleu_details, sentence_bleu

OUTPUTS = ["the red fox ran home", "we eat rice at noon"]
REFERENCES = ["the red fox ran home", "snow fell all night long"]
SENTENCES = st.lists(st.sampled_from(["a", "a", "b", "A", "é,", "3.5."]), max_size=12).map(" ".join)


def split(texts):
    return [text.split() for text in texts]


def test_the_example_of_mgls_manual():
    candidates, references = [[1, 2, 3, 4], ["a", "b"]], [[1, 2, 3, 4], [1, 2]]
    for layout in references, [[reference] for reference in references]:
        details = bleu_details(candidates, layout)
        assert details.score == pytest.approx(0.8408964, abs=1e-7)
        assert (details.length_ratio, details.precisions) == (1, (2 / 3, 3 / 4, 1, 1))


@pytest.mark.parametrize("form", [list, split])
def test_references_are_listed_by_candidate(form):
    outputs, references = form(OUTPUTS), form(REFERENCES)
    assert bleu(outputs, [[each] for each in references]) == pytest.approx(0.5)
    assert bleu(pd.Series(outputs), iter(references)) == pytest.approx(0.5)
    with pytest.raises(InputError, match="2 candidates, but references has the length 1"):
        bleu(outputs, [references])


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=3)), min_size=1, max_size=5
    ),
    st.integers(1, 5),
    st.sampled_from(["none", "exp", "floor", "add-one"]),
    st.booleans(),
)
def test_it_agrees_with_sacrebleu(pairs, n, smoothing, lowercase):
    candidates, references = zip(*pairs, strict=True)
    ours = {"smoothing": smoothing, "lowercase": lowercase}
    theirs = {
        "smooth_method": smoothing.replace("-one", "-k"),
        "lowercase": lowercase,
        "max_ngram_order": n,
    }
    streams = [[[*group, None, None][index] for group in references] for index in range(3)]
    expected = BLEU(**theirs).corpus_score(candidates, streams)
    details = bleu_details(candidates, references, n, **ours)
    assert (details.score, details.brevity_penalty) == pytest.approx(
        (expected.score / 100, expected.bp)
    )
    assert (details.candidate_length, details.reference_length) == (
        expected.sys_len,
        expected.ref_len,
    )
    each = [
        BLEU(effective_order=True, **theirs).sentence_score(*pair).score / 100 for pair in pairs
    ]
    assert_allclose(bleu_by_sentence(candidates, references, n, **ours), each, atol=1e-12)
    assert sentence_bleu(*pairs[0], n, **ours) == pytest.approx(each[0])


def test_a_corpus_in_many_parts_and_any_form(monkeypatch):
    monkeypatch.setattr("pyml_nlp._bleu.matches._PART_SIZE", 500)
    rng = np.random.default_rng(0)
    numbers = [[rng.integers(6, size=rng.integers(60)) for _ in range(200)] for _ in range(3)]
    texts, *streams = ([" ".join(map(str, row)) for row in rows] for rows in numbers)
    expected = pytest.approx(BLEU().corpus_score(texts, streams).score / 100)
    assert bleu(texts, zip(*streams, strict=True)) == expected
    assert bleu(texts, zip(*streams, strict=True), tokenizer=lambda text: text.split()) == expected
    assert bleu(texts, pd.DataFrame(dict(enumerate(streams)))) == expected
    assert bleu(numbers[0], zip(*numbers[1:], strict=True)) == expected


PLAIN = st.text("aAb5 .,-'\t\0&<\n", max_size=30) | st.text("ab ", max_size=200)


@settings(max_examples=300)
@given(PLAIN, st.lists(PLAIN, min_size=1, max_size=3), st.integers(1, 5), st.booleans())
def test_a_lone_plain_sentence_agrees_with_sacrebleu(text, references, n, lowercase):
    peer = BLEU(lowercase=lowercase, effective_order=True, max_ngram_order=n)
    expected = peer.sentence_score(text, references).score / 100
    assert sentence_bleu(text, references, n, lowercase=lowercase) == pytest.approx(expected)


def test_tuples_can_be_tokens_or_sentences():
    tagged = [("the", "DT"), ("fox", "NN")]
    assert sentence_bleu(tagged, tagged) == sentence_bleu(tagged, [tagged]) == 1
    assert sentence_bleu(("a", "b"), (("c",), ("a", "b"))) == 1


def test_characters_serve_scripts_without_spaces():
    expected = BLEU(tokenize="char").corpus_score(["今日は晴れです"], [["今日は 晴れでした"]]).score
    assert bleu(["今日は晴れです"], ["今日は 晴れでした"], tokenizer="characters") == pytest.approx(
        expected / 100
    )


def test_segmented_text_needs_no_choice_and_13a_can_be_insisted_on():
    assert bleu(["我 今天 去 学校"], ["我 今天 去 学校"]) == 1
    assert bleu(["我今天去学校上课"], ["我今天去学校上学"], tokenizer="13a") == 0


def test_empty_sentences_score_nothing():
    details = bleu_details([[]], [[[]]], 2)
    assert (details.score, details.precisions, details.length_ratio) == (0, (None, None), None)


@pytest.mark.parametrize(
    ("candidates", "references", "message"),
    [
        (set(OUTPUTS), REFERENCES, "set"),
        ([[each] for each in OUTPUTS], [[each] for each in OUTPUTS], "list of one text"),
        (["我今天去学校上课"], ["我今天去学校上学"], "tokenizer='characters'"),
        ([], [], "no candidates"),
        (OUTPUTS[0], REFERENCES[0], "not one string"),
        (OUTPUTS, split(REFERENCES), "lists of single words"),
        (OUTPUTS, [[each] for each in split(REFERENCES)], r"references\[0\]\[0\] is a list of"),
        (split(OUTPUTS), [[each] for each in REFERENCES], "whole texts"),
        (split(OUTPUTS), REFERENCES, r"references\[0\] is a text"),
        ([[1], [2]], [[[1]], [2]], r"references\[1\] is one list"),
        ([[1], [2]], [[[1]], [[[2]]]], r"references\[1\] holds a list"),
        (OUTPUTS, [["a"], []], r"references\[1\] is empty"),
        (OUTPUTS, ["a", None], r"references\[1\] is None"),
        (["a", np.nan], ["a", "b"], r"candidates\[1\] is nan"),
    ],
)
def test_layouts_that_would_be_misread_are_refused(candidates, references, message):
    with pytest.raises(InputError, match=message):
        bleu(candidates, references)
