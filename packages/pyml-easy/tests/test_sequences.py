"""`load_samples`, and the command on files of sequences."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError
from pyml_data import TableWarning
from pyml_easy import load_samples
from pyml_easy._forecasting.reservoir import ReservoirCandidate
from pyml_reservoir import (
    ReservoirClassifier,
    ReservoirComputer,
    ReservoirForecaster,
    ReservoirRegressor,
    ReservoirTask,
)


@pytest.fixture
def samples(tmp_path):
    def load(text, *args, **options):
        (tmp_path / "s.csv").write_text(text, encoding="utf-8")
        return load_samples(tmp_path / "s.csv", *args, **options)

    return load


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1.5,2,3,1\n4,5,2\n", {}),
        ("\ufeff1,5;2;3;1\r\n\r\n4;5;2\r\n", {}),
        ("1\t1.5\t2\t3\n2\t4\t5\tNaN\n", {"target": "first"}),
        ("  1  1.5 2 3\n  2  4 5\n", {"target": "first"}),
        ("1.5,2,3,1\n4,5,2,\n", {}),
        ("t1,t2,t3,kind\n1.5,2,3,1\n4,5,,2\n", {"target": "Kind"}),
        ("t1,t2,t3,kind\n1.5,2,3,1\n4,5,2\n", {"target": "kind"}),
        (",kind,0,1,2\n0,1,1.5,2,3\n1,2,4,5,\n", {"target": "kind"}),
        ("1.5,2,3,0\n4,5,1\n", {"classes": [1, 2]}),
        ("1.5,2,3,1\n4,5,2\n", {"classes": [1, 2]}),
        ("1.5,2,3,1\n4,5,2\n", {"classes": 3, "first_class": 0}),
        ("1.5,2,3,0,1,0\n4,5,0,0,1\n", {"classes": 3, "outputs": 3}),
        ("1,0,1.5,2,3\n0,1,4,5\n", {"classes": [1, 2], "outputs": 2, "target": "first"}),
    ],
)
def test_layouts(samples, text, options):
    X, y = samples(text, **options)
    assert [each.tolist() for each in X] == [[[1.5], [2], [3]], [[4], [5]]]
    assert y.tolist() == [1, 2]


def test_schemas_labels_and_no_targets(samples):
    text = "1,2,3,4,up\n5,6,7,8,down\n"
    assert samples(text, variables=2).X[0].tolist() == [[1, 2], [3, 4]]
    X, y = samples(text, variables=2, schema="var_sequence")
    assert (X[0].tolist(), y.tolist()) == ([[1, 3], [2, 4]], ["up", "down"])
    X, y = samples("1,2\n3,4\n", outputs=0)
    assert (X.shape, y) == ((2, 2, 1), None)


def test_an_identifier_is_no_time_step(samples):
    with pytest.warns(TableWarning, match="Left out 'id'"):
        X, _ = samples("id,t1,t2,kind\n7,1,2,a\n8,3,4,b\n")
    assert X[..., 0].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "above", ["Trial 3\nExported,2024-01-31\n\n", "t1,t2,t3,t4,kind\nmm,mm,mm,mm,-\n"]
)
def test_lines_around_the_rows_are_skipped_with_a_warning(samples, above):
    with pytest.warns(TableWarning, match="Skipped"):
        X, y = samples(f"{above}1.5,2,3,4,a\n5,6,7,8,b\nSource: our lab\n")
    assert (X.shape, y.tolist()) == ((2, 4, 1), ["a", "b"])


def test_a_workbook_gives_the_same(tmp_path):
    pd.DataFrame([[1.5, 2, 3, 1], [4, 5, 2, None]]).to_excel(
        tmp_path / "s.xlsx", header=False, index=False
    )
    X, y = load_samples(tmp_path / "s.xlsx")
    assert ([each.ravel().tolist() for each in X], y.tolist()) == ([[1.5, 2, 3], [4, 5]], [1, 2])


@pytest.mark.parametrize("seed", range(5))
def test_random_files_come_back(samples, seed):
    rng = np.random.default_rng(seed)
    rows = [
        rng.normal(size=2 * rng.integers(2, 30)) * 10.0 ** rng.integers(-9, 9) for _ in range(9)
    ]
    text = "\n".join(";,\t"[seed % 3].join(map(repr, row.tolist())) for row in rows)
    X, y = samples(text, outputs=2, variables=2, ragged=True)
    for row, sequence, targets in zip(rows, X, y, strict=True):
        assert_array_equal(np.append(sequence, targets), row)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows"),
        ("1,2,1\n3,x,2\n", {}, "line 2, field 2: 'x'"),
        ("1,2,3,1\n3,,5,2\n", {}, "missing inside the sequence on line 2, field 2"),
        ("0,1,2,3,4,5,6,7\n3,1,4,1,5,9,2,6\n", {}, "may be names or data"),
        ("1,2,1\n7\n", {}, "line 2 is too short"),
        ("1,5,6,7\n" * 5 + "1,5,6", {"target": "first"}, "line 6 has 2 values, .* cut off"),
        ("1,2,1\n3,4,2\n", {"classes": 3}, "Pass first_class"),
        ("1,2,0\n3,4,2\n", {"classes": 2}, "line 2 is 2, and not a number from 0 to 1"),
        ("5,1,0\n6,1,1\n", {"classes": 2, "outputs": 2}, "line 2 are not 0 but for one 1"),
        ("1,2,5,1\n", {"variables": 2}, "line 1 has 3 values"),
        ("1,2,1\n", {"target": "kind"}, "no header"),
        ("a1,a2,kind\n1,2,\n3,4,5\n", {}, "line 2 lacks its 'kind'"),
        ("a,b\n1,2\n3,\n5,6\n", {"time_points": True}, "NaN .* row 1, column 'b'"),
        ("kind,t1,t2,t3,t4\na,5,2,3,1\nb,4,1,6,2\n", {}, "Pass target='kind'"),
        ("a,b\nx,y\nz,w\n", {"time_points": True}, "no column of numbers"),
        ("a,b\n1,2\n3,4\n", {"window": 2}, "a sample takes 3"),
    ],
)
def test_bad_files(samples, text, options, message):
    with pytest.raises(InputError, match=f"s.csv: .*{message}"):
        samples(text, **options)


def test_time_points_follow_their_dates(samples):
    text = "day,a,b\n2024-01-03,5,6\n2024-01-02,3,4\n2024-01-01,1,2\n"
    points = samples(text, "b", time_points=True)
    assert (points.X.tolist(), points.y.tolist()) == ([[1, 2], [3, 4]], [4, 6])
    assert points.next_input.tolist() == [[5, 6]]


def test_windows_are_those_that_easyml_wrote(shared_data):
    folder = shared_data / "easyml"
    windows = load_samples(folder / "TTOO.csv", inputs=["High", "Low", "Adj Close"], window=15)
    for part, name in zip(windows.split(0.05), ("train", "test"), strict=True):
        X, y = load_samples(folder / f"TTOO_patterns_{name}.csv", outputs=3, variables=3)
        assert_allclose(part.X, X)
        assert_allclose(part.y, y)


def test_accuracy_reaches_minirockets(shared_data):
    sets = {
        "CricketX_*.gz": {},
        "Libras*": {"variables": 2, "schema": "var_sequence"},
        "Proximal*": {"target": "first"},
        "Earthquakes*": {},
        "BeetleFly*": {},
    }
    scores = []
    for pattern, layout in sets.items():
        paths = sorted((shared_data / "easyml").glob(pattern))
        test, train = (load_samples(path, **layout) for path in paths)
        scores += [ReservoirClassifier(random_state=s).fit(*train).score(*test) for s in range(3)]
    assert np.mean(scores) >= 0.838


def test_the_multi_task_file_trains_all_three_tasks(shared_data):
    paths = sorted((shared_data / "easyml").glob("MultiTask*"))
    test, train = (load_samples(path, outputs=5) for path in paths)
    tasks = [
        ReservoirTask("age", "categorical", ["0-6", "7-12", "13-19"]),
        ReservoirTask("root", "regression"),
        ReservoirTask("flag", "binary"),
    ]
    errors = ReservoirComputer(tasks, random_state=0).fit(*train).evaluate(*test)
    assert errors["age"].class_accuracy > 0.8
    assert errors["root"].rmse < 0.2 * test.y[:, 3].std()
    assert errors["flag"].total_accuracy > 0.9 > max(test.y[:, 4].mean(), 1 - test.y[:, 4].mean())


def test_real_series(shared_data):
    folder = shared_data / "easyml"
    y = load_samples(folder / "MackeyGlass.csv", time_points=True).y
    model = ReservoirForecaster(random_state=0).fit(y[:-500])
    assert np.std(model.predict(y[-500:-1]) - y[-499:]) < 0.0002
    assert np.std(model.forecast(84) - y[-500:-416]) < 0.02
    paths = sorted(folder.glob("TTOO_patterns*"))
    test, train = (load_samples(path, outputs=3, variables=3) for path in paths)
    misses = ReservoirRegressor(64, random_state=0).fit(*train).predict(test.X) - test.y
    assert np.sqrt(np.mean(misses**2)) < 1.1 * 0.158  # repeating the last day


def wave_rows(count, seed, ragged=False):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["fast", "slow"], count)
    times = [np.arange(rng.integers(20, 40) if ragged else 30) + rng.uniform(0, 9) for _ in labels]
    return [np.sin(t / (1 + 2 * (c == "slow"))) for t, c in zip(times, labels, strict=True)], labels


def write(path, rows, labels=None):
    ends = [""] * len(rows) if labels is None else [f",{label}" for label in labels]
    lines = (",".join(map(str, row)) + end + "\n" for row, end in zip(rows, ends, strict=True))
    path.write_text("".join(lines))


def predictions(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


@pytest.mark.parametrize("ragged", [False, True])
def test_fit_evaluate_and_predict(pyml, tmp_path, ragged):
    rows, labels = wave_rows(20, 1, ragged)
    write(tmp_path / "train.csv", *wave_rows(50, 0, ragged))
    write(tmp_path / "test.csv", rows, labels)
    write(tmp_path / "new.csv", rows)
    fitted = pyml("fit train.csv --model reservoir --target last -o m --json").json
    assert (fitted["rows"], fitted["metrics"]["accuracy"], fitted["refitted"]) == (10, 1, True)
    tested = pyml("fit train.csv --model reservoir --target last --test test.csv --json").json
    assert tested["metrics"] == pyml("evaluate m test.csv --json").json["metrics"]
    assert "also occur in the training" in pyml("evaluate m train.csv").out
    if ragged:
        assert "--has-target or --no-target" in pyml("predict m new.csv").err
    for line in "test.csv" + " --has-target" * ragged, "new.csv" + " --no-target" * ragged:
        assert predictions(pyml(f"predict m {line}")).prediction.tolist() == labels.tolist()


def test_many_class_numbers_are_classes(pyml, tmp_path):
    rows = wave_rows(60, 0)[0]
    for labels, task in (1 + np.arange(60) % 15, "classification"), (range(60), "regression"):
        write(tmp_path / "s.csv", rows, labels)
        assert pyml("fit s.csv --model reservoir --target last --json").json["task"] == task


def test_named_columns_groups_and_one_hot_targets(pyml):
    rows, labels = wave_rows(60, 0)
    frame = pd.DataFrame(rows).add_prefix("t").assign(patient_id=np.arange(60) // 2)
    frame = frame.join(pd.get_dummies(labels, dtype=int))
    frame.to_csv("train.csv", index=False)
    assert (
        "keeping each 'patient_id' whole"
        in pyml("fit train.csv --model reservoir --target fast,slow -o m").out
    )
    frame[frame.columns[::-1]].to_csv("turned.csv", index=False)
    assert pyml("evaluate m turned.csv --json").json["metrics"]["accuracy"] == 1
    answers = predictions(pyml("predict m turned.csv --keep patient_id"))
    assert answers.prediction.tolist() == labels.tolist()
    assert answers.patient_id.tolist() == frame.patient_id.tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_windows_are_split_forward(pyml, tmp_path, order):
    series = np.random.default_rng(0).normal(size=140).cumsum() + np.arange(140)
    write(tmp_path / "w.csv", np.lib.stride_tricks.sliding_window_view(series, 12)[::order])
    result = pyml("fit w.csv --model reservoir --target last --outputs 2 -o m --json").json
    assert any("overlapping windows" in note for note in result["notes"])
    assert result["baseline"]["r2"] < -10  # the test rows lie beyond all others
    assert list(predictions(pyml("predict m w.csv"))) == ["prediction_1", "prediction_2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model reservoir --hidden 3", "--hidden does not go with --model reservoir"),
        ("--variables 2", "--variables needs --model reservoir"),
        ("--model reservoir --variables 7", "no whole number of steps"),
        ("--model reservoir --test short.csv", "those in training had 30"),
    ],
)
def test_bad_options(pyml, tmp_path, options, message):
    rows, labels = wave_rows(9, 0)
    write(tmp_path / "s.csv", rows, labels)
    write(tmp_path / "short.csv", [row[:9] for row in rows], labels)
    outcome = pyml(f"fit s.csv --target last {options}")
    assert outcome.status == 2
    assert message in outcome.err


def test_forecast_chooses_the_reservoir_for_a_chaotic_series(pyml):
    y = [0.3]
    for _ in range(602):
        y.append(3.8 * y[-1] * (1 - y[-1]))
    pd.DataFrame({"y": y[:600]}).to_csv("s.csv", index=False)
    result = pyml("forecast s.csv --target y --steps 3 --period 1 --json").json
    assert result["model"] == "reservoir"
    assert_allclose(result["prediction"], y[600:], atol=0.03)


def test_the_forecast_candidate_keeps_its_place_across_gaps():
    wave = np.sin(np.arange(410) / 9)
    gappy = np.where(np.isin(np.arange(400), [0, 150, 398, 399]), np.nan, wave[:400])
    assert_allclose(ReservoirCandidate([57]).fit(gappy).forecast(10), wave[400:], atol=0.02)


NOISE = np.random.default_rng(0).normal(size=(20, 10)).round(2)
TABLE = pd.DataFrame(NOISE).add_prefix("t").assign(k=np.repeat([7, 9], 10))


@pytest.mark.filterwarnings("ignore:.*Left out")
@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(header=False),
        TABLE.set_axis(np.arange(20) * 7 % 20).to_csv(header=False),
        TABLE.rename_axis("Unnamed: 0").reset_index().to_csv(),
        TABLE.rename_axis("n1").to_csv(),
        TABLE.to_csv()[1:],
        "# " + TABLE.to_csv(index=False).replace("\n", "\n# a remark\n", 3),
        TABLE.to_csv(index=False, header=[*range(400, 420, 2), "k"]),
        TABLE.to_csv(index=False, header=[*(f"2020-01-{day}" for day in range(11, 21)), "k"]),
        TABLE.to_csv(index=False, header=["x", *(f"x.{at}" for at in range(1, 10)), "k"]),
    ],
    ids=range(9),
)
def test_row_numbers_and_headers_are_no_data(samples, text):
    X, y = samples(text)
    assert_array_equal(X[..., 0], NOISE)
    assert_array_equal(y, TABLE.k)


def test_an_uneven_header_of_numbers_needs_the_targets_name(samples):
    text = TABLE.to_csv(index=False, header=[*np.arange(10) ** 2, "k"])
    with pytest.raises(InputError, match="names or data"):
        samples(text)
    assert_array_equal(samples(text, "k").X[..., 0], NOISE)
    with pytest.raises(InputError, match="no header"):
        samples("5,2,3,a\n4,1,6,a\n", "a")


@pytest.mark.parametrize(
    ("header", "end", "message"),
    [(False, ",", "lacks its target"), (True, "", "has 10 fields"), (True, ",7,99", "has 12")],
)
def test_a_few_odd_rows_are_refused(samples, header, end, message):
    lines = TABLE.to_csv(index=False, header=header).splitlines()
    for at in 3, 7:
        lines[at] = lines[at].removesuffix(",7") + end
    with pytest.raises(InputError, match=f"line 4 {message}"):
        samples("\n".join(lines), "k" if header else "last")


def test_parquet_with_lists_and_an_index(tmp_path):
    rows = [row[: 5 + at % 4].tolist() for at, row in enumerate(NOISE)]
    frame = pd.DataFrame({"s": rows, "k": TABLE.k}).sample(frac=1, random_state=0)
    frame.to_parquet(tmp_path / "s.parquet")
    X, y = load_samples(tmp_path / "s.parquet")
    assert ([each.ravel().tolist() for each in X], [*y]) == ([*frame.s], [*frame.k])


@pytest.mark.parametrize(
    "times",
    [
        {"year": range(2020, 2000, -1)},
        {"date": range(20200120, 20200100, -1)},
        {
            "date": ["2020-01-02"] * 10 + ["2020-01-01"] * 10,
            "time": [f"{h % 10 * 2}:30" for h in range(19, -1, -1)],
        },
    ],
)
def test_time_points_that_run_newest_first(samples, times):
    X, y = samples(pd.DataFrame({"v": NOISE[:, 0], **times}).to_csv(index=False), time_points=True)
    assert_array_equal(np.append(X, y[-1]), NOISE[::-1, 0])


def test_no_window_spans_a_hole(samples):
    days = np.r_[:10, 400:410]
    frame = pd.DataFrame({"date": np.datetime64("2020-01-01") + days, "v": days})
    with pytest.warns(TableWarning, match="Left out 3 samples"):
        X, y = samples(frame.to_csv(index=False), window=3)
    assert_array_equal(y - X[:, 0, 0], np.full(14, 3))


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("columns", [1, -1])
@pytest.mark.parametrize(("rows", "end"), [(1, "end"), (-1, "start")])
def test_the_target_shows_which_windows_are_latest(pyml, tmp_path, rows, end, columns, is_scaled):
    windows = np.lib.stride_tricks.sliding_window_view(NOISE.ravel(), 21)[::rows]
    X = windows[:, :-1][:, ::columns]
    if is_scaled:
        X = ((X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)).round(3)
    write(tmp_path / "w.csv", X, windows[:, -1])
    assert f"at the file's {end}" in pyml("fit w.csv --model reservoir --target last").out


def test_ragged_one_hot_targets_go_by_name(pyml):
    rows, labels = wave_rows(40, 0, ragged=True)
    steps, flags = pd.DataFrame(map(pd.Series, rows)).add_prefix("t"), pd.get_dummies(labels)
    steps.join(flags).to_csv("a.csv", index=False)
    steps.join(flags[["slow", "fast"]]).to_csv("b.csv", index=False)
    result = pyml("fit a.csv --model reservoir --target last --outputs 2 --test b.csv --json")
    assert result.json["metrics"]["accuracy"] == 1


@pytest.mark.parametrize("ragged", [False, True])
def test_predict_needs_neither_header_nor_targets(pyml, ragged):
    rows, labels = wave_rows(40, 0, ragged)
    frame = pd.DataFrame(map(pd.Series, rows)).add_prefix("t").assign(target=labels)
    frame.to_csv("a.csv", index=False)
    frame.assign(target="").to_csv("b.csv", index=False)
    frame.assign(target="?").to_csv("c.csv", index=False, header=False)
    pyml("fit a.csv --model reservoir --target last -o m")
    for line in "a.csv", "b.csv", "c.csv" + " --has-target" * ragged:
        assert predictions(pyml(f"predict m {line}")).prediction.tolist() == labels.tolist()


@pytest.mark.parametrize("notes", ["20,10\n", "2024-01-31\n100,0.5\n3,,,,,,,,,,\n"])
@pytest.mark.parametrize("ragged", [None, True])
@pytest.mark.parametrize("target", ["first", "last"])
def test_numbers_above_the_rows_are_no_samples(samples, notes, ragged, target):
    rows = [row[: 5 + at % 6 if ragged else 10] for at, row in enumerate(NOISE.tolist())]
    text, above = "\n".join(",".join(map(str, row)) for row in rows), notes.count("\n")
    with pytest.raises(InputError, match=f"above line {above + 1} .* --skip-rows {above} "):
        samples(notes + text, target, ragged=ragged)
    clean = samples(text, target, ragged=ragged)
    assert_array_equal(samples(notes + text, target, ragged=ragged, skip_rows=above).y, clean.y)


@pytest.mark.parametrize("lengths", [[4] * 9 + [10] * 11, [9] * 9 + [10] * 11])
def test_a_first_class_of_short_sequences_is_no_note(samples, lengths):
    rows = [[*row[:length], f"kind{length}"] for row, length in zip(NOISE, lengths, strict=True)]
    X, _ = samples("\n".join(",".join(map(str, row)) for row in rows))
    assert list(map(len, X)) == lengths


def test_a_short_first_sample_can_be_kept(samples):
    text = "4,5,7\n" + TABLE.to_csv(index=False, header=False)
    assert len(samples(text, skip_rows=0, ragged=True).X) == 21


def test_numbers_below_the_rows_are_no_samples(samples):
    with pytest.raises(InputError, match="line 21 has 1 value"):
        samples(TABLE.to_csv(index=False, header=False) + "20,10\n1,2\n", "first")


@pytest.mark.parametrize("columns", [1, -1])
def test_shuffled_windows_are_tested_on_the_latest(pyml, tmp_path, columns):
    rng = np.random.default_rng(0)
    series = rng.normal(size=300) + np.arange(300) ** 2 / 1000
    windows = rng.permutation(np.lib.stride_tricks.sliding_window_view(series, 21))
    write(tmp_path / "w.csv", windows[:, :-1][:, ::columns], windows[:, -1])
    result = pyml("fit w.csv --model reservoir --target last --json").json
    assert any("from all over the file" in note for note in result["notes"])
    latest = np.sort(series)[-result["rows"] :]
    assert result["baseline"]["mae"] == pytest.approx(
        latest.mean() - np.median(series[20:240]), 0.02
    )
