"""Decision trees, random forests, gradient boosting and association rules."""

from pyml_trees._boosting.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from pyml_trees._decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from pyml_trees._forest import RandomForestClassifier, RandomForestRegressor
from pyml_trees._itemsets import Rule, Rules, association_rules, frequent_itemsets
from pyml_trees._plot import plot_tree
from pyml_trees._text import export_text

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Rule",
    "Rules",
    "association_rules",
    "export_text",
    "frequent_itemsets",
    "plot_tree",
]
