"""Predicting on sequences whose steps are still arriving."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, match_columns
from pyml_array.errors import quoted
from pyml_array.features import Features
from pyml_array.parameters import whole
from pyml_array.sequences import regrouped
from pyml_bp.extending import Engine, Feed, unscaled
from pyml_bp.plan.job import Job
from pyml_bp.plan.operations import BATCH
from pyml_bp.plan.steps import ELAPSED, NUMBER_FEED, axis_feed
from pyml_rnn._feeds import MOST_NUMBERS
from pyml_rnn._pieces import Lanes
from pyml_rnn._reader import SequenceReader

_MOST_SEQUENCES = 2**20


class Stream:
    """Carries an `RNN`'s state from call to call, in constant memory. `RNN.stream` makes one.

    It computes with the network's weights of the moment. One thread may use it at a time.
    """

    def __init__(
        self,
        engine: Engine,
        job: Job,
        reader: SequenceReader,
        sequences: int | None,
        given: Mapping[str, Any],
        seed: int,
        as_output: Callable[[dict[str, Any]], Any],
    ) -> None:
        if reader.why_whole:
            raise InputError(f"this network can't be streamed: {reader.why_whole}")
        self._engine, self._job, self._reader, self._as_output = engine, job, reader, as_output
        self._is_single = sequences is None
        self._count = 1 if sequences is None else whole(sequences, "sequences", 1, _MOST_SEQUENCES)
        wanted = reader.inputs.keys() - reader.axes.keys()
        if not isinstance(given, Mapping) or given.keys() != wanted:
            names = quoted(sorted(wanted)) or "none"
            raise InputError(f"given must be a dict of just the inputs without steps: {names}")
        self._given = {
            n: deepcopy([each] if self._is_single else each) for n, each in given.items()
        }
        self._numbers = np.arange(self._count, dtype=np.float64)
        self._lanes = Lanes(engine, job, self._count, seed)
        self._inputs, self._steps = self._flat(
            {n: reader.inputs[n].size for n in reader.axes}, np.float64
        )
        self._outputs, self._results = self._flat({n: x.size for n, x in job.results}, engine.dtype)
        self._limits = self._step_limits()
        zeros = {
            name: np.zeros((self._count, 1, each.shape[-1])) for name, each in self._steps.items()
        }
        feeds = reader.feeds(reader.read(zeros | self._given), engine.dtype)
        self._feeds = dict(self._lanes.course(feeds).feeds)
        for name, axis in reader.axes.items():
            rows = self._steps[name].reshape(self._count, -1)
            self._feeds[name] = Feed(rows, self._count, unscaled(rows.shape[1]))
            self._feeds[axis_feed(axis)] = Feed(self._lanes.pieces, self._count, unscaled(1))
        self._feeds[NUMBER_FEED] = Feed(self._numbers, self._count, unscaled(1))
        self._repeater: Any = None
        # The usual case, one array in and one out, gets the shortest way through `step`.
        self._lone_input: Any = next(iter(self._steps.values())) if len(self._steps) == 1 else None
        self._lone_shape = getattr(self._lone_input, "shape", None)
        lone = as_output(self._results)
        self._lone_output = lone if isinstance(lone, np.ndarray) else None

    @property
    def time(self) -> Any:
        """The number of steps so far: for several sequences, that of each."""
        elapsed = self._lanes.pieces[:, ELAPSED]
        return int(elapsed[0]) if self._is_single else elapsed.copy()

    def reset(self, sequences: Any = None) -> None:
        """Start all sequences afresh, or those with these numbers."""
        chosen = np.arange(self._count) if sequences is None else as_array(sequences, "sequences")
        if chosen.dtype == bool and chosen.shape == (self._count,):
            chosen = np.flatnonzero(chosen)
        numbers = [
            whole(each, "each of sequences", 0, self._count - 1) for each in chosen.ravel().tolist()
        ]
        self._lanes.pieces[numbers, ELAPSED] = 0
        self._numbers[numbers] = (self._numbers[numbers] + self._count) % MOST_NUMBERS

    def step(self, x: Any) -> Any:
        """Take one step of each sequence, and return its output.

        `x` has shape (size,), or (sequences, size). For several inputs it is a dict of such.
        """
        if type(x) is np.ndarray and x.shape == self._lone_shape and x.dtype.kind == "f":
            self._lone_input[...] = x
        else:
            self._load(x)
        if (self._repeater or self._connect()).step():
            self._explain()
        if self._lone_output is not None:
            return self._lone_output.copy()
        return self._as_output({name: each.copy() for name, each in self._results.items()})

    def feed(self, chunk: Any) -> Any:
        """Take the next steps, and return what `RNN.predict` would for them.

        `chunk` is as for `RNN.predict`. For a single sequence it is that one: (time, size).
        """
        data = {
            name: [each] if self._is_single else each for name, each in self._named(chunk).items()
        }
        tables = self._reader.read(data | self._given)
        sequences = tables[next(iter(self._steps))]
        if len(sequences) != self._count:
            raise InputError(
                f"the stream has {self._count} sequence(s), the chunk {len(sequences)}"
            )
        feeds, self._repeater = self._reader.feeds(tables, self._engine.dtype), None
        feeds.numbers = self._numbers.astype(np.int64)
        results = self._lanes.advance(feeds, sequences.lengths)
        for name, lump in self._job.results:
            self._engine.require_finite(results[name], lambda _: "one of these steps")
            if lump.shape[0] < BATCH:
                results[name] = regrouped(results[name], sequences.lengths, sequences.is_array)
        return self._as_output({n: r[0] if self._is_single else r for n, r in results.items()})

    def __getstate__(self) -> None:
        raise TypeError("a Stream can't be copied or pickled. Make another with RNN.stream")

    def _flat(self, sizes: Mapping[str, int], dtype: Any) -> tuple[NDArray[Any], dict[str, Any]]:
        """Return one vector, and a part of it for each name, shaped as `step` has it."""
        vector = np.zeros(self._count * sum(sizes.values()), dtype)
        parts = np.split(vector, self._count * np.cumsum([*sizes.values()])[:-1])
        shape = (-1,) if self._is_single else (self._count, -1)
        return vector, {name: part.reshape(shape) for name, part in zip(sizes, parts, strict=True)}

    def _step_limits(self) -> NDArray[np.float64]:
        largest = np.finfo(np.float64).max
        limits = {
            n: np.tile([-largest, largest, 0], (x.shape[-1], 1)) for n, x in self._steps.items()
        }
        for name, some, domain in self._reader.domains:
            if name in limits:
                own = limits[name][some]
                own[:, ::2] = np.maximum(own[:, ::2], [domain.low, domain.whole])
                own[:, 1] = np.minimum(own[:, 1], domain.high)
        return np.concatenate([np.tile(each, (self._count, 1)) for each in limits.values()])

    def _named(self, data: Any) -> Mapping[str, Any]:
        first, *others = self._steps
        is_row = not others and self._reader.inputs[first].columns and hasattr(data, "keys")
        is_named = isinstance(data, Mapping) and (first in data or not is_row)
        named = data if is_named else {first: data}
        if not named.keys() >= self._steps.keys():
            raise InputError(f"the stream needs a dict with the inputs {quoted(self._steps)}")
        return {name: named[name] for name in self._steps}

    def _load(self, x: Any) -> None:
        for name, given in self._named(x).items():
            target, columns = self._steps[name], self._reader.inputs[name].columns
            if hasattr(given, "columns"):
                given = Features(given, f"input {name!r}", columns).block(0, len(given))
            elif columns is not None and hasattr(given, "keys"):
                keys = list(given.keys())
                given = np.transpose([given[keys[i]] for i in match_columns(columns, keys)])
            values = as_array(given, f"input {name!r}")
            shapes = (
                target.shape,
                (self._count, target.shape[-1]),
                *[target.shape[:-1]] * (target.shape[-1] == 1),
            )
            if values.shape not in shapes or values.dtype.kind not in "biuf":
                raise InputError(
                    f"a step of input {name!r} must be numbers of shape {target.shape}, got "
                    f"{values.dtype} of shape {values.shape}. For several steps, use feed"
                )
            target[...] = values.reshape(target.shape)

    def _connect(self) -> Any:
        runner, lanes = self._lanes.runner, self._lanes
        watched = lanes.pieces, self._inputs, self._limits, self._outputs
        self._repeater = runner.repeater(self._feeds, self._results, lanes.seed, *watched)
        return self._repeater

    def _explain(self) -> None:
        steps = {name: each.reshape(self._count, 1, -1) for name, each in self._steps.items()}
        self._reader.feeds(self._reader.read(steps | self._given), self._engine.dtype)
        self._engine.require_finite(
            self._outputs, lambda _: "this step, after which it needs a reset,"
        )
