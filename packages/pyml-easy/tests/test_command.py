import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyml_array import load, save
from pyml_data import read_table
from pyml_easy import build
from pyml_easy.cli._csv import csv_text

FIT = "fit homes.csv --target price"


@pytest.fixture(autouse=True)
def _homes_file(homes, tmp_path):
    homes.to_csv(tmp_path / "homes.csv", index=False)


@pytest.fixture
def _model_file(pyml):
    assert pyml(f"{FIT} -o homes.pyml").status == 0


def cells(text):
    return list(csv.reader(io.StringIO(text)))


def test_fit_says_what_it_read_inferred_and_did(pyml):
    result = pyml(f"{FIT} -o homes.pyml")
    assert (result.status, result.err) == (0, "")
    for words in ("Read 120 rows", "kind (text)", "Task: regression", "baseline", "refitted"):
        assert words in result.out
    assert pyml(f"{FIT} -o homes.pyml").out == result.out
    assert pyml(f"{FIT} -o homes.pyml --seed 1").out != result.out


def test_the_command_and_build_give_the_same_model(pyml, homes):
    reported = pyml(f"{FIT} -o homes.pyml --json").json
    model = build(homes, "price", test=0.2)
    assert (reported["task"], reported["rows"], reported["refitted"]) == ("regression", 24, True)
    assert reported["metrics"] == model.evaluation.metrics
    assert_allclose(load("homes.pyml").predict(homes), model.predict(homes))


def test_with_a_test_file_fit_evaluate_and_predict_agree(pyml, homes):
    homes[:90].to_csv("train.csv", index=False)
    homes[90:].to_csv("later.csv", index=False, sep=";")
    fitted = pyml("fit train.csv --target kind --test later.csv -o m.pyml --json").json
    evaluated = pyml("evaluate m.pyml later.csv --json").json
    predicted = pd.read_csv(io.StringIO(pyml("predict m.pyml later.csv").out)).prediction
    assert (fitted["rows"], fitted["training_rows"], fitted["refitted"]) == (30, 90, False)
    assert fitted["metrics"] == evaluated["metrics"]
    assert evaluated["metrics"]["accuracy"] == np.mean(predicted == homes.kind[90:].to_numpy())


@pytest.mark.usefixtures("_model_file")
def test_predict_answers_every_row_in_order_and_keeps_cells_as_written(pyml):
    Path("new.csv").write_text("ref,KIND,rooms,area\n007,flat,1,40\n008,,,\n1e3,barn,6,190\n")
    result = pyml("predict homes.pyml new.csv --keep ref,rooms")
    header, *rows = cells(result.out)
    assert header == ["ref", "rooms", "prediction", "lower", "upper"]
    assert [row[:2] for row in rows] == [["007", "1"], ["008", ""], ["1e3", "6"]]
    assert float(rows[0][2]) < float(rows[1][2]) < float(rows[2][2])
    assert result.err.count("'barn' (1 row)") == 1
    assert pyml("predict homes.pyml new.csv --keep ref --keep rooms -o out.csv").out == ""
    assert Path("out.csv").read_text() == result.out
    answers = pyml("predict homes.pyml new.csv --json").json["prediction"]
    assert answers == [float(row[2]) for row in rows]


def test_types_saved_at_fit_are_not_guessed_again(pyml, homes):
    frame = homes.assign(kind=homes.kind.map({"flat": "007", "house": "A7"}))
    frame.to_csv("coded.csv", index=False)
    flats = frame[frame.kind == "007"]
    flats.to_csv("flats.csv", index=False)
    pyml("fit coded.csv --target price --categorical kind -o command.pyml")
    save(build(frame, "price"), "python.pyml")
    for name in ("command.pyml", "python.pyml"):
        answers = pyml(f"predict {name} flats.csv --json").json["prediction"]
        assert_allclose(answers, load(name).predict(flats))


def test_a_dropped_column_may_hold_anything(pyml, homes):
    homes.assign(plot=["about 5", *range(119)]).to_csv("homes.csv", index=False)
    assert pyml(FIT).status == 2
    inputs = pyml(f"{FIT} --drop plot --test homes.csv --json").json["inputs"]
    assert list(inputs) == ["area", "rooms", "kind"]


@pytest.mark.usefixtures("_model_file")
def test_a_column_mistyped_in_the_file_gets_the_nearest_name(pyml, homes):
    homes.rename(columns={"rooms": "room"}).to_csv("new.csv", index=False)
    for line in ("predict homes.pyml", "evaluate homes.pyml", f"{FIT} --test"):
        assert "'rooms' is missing. Did you mean 'room'?" in pyml(f"{line} new.csv").err


