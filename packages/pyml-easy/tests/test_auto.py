"""Automatic model choice, several targets, intervals and the warning of a leak."""

import io
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score

from pyml_array import InputError, load, save, set_threads
from pyml_easy import build
from pyml_easy._auto import plan, rehearsal, search
from pyml_easy._learners.kinds import CANDIDATES, MODELS
from pyml_easy._learners.recipes import Size


def steps_and_slopes(rows, seed=0):
    """Trees suit half of this target, and smooth models the other half."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    y = X[:, :6].sum(axis=1) + 4 * ((X[:, 6] > 0.3) ^ (X[:, 7] > -0.2)) + rng.normal(0, 0.3, rows)
    return pd.DataFrame(X, columns=list("abcdefgh")).assign(y=y)


@pytest.fixture(scope="module")
def blended():
    return build(steps_and_slopes(500), "y")


def test_a_blend_beats_its_best_member_on_new_rows(blended, tmp_path):
    entries, new = blended.ranking.entries, steps_and_slopes(3000, seed=1)
    assert {entry.name for entry in entries} == {"blend", *CANDIDATES}
    assert [entry.score for entry in entries] == sorted(entry.score for entry in entries)
    assert (entries[0].name, sum(entry.weight for entry in entries[1:])) == (
        "blend",
        pytest.approx(1),
    )
    alone = build(steps_and_slopes(500), "y", entries[1].name)
    ours, theirs = (np.std(model.predict(new) - new.y) for model in (blended, alone))
    assert ours < 0.97 * theirs
    assert ours == pytest.approx(entries[0].score, rel=0.2)
    save(blended, tmp_path / "model")
    assert_array_equal(
        load(tmp_path / "model").predict_interval(new), blended.predict_interval(new)
    )
    assert load(tmp_path / "model").ranking == blended.ranking


def test_the_number_of_threads_changes_nothing(blended):
    try:
        set_threads(1)
        assert build(steps_and_slopes(500), "y").ranking == blended.ranking
    finally:
        set_threads(None)


@pytest.mark.parametrize("model", ["auto", *MODELS])
def test_with_a_shuffled_target_the_score_is_at_chance(model):
    frame = steps_and_slopes(750)
    frame["y"] = np.random.default_rng(0).permutation(frame.y)
    assert build(frame, "y", model, test=0.8).evaluation.metrics["r2"] < 0.01
    if model != "gp":
        metrics = build(
            frame.assign(y=frame.y > frame.y.median()), "y", model, test=0.8
        ).evaluation.metrics
        assert metrics["accuracy"] == pytest.approx(0.5, abs=0.06)


def test_the_test_rows_play_no_part_in_the_choice():
    frame = steps_and_slopes(100).assign(day=pd.date_range("2024-01-01", periods=100))
    spoilt = frame.assign(y=np.where(frame.index < 80, frame.y, -frame.y))
    first, second = (build(each, "y", test=0.2) for each in (frame, spoilt))
    assert first.ranking == second.ranking
    assert first.evaluation.metrics["rmse"] < second.evaluation.metrics["rmse"]


@pytest.mark.parametrize("tie", ["group", "time"])
def test_the_ranking_s_folds_keep_the_ties_of_the_outer_split(tie):
    """Neighbouring rows share a target, which only a shuffled split could exploit."""
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(40), 6)
    frame = pd.DataFrame({"site": site, "x": rng.normal(size=40)[site] + rng.normal(0, 1e-4, 240)})
    frame["y"] = rng.normal(size=40)[site]
    assert build(frame, "y", "tree", drop="site", test=0.2).evaluation.metrics["r2"] > 0.6
    assert (
        build(frame, "y", drop="site", metric="r2", **{tie: "site"}).ranking.entries[0].score < 0.2
    )


def test_balanced_accuracy_makes_the_model_catch_a_rare_class():
    frame = steps_and_slopes(3000)[["a", "y"]]
    frame["y"] = frame.y > frame.y.quantile(0.9)
    usual, fair = (build(frame[:400], "y", metric=name) for name in (None, "balanced_accuracy"))
    scores = [balanced_accuracy_score(frame.y[400:], m.predict(frame[400:])) for m in (usual, fair)]
    assert scores[1] > scores[0] + 0.05
    assert_array_equal(fair.classes_[fair.predict_proba(frame).argmax(axis=1)], fair.predict(frame))


@given(st.integers(10, 10**7), st.integers(1, 3000), st.integers(1, 50), st.floats(1, 3600))
def test_a_plan_fits_its_budget_and_grows_with_it(rows, columns, classes, seconds):
    size = Size(rows, columns, columns, classes)
    costs = {name: (cost, size) for name, cost in CANDIDATES.items()}
    short, long = (plan.planned_rows(costs, each) for each in (seconds, 10 * seconds))
    assert "linear" in short
    assert all((long[name] or rows) >= (short[name] or rows) for name in short)
    needed = {name: plan._total(*costs[name], most or rows) for name, most in short.items()}
    assert sum(needed.values()) <= max(seconds, needed["linear"] + seconds * 0.8)


def test_a_small_budget_means_fewer_rows_and_models(monkeypatch):
    monkeypatch.setattr(rehearsal, "clock", lambda: 0)
    model = build(steps_and_slopes(6000), "y", time_budget=1.2)
    assert any(" rows" in entry.settings for entry in model.ranking.entries)
    assert "need a larger --time-budget" in " ".join(model.notes)
    assert model.ranking.stopped is None


def test_the_clock_is_a_backstop_that_says_so(homes, monkeypatch):
    monkeypatch.setattr(search, "COMPILING_ORDER", ())  # which would read the clock too
    monkeypatch.setattr(rehearsal, "clock", iter(range(0, 1000, 40)).__next__)
    model = build(homes, "price")
    assert {entry.name for entry in model.ranking.entries} - {"blend"} == {"linear", "boosting"}
    assert model.ranking.stopped == "clock"
    assert "60 s cut the search short before forest, mlp, svm" in " ".join(model.notes)


@pytest.mark.parametrize(("fits", "rows"), [(12, 77), (25, 77), (None, 96)])
def test_ctrl_c_keeps_and_saves_the_best_model_so_far(pyml, homes, monkeypatch, fits, rows):
    calls, fitted = [], search.fitted

    def interrupted(recipe, coding, *rest):
        calls.append(None)
        if len(calls) - 1 == fits or len(coding.y) == len(homes):
            raise KeyboardInterrupt
        return fitted(recipe, coding, *rest)

    monkeypatch.setattr(search, "fitted", interrupted)
    homes.to_csv("homes.csv", index=False)
    result = pyml("fit homes.csv --target price -o m.pyml --json").json
    assert (result["ranking"]["stopped"], result["refitted"]) == ("interrupt", False)
    assert (result["training_rows"], result["metrics"]["r2"] > 0.99) == (rows, True)
    assert np.std(load("m.pyml").predict(homes) - homes.price) < 7


@pytest.mark.parametrize("model", ["auto", "linear", "forest"])
def test_intervals_cover_their_level_where_errors_are_small_and_where_large(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 10, 11_500)})
    frame["y"] = frame.x * (5 + rng.standard_t(5, len(frame)))
    built, new = build(frame[:1500], "y", model), frame[1500:]
    for level in (0.9, 0.5):
        lower, upper = built.predict_interval(new, level).T
        is_inside = (lower <= new.y) & (new.y <= upper)
        assert is_inside.mean() == pytest.approx(level, abs=0.03)
        assert_allclose(is_inside.groupby(new.x > 5).mean(), level, atol=0.05)


def test_predict_writes_intervals_and_probabilities(pyml, homes):
    homes.to_csv("homes.csv", index=False)
    fitted = pyml("fit homes.csv --target price --target KIND --model linear -o m.pyml --json").json
    assert (fitted["task"], list(fitted["targets"])) == ("mixed", ["price", "kind"])
    price, kind = load("m.pyml").models.values()
    assert list(price.inputs) == list(kind.inputs) == ["area", "rooms"]
    written = pd.read_csv(io.StringIO(pyml("predict m.pyml homes.csv --level 0.8").out))
    assert_allclose(written[["lower_price", "upper_price"]], price.predict_interval(homes, 0.8))
    assert_allclose(
        written[["probability_flat_kind", "probability_house_kind"]], kind.predict_proba(homes)
    )
    bare = pd.read_csv(io.StringIO(pyml("predict m.pyml homes.csv --bare").out))
    pd.testing.assert_frame_equal(bare, load("m.pyml").predict(homes).add_prefix("prediction_"))
    assert "supports a level of up to 0.9917" in pyml("predict m.pyml homes.csv --level 0.999").err


def test_several_flags_are_ranked_and_measured_each(pyml, homes):
    homes.assign(big=homes.area > 100, dear=homes.price > 400).to_csv("homes.csv", index=False)
    result = pyml(
        "fit homes.csv --target big --target dear --drop price --metric roc_auc --json"
    ).json
    each = result["targets"].values()
    assert [one["ranking"]["metric"] for one in each] == ["roc_auc"] * 2
    assert result["metrics"]["accuracy"] == pytest.approx(
        np.mean([one["metrics"]["accuracy"] for one in each])
    )
    assert result["metrics"]["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        ("price", lambda frame: np.log(frame.price)),
        ("kind", lambda frame: frame.kind.map({"flat": "F", "house": "H"})),
        ("kind", lambda frame: frame.area.where(frame.kind == "house")),
        ("price", lambda frame: frame.price.where(frame.index % 10 > 0) / 5),
        ("kind", lambda frame: (frame.kind == "house") ^ (frame.index == 7)),
        (
            "kind",
            lambda frame: pd.Series(pd.date_range("2024", periods=120)).where(frame.kind == "flat"),
        ),
        ("kind", lambda frame: frame.kind + (frame.index // 8).astype(str)),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(homes, caplog, target, leak):
    build(homes, target, "linear")
    build(homes.assign(extra=leak(homes)), target, "linear")
    (warning,) = (
        record
        for record in caplog.records
        if record.levelno == logging.WARNING and record.name == "pyml_easy"
    )
    assert f"'extra' alone gives {target!r} away" in warning.getMessage()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "accuracy"}, "metric, for regression"),
        ({"target": "rooms", "metric": "roc_auc"}, "needs two classes"),
        ({"time_budget": 0}, "time_budget"),
        ({"model": "linear", "metric": "mae"}, "must be auto"),
        ({"target": ["price", "Price"]}, "none twice"),
        ({"target": []}, "at least one"),
    ],
)
def test_mistakes_are_named(homes, options, message):
    with pytest.raises(InputError, match=message):
        build(homes, **{"target": "price"} | options)


def test_the_saved_model_is_of_the_kind_that_was_tested(homes):
    model = build(homes[:12], "price", test=0.25)
    assert (model.ranking, sum("is linear" in note for note in model.notes)) == (None, 1)


@pytest.mark.parametrize("dates", [2, 3])
def test_few_dates_still_leave_folds_to_choose_on(dates):
    frame = steps_and_slopes(600)[["a", "b"]].assign(y=lambda rows: 3 * rows.a * rows.b)
    frame["month"] = pd.date_range("2024-01-01", periods=dates, freq="MS").repeat(600 // dates)
    model = build(frame, "y", drop="month", test=0.2)
    assert model.evaluation.metrics["r2"] > 0.9
    assert model.ranking.rows <= 600 - model.evaluation.rows


def test_intervals_follow_errors_that_grow_with_time():
    rng, day = np.random.default_rng(0), np.arange(600)
    frame = pd.DataFrame(
        {"day": pd.date_range("2022-01-01", periods=600), "a": rng.normal(size=600)}
    )
    frame["y"] = frame.a + rng.normal(size=600) * np.where(day < 384, 1, 3)
    lower, upper = build(frame[:480], "y", "linear", test=0.2).predict_interval(frame[480:]).T
    assert np.mean((lower <= frame.y[480:]) & (frame.y[480:] <= upper)) == pytest.approx(
        0.9, abs=0.07
    )


def test_a_class_that_the_test_lacks_is_named(homes):
    frame = homes.assign(
        day=pd.date_range("2024-01-01", periods=120), y=homes.index % 20 + homes.index // 90 == 0
    )
    notes = build(frame, "y", "linear", test=0.2).evaluation.notes
    assert "No test row is of the class 'True'" in " ".join(notes)
