"""Recurrent networks as estimators."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_weights, saved_array
from pyml_array.cuda.arrays import any_on_gpu, placed_like, to_host
from pyml_array.features import Features
from pyml_array.parameters import choice, flag, float_type, whole
from pyml_array.sequences import Sequences
from pyml_bp import lumps
from pyml_bp.estimators.classes import NetworkClassifier
from pyml_bp.estimators.fitted import Regroup
from pyml_bp.estimators.model import IMPORTANCE, OUTPUT, TARGET, Graph, Model, X, loss_for
from pyml_bp.estimators.numbers import NetworkRegressor
from pyml_bp.estimators.preparation import Samples
from pyml_bp.estimators.rows import repeated
from pyml_bp.estimators.settings import SEARCHES
from pyml_bp.estimators.training import NetworkEstimator
from pyml_bp.extending import MAX_SIZE, Feed, initialise, time_axis
from pyml_opt import Optimizer
from pyml_rnn import steps
from pyml_rnn._cells import GRU, LSTM, PlainCell
from pyml_rnn._feeds import SequenceFeeds
from pyml_rnn._predicting import Prediction
from pyml_rnn._reader import SequenceReader
from pyml_rnn._structure import SequenceStructure
from pyml_rnn._targets import refuse_ragged, step_targets

_CELLS: dict[str, Any] = {
    "lstm": LSTM,
    "peephole": partial(LSTM, peepholes=True),
    "gru": GRU,
    "plain": PlainCell,
}
_LAYERS = "cell", "hidden_size", "num_layers", "bidirectional", "per_step"
_MOST_LAYERS = 100


class _SequenceGraph(Graph):
    """Recurrent layers, and a dense one on their outputs at each step or after the last."""

    def __init__(
        self,
        ends: tuple[int, int],
        layers: tuple[Any, ...],
        output: str,
        dropout: float,
        dtype: np.dtype,
    ) -> None:
        cell, size, count, is_two_way, is_per_step = layers
        below: lumps.Lump = steps.Input(ends[0], X)
        for number in range(1, count + 1):
            names = [f"layer{number}", f"reverse{number}"][: 1 + is_two_way]
            cells = [
                _CELLS[cell](below, size, reverse=bool(i), name=n) for i, n in enumerate(names)
            ]
            parts = cells if is_per_step or number < count else [each.final for each in cells]
            below = lumps.Dropout(lumps.Concat(*parts) if is_two_way else parts[0], dropout)
        last, importance = lumps.Dense(below, ends[1], name="output"), lumps.Input(1, IMPORTANCE)
        loss = loss_for(last, output, steps.Input if is_per_step else lumps.Input)
        structure = SequenceStructure(
            last, loss * (steps.Repeat(importance) if is_per_step else importance)
        )
        assert structure.loss is not None
        super().__init__(last, structure.loss, structure.weights, dtype)
        self.reader = SequenceReader(self.predicting.lumps())


_graph = lru_cache(maxsize=32)(_SequenceGraph)  # folds and ensemble members then lower it only once


def _checked_layers(settings: Mapping[str, Any]) -> tuple[Any, ...]:
    cell, size, count, is_two_way, is_per_step = (settings[name] for name in _LAYERS)
    sizes = (
        whole(size, "hidden_size", 1, MAX_SIZE // 4),
        whole(count, "num_layers", 1, _MOST_LAYERS),
    )
    flags = flag(is_two_way, "bidirectional"), flag(is_per_step, "per_step")
    return choice(cell, "cell", _CELLS), *sizes, *flags


class _Learnt(NetworkEstimator):
    weights_: dict[str, NDArray[Any]]
    layers_: dict[str, Any]


@dataclass(repr=False, eq=False)
class _Recurrent(_Learnt):
    cell: str = "lstm"
    hidden_size: int = 64
    _: KW_ONLY
    num_layers: int = 1
    bidirectional: bool = False
    per_step: bool = False
    truncate: int | None = None
    clip_norm: float | None = None

    _auto_batch = 32

    def _layers(self) -> dict[str, Any]:
        return dict(zip(_LAYERS, _checked_layers(vars(self)), strict=True))

    def _check_settings(self) -> None:
        self._layers()
        super()._check_settings()
        if self.truncate is not None:
            whole(self.truncate, "truncate", 1)
            if self.bidirectional or self.solver in SEARCHES:
                raise InputError(
                    "truncate goes with neither bidirectional nor a solver on all rows"
                )

    def _optimizer(self, rate: float) -> Optimizer:
        return replace(super()._optimizer(rate), clip_norm=self.clip_norm)

    def _sequences(self, X: Any, name: str) -> Sequences:
        self._require_fitted()
        return Sequences(X, name, self.n_features_in_, getattr(self, "feature_names_in_", None))

    def _samples(self, X: Any, y: Any, is_new: bool, suffix: str) -> Samples:
        sequences = Sequences(X) if is_new else self._sequences(X, f"X{suffix}")
        if is_new:
            self.n_features_in_ = sequences.variables
            if sequences.names is not None:
                self.feature_names_in_ = np.array(sequences.names, dtype=object)
        name, features = f"y{suffix}", sequences.steps(_checked)
        if not self.per_step:
            refuse_ragged(y, name)
            return Samples(
                features, self._checked_targets(y, len(sequences), name), sequences.lengths
            )
        return Samples(
            features, step_targets(y, sequences, name, self._checked_targets), sequences.lengths
        )

    def _together(self, samples: Samples, feeds: dict[str, Feed]) -> SequenceFeeds:
        axis = time_axis(steps.TIME)
        axes = dict.fromkeys([X, TARGET] if self.per_step else [X], axis)
        lengths: Any = {axis: samples.lengths}
        return SequenceFeeds(feeds, axes, lengths, not self.bidirectional, self.truncate)

    def _outputs(self, inputs: Any, probabilities: bool = False) -> tuple[NDArray[Any], Regroup]:
        tables = {X: self._sequences(inputs, "X")}
        network, job = self._predicting(probabilities)
        graph: Any = network.graph
        prediction = Prediction(
            network.engine,
            job,
            graph.reader,
            tables,
            0,
            {X: self.input_scaling_},
            any_on_gpu(inputs),
        )
        return prediction.results[OUTPUT], lambda rows: placed_like(
            inputs, prediction.regrouped(OUTPUT, rows)
        )

    def _built(self, dropout: float, dtype: np.dtype) -> Model:
        ends = self.n_features_in_, whole(self.n_outputs_, "n_outputs_", 1)
        return Model(
            _graph(ends, _checked_layers(self.layers_), self.out_activation_, dropout, dtype),
            dropout,
        )

    def _new_model(self, rng: np.random.Generator) -> Model:
        self.layers_ = self._layers()
        self._require_room(network := self._built(self.dropout, float_type(self.dtype)))
        for name, weight in network.graph.weights.items():
            initialise(network.values[name], weight, name, None, rng)
        return network

    def _is_current(self, network: Any) -> bool:
        own = self.weights_
        return own.keys() == network.values.keys() and all(own[n] is network.values[n] for n in own)

    def _rebuilt_model(self, dropout: float) -> Model:
        bias = saved_array(self.weights_.get("output.bias"), "weights_['output.bias']", (1, None))
        network = self._built(dropout, bias.dtype)
        if self.weights_.keys() != network.values.keys():
            raise InputError(f"weights_ must have the keys {[*network.values]}")
        for name, values in network.values.items():
            values[:] = saved_array(self.weights_[name], f"weights_[{name!r}]", values.shape)
        return network

    def _show_weights(self, network: Any) -> None:
        self.weights_ = dict(network.values)

    def _require_same_layers(self) -> None:
        if self._layers() != self.layers_:
            raise InputError("to change the layers, call fit without warm_start")

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        sequences, predicted = self._sequences(X, "X"), self.predict(X)  # type: ignore[attr-defined]
        weights = as_weights(sample_weight, len(sequences))
        if not self.layers_["per_step"]:
            refuse_ragged(y, "y")
            return y, to_host(predicted), weights
        y = step_targets(y, sequences, "y", self._checked_targets)
        return y, np.concatenate([*map(to_host, predicted)]), repeated(weights, sequences.lengths)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _checked(features: Features) -> Features:
    features.require_finite()
    return features


@register("rnn.RNNClassifier")
class RNNClassifier(_Recurrent, NetworkClassifier):
    """Predicts a class for each sequence or, with `per_step`, for each of its steps.

    Besides those below, it takes `MLPClassifier`'s training parameters.

    >>> X = [[1, 2, 3], [3, 2, 1], [0, 5], [4, 3, 2, 0]]
    >>> model = RNNClassifier(learning_rate_init=0.01, random_state=0)
    >>> model.fit(X, ["up", "down", "up", "down"]).predict([[1, 2, 4]]).tolist()
    ['up']

    Args:
        cell: "lstm", "gru", "plain", or "peephole" for an LSTM with peepholes.
        hidden_size: The units in each layer.
        num_layers: How many layers are stacked.
        bidirectional: Each layer also reads from the end to the start.
        per_step: Targets and predictions have a row for each step.
        truncate: The most steps that a gradient goes back.
        clip_norm: The largest norm of a step's gradient.
    """


@register("rnn.RNNRegressor")
class RNNRegressor(_Recurrent, NetworkRegressor):
    """Predicts numbers for each sequence or, with `per_step`, for each of its steps.

    It takes the parameters of `RNNClassifier`.
    """