def test_reading_options_reach_the_reader(pyml):
    Path("odd.txt").write_bytes("skip me\n1,5:Łódź\n-999:Łódź\n".encode("cp1250"))
    options = "--sep : --encoding cp1250 --decimal , --no-header --skip-rows 1 --missing -999"
    number, town = pyml(f"describe odd.txt --json {options}").json["columns"]
    assert (number["max"], number["missing"], town["commonest"]) == (1.5, 1, {"Łódź": 2})


def test_describe_matches_pandas(pyml, homes):
    days = pd.date_range("2024-01-01", periods=120)
    homes.assign(day=days, id=range(120)).to_csv("homes.csv", index=False)
    area, _, kind, _, day, _ = pyml("describe homes.csv --json").json["columns"]
    assert [area["min"], area["median"], area["max"]] == list(homes.area.quantile([0, 0.5, 1]))
    assert kind["commonest"] == homes.kind.value_counts().to_dict()
    assert (day["type"], day["max"]) == ("date", "2024-04-29")
    assert "'id' is an identifier" in pyml("describe homes.csv").out


def test_no_cell_that_predict_writes_is_a_formula(pyml, homes):
    frame = homes.assign(kind=homes.kind.map({"flat": "=1+1", "house": "@home"}))
    frame.assign(**{"+note": ["-2+3", "-2.5"] * 60}).to_csv("odd.csv", index=False)
    pyml("fit odd.csv --target kind --categorical +note -o m.pyml")
    header, *rows = cells(pyml("predict m.pyml odd.csv --keep +note").out)
    assert header == ["'+note", "prediction", "probability_=1+1", "probability_@home"]
    assert {cell for row in rows for cell in row[:2]} == {"'-2+3", "-2.5", "'=1+1", "'@home"}


@given(st.lists(st.text('=+-@\t\r\n ,"1A.', max_size=5), min_size=1))
def test_any_text_becomes_one_harmless_cell(texts):
    _, *rows = cells(csv_text({"text": texts, "number": [-1.5] * len(texts)}))
    assert [number for _, number in rows] == ["-1.5"] * len(texts)
    for text, _ in rows:
        assert not text.lstrip().startswith(("=", "+", "-", "@")) or set(text.strip()[1:]) <= {
            *"1.,"
        }


def test_a_files_text_cannot_steer_the_terminal(pyml, homes):
    frame = homes.rename(columns={"area": "[red]area\x1b[2J"})
    frame.replace("flat", "[/bold]\x1b]0;x\x07").to_csv("odd.csv", index=False)
    for line in ("describe odd.csv", "fit odd.csv --target kind", "fit odd.csv --target x"):
        result = pyml(f"{line} --encoding utf-8")
        assert r"[red]area\x1b[2J" in result.out
        assert not {"\x1b", "\x07"} & set(result.out + result.err)


@pytest.mark.usefixtures("_model_file")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("describe absent.csv", "absent.csv"),
        ("fit homes.csv --target prise", "Did you mean 'price'?"),
        (f"{FIT} --hidden 3,x", "--hidden takes"),
        (f"{FIT} --seed -1", "--seed"),
        (f"{FIT} --time area --no-time", "contradict"),
        (f"{FIT} -o nowhere/m.pyml", "there is no folder nowhere"),
        (f"{FIT} -o .", "it is a folder"),
        (f"{FIT} -o ./homes.csv", "would overwrite an input"),
        ("evaluate homes.csv homes.pyml", "not a pyml model file"),
        ("predict homes.pyml homes.csv -o link.csv", "would overwrite an input"),
        ("predict homes.pyml homes.csv -o homes.pyml", "would overwrite an input"),
        ("predict homes.pyml homes.csv --keep prize", "Did you mean 'price'?"),
    ],
)
def test_bad_input_ends_in_one_message_and_changes_no_file(pyml, line, message):
    Path("link.csv").symlink_to("homes.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = pyml(line)
    assert result.status == 2
    [said] = result.err.splitlines()
    assert message in said
    assert "Training" not in result.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_ctrl_c_is_quiet_and_saves_nothing(pyml, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("pyml_easy.cli._fit.build", interrupt)
    result = pyml(f"{FIT} -o homes.pyml")
    assert (result.status, result.err) == (130, "")
    assert not Path("homes.pyml").exists()


def python(code, folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", f"from pyml_easy.cli import main\n{code}"]
    return subprocess.Popen(command, cwd=folder, text=True, **pipes)


def test_ctrl_c_inside_a_compiler_callback_is_quiet_too(tmp_path):
    code = (
        "import ctypes, signal, pyml_easy.cli._fit as fit\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "callback = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))\n"
        "fit.check_outputs = lambda *_: callback()\n"
        f"main({FIT.split()})"
    )
    with python(code, tmp_path) as process:
        assert process.communicate() == ("", "")
    assert process.returncode == 130


def test_a_closed_pipe_is_quiet(tmp_path):
    with python("main(['describe', 'homes.csv'])", tmp_path) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [(["--help"], "pandas"), (["describe", "homes.csv"], "numba")]
)
def test_light_commands_import_little(tmp_path, arguments, unwanted):
    code = f"import sys\ntry: main({arguments})\nfinally: print(*sys.modules, file=sys.stderr)"
    with python(code, tmp_path) as process:
        modules = process.communicate()[1].split()
    assert process.returncode == 0
    assert not {"numba", unwanted} & set(modules)


