"""The benchmarks cover the public names, and their tables say what was measured."""

import dataclasses
import inspect
import re

import pyml
from bench import page
from bench.harness import ROOT, Result

# These only hold settings or results, or do their work inside a call that has a row.
NOT_TIMED = {
    "Estimator",
    "Detector",
    "Forecaster",
    "cuda_available",
    "set_threads",
    "table_report",
    "warm",
}


def does_work(name):
    value = getattr(pyml, name)
    if name in NOT_TIMED or name.startswith(("plot_", "register")):
        return False
    return inspect.isfunction(value) or (
        inspect.isclass(value) and issubclass(value, pyml.Estimator)
    )


def test_each_public_function_and_estimator_is_in_a_benchmark():
    files = (ROOT / "tools/bench").rglob("*.py")
    words = set(re.findall(r"\w+", "".join(file.read_text() for file in files)))
    assert [name for name in pyml.__all__ if does_work(name) and name not in words] == []


def test_a_row_leads_with_the_fastest_peer_and_marks_a_miss():
    best = {"pyml": (0.002, 0.9, 0), "slow": (0.1, 0.7, 0), "pyml, lists": (0.001, 0.9, 0)}
    met = Result("fit", "accuracy", best, limit=0.001, growth=None)
    assert page.row(met, None) == (
        "| fit | 2 ms; lists 1 ms; 2.00 of the limit | slow 50x | accuracy 0.9, 0.7 |"
    )
    best = {"pyml": (0.04, 0.9, 0), "slow": (0.1, 0.7, 0), "quick": (0.0799, 0.9, 0)}
    missed = dataclasses.replace(met, best=best, limit=None, growth=10)
    assert page.row(missed, met) == (
        "| fit | 40 ms; grew 20x of 10x | **quick 1.99x**; slow 2.5x | equal |"
    )


def test_writing_replaces_measured_rows_and_keeps_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PAGE", tmp_path / "page.md")
    page.PAGE.write_text("Above\n<!-- bench x -->\n<!-- end -->\nBelow\n")
    page.write("x", ["a", "b", "c"], {name: f"| {name} | 1 |" for name in "abc"})
    page.write("x", ["b", "a"], {"a": "| a | 2 |"})
    lines = page.PAGE.read_text().splitlines()
    assert (lines[0], lines[5:7], lines[-1]) == ("Above", ["| b | 1 |", "| a | 2 |"], "Below")
    assert "| c | 1 |" not in lines
