"""The cache's promises, each checked across real processes."""

import os
import subprocess
import sys

import pytest

CONSTANTS = "STEP = {}\n"
MODULE = """
from numba import types

from pyml_array.jit import c_function, kernel
from toy.constants import STEP

@kernel
def advanced(x):
    return x + STEP

def multiplier(factor):
    def times(x):
        return x * factor + STEP
    return c_function(times, types.int64(types.int64), str(factor))
"""
BOTH = "print(toy.advanced(1), toy.multiplier(2).ctypes(10), toy.multiplier(3).ctypes(10))"


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").write_text(MODULE)
    (package / "constants.py").write_text(CONSTANTS.format(1))
    return package


def run(package, code, **variables):
    """Return what `code` prints, and how often the process said that it was compiling."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-B", "-c", f"import toy\n{code}"],
        cwd=package.parent,
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr.count("compiling")


def test_code_is_reused_until_another_file_changes(toy):
    assert run(toy, BOTH) == ("2 21 31", 1)
    assert run(toy, BOTH) == ("2 21 31", 0)
    (toy / "constants.py").write_text(CONSTANTS.format(5))
    assert run(toy, BOTH) == ("6 25 35", 1)


def test_closures_cached_by_different_processes_stay_apart(toy):
    run(toy, "toy.multiplier(2)")
    run(toy, "toy.multiplier(3)")
    code = "a, b = toy.multiplier(2), toy.multiplier(3); print(a.ctypes(10), b.ctypes(10))"
    assert run(toy, code) == ("21 31", 0)


def test_entries_that_are_swapped_or_cut_off_are_compiled_anew(toy):
    code = "print(toy.advanced(2), toy.advanced(0.5))"
    run(toy, code)
    first, second = toy.glob("__pycache__/*.nbc")
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert run(toy, code) == ("3 1.5", 1)
    for file in toy.glob("__pycache__/*.nb?"):
        file.write_bytes(file.read_bytes()[:-40])
    assert run(toy, code) == ("3 1.5", 1)
    assert run(toy, code) == ("3 1.5", 0)


def test_pitfall_1_nowhere_to_cache(toy):
    # Files where the folders should go stop even root from writing.
    blocked = toy / "__pycache__"
    blocked.touch()
    for _ in range(2):
        assert run(toy, BOTH, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ("2 21 31", 1)


def test_a_c_function_is_made_once(toy):
    code = "print(toy.multiplier(2) is toy.multiplier(2), toy.multiplier(2) is toy.multiplier(3))"
    assert run(toy, code) == ("True False", 1)


ARRAYS = """
import numpy as np

@kernel
def middle(count):
    values = np.sort(np.arange(count)[::-1] ** 2)
    print(values[:3])  # which does read the environment
    return np.searchsorted(values, np.median(values))
"""


def test_loading_code_imports_nothing_that_only_compiling_needs(toy):
    (toy / "__init__.py").write_text(MODULE + ARRAYS)
    code = "import sys; print(toy.middle(9), 'numba.np.arraymath' in sys.modules)"
    assert run(toy, code) == ("[0 1 4]\n4 True", 1)
    assert run(toy, code) == ("[0 1 4]\n4 False", 0)
