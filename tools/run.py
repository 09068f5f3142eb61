"""Set up and run the project's jobs, on a machine that has only Python 3.11 or later.

python3 tools/run.py demo           the main job, on a real table
python3 tools/run.py test           ruff, mypy, the docs build and pytest
python3 tools/run.py matrix         each package's tests alone, on the CPU and on CUDA
python3 tools/run.py bench [NAME]   pyml beside its peers
python3 tools/run.py docs           the manual, into site/
python3 tools/run.py build          wheels, into dist/
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SESSIONS = {
    "demo": ["demo"],
    "test": ["lint", "types", "docs", "tests"],
    "matrix": ["matrix"],
    "bench": ["bench"],
    "docs": ["docs"],
    "build": ["build"],
}


def python_with_nox() -> Path:
    folder = ROOT / ".nox" / "bootstrap"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    ready = folder / "ready"
    if not (ready.exists() and python.exists()):
        venv.create(folder, clear=True, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", "nox", "uv"], check=True)
        ready.touch()
    return python


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - nothing has checked the version yet
        sys.exit("pyml needs Python 3.11 or later.")
    if not arguments or arguments[0] not in SESSIONS:
        sys.exit(__doc__)
    job, *rest = arguments
    nox = [str(python_with_nox()), "-m", "nox", "--sessions", *SESSIONS[job], "--", *rest]
    return subprocess.run(nox, cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
