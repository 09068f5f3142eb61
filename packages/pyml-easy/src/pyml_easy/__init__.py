"""From a table to an evaluated, saved model, and the pyml command."""

from pyml_easy._auto.ranking import Ranking
from pyml_easy._build import build
from pyml_easy._evaluation import Evaluation
from pyml_easy._measuring import evaluate
from pyml_easy._multi_model import MultiModel
from pyml_easy._sequences.model import SequenceModel
from pyml_easy._sequences.samples import Samples, load_samples
from pyml_easy._table_model import TableModel

__all__ = [
    "Evaluation",
    "MultiModel",
    "Ranking",
    "Samples",
    "SequenceModel",
    "TableModel",
    "build",
    "evaluate",
    "load_samples",
]
