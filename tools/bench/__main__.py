"""Time pyml beside its peers. From tools/, run `python -m bench [PACKAGE [WORDS]]`.

WORDS picks the comparisons whose title contains them.
"""

import importlib
import sys

from bench.harness import describe_machine, report

PACKAGES = (
    "bp",
    "graphs",
    "rnn",
    "boltzmann",
    "opt",
    "data",
    "metrics",
    "linear",
    "trees",
    "rules",
    "centres",
    "distances",
    "factors",
    "svm",
    "processes",
    "forecasting",
    "detectors",
    "centrality",
    "text",
    "topics",
    "reservoir",
    "easy",
    "ensembles",
    "automatic",
    "cuda",
)

if __name__ == "__main__":
    if not set(sys.argv[1:2]) <= set(PACKAGES):
        sys.exit(f"{__doc__}\nThe packages are {', '.join(PACKAGES)}.")
    print(describe_machine())
    for package in sys.argv[1:2] or PACKAGES:
        for comparison in importlib.import_module(f"bench.{package}").comparisons():
            if " ".join(sys.argv[2:]) in comparison.title:
                report(comparison)
