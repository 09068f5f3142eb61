"""From a table to an evaluated, saved model, and the pyml command."""

from pyml_easy._assessing.deep import DeepTest, deep_test
from pyml_easy._assessing.diagnosis import Diagnosis, diagnose
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._assessing.importance import Importances, column_importances
from pyml_easy._assessing.measuring import evaluate
from pyml_easy._auto.ranking import Ranking
from pyml_easy._building.build import build
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._building.table_model import TableModel
from pyml_easy._ensembles.averaging import CompositeModel, CrossValModel
from pyml_easy._ensembles.config import read_config, write_config
from pyml_easy._ensembles.network import NetworkModel
from pyml_easy._ensembles.rvfl import RVFLModel
from pyml_easy._ensembles.stacking import BHSModel, HalfStackModel, StackingModel
from pyml_easy._report.page import write_report
from pyml_easy._sequences.model import SequenceModel
from pyml_easy._sequences.samples import Samples, load_samples

__all__ = [
    "BHSModel",
    "CompositeModel",
    "CrossValModel",
    "DeepTest",
    "Diagnosis",
    "Evaluation",
    "HalfStackModel",
    "Importances",
    "MultiModel",
    "NetworkModel",
    "RVFLModel",
    "Ranking",
    "Samples",
    "SequenceModel",
    "StackingModel",
    "TableModel",
    "build",
    "column_importances",
    "deep_test",
    "diagnose",
    "evaluate",
    "load_samples",
    "read_config",
    "write_config",
    "write_report",
]
