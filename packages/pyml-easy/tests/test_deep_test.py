from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from pyml_array import InputError
from pyml_easy import Ranking, build, deep_test
from pyml_easy._assessing import deep
from pyml_easy._auto.ranking import Entry

ROWS = np.arange(200.0)[:, np.newaxis]
NOISE = np.random.default_rng(0).normal(size=200)


@pytest.fixture
def spy():
    class Spy:
        """Records the rows that it trains on and is tested on."""

        takes_ties, interrupted_after = True, None
        rounds: ClassVar[list] = []

        def fit(self, X, y, groups=None, times=None):
            if len(self.rounds) == self.interrupted_after:
                raise KeyboardInterrupt
            self.seen = X[:, 0].astype(int), groups, times

        def predict(self, X):
            self.rounds.append((X[:, 0].astype(int), *self.seen))
            return np.zeros(len(X))

    return Spy()


def test_figures_are_those_of_the_rounds(spy):
    found = deep_test(ROWS, NOISE, spy, rounds=6, test=0.25)
    errors = [np.abs(NOISE[test]).mean() for test, *_ in spy.rounds]
    assert len({tuple(test) for test, *_ in spy.rounds}) == 6
    assert found.mean["mae"] == pytest.approx(np.mean(errors))
    assert found.spread["mae"] == pytest.approx(np.std(errors, ddof=1))
    assert (found.errors.count, found.errors.mae[0]) == (300, pytest.approx(np.mean(errors)))
    assert str(deep_test(ROWS, NOISE, spy, rounds=6, test=0.25)) == str(found)


def test_groups_stay_whole(spy):
    groups = np.array([f"p{row % 25}" for row in range(200)])
    deep_test(ROWS, NOISE, spy, groups=groups)
    for test, train, told, _ in spy.rounds:
        assert not set(groups[test]) & set(groups[train])
        assert len(set(zip(told, groups[train], strict=True))) == len(set(groups[train]))


def test_time_runs_forward_with_a_gap(spy):
    days = np.random.default_rng(1).permutation(200)
    deep_test(ROWS, NOISE, spy, gap=7, times=np.datetime64("2024-01-01") + days)
    assert [days[test].min() - days[train].max() for test, train, *_ in spy.rounds] == [8] * 10
    ends = [days[test].max() for test, *_ in spy.rounds]
    assert (ends[0], ends[-1], len(set(ends))) == (99, 199, 10)


def test_few_times_give_fewer_rounds_and_a_late_class_is_merged():
    y = np.where(ROWS[:, 0] < 120, NOISE > 0, np.arange(200) % 3).astype(int)
    found = deep_test(NOISE[:, np.newaxis], y, LogisticRegression(), times=ROWS[:, 0] // 40)
    assert [len(each.outputs) for each in found.rounds] == [2, 3, 3]
    assert "only 3 different splits" in found.notes[1]
    assert found.errors.wrong == sum(each.statistics["wrong"] for each in found.rounds)


def test_a_model_that_knows_patients_by_heart_scores_at_chance():
    rng = np.random.default_rng(0)
    patients = pd.DataFrame({"patient_id": range(100), "x": rng.normal(size=100)})
    visits = pd.concat([patients.assign(ill=rng.choice(["no", "yes"], 100))] * 4)
    visits["x"] += rng.normal(0, 1e-5, 400)
    nearest = KNeighborsClassifier(1)
    assert deep_test(visits, "ill", nearest).mean["accuracy"] < 0.65
    assert deep_test(visits[["x", "ill"]], "ill", nearest).mean["accuracy"] > 0.9


def test_ctrl_c_keeps_the_rounds_that_are_over(spy):
    spy.interrupted_after = 0
    with pytest.raises(KeyboardInterrupt):
        deep_test(ROWS, NOISE, spy)
    spy.interrupted_after = 2
    found = deep_test(ROWS, NOISE, spy)
    assert (len(found.rounds), found.interrupted) == (2, True)


def test_an_interrupted_search_ends_the_test(homes, monkeypatch):
    def interrupted_later(*arguments, test, **options):
        model = build(*arguments, test=test, **options)
        ranking = Ranking("rmse", 1, (Entry("linear", "", 1.0, 1.0),))
        stopped = (None, "clock", "interrupt")[test.done]
        return replace(model, ranking=replace(ranking, stopped=stopped))

    monkeypatch.setattr(deep, "build", interrupted_later)
    _, clock, interrupt = deep_test(homes, "price", "linear").notes
    assert clock.endswith("short in 1 round.")
    assert interrupt.endswith("after 2 of 10 rounds.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 1}, "rounds must be"),
        ({"test": 1}, "test must be"),
        ({"gap": 3}, "time order"),
        ({"gap": 500, "times": NOISE}, "leaves none"),
        ({"times": [np.nan, *NOISE[1:]]}, "times has no value at row 0"),
        ({"groups": [1, 2]}, "groups needs one value for each"),
        ({"group": "id"}, "are groups and times"),
    ],
)
def test_mistakes_are_named(spy, options, message):
    with pytest.raises(InputError, match=message):
        deep_test(ROWS, NOISE, spy, **options)


def test_the_command(pyml, homes):
    homes.to_csv("homes.csv", index=False)
    line = "fit homes.csv --target price --model linear --deep-test 3"
    found = pyml(line, "--json").json["deep_test"]
    assert (len(found["rounds"]), found["mean"]["rmse"]) == (3, pytest.approx(5, rel=0.3))
    out = pyml(line, "--target", "kind").out
    assert (out.count("Deep test of 3 rounds"), out.count("Task: regression")) == (2, 1)
