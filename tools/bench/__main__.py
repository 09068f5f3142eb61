"""Time pyml beside its peers."""

import argparse
import importlib
import re

from bench import page
from bench.harness import describe_machine, measure, show

PARTS = (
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
    "first_use",
    "cuda",
)


def run(part: str, words: str, write: bool) -> None:
    titles, rows, before = [], {}, None
    for comparison in importlib.import_module(f"bench.{part}").comparisons():
        titles.append(comparison.title)
        result = measure(comparison) if re.search(words, comparison.title) else None
        if result:
            show(result, before)
            rows[result.title] = page.row(result, before)
        before = result
    if write and rows and part != "cuda":  # its tables are wider, and kept by hand
        page.write(part, titles, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("bench", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default, all")
    parser.add_argument("words", nargs="*", help="a regular expression that picks from its titles")
    parser.add_argument("--write", action="store_true", help=f"put the rows into {page.PAGE.name}")
    options = parser.parse_args()
    print(describe_machine())
    for part in [options.part] if options.part else PARTS:
        run(part, " ".join(options.words), options.write)
