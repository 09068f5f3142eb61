"""Splitting frequent sets into the rules that pass the thresholds."""

from typing import Any

import numpy as np

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import advance
from pyml_trees._itemsets.baskets import Ints, Longs
from pyml_trees._itemsets.budget import RULE_BYTES, Budget
from pyml_trees._itemsets.slices import SLICE, filled
from pyml_trees._itemsets.trie import Trie, find


@subroutine
def measures(baskets: Any, whole: Any, antecedent: Any, consequent: Any) -> tuple[Any, Any, Any]:
    """Return confidence, lift and conviction from counts as floats, each rounded only once."""
    misses = antecedent - whole
    # Without misses, conviction is infinite even if every basket holds the consequent.
    expected_misses = antecedent * (baskets - consequent) + (misses == 0)
    lift = whole * baskets / (antecedent * consequent)
    return whole / antecedent, lift, expected_misses / (misses * baskets)


def find_rules(trie: Trie, thresholds: tuple[float, float, float], budget: Budget) -> Ints:
    """Return a row for each rule: its whole set, its antecedent and its consequent."""

    def check(rules: int) -> None:
        budget.require(RULE_BYTES * rules, f"A result of at least {rules:,} rules")

    arguments = trie.parents, trie.counts, *trie.links, thresholds
    return filled(_split, 1, len(trie.items), 3, *arguments, check=check)


@kernel
def _split(
    start: int,
    stop: int,
    rules: Ints,
    total: Longs,
    parents: Ints,
    counts: Ints,
    items: Ints,
    children: Longs,
    starts: Longs,
    subsets: Ints,
    thresholds: tuple[float, float, float],
) -> int:
    """Move items to the consequent one by one, for as long as the confidence holds."""
    longest = starts[-1] - starts[-2]
    path, positions = np.empty(longest, np.int64), np.empty(longest, np.int64)
    antecedents, consequents = np.empty(longest, np.int64), np.empty(longest, np.int64)
    work, values = 0, advance(items, 0)
    while start < stop and work < SLICE // 4:
        length, stem, whole = starts[start + 1] - starts[start], start, float(counts[start])
        for position in range(length - 1, -1, -1):
            path[position], stem = values[stem], parents[stem]
        antecedents[0], consequents[0], positions[0] = start, 0, 0
        moved = 0
        while moved >= 0:
            work += 1
            position = positions[moved]
            if position == length or moved == length - 1:
                moved -= 1
                continue
            positions[moved] += 1
            antecedent = subsets[starts[antecedents[moved]] + position - moved]
            if whole / counts[antecedent] < thresholds[0]:
                continue
            stem = consequents[moved]
            consequent = find(values, children[stem], children[stem + 1], path[position])
            _, lift, conviction = measures(
                float(counts[0]), whole, float(counts[antecedent]), float(counts[consequent])
            )
            if lift >= thresholds[1] and conviction >= thresholds[2]:
                row = total[0]
                if row < len(rules):
                    rules[row, 0], rules[row, 1], rules[row, 2] = start, antecedent, consequent
                total[0] += 1
            moved += 1
            antecedents[moved], consequents[moved] = antecedent, consequent
            positions[moved] = position + 1
        start += 1
    return start
