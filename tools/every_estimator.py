"""Every public estimator, found automatically, with a small generated job of its family.

The contract test, the saved models and the first-use benchmark all run these jobs.
"""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

import pyml

ROWS = 60
_BASES = "Estimator", "Detector", "Forecaster"
_ANSWERS = "predict_proba", "predict", "transform", "kneighbors"
_WORDS = "sun rain wind snow", "oak elm ash pine", "cod eel ray pike"


def _small_settings(name: str) -> dict[str, Any]:
    """Return what an estimator needs, or what keeps it quick and its file small."""
    if name in ("BHSModel", "CompositeModel", "HalfStackModel", "StackingModel"):
        members = [pyml.RVFLModel([8], route_input=True), pyml.DecisionTreeRegressor(max_depth=3)]
        stack = {} if name == "CompositeModel" else {"meta": pyml.Ridge()}
        return {"members": members, "task": "regression", **stack}
    if name == "CrossValModel":
        return {"member": pyml.Ridge(), "task": "regression", "fold_ratio": 0.34}
    if name == "ReservoirComputer":
        tasks = [pyml.ReservoirTask("size", "regression")]
        return {"tasks": tasks, "reservoir": pyml.Reservoir(8)}
    by_name_part: dict[str, dict[str, Any]] = {
        "Boosting": {"max_iter": 10, "min_samples_leaf": 5},
        "DirichletProcess": {"n_sweeps": 5},
        "Forest": {"n_estimators": 4},
        "HDP": {"max_iter": 15},
        "HoltWinters": {"period": 6},
        "KMeans": {"n_clusters": 3},
        "MLP": {"hidden_layer_sizes": (12,), "learning_rate_init": 0.02},
        "NetworkModel": {"hidden": (12,), "task": "regression"},
        "NMF": {"n_components": 2},
        "Periodic": {"period": 6},
        "RBM": {"n_components": 4, "n_iter": 2},
        "Reservoir": {"n_neurons": 16},
        "RNN": {"hidden_size": 4, "max_iter": 20},
        "RVFL": {"layers": [12], "route_input": True, "task": "regression"},
        "Trend": {"order": 2},
        "Seasonal": {"period": 6},
        "SelfOrganizing": {"shape": (3, 3)},
        "Spectral": {"n_clusters": 3, "gamma": 0.05},
    }
    return next((settings for part, settings in by_name_part.items() if part in name), {})


@dataclass(frozen=True)
class Case:
    """An estimator's class name, and the ways to make, fit and ask one."""

    name: str

    @property
    def family(self) -> str:
        """What it takes: "table", "sequence", "series", "stream" (rows in time) or "text"."""
        kind = getattr(pyml, self.name)
        first = list(inspect.signature(kind.fit).parameters)[1]
        if kind.__module__.startswith(("pyml_rnn", "pyml_reservoir")) and first == "X":
            return "sequence"
        if issubclass(kind, pyml.Detector):
            return "stream"
        return {"X": "table", "y": "series", "documents": "text"}[first]

    @property
    def is_classifier(self) -> bool:
        return self.name.endswith(("Classifier", "ClassifierCV", "NB", "SVC", "LogisticRegression"))

    def make(self) -> Any:
        model = getattr(pyml, self.name)(**_small_settings(self.name))
        return model.set_params(random_state=0) if hasattr(model, "random_state") else model

    def data(self) -> tuple[Any, Any]:
        """Return inputs and targets, as small whole numbers that every type holds exactly."""
        # NumPy promises that this generator never changes, and the saved answers depend on it.
        rng, groups = np.random.RandomState(0), np.arange(ROWS) % 3
        y = groups if self.is_classifier else 10.0 * groups + rng.randint(4, size=ROWS)
        if self.family == "text":
            return [" ".join(rng.choice(_WORDS[group].split(), 5)) for group in groups], y
        if self.family == "series":
            time = np.arange(2 * ROWS)
            return 20.0 + time // 4 + 3 * (time % 6) + rng.randint(5, size=len(time)), None
        if self.family == "sequence":
            return 4.0 * groups[:, None, None] + rng.randint(5, size=(ROWS, 12, 2)), y
        X = 9.0 * (groups[:, None] == np.arange(4)) + rng.randint(6, size=(ROWS, 4))
        return (X > 3).astype(float) if self.name == "RBM" else X, y

    def fit(self, X: Any, y: Any) -> Any:
        return self.make().fit(X) if self.family == "series" else self.make().fit(X, y)

    def ask(self, model: Any, X: Any) -> Any:
        """Return the model's finest answer for `X`, as a dense array."""
        if self.family == "series":
            return np.asarray(model.forecast(8))
        if self.family == "stream":
            return np.asarray(copy.deepcopy(model).update_all(X))
        method = next((name for name in _ANSWERS if hasattr(model, name)), None)
        method = (
            "predict" if self.name == "ReservoirComputer" else method
        )  # its task has no classes
        if method is None:
            return model.labels_
        answer = getattr(model, method)(X)
        if isinstance(answer, dict):
            answer = np.column_stack(list(answer.values()))
        if isinstance(answer, tuple):
            answer = answer[0]
        return answer.toarray() if hasattr(answer, "toarray") else np.asarray(answer)


def cases() -> list[Case]:
    kinds = {name: getattr(pyml, name) for name in pyml.__all__ if name not in _BASES}  # type: ignore[attr-defined]
    return [
        Case(name)
        for name, kind in kinds.items()
        if inspect.isclass(kind) and issubclass(kind, pyml.Estimator)
    ]