@pytest.mark.parametrize("columns", [["area"], ["area", "rooms"]])
def test_answers_line_up_with_the_rows_in_any_format(pyml, homes, columns):
    homes[[*columns, "price"]].to_csv("homes.csv", index=False)
    pyml(f"{FIT} -o m.pyml")
    # The last row happens to be the sum of the others.
    new = pd.DataFrame({"area": [40, None, 50, 60, 150], "rooms": [1, None, 1, 2, 4]})[columns]
    new.to_csv("new.csv", index=False)
    new.to_excel("new.xlsx", index=False)
    new.to_parquet("new.parquet")
    for name in ("new.csv", "new.xlsx", "new.parquet"):
        answers = pyml(f"predict m.pyml {name} --json").json["prediction"]
        assert_allclose(answers, load("m.pyml").predict(new))


def test_a_dropped_date_orders_the_rows_beside_a_dropped_mess(pyml, homes):
    days = pd.date_range("2024-01-01", periods=120)
    homes.assign(day=days, plot=["about 5", *range(119)]).to_csv("homes.csv", index=False)
    assert "the latest by 'day'" in pyml(f"{FIT} --drop plot,day").out


def test_a_column_recoded_after_reading_loses_its_saved_format(pyml):
    frame = read_table("homes.csv")
    frame["rooms"] = frame.rooms.map("type {}".format)
    save(build(frame, "price"), "m.pyml")
    frame.to_csv("new.csv", index=False)
    answers = pyml("predict m.pyml new.csv --json").json["prediction"]
    assert_allclose(answers, load("m.pyml").predict(frame))


def test_na_is_no_class_where_the_file_marks_its_gaps_so(pyml, homes):
    homes.loc[:9, "kind"] = "NA"
    homes.to_csv("regions.csv", index=False)
    homes.assign(area=homes.area.where(homes.index != 50)).to_csv("r.csv", index=False, na_rep="NA")
    for line, rows in (("r.csv --use kind", 120), ("regions.csv", 120), ("r.csv", 110)):
        assert pyml(f"fit {line} --target kind -o m.pyml --json").json["training_rows"] == rows
    assert load("m.pyml").classes_.tolist() == ["flat", "house"]
    assert pyml("evaluate m.pyml regions.csv --json").json["rows"] == 110


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
def test_models_of_trees_report_importances_and_predict_from_their_file(pyml, homes, model):
    result = pyml(f"{FIT} --model {model} -o homes.pyml --json").json
    assert result["metrics"]["r2"] > 0.85
    assert list(result["importances"]) == ["area", "kind", "rooms"]
    assert sum(result["importances"].values()) == pytest.approx(1)
    homes.assign(kind="barn").to_csv("new.csv", index=False)
    predicted = pyml("predict homes.pyml new.csv")
    assert predicted.err.count("'barn'") == 1
    assert np.corrcoef(pd.read_csv(io.StringIO(predicted.out)).prediction, homes.area)[0, 1] > 0.9
    assert "pyml's own networks" in pyml(f"{FIT} --model {model} --hidden 3").err


def test_a_tree_is_printed_with_the_labels_of_its_classes(pyml, homes):
    homes.assign(price=np.where(homes.kind == "house", "dear", "cheap")).to_csv(
        "homes.csv", index=False
    )
    out = pyml(f"{FIT} --model tree").out
    assert re.search(r"if kind is (flat: cheap|house: dear) \(\d+ rows\)", out)
    assert re.search(r"kind +100.0%", out)
