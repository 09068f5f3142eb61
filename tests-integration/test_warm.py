"""`warm` leaves nothing for a first use to compile."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pyml
from pyml_array.registry import PACKAGES

IDLE_KERNELS = """
import importlib, sys, warnings
from numba.core.dispatcher import Dispatcher
import pyml_array
pyml_array.set_threads(2)
warnings.simplefilter("ignore")
for job in importlib.import_module(sys.argv[1] + ".warming").JOBS:
    job()
for module in sys.argv[2:]:
    for name, value in vars(importlib.import_module(module)).items():
        if isinstance(value, Dispatcher) and value.__module__ == module and not value.signatures:
            print(module, name)
"""


def names_used_by_compiled_code(files):
    """A kernel that another calls is compiled into it, and never loaded by itself."""
    names = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        marks = {ast.unparse(mark) for mark in getattr(node, "decorator_list", ())}
        if marks & {"kernel", "subroutine", "inlined"}:
            calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
            names |= {ast.unparse(function).rpartition(".")[2] for function in calls}
    return names


@pytest.mark.parametrize("package", sorted(PACKAGES - {"array"}))
def test_the_jobs_reach_every_kernel(package):
    folder = Path(pytest.importorskip(f"pyml_{package}").__file__).parent
    files = list(folder.rglob("*.py"))
    paths = (file.relative_to(folder.parent).with_suffix("") for file in files)
    modules = [".".join(path.parts).removesuffix(".__init__") for path in paths]
    command = [sys.executable, "-c", IDLE_KERNELS, folder.name, *modules]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    inner = names_used_by_compiled_code(files)
    assert [line for line in done.stdout.splitlines() if line.split()[1] not in inner] == []


def test_after_warming_a_first_use_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    subprocess.run([Path(sys.executable).with_name("pyml"), "warm", "svm"], check=True)
    code = "import pyml; print(*pyml.SVC().fit([[0], [1]], ['no', 'yes']).predict([[1]]))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("yes\n", "")


def test_an_unknown_package_is_named():
    with pytest.raises(pyml.InputError, match="forests"):
        pyml.warm("forests")
