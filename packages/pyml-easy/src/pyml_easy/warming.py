"""Small runs that reach the compiled code which `build` and the ensembles ask of other packages."""

from typing import Any

import numpy as np

from pyml_easy import CompositeModel, NetworkModel, RVFLModel, build

_ROWS = 60


def _table() -> Any:
    import pandas as pd

    rng = np.random.default_rng(0)
    x = rng.normal(size=_ROWS)
    columns = {"x": x, "kind": rng.choice(["a", "b"], _ROWS), "number": x + rng.normal(size=_ROWS)}
    return pd.DataFrame(columns).assign(two=x > 0, three=np.digitize(x, (-0.5, 0.5)))


def _build_all(frame: Any, models: tuple[str, ...], **options: Any) -> None:
    targets = ["number", "two", "three"]
    for model in models:
        build(frame, targets, model, test=0.2, **options).predict(frame)


def tables() -> None:
    _build_all(_table(), ("auto", "tree"))
    build(_table(), "number", "gp", test=0.2)


def texts() -> None:
    words = np.random.default_rng(0).choice(list("abcdefgh"), (_ROWS, 4))
    frame = _table().assign(note=[" ".join(2 * letter for letter in row) for row in words])
    _build_all(frame, ("linear", "mlp", "svm"), text="note")


def ensembles() -> None:
    frame = _table()
    model = CompositeModel([NetworkModel(4, epochs=2), RVFLModel([4])], n_jobs=1)
    for y in frame.number, frame.two, frame.three:
        for dtype in np.float32, np.float64:
            X = frame[["x", "number"]].to_numpy(dtype)
            model.fit(X, y).predict(X)
    CompositeModel().set_params(random_state=0).fit(X[:20], frame.two[:20])


JOBS = tables, texts, ensembles
