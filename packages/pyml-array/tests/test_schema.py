import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pyml_array import InputError, load, save
from pyml_array.schema import Schema, UnseenCategoryWarning, read_columns

pytestmark = pytest.mark.filterwarnings("error")

HOMES = {
    "area": [50.0, None, 70.0, 120.0],
    "rooms": [2, 3, None, 5],
    "kind": ["flat", "house", None, "flat"],
    "lift": [True, False, True, None],
    "built": [dt.date(1990, 5, 1), dt.date(2001, 1, 9), None, dt.date(2020, 7, 4)],
    "seen": [dt.datetime(2024, 1, day, 3 * day) for day in (1, 2, 3, 4)],
}


def learn(data):
    return Schema.learn(read_columns(pd.DataFrame(data)))


def dense(schema, data):
    return schema.dense(schema.read(pd.DataFrame(data) if isinstance(data, dict) else data))


def test_kinds_follow_the_types():
    assert learn(HOMES).kinds == {
        "area": "number",
        "rooms": "number",
        "kind": "category",
        "lift": "category",
        "built": "date",
        "seen": "date",
    }


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(HOMES),
        pl.DataFrame(HOMES).cast({"kind": pl.Categorical, "area": pl.Decimal(9, 2)}),
        pd.DataFrame(HOMES).convert_dtypes(),
        pd.DataFrame(HOMES).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(HOMES, index=[9, 9, 2, 0]).astype({"kind": "category"}),
        pd.DataFrame(HOMES, dtype=object),
    ],
)
def test_every_kind_of_frame_gives_the_same_matrix(frame):
    expected = dense(learn(HOMES), HOMES)
    assert expected.dtype == np.float32
    assert expected.flags.c_contiguous
    assert_array_equal(dense(Schema.learn(read_columns(frame)), frame), expected)


def test_plain_columns_match_scikit_learn():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(size=60), "c": ["a"] * 30 + ["b"] * 20 + ["c"] * 10})
    indicators = OneHotEncoder(sparse_output=False).fit_transform(frame[["c"]])
    expected = np.c_[StandardScaler().fit_transform(frame[["x"]]), indicators - indicators.mean(0)]
    assert_allclose(dense(learn(frame), frame), expected, atol=1e-6)


def test_gaps_take_the_training_median_and_raise_a_flag():
    matrix = dense(learn({"x": [1, 2, 9, None]}), {"x": [None, 2, 1000, 1000]})
    assert matrix[0, 0] == matrix[1, 0]
    assert matrix[:, 1].tolist() == [1, 0, 0, 0]


def test_a_constant_column_scales_to_zero_and_tiny_values_still_count():
    assert_allclose(dense(learn({"x": [0.1] * 30}), {"x": [0.1, 0.2]}), [[0], [0.1]], atol=1e-7)
    tiny = {"x": [1e-12, 3e-12]}
    assert_allclose(dense(learn(tiny), tiny), [[-1], [1]])


def test_values_near_a_billion_stay_apart():
    far, near = {"x": 1.7e9 + np.arange(4)}, {"x": np.arange(4)}
    schema = learn(far)
    assert_allclose(dense(schema, far), dense(learn(near), near), atol=1e-6)
    assert_array_equal(schema.raw(schema.read(pd.DataFrame(far)))[:, 0], far["x"])


def test_one_wild_value_does_not_squash_the_others():
    data = {"x": [*range(100), 1e12]}
    matrix = dense(learn(data), data)
    assert np.ptp(matrix[:100], axis=0).max() > 1
    assert np.abs(matrix).max() < 7


def test_columns_are_matched_by_name():
    schema = learn({"area": [1, 2, 4], "rooms": [5, 3, 3]})
    expected = dense(schema, {"area": [3], "rooms": [4]})
    assert_array_equal(dense(schema, {" ROOMS": [4], "area": [3], "note": [[1]]}), expected)
    with pytest.raises(InputError, match="'area'"):
        dense(schema, {"rooms": [4]})


def test_an_unseen_label_is_average_and_warned_of_once():
    schema = learn({"kind": ["flat", "house"]})
    with pytest.warns(UnseenCategoryWarning, match=r"'kind'.*'barn' \(2 rows\)") as caught:
        matrix = dense(schema, {"kind": ["barn", "flat", "house", "barn"]})
    assert len(caught) == 1
    assert_allclose(matrix[0], matrix[1:3].mean(axis=0))


