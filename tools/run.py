"""Set up and run the project's jobs, on a machine that has only Python 3.11 or later.

python3 tools/run.py demo                  the main job, on a real table
python3 tools/run.py test [ARGUMENT ...]   ruff, mypy, the docs build and pytest
python3 tools/run.py matrix [WORD ...] [--list] [-- ARGUMENT ...]
                                           the cells whose names have all those words, such as
                                           `alone trees 3.13`; the arguments go to pytest
python3 tools/run.py bench [NAME]          pyml beside its peers
python3 tools/run.py docs                  the manual, into site/
python3 tools/run.py examples [PAGE ...]   refresh the manual's outputs and pictures
python3 tools/run.py bump PACKAGE STEP     give a package a new version
python3 tools/run.py build                 wheels, into dist/
"""

import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOBS = "demo", "test", "matrix", "bench", "docs", "examples", "bump", "build"


def python_with_nox() -> Path:
    folder = ROOT / ".nox" / "bootstrap"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    ready = folder / "ready"
    if not (ready.exists() and python.exists()):
        venv.create(folder, clear=True, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", "nox", "uv"], check=True)
        ready.touch()
    return python


def matrix_cells(nox: list[str], words: list[str]) -> list[str]:
    """Return the names of the matrix's sessions that have all of the words."""
    listed = subprocess.check_output([*nox, "--list", "--json", "--tags", "matrix"], cwd=ROOT)
    names = [session["session"] for session in json.loads(listed)]
    wanted = {word.removeprefix("pyml-") for word in words}
    if chosen := [name for name in names if wanted <= set(re.findall(r"[\w.]+", name))]:
        return chosen
    sys.exit("\n".join([f"No cell has the words {' '.join(words)}. The cells are:", *names]))


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - nothing has checked the version yet
        sys.exit("pyml needs Python 3.11 or later.")
    if not arguments or arguments[0] not in JOBS:
        sys.exit(__doc__)
    job, *rest = arguments
    nox = [str(python_with_nox()), "-m", "nox"]
    sessions = ["lint", "types", "docs", "tests"] if job == "test" else [job]
    if job == "matrix":
        cut = next((at for at, word in enumerate(rest) if word.startswith("-")), len(rest))
        sessions, rest = matrix_cells(nox, rest[:cut]), rest[cut:]
        if rest[:1] == ["--list"]:
            print(*sessions, sep="\n")
            return 0
    rest = rest[1:] if rest[:1] == ["--"] else rest
    return subprocess.run([*nox, "--sessions", *sessions, "--", *rest], cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
