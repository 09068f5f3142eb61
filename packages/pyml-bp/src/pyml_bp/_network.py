"""A graph of lumps with its weights."""

from collections import Counter
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse, saved_array
from pyml_array.errors import quoted, suggestion
from pyml_array.features import Features
from pyml_array.parameters import float_type, generator, whole
from pyml_array.progress import progress
from pyml_bp._engine import Engine
from pyml_bp._feeds import Feed, whole_feed
from pyml_bp._planner import Planner
from pyml_bp._trainer import Trainer, mean_gradient
from pyml_bp.lumps import Input, Lump, SoftmaxCrossEntropy, Weight
from pyml_bp.lumps._base import ancestry, shapes
from pyml_bp.plan.lowering import Job
from pyml_bp.plan.operations import BATCH
from pyml_opt import Adam, Optimizer

_OUTPUT = "output"


class Network:
    """A feed-forward graph of lumps that can predict and be trained.

    Data is a mapping from the names of `Input` lumps to tables with a row per instance. Where
    only one input is needed, the table alone will do.

    Args:
        output: The lump that `predict` returns.
        loss: The lump that training minimises: the sum of its columns, averaged over instances.
        dtype: "float32" or "float64".
        random_state: Seeds the initial weights, the shuffling and dropout.

    Attributes:
        loss_curve_: The mean cost in each epoch of the latest `fit`.
    """

    def __init__(
        self,
        output: Lump,
        loss: Lump | None = None,
        *,
        dtype: DTypeLike = "float32",
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        roots = [output] if loss is None else [output, loss]
        for root, (rows, _) in zip(roots, shapes(*roots), strict=True):
            if rows != BATCH:
                raise InputError(f"{root!r} depends on no Input, so it is no output or loss")
        self.output, self.loss = output, loss
        self._rng = generator(random_state)
        lumps = ancestry(roots)
        _by_name([lump for lump in lumps if isinstance(lump, Input)])
        self._weights = _by_name([lump for lump in lumps if isinstance(lump, Weight)])
        self._engine = Engine(Planner(self._weights.values(), float_type(dtype)))
        self._predicting = Job(results=((_OUTPUT, output),))
        for (name, weight), values in zip(
            self._weights.items(), self.weights.values(), strict=True
        ):
            start = weight.initial
            start = start(self._rng, weight.shape) if callable(start) else start
            start = np.full(weight.shape, start) if np.ndim(start) == 0 else start
            values[:] = saved_array(start, f"the initial value of {name!r}", weight.shape)

    @property
    def weights(self) -> Mapping[str, NDArray[Any]]:
        """Each weight's values by name. Writing into one of the arrays changes the network."""
        return MappingProxyType(self._split(self._engine.vector))

    def predict(self, data: Any) -> NDArray[Any]:
        """Return the output for each instance, shape (rows, size)."""
        inputs = {name: (table, None) for name, table in self._read(data, self.output).items()}
        return self._engine.forward(self._predicting, inputs)[_OUTPUT]

    def gradients(
        self, data: Any, *, dropout_seed: int | None = None
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """Return the mean cost and its gradient by each weight. Dropout is on if given a seed."""
        loss, feeds, rows = self._training_data(data)
        seed = None if dropout_seed is None else whole(dropout_seed, "dropout_seed", 0, 2**32 - 1)
        cost, gradient = mean_gradient(self._engine, loss, feeds, rows, seed)
        return cost, self._split(gradient)

    def fit(
        self,
        data: Any,
        optimizer: Optimizer | None = None,
        *,
        epochs: int = 1,
        batch_size: int = 32,
        shuffle: bool = True,
    ) -> Self:
        """Train from the current weights, with a fresh `optimizer` state; the default is Adam.

        If training diverges, the weights go back to what they were.
        """
        epochs, batch_size = whole(epochs, "epochs", 1), whole(batch_size, "batch_size", 1)
        if not isinstance(optimizer, Optimizer | None):
            raise InputError(f"optimizer must be such as Adam() or SGD(), got {optimizer!r}")
        loss, feeds, rows = self._training_data(data)
        trainer = Trainer(self._engine, loss, optimizer or Adam())
        order, seed = np.arange(rows, dtype=np.int64), int(self._rng.integers(2**32))
        self.loss_curve_: list[float] = []
        with trainer.undoing(InputError), progress(epochs, "training", "epoch") as advance:
            for _ in range(epochs):
                self.loss_curve_.append(trainer.epoch(feeds, order, batch_size, seed, shuffle))
                advance(1)
        return self

    def _split(self, vector: NDArray[Any]) -> dict[str, NDArray[Any]]:
        view = self._engine.layout.view
        return {name: view(weight, vector) for name, weight in self._weights.items()}

    def _training_data(self, data: Any) -> tuple[Lump, dict[str, Feed], int]:
        if self.loss is None:
            raise InputError("this network has no loss: pass one as Network(output, loss)")
        tables = self._read(data, self.loss)
        feeds = {name: whole_feed(each, None, self._engine.dtype) for name, each in tables.items()}
        return self.loss, feeds, next(iter(feeds.values())).rows

    def _read(self, data: Any, root: Lump) -> dict[str, Features]:
        """Check the tables that `root` is computed from."""
        lumps = ancestry([root])
        needed = {lump.name: lump for lump in lumps if isinstance(lump, Input)}
        if not isinstance(data, Mapping):
            if len(needed) > 1:
                raise InputError(f"data must be a dict with the inputs {quoted(needed)}")
            data = dict.fromkeys(needed, data)
        tables = {name: _table(data, lump) for name, lump in needed.items()}
        if len({table.shape[0] for table in tables.values()}) > 1:
            sizes = ", ".join(f"{name!r} has shape {each.shape}" for name, each in tables.items())
            raise InputError(f"all inputs must have equally many rows, but {sizes}")
        for lump in lumps:
            if isinstance(lump, SoftmaxCrossEntropy):
                _require_classes(tables[lump.labels.name], lump.classes)
        return tables


def _by_name(lumps: list[Any]) -> dict[str, Any]:
    names = [lump.name or f"weight{index}" for index, lump in enumerate(lumps)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two {type(lumps[0]).__name__} lumps are named {repeated[0]!r}")
    return dict(zip(names, lumps, strict=True))


def _table(data: Mapping[str, Any], lump: Input) -> Features:
    if lump.name not in data:
        raise InputError(f"data has no input {lump.name!r}. {suggestion(lump.name, data)}")
    values, name = data[lump.name], f"input {lump.name!r}"
    if not is_sparse(values) and not hasattr(values, "columns"):
        values = as_array(values, name)
        if values.ndim == 1 and lump.size == 1:
            values = values[:, np.newaxis]
    if values.shape[1:] != (lump.size,):
        raise InputError(f"{name} has shape {values.shape}, but it must be (rows, {lump.size})")
    return Features(values, name)


def _require_classes(table: Features, classes: int) -> None:
    labels = table.block(0, table.shape[0])[:, 0]
    wrong = (labels < 0) | (labels >= classes) | (labels % 1 != 0)
    if wrong.any():
        raise InputError(
            f"{table.name} must hold class numbers from 0 to {classes - 1}, but row "
            f"{wrong.argmax()} is {labels[wrong.argmax()]:g}"
        )
