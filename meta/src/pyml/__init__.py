"""A machine-learning toolbox. Each component is imported on first use."""

# Written by tools/write_meta.py.
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyml import array as array
    from pyml import bp as bp
    from pyml import data as data
    from pyml import easy as easy
    from pyml import opt as opt
    from pyml_array import ConvergenceWarning as ConvergenceWarning
    from pyml_array import Estimator as Estimator
    from pyml_array import InputError as InputError
    from pyml_array import NotFittedError as NotFittedError
    from pyml_array import load as load
    from pyml_array import register as register
    from pyml_array import save as save
    from pyml_array import set_threads as set_threads
    from pyml_bp import MLPClassifier as MLPClassifier
    from pyml_bp import MLPRegressor as MLPRegressor
    from pyml_bp import Network as Network
    from pyml_bp import lumps as lumps
    from pyml_data import TableReport as TableReport
    from pyml_data import TableWarning as TableWarning
    from pyml_data import read_table as read_table
    from pyml_data import table_report as table_report
    from pyml_easy import Evaluation as Evaluation
    from pyml_easy import TableModel as TableModel
    from pyml_easy import build as build
    from pyml_easy import evaluate as evaluate
    from pyml_opt import SGD as SGD
    from pyml_opt import Adam as Adam
    from pyml_opt import Optimizer as Optimizer
    from pyml_opt import OptimizerState as OptimizerState
else:
    # mypy must not see `__getattr__`, or it would let misspelt names pass.
    _HOMES = {
        "array": "array",
        "bp": "bp",
        "data": "data",
        "easy": "easy",
        "opt": "opt",
        "ConvergenceWarning": "array",
        "Estimator": "array",
        "InputError": "array",
        "NotFittedError": "array",
        "load": "array",
        "register": "array",
        "save": "array",
        "set_threads": "array",
        "MLPClassifier": "bp",
        "MLPRegressor": "bp",
        "Network": "bp",
        "lumps": "bp",
        "TableReport": "data",
        "TableWarning": "data",
        "read_table": "data",
        "table_report": "data",
        "Evaluation": "easy",
        "TableModel": "easy",
        "build": "easy",
        "evaluate": "easy",
        "SGD": "opt",
        "Adam": "opt",
        "Optimizer": "opt",
        "OptimizerState": "opt",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pyml' has no attribute {name!r}")
        component = importlib.import_module(f"pyml.{_HOMES[name]}")
        globals()[name] = component if name == _HOMES[name] else getattr(component, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
