"""Check and time the CUDA back end in one go, from the source tree, with what is installed.

It needs pyml's dependencies, CuPy, pytest, hypothesis, scikit-learn, pandas, and PyTorch and JAX
for CUDA. Any arguments go to pytest, such as `-n 8` for pytest-xdist.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, ROOT.glob("packages/*/src")))
    packages = [f"packages/pyml-{name}" for name in ("opt", "bp", "rnn")]
    tests = [sys.executable, "-m", "pytest", "-q", "--gpu=real", *packages, *sys.argv[1:]]
    failed = subprocess.call(tests, cwd=ROOT)
    sys.exit(
        subprocess.call([sys.executable, "-um", "bench", "cuda"], cwd=ROOT / "tools") or failed
    )
