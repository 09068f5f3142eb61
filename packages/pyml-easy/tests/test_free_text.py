import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from pyml_array import InputError, load, save
from pyml_data import LogisticRegression
from pyml_easy import build, evaluate
from pyml_nlp import MultinomialNB

FILLER = ["the", "room", "was", "and", "staff", "very", "we", "stayed", "hotel", "view", "bed"]
PRAISE, BLAME = ["great", "lovely", "clean"], ["awful", "dirty", "rude"]

pytestmark = pytest.mark.filterwarnings("error::pyml_array.schema.UnseenCategoryWarning")


def reviews(rows=200, seed=0):
    """One word of each review gives its mood. The price follows from the mood and the nights."""
    rng = np.random.default_rng(seed)
    is_good, nights = rng.random(rows) < 0.5, rng.integers(1, 9, rows)
    words = [[*rng.choice(FILLER, 7), rng.choice(PRAISE if good else BLAME)] for good in is_good]
    return pd.DataFrame(
        {
            "review": [" ".join(rng.permutation(own)).capitalize() + "." for own in words],
            "nights": nights,
            "mood": np.where(is_good, "good", "bad"),
            "tip": 20 * is_good + 3 * nights + rng.normal(0, 1, rows),
        }
    )


@pytest.mark.parametrize("model", ["auto", "linear", "tree", "forest", "boosting"])
def test_every_model_learns_from_words_and_predicts_from_its_file(model, tmp_path):
    built, new = build(reviews(), "tip", model, drop="mood"), reviews(seed=1)
    assert built.inputs == {"nights": "number", "review": "text"}
    assert evaluate(built, new).metrics["r2"] > 0.85  # the nights alone explain a third
    save(built, tmp_path / "model")
    frame = pl.DataFrame(new.to_dict("list"))
    assert_allclose(load(tmp_path / "model").predict(frame), built.predict(new))


def test_a_tree_names_words_and_credits_their_column():
    built = build(reviews(), "mood", "tree", drop="tip")
    assert 'review has "' in built.rules()
    assert built.importances == pytest.approx({"review": 1, "nights": 0}, abs=0.05)


def test_text_may_be_the_only_input_and_feed_an_estimator_of_ones_own():
    built = build(reviews()[["review", "mood"]], "mood", MultinomialNB())
    new = pd.DataFrame({"review": ["GREAT!", "rude, dirty", None, "unheard of"]})
    assert built.predict(new)[:2].tolist() == ["good", "bad"]
    assert_allclose(*built.predict_proba(new)[2:])


def test_scripts_without_spaces_are_text_too():
    frame = reviews()[["review", "mood"]]
    spelling = {
        word: chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n)
        for n, word in enumerate(FILLER + PRAISE + BLAME)
    }
    frame["review"] = [
        "".join(map(spelling.get, text.lower()[:-1].split())) for text in frame.review
    ]
    assert build(frame, "mood", "linear", test=0.25).evaluation.metrics["accuracy"] > 0.9


def test_the_vocabulary_comes_from_the_training_rows_alone():
    widths = []

    class Spy(MultinomialNB):
        def fit(self, X, y):
            widths.append(X.shape[1])
            return super().fit(X, y)

    frame = reviews()[["review", "mood"]].assign(day=np.arange(200))
    frame.loc[190:, "review"] += " novelty"
    build(frame, "mood", Spy(), time="day", drop="day", test=0.2)
    assert widths == [17, 18]


def test_text_that_does_not_help_is_left_out_unless_asked_for(homes):
    homes = homes.drop_duplicates("area")  # twins would be split otherwise, once their texts differ
    frames = [homes.assign(review=reviews(120, seed).review) for seed in range(1, 11)]
    models = [(frame, build(frame, "price", "linear", test=0.2)) for frame in frames]
    without = [(frame, built) for frame, built in models if "review" not in built.inputs]
    assert len(without) >= 7  # in doubt, the text stays
    frame, built = without[0]
    assert any(note.startswith("Left out 'review' after all") for note in built.notes)
    assert_allclose(built.predict(homes), build(homes, "price", "linear").predict(homes))
    assert build(frame, "price", "linear", text="review").inputs["review"] == "text"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"Anna Smith{n}" for n in range(120)], None),
        ([f"{n:04x}-{7 * n:04x}-ab12" for n in range(120)], None),
        ([f"+44 20 {n:04}" for n in range(120)], None),
        ([f"agree with statement {n % 15}" for n in range(120)], "category"),
    ],
)
def test_names_codes_and_long_labels_are_not_text(homes, values, kind):
    built = build(homes.assign(extra=values), "price", "linear")
    assert built.inputs.get("extra") == kind
    assert not any("Free text" in note for note in built.notes)


