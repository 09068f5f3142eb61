import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

from pyml_array import InputError, NotFittedError, load, save
from pyml_ts import ChangeFinder, DirectionDetector, EECDetector, PeriodicDetector, SNNDetector

DETECTORS = [
    ChangeFinder(),
    ChangeFinder(order=2, score_type="hellinger"),
    DirectionDetector(),
    DirectionDetector(window=3, typical="mean", normalize=False),
    PeriodicDetector(7),
    SNNDetector(2),
    EECDetector(10),
]
every_detector = pytest.mark.parametrize("detector", DETECTORS, ids=repr)


def readings(length=120, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    return 10 + rng.normal(size=(length, columns)) + rng.normal(size=(length, 1))


def dated(rows, start="2024-01-01"):
    index = pd.date_range(start, periods=len(rows), freq="D")
    return pd.DataFrame(rows, index, list("abcd"))


@pytest.fixture
def traffic(shared_data):
    return pd.read_csv(shared_data / "clml/traffic-balance.csv").to_numpy()[:27, 1:].astype(float)


@pytest.fixture
def exchange(shared_data):
    return pd.read_csv(shared_data / "clml/exchange.csv", index_col=0)


def test_changefinder_reference_values(traffic):
    scores = ChangeFinder(standardize=False).detect(traffic, warm_up=24)
    assert_allclose(scores[24:], [-1.3518194, -1.3589023, -1.3656520], atol=1e-5)
    t = np.arange(400)
    y = np.sin(0.7 * t) + 0.3 * np.sin(2.3 * t) + 5 * (t >= 200)
    for standardize in (False, True):
        scores = ChangeFinder(standardize=standardize).detect(y, warm_up=50)
        assert np.nanargmax(scores) == 204
        assert np.nanmin(scores) >= -1.3836466


def test_direction_reference_values(traffic):
    found = DirectionDetector().fit(traffic[:24]).update_all(traffic[24:], details=True)
    assert_allclose(found["score"], [7.689004308e-4, 8.690742069e-4, 1.464036042e-3], rtol=1e-6)
    assert_allclose(found["threshold"], [9.186438e-4, 9.176801e-4, 1.233500e-3], rtol=1e-6)


def test_periodic_reference_values(traffic):
    detector = PeriodicDetector(12, standardize=False).fit(traffic[:24])
    found = detector.update_all(traffic[24:], details=True)
    assert_allclose(found["score"], [0.1598000116, 0.1660655927, 0.0835963350])
    assert_allclose(found["local"][0, :2], [-0.0112474958, 0.0406764171])


def test_snn_reference_values(exchange):
    scores = SNNDetector(3).fit(exchange[599:700]).e_scores(exchange[:150])
    expected = [0.4740629832, 0.7317691587, 0.5117506043, 0.2842836688]
    assert_allclose(scores[["AUD/USD", "EUR/USD", "JPY/USD", "NZD/USD"]], expected)


def test_eec_reference_values(exchange):
    found = EECDetector(20).fit(exchange[:60]).update_all(exchange[59:62], details=True)
    assert_allclose(found["score"], [2.700571112, 2.2333558258, 1.9868164604])
    assert_allclose(found["local"].iloc[0, :2], [-3.7189814824, 1.0326461686])
    scores = EECDetector(20).detect(exchange[:63], warm_up=60)
    assert_allclose(scores[60:], [2.6026610112, 2.1203618067, 2.0138558463])


def slow_stage(rows, start, order, rate, score_type):
    """The definition, with whole matrices."""
    size, mean = rows.shape[1], rows[:start].mean(axis=0)
    z, ridge = rows[:start] - mean, 0.01 * np.eye(size)
    C = np.array([z[j:].T @ z[: start - j] / start for j in range(order + 1)])

    def solved():
        G = np.block(
            [[C[j - i] if j >= i else C[i - j].T for j in range(order)] for i in range(order)]
        )
        return np.hstack(C[1:]) @ np.linalg.inv(G + 0.01 * np.eye(len(G)))

    A, scores = solved(), []
    noise = C[0] - A @ np.hstack(C[1:]).T
    for t in range(order, len(rows)):
        past = rows[t - order : t + 1][::-1]
        p = stats.multivariate_normal(mean + A @ (past[1:] - mean).ravel(), noise + ridge)
        mean = mean + rate * (rows[t] - mean)
        C += rate * (np.einsum("a,jb->jab", rows[t] - mean, past - mean) - C)
        A = solved()
        error = rows[t] - mean - A @ (past[1:] - mean).ravel()
        noise = noise + rate * (np.outer(error, error) - noise)
        q = stats.multivariate_normal(rows[t] - error, noise + ridge)
        both = stats.multivariate_normal(p.mean, 2 * (p.cov + q.cov))
        overlap = (
            both.pdf(q.mean) * (8 * np.pi) ** (size / 2) * np.linalg.det(p.cov @ q.cov) ** 0.25
        )
        scores.append(-p.logpdf(rows[t]) if score_type == "log" else 2 - 2 * overlap)
    return np.array(scores)


@pytest.mark.parametrize("score_type", ["log", "hellinger"])
@pytest.mark.parametrize("columns", [1, 3])
def test_changefinder_follows_its_definition(columns, score_type):
    rows = readings(90, columns)
    rows[60:] += 8
    standard = (rows - rows[:30].mean(axis=0)) / rows[:30].std(axis=0)
    first = slow_stage(standard, 30, 3, 0.1, score_type)
    second = slow_stage(np.convolve(first, [0.25] * 4, "valid")[:, None], 24, 3, 0.1, score_type)
    found = ChangeFinder(3, 0.1, 4, 2, score_type).detect(rows, warm_up=30, details=True)
    assert_allclose(found["outlier"][30:], first[-60:], rtol=1e-7)
    assert_allclose(found["unsmoothed"][30:], second[-60:], rtol=1e-6, atol=1e-12)
    assert_allclose(found["score"][30:], (second[-60:] + second[-61:-1]) / 2, rtol=1e-6)


@pytest.mark.parametrize("window", [3, 9])
def test_direction_pattern_with_signed_columns(window):
    rows = readings(12) * [1, -1, 1, -1]
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    leading = np.linalg.svd(unit[-1 - window : -1])[2][0]
    score = DirectionDetector(window).fit(rows[:-1]).update(rows[-1])
    assert score == pytest.approx(1 - abs(leading @ unit[-1]))
    mean = rows[-1 - window : -1].mean(axis=0)
    detector = DirectionDetector(window, typical="mean", normalize=False).fit(rows[:-1])
    assert_allclose(detector.update(rows[-1], details=True)["pattern"], mean / np.linalg.norm(mean))


def test_snn_stream_scores_its_window():
    rows = readings()
    detector = SNNDetector(2, sigma=0.5, window=20).fit(rows[:60])
    local = detector.update_all(rows[60:], details=True)["local"]
    assert_allclose(local[-1], detector.e_scores(rows[-20:]))


@every_detector
@settings(max_examples=5)
@given(seed=st.integers(0, 99), cut=st.integers(41, 119))
def test_point_by_point_equals_whole_series(detector, seed, cut, tmp_path_factory):
    rows = readings(seed=seed)
    rows[np.random.default_rng(seed).random(rows.shape) < 0.02] = np.nan
    untouched, whole = rows.copy(), clone(detector).detect(rows, warm_up=40, details=True)
    stream = clone(detector).fit(rows[:40])
    singly = [stream.update(row, details=True) for row in rows[40:cut]]
    save(stream, path := tmp_path_factory.mktemp("model") / "detector")
    for copy in (load(path), pickle.loads(pickle.dumps(stream))):
        for name, rest in copy.update_all(rows[cut:], details=True).items():
            assert_array_equal([*(each[name] for each in singly), *rest], whole[name][40:])
    assert_array_equal(np.isnan(whole["score"][40:]), np.isnan(rows[40:]).any(axis=1))
    assert_array_equal(rows, untouched)


@every_detector
def test_units_do_not_matter(detector):
    rows = np.rint(1000 * readings())
    plain = clone(detector).detect(rows)
    assert_allclose(clone(detector).detect(rows * 1e-12), plain, rtol=1e-6)
    if not isinstance(detector, DirectionDetector):
        assert_allclose(clone(detector).detect(rows + 1e9), plain, rtol=1e-6)


@every_detector
def test_constant_start_and_wild_values(detector):
    rows = np.full((150, 4), 1e-9)
    rows[100:] *= readings(50) ** 3
    rows[140, 0] = 1e149
    scores = clone(detector).detect(rows, warm_up=40)
    assert np.isfinite(scores[40:]).all()
    assert scores[100:110].max() > scores[40:100].max()


@every_detector
def test_memory_is_constant(detector):
    stream, sizes = clone(detector).fit(readings()), []
    for seed in range(2):
        stream.update_all(readings(500, seed=seed))
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[0] == sizes[1]


def test_a_long_series_needs_memory_only_for_its_scores(peak_bytes):
    y = np.random.default_rng(0).normal(size=2_000_000)
    detector = ChangeFinder(order=1).fit(y[:50])
    assert peak_bytes(lambda: detector.update_all(y)) < 2 * y.nbytes


@every_detector
def test_frames_are_matched_by_name(detector):
    frame = dated(readings())
    expected = clone(detector).detect(frame, warm_up=100)
    assert expected.index.equals(frame.index)
    stream, shuffled = clone(detector).fit(frame[:100]), frame[list("dbca")].assign(note="text")
    assert stream.update(shuffled.iloc[100].to_dict()) == expected.iloc[100]
    assert stream.update(shuffled.iloc[101]) == expected.iloc[101]
    assert stream.update_all(shuffled[102:110]).equals(expected[102:110])
    assert_array_equal(stream.update_all(pl.from_pandas(shuffled[110:])), expected[110:])
    with pytest.raises(InputError, match="'a' is missing"):
        stream.update_all(frame[list("bcd")])


def test_missing_dates_keep_the_phase(tmp_path):
    frame = dated(readings())
    holed = frame.drop(frame.index[[20, 60, 61, 90, 110]])
    expected = PeriodicDetector(7).detect(holed.asfreq("D").to_numpy(), warm_up=60)
    stream = PeriodicDetector().fit(holed[: frame.index[59]])
    assert_array_equal(
        stream.update_all(holed[frame.index[60] : frame.index[109]]), expected[60:110]
    )
    save(stream, tmp_path / "detector")
    stream = load(tmp_path / "detector")
    assert stream.update(frame.iloc[111]) == expected[111]
    with pytest.raises(InputError, match="not one of the stream's next times"):
        stream.update_all(frame[111:])
    assert stream.update(frame.to_numpy()[112]) == expected[112]


def test_later_rows_may_skip_years_or_carry_their_date():
    frame = dated(readings()).rename_axis("day")
    expected = PeriodicDetector(7).detect(frame.drop(frame.index[30]), warm_up=30).iloc[31]
    years = frame.set_axis(pd.RangeIndex(1900, 2020, name="year"))
    assert PeriodicDetector(7).fit(years[:30]).update_all(years[31:])[1931] == expected
    records = frame.reset_index()
    stream = PeriodicDetector(7).fit(records[:30])
    assert stream.update(records.iloc[31].to_dict()) == expected
    assert np.isnan(stream.update([1, pd.NA, 3, None]))


@every_detector
def test_errors_leave_the_stream_alone(detector):
    rows = readings()
    with pytest.raises(NotFittedError):
        clone(detector).update(rows[0])
    stream = clone(detector).fit(rows[:60])
    for call, message in [
        (lambda: stream.fit(rows[:1]), "too short"),
        (lambda: stream.detect(rows[:2]), "too short"),
        (lambda: stream.fit(rows * [1, np.nan, 1, 1]), "Most gaps are in column 1"),
        (lambda: stream.update(rows[0, :3]), "one row of 4 values"),
        (lambda: stream.update([1, 2, np.inf, 4]), "column 2"),
        (lambda: stream.update(list("abcd")), "must hold numbers"),
        (lambda: stream.update_all(rows[:, :2]), "expecting 4"),
        (lambda: stream.update_all(np.vstack([rows, [1e200] * 4])), "row 120"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert_array_equal(stream.update_all(rows[60:]), clone(detector).detect(rows, warm_up=60)[60:])


@every_detector
def test_altered_state_is_refused(detector, tmp_path):
    stream = clone(detector).fit(readings())
    for name, array in stream.state_.items():
        stream.state_[name] = array[:-1]
        save(stream, tmp_path / "detector")
        with pytest.raises(InputError, match=name):
            load(tmp_path / "detector")
        stream.state_[name] = array


@pytest.mark.parametrize(
    ("detector", "columns", "message"),
    [
        (ChangeFinder(discount=1), 1, "discount"),
        (ChangeFinder(), 251, "at most 1,000"),
        (DirectionDetector(), 1, "at least 2"),
        (PeriodicDetector(), 1, "period is not given"),
        (PeriodicDetector(61), 1, "needs 122"),
    ],
)
def test_bad_settings(detector, columns, message):
    with pytest.raises(InputError, match=message):
        detector.detect(readings(columns=columns))


DAYS = pd.date_range("2024", periods=120, name="time")
ROW_FORMS = {
    "dict": lambda table, row: {"time": table.index[row], "v": table["v"].iloc[row]},
    "capitals": lambda table, row: {"Time": table.index[row], "v": table["v"].iloc[row]},
    "numpy": lambda table, row: {"time": table.index.to_numpy()[row], "v": table["v"].iloc[row]},
    "row": lambda table, row: table.iloc[row],
    "record": lambda table, row: table.reset_index().iloc[row],
    "frame": lambda table, row: table.iloc[[row]],
    "frame of records": lambda table, row: table.reset_index().iloc[[row]],
    "series": lambda table, row: table["v"].iloc[[row]],
}


def cycles(index):
    noise = np.random.default_rng(0).normal(size=120)
    return pd.DataFrame({"v": np.tile([0, 10, 20, 30], 30) + noise}, index)


@pytest.mark.parametrize("form", ROW_FORMS)
@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.strftime("%Y-%m-%d"),
        DAYS.tz_localize("Europe/Paris"),
        pd.period_range("2000-01", periods=120, freq="M", name="time"),
        pd.timedelta_range(0, periods=120, freq="s", name="time"),
        pd.RangeIndex(1900, 2020, name="time"),
    ],
    ids=lambda index: str(index.dtype),
)
def test_a_row_is_placed_by_its_time(form, index):
    table = cycles(index)
    expected = PeriodicDetector(4).detect(table.drop(index[101]), warm_up=100).to_numpy()
    for start in (table[:100], table["v"].iloc[:100]):
        stream = PeriodicDetector(4).fit(start)
        for row in (100, 102, 103):
            assert stream.update(ROW_FORMS[form](table, row)) == expected[row]
        with pytest.raises(InputError, match="next times"):
            stream.update(ROW_FORMS[form](table, 103))


@pytest.mark.parametrize("spelt", [pd.Timestamp, lambda day: str(day.date())])
def test_a_lone_value_is_placed_by_its_key(spelt):
    table = cycles(DAYS)
    expected = PeriodicDetector(4).fit(table[:100]).update_all(table[103:]).iloc[3]
    for start in (table[:100], table["v"].iloc[:100]):
        stream, row = PeriodicDetector(4).fit(start), {spelt(DAYS[103]): table["v"].iloc[103]}
        assert stream.update(row) == expected
        with pytest.raises(InputError, match="next times"):
            stream.update(row)


def test_times_in_a_column_or_unreadable():
    table = cycles(DAYS)
    expected = PeriodicDetector(4).fit(table[:100]).update_all(table[105:])
    records = table[105:].set_axis(DAYS[105:].strftime("%Y-%m-%d")).reset_index()
    for later in (records, records.to_dict("list"), pl.DataFrame(records.to_dict("list"))):
        assert_array_equal(PeriodicDetector(4).fit(table[:100]).update_all(later), expected)
    stream = PeriodicDetector(4).fit(table[:100].rename_axis(None))
    assert stream.update(records.iloc[0].to_dict()) == expected.iloc[5]
    for time in ("11/04/2024", None, 101):
        with pytest.raises(InputError, match="time"):
            PeriodicDetector(4).fit(table[:100]).update({"time": time, "v": 1})


@every_detector
def test_frames_of_one_row_or_none(detector):
    frame = dated(readings())
    stream = clone(detector).fit(frame[:100])
    assert stream.update_all(frame[:0]).index.equals(frame.index[:0])
    assert not any(map(len, stream.update_all(frame[:0], details=True).values()))
    assert stream.update_all(np.empty((0, 4))).shape == (0,)
    assert stream.update(frame[100:101]) == clone(detector).detect(frame, warm_up=100).iloc[100]
    with pytest.raises(InputError, match="one row"):
        stream.update(frame[101:])


def test_periodic_scores_are_standard_and_find_a_spike():
    noise, t = np.random.default_rng(0).normal(size=(100, 720)), np.arange(720)
    series = noise + 2 * np.sin(t * np.pi / 12) + 6 * (t == 500)
    assert sum(np.nanargmax(PeriodicDetector(24).detect(y)) == 500 for y in series) >= 90
    local = PeriodicDetector(24).detect(noise.ravel()[:4800], details=True)["local"]
    assert np.nanstd(local) == pytest.approx(1, abs=0.1)


def test_periodic_forgets_an_outlier_and_follows_a_shift():
    t = np.arange(1200)
    y = np.random.default_rng(0).normal(size=1200) + 1e6 * (t == 300) + 30 * (t >= 600)
    scores = PeriodicDetector(24).detect(y)
    assert scores[301:600].max() < 5 < scores[600:624].min()
    assert scores[800:].max() < 5
