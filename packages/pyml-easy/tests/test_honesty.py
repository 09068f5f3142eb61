"""A model that can only memorise must score at chance, however the rows are tied together."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from pyml_array import InputError
from pyml_easy import build


def noise(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(y=rng.choice(["no", "yes"], rows))


def memorised(frame, **options):
    model = build(frame, "y", KNeighborsClassifier(1), test=0.2, **options)
    return model.evaluation.metrics["accuracy"]


def test_duplicate_rows_stay_together_even_under_different_identifiers():
    frame = pd.concat([noise(300)] * 4).assign(id=np.arange(1200))
    assert memorised(frame) < 0.65


def test_rows_that_repeat_because_there_are_few_choices_are_split_like_any_other():
    frame = pd.DataFrame(list(itertools.product("pq", "rs")) * 30, columns=["a", "b"])
    assert memorised(frame.assign(y=(frame.a == "p") ^ (frame.b == "r"))) == 1


def test_groups_stay_whole():
    frame = pd.concat([noise(300).assign(patient=np.arange(300))] * 4, ignore_index=True)
    frame["a"] += np.linspace(0, 1e-3, 1200)
    assert memorised(frame, drop=["patient"]) > 0.95
    assert memorised(frame, group="patient") < 0.65
    keyed = frame.rename(columns={"patient": "patient_id"})
    assert memorised(keyed) < 0.65
    assert memorised(keyed, drop=["patient_id"]) < 0.65
    assert memorised(keyed, use=["patient_id"]) > 0.95


def test_a_row_number_does_not_give_away_a_sorted_table():
    frame = noise(400).sort_values("y").assign(record=np.arange(1, 401))
    assert memorised(frame, use=["record"]) > 0.8
    assert memorised(frame) < 0.65


@pytest.mark.parametrize(
    ("options", "forward"),
    [({}, True), ({"drop": ["day"]}, True), ({"time": "step"}, True), ({"time": False}, False)],
)
def test_dated_rows_are_tested_on_their_future(options, forward):
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"day": days, "step": np.arange(200) / 2, "y": np.arange(200.0)})
    shuffled = frame.sample(frac=1, random_state=0)
    model = build(shuffled, "y", KNeighborsRegressor(1), test=0.2, **options)
    # Training on 0 to 159 and testing on 160 to 199 puts the median 100 below the test's mean.
    assert (model.evaluation.baseline["mae"] == 100) == forward
    assert (model.evaluation.metrics["mae"] > 20) == forward
    assert model.training_rows == 200


def test_a_time_split_that_leaves_one_class_offers_the_way_out():
    frame = noise(50).assign(day=pd.date_range("2024-01-01", periods=50), y=["a"] * 45 + ["b"] * 5)
    with pytest.raises(InputError, match="--no-time"):
        memorised(frame)


@settings(max_examples=15)
@given(st.floats(-1e6, 1e6), st.text(max_size=3))
def test_a_test_table_has_no_say_in_the_model(number, label):
    train = noise(30).assign(e=list("uvw") * 10)
    train.loc[0, "a"] = np.nan
    test = train[:5].assign(a=number, e=["u", "v", "w", "u", None], y=f"y{label}")
    with_test, without = (build(train, "y", KNeighborsClassifier(), test=t) for t in (test, None))
    assert np.array_equal(with_test.predict_proba(train), without.predict_proba(train))


def test_the_coding_is_learnt_without_the_held_out_rows():
    seen = []

    class Spy(KNeighborsClassifier):
        def fit(self, X, y):
            seen.append(X)
            return super().fit(X, y)

    build(noise(100), "y", Spy(), test=0.2)
    assert [len(X) for X in seen] == [80, 100]
    for X in seen:
        np.testing.assert_allclose([X.mean(axis=0), X.std(axis=0) - 1], 0, atol=1e-6)


def test_networks_do_not_grow_sure_of_duplicated_noise():
    model = build(pd.concat([noise(100)] * 5), "y", test=noise(500, seed=1))
    assert model.evaluation.metrics["cross_entropy"] < 0.8


DAYS = pd.date_range("2024-01-01", periods=200)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"day": DAYS.astype(str)}, {}),
        ({"day": DAYS}, {"categorical": ["day"]}),
        ({"day": DAYS.strftime("%Y%m%d").astype(int)}, {}),
        ({"sale date": np.arange(45292, 45492)}, {}),
        ({"timestamp": 1_700_000_000 + 977 * np.arange(200)}, {}),
        ({"born": DAYS[::-1] - pd.Timedelta(days=9000), "visit": DAYS}, {}),
        ({"week": [f"{row // 4:02}" for row in range(200)]}, {"time": "week"}),
    ],
)
def test_time_is_found_however_it_is_written(columns, options):
    frame = noise(200).assign(**columns, y=np.arange(200.0)).sample(frac=1, random_state=0)
    model = build(frame, "y", KNeighborsRegressor(1), test=0.2, **options)
    assert model.evaluation.baseline["mae"] == 100
    assert len(model.predict(frame)) == 200


@pytest.mark.parametrize("name", ["pay to date", "steps per day", "time"])
def test_a_quantity_is_no_clock(name):
    frame = noise(200).assign(**{name: np.linspace(25_000, 50_000, 200)})
    assert "latest" not in " ".join(build(frame, "y", KNeighborsClassifier(), test=0.2).notes)
