"""Decision trees, random forests, gradient boosting and association rules."""

from pyml_trees._boosting.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from pyml_trees._decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from pyml_trees._forest import RandomForestClassifier, RandomForestRegressor
from pyml_trees._plot import plot_tree
from pyml_trees._text import export_text

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "export_text",
    "plot_tree",
]