def test_labels_outside_the_training_rows_are_not_learnt():
    [column] = read_columns(pd.DataFrame({"kind": ["flat", "house", "barn"]}))
    schema = Schema.learn([column.take(np.array([0, 1]))])
    assert schema.width == 2
    assert_array_equal(schema.raw([column])[:, 0], [0, 1, np.nan])


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["café", "flat"], ["cafe\u0301", " flat\u00a0"]),
        (["Flat", "house"], ["flat", "HOUSE"]),
        (["a b", "c"], ["a  b", "\uff43"]),
        (["1", "2.50"], [1.0, 2.5]),
        ([False, True], ["FALSE", "true"]),
    ],
)
def test_other_spellings_find_their_label(trained, later):
    schema = learn({"c": trained})
    assert_array_equal(dense(schema, {"c": later}), dense(schema, {"c": trained}))


def test_labels_that_training_tells_apart_stay_apart():
    assert learn({"c": ["a", "A", "01", "1"]}).width == 4
    [column] = read_columns(pd.DataFrame({"c": [2**60, 2**60 + 1]}), {"c": "category"})
    assert column.labels == (2**60, 2**60 + 1)


def test_very_many_labels_make_a_bounded_matrix_but_keep_their_codes():
    frame = pd.DataFrame({"c": [f"shop {row // 2}" for row in range(6000)]})
    schema = learn(frame)
    assert schema.width <= 513
    assert len(np.unique(schema.raw(schema.read(frame)))) == 3000


def test_date_features_can_express_weekdays_and_seasons():
    days = pd.date_range("2020-01-01", periods=1000)
    design = np.c_[dense(learn({"day": days}), {"day": days}), np.ones(1000)]
    for signal in (days.day_of_week == 5, np.cos(2 * np.pi * days.day_of_year.to_numpy() / 365.25)):
        weights = np.linalg.lstsq(design, signal.astype(float))[0]
        assert_allclose(design @ weights, signal, atol=0.02)


def test_dates_are_the_same_instant_in_any_zone_or_as_iso_text():
    moments = pd.Series(pd.to_datetime(["2024-03-01 12:00", "1969-12-31 23:00"], utc=True))
    expected = [moment.timestamp() for moment in moments]
    for spelled in (moments.dt.tz_convert("Asia/Tokyo"), moments.astype(str)):
        [column] = read_columns(pd.DataFrame({"t": spelled}), {"t": "date"})
        assert column.values.tolist() == expected


def test_a_column_that_arrives_empty_or_as_text_is_still_read():
    schema = learn(HOMES)
    assert np.isfinite(dense(schema, {name: [None] for name in HOMES})).all()
    text = HOMES | {"area": ["50", "", " 70.0", Decimal(120)]}
    assert_array_equal(dense(schema, text), dense(schema, HOMES))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"x": ["1", "big"]}), "'x' must hold numbers, but row 2 holds 'big'"),
        (pd.DataFrame({"x": [1, np.inf]}), "'x' holds inf in row 2"),
        (pd.DataFrame({"x": [dt.date(2020, 1, 1)]}), "'x' must hold numbers"),
        (pd.DataFrame({"x": [[1], [2]]}), "'x' holds lists"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "'x'"),
        (np.ones((2, 1)), "data frame, got a ndarray"),
    ],
)
def test_bad_input_is_named(frame, message):
    with pytest.raises(InputError, match=message):
        learn({"x": [1, 2]}).read(frame)


def test_a_schema_survives_saving_and_pickling(tmp_path):
    schema = learn(HOMES)
    save(schema, tmp_path / "schema.pyml")
    for copy in (load(tmp_path / "schema.pyml"), pickle.loads(pickle.dumps(schema))):
        assert_array_equal(dense(copy, HOMES), dense(schema, HOMES))


def test_an_inconsistent_saved_coding_is_refused():
    coding = learn(HOMES).codings["kind"]
    with pytest.raises(InputError, match="inconsistent"):
        type(coding).from_saved(coding.to_saved() | {"common": 99})


rows = st.lists(
    st.tuples(st.none() | st.floats(-1e100, 1e100), st.none() | st.text("ab ", max_size=3)),
    min_size=1,
    max_size=30,
).map(lambda rows: pl.DataFrame(rows, {"x": pl.Float64, "c": pl.String}, orient="row"))


@given(rows, rows)
def test_any_row_is_coded_finitely_and_whatever_its_neighbours(training, later):
    schema = Schema.learn(read_columns(training))
    matrix = schema.dense(read_columns(later))
    assert matrix.shape == (len(later), schema.width)
    assert np.isfinite(matrix).all()
    assert_array_equal(schema.dense(read_columns(later[-1:])), matrix[-1:])


def test_a_time_of_day_is_found_as_a_spreadsheet_respells_it():
    schema = Schema.learn(read_columns(pd.DataFrame({"t": ["0:00", "09:30", "10:00", "10:00:30"]})))
    later = pd.DataFrame({"t": ["00:00:00", "9:30", "10:00:00", "10:00:30"]})
    assert_array_equal(schema.raw(schema.read(later))[:, 0], [1, 0, 2, 3])