def test_the_user_has_the_last_word():
    frame = reviews()[["review", "mood"]]
    assert build(frame, "mood", "linear", categorical="review").inputs == {"review": "category"}
    with pytest.raises(InputError, match="'mood' can't be free text"):
        build(frame, "mood", text="mood")
    with pytest.raises(InputError, match="'review' has no word"):
        build(frame.assign(review=["?", "!"] * 100), "mood", text="review")


def test_the_commands_take_text_with_quotes_line_breaks_and_gaps(pyml):
    frame = reviews().drop(columns="tip")
    frame.loc[::7, "review"] += '\nSo, "there".'
    frame.loc[::31, "review"] = None
    frame.to_csv("reviews.csv", index=False)
    assert "'review' is free text" in pyml("describe reviews.csv").out
    fitted = pyml("fit reviews.csv --target mood --model linear -o model --json").json
    assert fitted["inputs"]["review"] == "text"
    assert fitted["metrics"]["accuracy"] > 0.9
    assert "also occur in the training table" in pyml("evaluate model reviews.csv").out
    pd.DataFrame({"nights": 2, "review": ["lovely", "awful", "10"]}).to_csv("new.csv", index=False)
    assert pyml("predict model new.csv --json").json["prediction"][:2] == ["good", "bad"]
    forced = pyml("fit reviews.csv --target nights --model linear --text mood --json").json
    assert forced["inputs"]["mood"] == "text"


def branches(labels, rows, seed=0):
    """Each branch has a level of its own, of which its three words say nothing."""
    rng = np.random.default_rng(seed)
    parts = itertools.product(FILLER[:6], FILLER[6:], PRAISE + BLAME)
    names = rng.permutation([" ".join(words) for words in parts])[:labels]
    which = rng.integers(labels, size=rows)
    frame = pd.DataFrame({"branch": names[which], "x": rng.normal(size=rows)})
    return frame.assign(y=rng.normal(size=labels)[which] + 0.1 * frame.x)


@pytest.mark.parametrize(
    ("labels", "rows", "kind"), [(120, 6000, "category"), (120, 1200, "text"), (20, 90, "text")]
)
def test_phrases_that_repeat_keep_their_identity(labels, rows, kind, tmp_path):
    losses = []
    for seed in range(3):
        frame = branches(labels, rows, seed)
        built = build(frame, "y", "linear", test=0.2)
        plain = build(frame, "y", "linear", test=0.2, categorical="branch")
        assert built.inputs["branch"] == kind
        losses.append(plain.evaluation.metrics["r2"] - built.evaluation.metrics["r2"])
    assert np.median(losses) < 0.02
    save(built, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(frame), built.predict(frame))


def test_a_tree_names_a_phrase_that_repeats():
    built = build(branches(120, 1200), "y", "tree")
    assert 'branch is "' in built.rules()
    assert built.importances["branch"] > 0.9


def test_text_that_matters_only_with_another_column_is_kept():
    frame = reviews(600).drop(columns="tip")
    frame["mood"] = np.where((frame.mood == "good") ^ (frame.nights > 4), "a", "b")
    assert build(frame, "mood", "boosting", test=0.2).evaluation.metrics["accuracy"] > 0.9


def test_the_saved_model_has_the_inputs_of_the_tested_one():
    widths, outcomes = [], set()

    class Spy(LogisticRegression):
        def fit(self, X, y):
            widths.append(X.shape[1])
            return super().fit(X, y)

    for seed in range(12):
        frame = reviews(100, seed).drop(columns="tip")
        frame.loc[:49, "mood"] = np.random.default_rng(seed).choice(["good", "bad"], 50)
        built = build(frame, "mood", Spy(), test=0.3)
        assert widths[-2] == widths[-1]
        outcomes.add("review" in built.inputs)
    assert outcomes == {True, False}


def test_copies_of_a_long_text_stay_on_one_side_of_the_test():
    rng = np.random.default_rng(0)
    words = [f"word{n}" for n in range(1000)]
    posts = [" ".join(rng.choice(words, 12)) for _ in range(300)]
    frame = pd.DataFrame({"post": posts * 5, "y": [*rng.choice(["a", "b"], 300)] * 5})
    built = build(frame.assign(x=rng.normal(size=1500)), "y", "linear", test=0.2, text="post")
    assert built.evaluation.metrics["accuracy"] < 0.7
    assert any("of a long text together" in note for note in built.notes)


def test_tags_are_text_and_paths_are_offered_as_such():
    frame = reviews().drop(columns="tip")
    for mark in ",;|":
        tags = frame.assign(review=frame.review.str.replace(" ", mark))
        assert build(tags, "mood", "linear", test=0.2).evaluation.metrics["accuracy"] > 0.9
    paths = frame.assign(review=frame.review.str.replace(" ", "/"))
    assert any("--text a bag of words" in note for note in build(paths, "mood", "linear").notes)
