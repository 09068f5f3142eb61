"""Frequent itemsets and association rules.

input -> `Baskets` -> one of four searches -> `Trie` -> a dict of sets, or `Rules`
"""

from pyml_trees._itemsets.mining import association_rules, frequent_itemsets
from pyml_trees._itemsets.rules import Rule, Rules

__all__ = ["Rule", "Rules", "association_rules", "frequent_itemsets"]
