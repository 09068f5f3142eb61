"""Refusing a result that would not fit in memory, as soon as that is certain."""

import math
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cache

from pyml_array.errors import InputError
from pyml_array.memory import require_memory
from pyml_trees._itemsets.baskets import MOST_INDICES

RULE_BYTES = 120  # with its row in a data frame
_NODE_BYTES = 64  # in the search's records and the trie
_DICT_ENTRY_BYTES = 110
_HOPELESS_LENGTH = 64  # longer sets need not be told apart


@dataclass(frozen=True)
class Budget:
    """What the sets that a search finds will cost.

    Attributes:
        advice: The ways to a smaller result.
        every_rule: Whether each split of each set will be a rule.
    """

    advice: str
    every_rule: bool = False

    def check(self, lengths: Counter[int], passed: int = 0) -> None:
        """Refuse so many sets of each length, plus `passed` that only lead to them."""
        sets = lengths.total()
        size = _NODE_BYTES * (sets + passed)
        size += sum(number * _set_bytes(length) for length, number in lengths.items())
        result = f"{sets:,} itemsets"
        if self.every_rule:
            rules = sum(number * splits(length) for length, number in lengths.items())
            size, result = size + RULE_BYTES * rules, f"{rules:,} rules"
        self.require(size, f"A result of at least {result}")
        if sets + passed >= MOST_INDICES:
            raise InputError(f"There are over {MOST_INDICES:,} itemsets. {self.advice}")

    def require(self, size: int, job: str) -> None:
        require_memory(size, job, self.advice)


def splits(length: int) -> int:
    """Return how many rules a set of `length` items gives."""
    return (1 << length) - 2 if length else 0


def subsets_of(length: int, max_length: int) -> Counter[int]:
    """Return how many sets of each length are frequent if one of `length` items is."""
    sizes = range(1, min(length, max_length, _HOPELESS_LENGTH) + 1)
    return Counter({size: math.comb(min(length, _HOPELESS_LENGTH), size) for size in sizes})


@cache
def _set_bytes(length: int) -> int:
    return sys.getsizeof(frozenset(range(length))) + _DICT_ENTRY_BYTES + 4 * length
