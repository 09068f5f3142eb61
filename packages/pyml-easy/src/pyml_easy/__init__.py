"""From a table to an evaluated, saved model, and the pyml command."""

from pyml_easy._build import build
from pyml_easy._evaluation import Evaluation
from pyml_easy._table_model import TableModel, evaluate

__all__ = ["Evaluation", "TableModel", "build", "evaluate"]
