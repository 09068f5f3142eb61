"""Decision trees, random forests, gradient boosting and association rules."""

from pyml_trees._itemsets import Rule, Rules, association_rules, frequent_itemsets

__all__ = ["Rule", "Rules", "association_rules", "frequent_itemsets"]
