import itertools
import re
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from pyml_array import InputError
from pyml_nlp import BagOfWords, ngrams, tokenize

quick = settings(max_examples=300)


@pytest.mark.parametrize(
    "words",
    [
        "हिन्दी एक भाषा है",
        "தமிழ் மொழி",
        "বাংলা ভাষা",
        "مَرْحَبًا بِكُمْ",
        "می\u200cخواهم بروم",  # noqa: RUF001
        "שָׁלוֹם צה״ל",
        "한국어 문장 입니다",
        "tiếng việt",
        "м'який знак",
        "col·lecció d'art",
        "ελληνικές λέξεις",
        "𐐨𐐩 snake_case 42 i",
    ],
)
def test_words_stay_whole_in_any_script(words):
    words = unicodedata.normalize("NFC", words).split()
    text = "«" + ", ".join(words) + "»! 🙂\ufe0f"
    assert tokenize(text) == tokenize(unicodedata.normalize("NFD", text)) == words


def test_spellings_of_one_word_are_merged():
    assert tokenize("Don\u2019t 'DON'T' co\u00adop") == ["don't", "don't", "coop"]
    assert tokenize("ÉTÉ Hot", lowercase=False) == ["ÉTÉ", "Hot"]


@pytest.mark.parametrize("lowercase", [True, False])
def test_every_character_is_spelled_as_python_would(lowercase):
    known = [
        each
        for each in map(chr, range(sys.maxunicode))
        if unicodedata.category(each)[0] not in "CZ"
    ]
    texts = [
        *known,
        *(unicodedata.normalize("NFD", each) for each in known),
        "\u0391\u03a3",
        "\u05d0\u05bc\u05b8",
    ]
    bag = BagOfWords(tokenizer="whitespace", lowercase=lowercase)
    found = bag.fit_transform(texts).indices
    expected = [unicodedata.normalize("NFC", text.lower() if lowercase else text) for text in texts]
    assert bag.get_feature_names_out()[found].tolist() == expected


@quick
@given(st.text("aÉЖ\u2019\u00ad\u212a\u03a3\u0130\u0301\u0316\u05b8\u05bc東𐐀 "))
def test_spelling_comes_before_splitting(text):
    plain = unicodedata.normalize(
        "NFC", text.replace("\u2019", "'").replace("\u00ad", "").lower().replace("i\u0307", "i")
    )
    assert tokenize(text) == tokenize(plain, lowercase=False)


def test_neighbours_are_joined_as_python_would():
    """Try all that join or come apart, outside the common accents, with a mark between or none."""
    known = [each for each in map(chr, range(0x20000)) if unicodedata.decomposition(each)]
    parts = {each: unicodedata.normalize("NFD", each) for each in known if each >= "\u0590"}
    parts = {each: own for each, own in parts.items() if len(own) > 1 and min(own) >= "\u0590"}
    letters = sorted({*parts, *"".join(parts.values()), "e", "\u0130"})
    seconds = sorted({own[-1] for own in parts.values()})
    texts = [
        first + between + second
        for first in letters
        for second in seconds
        for between in ("", "\u0334", "\u094d", "\u0651")
        if abs(ord(first) - ord(second)) < 256 or first < "\u0590"
    ]
    bag = BagOfWords(tokenizer="whitespace")
    found = bag.fit_transform(texts).indices
    expected = [unicodedata.normalize("NFC", text.lower()) for text in texts]
    assert bag.get_feature_names_out()[found].tolist() == expected


def test_invisible_marks_make_no_other_word():
    assert tokenize("ok\ufe0f ok\u200d ok\u200c\u200c, o\ufe0ek") == ["ok"] * 4
    assert tokenize("کتاب\u200c کتاب") == ["کتاب"] * 2
    assert tokenize("葛\U000e0100城") == ["葛城"]
    assert tokenize("İstanbul") + tokenize("I\u0307stanbul ISTANBUL") == ["istanbul"] * 3
    assert tokenize("അവന്\u200d അവന്") == ["അവന്\u200d", "അവന്"]  # "he", and "to him"


def test_scripts_without_spaces_give_pairs_of_characters():
    assert tokenize("東京都、犬とcat。本") == ["東京", "京都", "犬と", "cat", "本"]
    assert tokenize("ที่นี่ดี") == ["ที่นี่", "นี่ดี"]


@quick
@given(st.text("abZ09_'é-. \n\0ж𐐨\ud800"))
def test_words_match_a_regular_expression(text):
    assert tokenize(text) == re.findall(r"\w+(?:'\w+)*", text.lower())


@quick
@given(st.text(st.characters() | st.sampled_from(" \t\x1c\x85\u2003ab")))
def test_white_space_is_pythons(text):
    text = unicodedata.normalize("NFC", text)
    assert tokenize(text, "whitespace", lowercase=False) == text.split()
    assert tokenize(text, "characters", lowercase=False) == list("".join(text.split()))


@quick
@given(
    st.lists(st.sampled_from([*"a1..,,-' \n(é\u00a0$", "&amp;", "&lt;", "<skipped>"])).map("".join)
)
def test_13a_is_sacrebleus(text):
    assert tokenize(text, "13a") == Tokenizer13a()(text.rstrip()).split()


def test_ngrams_slide_over_any_iterable():
    assert list(ngrams(list("abcde"), 3)) == [tuple("abc"), tuple("bcd"), tuple("cde")]
    assert list(ngrams("abcd", 3)) == ["abc", "bcd"]
    assert list(ngrams([1, 2], 3)) == list(ngrams("ab", 10**12)) == []
    assert next(ngrams(itertools.count(), 2)) == (0, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ngrams("abc", 0), "n must be"),
        (lambda: ngrams(5, 1), "items must be"),
        (lambda: tokenize(["a"]), "one string"),
        (lambda: tokenize("a", "word"), "Did you mean 'words'"),
        (lambda: tokenize("a", str.upper), "must return a list"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("n", [1, 3, 32, 33, 41, 10**9])
@pytest.mark.parametrize("form", [list, iter])
def test_ngrams_of_any_length_are_the_slices(form, n):
    items = tuple(range(40))
    assert list(ngrams(form(items), n)) == [items[at : at + n] for at in range(41 - n)]
