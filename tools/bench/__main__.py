"""Time pyml beside its peers. From tools/, run `python -m bench [PACKAGE [WORDS]]`.

WORDS, a regular expression, picks comparisons by their titles.
"""

import importlib
import re
import sys

from bench.harness import describe_machine, measure, show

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
    "calls.bp",
    "calls.cluster",
    "calls.data",
    "calls.easy",
    "calls.graph",
    "calls.nlp",
    "calls.opt",
    "calls.reservoir",
    "calls.rnn",
    "calls.svm",
    "calls.trees",
    "calls.ts",
    "cuda",
)

if __name__ == "__main__":
    if not set(sys.argv[1:2]) <= set(PACKAGES):
        sys.exit(f"{__doc__}\nThe packages are {', '.join(PACKAGES)}.")
    print(describe_machine())
    for package in sys.argv[1:2] or PACKAGES:
        before = None
        for comparison in importlib.import_module(f"bench.{package}").comparisons():
            if re.search(" ".join(sys.argv[2:]), comparison.title):
                show(result := measure(comparison), before)
                before = result
