"""`warm` leaves nothing for a first use to compile."""

import ast
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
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


def with_jobs(monkeypatch, *codes):
    monkeypatch.setattr("pyml_svm.warming.JOBS", [partial(exec, code, {}) for code in codes])


def test_the_last_round_runs_in_a_process_that_has_compiled_nothing(monkeypatch, tmp_path):
    log = tmp_path / "log"
    with_jobs(monkeypatch, f"import os; print(os.getpid(), file=open({str(log)!r}, 'a')); print(1)")
    pyml.warm("svm")
    assert len(set(log.read_text().split())) == 2


@pytest.mark.parametrize(
    ("code", "message"), [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "died")]
)
def test_a_failed_job_is_reported_and_ends_the_others(monkeypatch, code, message):
    with_jobs(monkeypatch, code, "import time; time.sleep(600)")
    before = set(psutil.Process().children())
    with pytest.raises(OSError, match=message):
        pyml.warm("svm")
    assert set(psutil.Process().children()) <= before


def test_warming_is_refused_if_nothing_could_be_kept(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    with pytest.raises(pyml.InputError, match="NUMBA_CACHE_DIR"):
        pyml.warm("svm")


KILLED_IN_MID_JOB = """
import functools, pathlib, sys, pyml_array, pyml_svm.warming
code = "import os, time; log.write_text(str(os.getpid())); os.kill(os.getppid(), 9); time.sleep(60)"
log = pathlib.Path(sys.argv[1])
pyml_svm.warming.JOBS = [functools.partial(exec, code, {"log": log})]
pyml_array.warm("svm")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="there a helper first finishes its job")
def test_helpers_end_with_a_script_that_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(KILLED_IN_MID_JOB)  # which has no __main__ guard
    subprocess.run([sys.executable, tmp_path / "script.py", tmp_path / "log"], timeout=60)
    deadline = time.monotonic() + 10
    with suppress(psutil.NoSuchProcess):
        helper = psutil.Process(int((tmp_path / "log").read_text()))
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
