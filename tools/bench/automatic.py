"""Automatic model choice beside scikit-learn's default forest, boosting, SVM and MLP.

Each contender gets the same frames. The peers' pipelines code the categories and scale the numbers,
and for the SVM and the MLP also a numeric target. Small tables are split five times.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import tables
from bench.harness import ROOT, Comparison, Job

_DATA = ROOT.parent / "shared/data"
_FILES = {
    "cars": ["cars/car_features.csv"],
    "spam": ["clml/spam.train.csv.gz", "clml/spam.test.csv.gz"],
    "German credit": ["clml/german-credit-train.csv", "clml/german-credit-test.csv"],
}
TABLES = "cars", "Adult", "Diamonds", "Letter", "Satellite", "spam", "German credit"
_AMOUNTS = "cars", "Diamonds"
_SMALL = 10_000
PEERS = "forest", "boosting", "SVM", "MLP"


def splits(name: str) -> list[tuple[Any, Any]]:
    """Return pairs of training and test frames, whose target is the column "answer"."""
    import pandas as pd
    from sklearn.model_selection import train_test_split

    if name in _FILES:
        frame = pd.concat([pd.read_csv(_DATA / file) for file in _FILES[name]], ignore_index=True)
        target = frame.columns[-1]
    else:
        frame, target = tables.frame(name), tables.target(name)
    frame = frame.rename(columns=str).rename(columns={target: "answer"})
    seeds = range(5 if len(frame) < _SMALL else 1)
    return [tuple(train_test_split(frame, test_size=0.2, random_state=seed)) for seed in seeds]


def _peer(kind: str, is_amount: bool, train: Any) -> Any:
    from sklearn import compose, ensemble, neural_network, pipeline, preprocessing, svm

    task = "Regressor" if is_amount else "Classifier"
    if kind == "SVM":
        model = svm.SVR() if is_amount else svm.SVC()
    elif kind == "MLP":
        model = getattr(neural_network, f"MLP{task}")(random_state=0)
    elif kind == "forest":
        model = getattr(ensemble, f"RandomForest{task}")(random_state=0, n_jobs=-1)
    else:
        model = getattr(ensemble, f"HistGradientBoosting{task}")(random_state=0)
    if is_amount and kind in ("SVM", "MLP"):
        scaler = preprocessing.StandardScaler()
        model = compose.TransformedTargetRegressor(model, transformer=scaler)
    coding = compose.make_column_transformer(
        (preprocessing.StandardScaler(), compose.make_column_selector(dtype_include="number")),
        remainder=preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return pipeline.make_pipeline(coding, model).fit(train.drop(columns="answer"), train["answer"])


def _ours(train: Any) -> Any:
    from pyml import build

    return build(train, "answer")


def job(kind: str, name: str) -> Job:
    pairs, is_amount = splits(name), name in _AMOUNTS
    fit = _ours if kind == "pyml" else partial(_peer, kind, is_amount)

    def quality(models: list[Any]) -> float:
        scores = []
        for model, (_, test) in zip(models, pairs, strict=True):
            predicted, truth = model.predict(test.drop(columns="answer")), test["answer"].to_numpy()
            errors = np.square(predicted - truth) if is_amount else predicted == truth
            scores.append(np.sqrt(errors.mean()) if is_amount else 100 * errors.mean())
        return float(np.mean(scores))

    warm_up = partial(fit, pairs[0][0][:1000])
    return Job(lambda: [fit(train) for train, _ in pairs], quality, warm_up)


def comparisons() -> Iterator[Comparison]:
    for name in TABLES:
        if _DATA.exists() if name in _FILES else tables.is_fetched(name):
            quality = "RMSE" if name in _AMOUNTS else "accuracy in %"
            jobs = {kind: partial(job, kind, name) for kind in ("pyml", *PEERS)}
            yield Comparison(f"auto on {name}", quality, jobs, len(splits(name)), rounds=1)
