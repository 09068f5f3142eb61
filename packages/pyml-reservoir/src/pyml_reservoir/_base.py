"""What both kinds of reservoir do with their wiring: turn input into predictors."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array import InputError
from pyml_array.copies import seeded
from pyml_array.errors import counted
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, generator, whole
from pyml_array.progress import progress
from pyml_array.scaling import Scaling
from pyml_array.schema import require
from pyml_array.sequences import Sequences
from pyml_array.transformer import Transformer
from pyml_reservoir._feeding import PATTERN_MODES, Feeding, scaling_of
from pyml_reservoir._health import LEAST_MOVEMENT, Activity, ReservoirHealth
from pyml_reservoir._patterns import PatternRun
from pyml_reservoir._stream import State, Stream
from pyml_reservoir._wiring import Floats, Indices, Wiring

SECTIONS = ("activations", "squared_activations", "spike_traces", "inputs")
_CELLS_PER_BLOCK = 2**22
_MOST_RAW_INPUTS = 2048  # by default, so that memory does not grow with the length


def section_names(sections: object) -> tuple[str, ...]:
    """Return one name or several, in the order of `SECTIONS`."""
    given = [sections] if isinstance(sections, str) else sections
    if not isinstance(given, Iterable) or not (listed := list(given)):
        raise InputError(f"sections must name some of {', '.join(SECTIONS)}; got {sections!r}")
    names = {choice(name, "a section", SECTIONS) for name in listed}
    return tuple(name for name in SECTIONS if name in names)


class BaseReservoir(Transformer):
    """A fixed random network that turns sequences into predictors.

    Attributes:
        wiring_: The neurons and synapses.
        sections_: The names of the sections, in the order of the output.
        kept_: Which of their predictors varied in training, and so are in the output.
    """

    feeding: str
    variables: int | None
    schema: str
    sections: Any
    random_state: Any
    feeding_: Feeding
    scaling_: Scaling
    wiring_: Wiring
    sections_: tuple[str, ...]
    kept_: NDArray[np.bool_]
    state_: State
    boot_: int
    _modes: tuple[str, ...] = PATTERN_MODES
    _roots_traces = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the input's scale, draw the weights, and find the predictors that vary."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the predictors. Time points start from rest: see `boot_`."""
        return self._output(self._fit(X), X)

    def transform(self, X: Any, *, carry: bool = False) -> Any:
        """Return a row of predictors for each sequence or time point.

        Time points go on from `state_`, which only `carry=True` moves on to their end.
        """
        data = self._read(X, type(self).__name__)
        self._require_room(data.shape[0], int(self.kept_.sum()))
        table, start = np.empty((data.shape[0], self.kept_.sum())), 0
        for block in self._blocks(data, carry):
            table[start : start + len(block)] = block
            start += len(block)
        return self._output(table, X)

    def report(self, X: Any) -> ReservoirHealth:
        """Return how the neurons respond to `X`. The state stays as it is."""
        data, activity = self._read(X, type(self).__name__), Activity(self.wiring_.neurons)
        if isinstance(data, Sequences):
            samples = np.arange(len(data))
            run = PatternRun(self.wiring_, self.scaling_, data, samples, np.float64, activity)
            run.run(lambda *_: None)
        else:
            stream = Stream(self.wiring_, self.state_)
            for rows in stream.blocks(data.shape[0]):
                before = stream.state.activations[-1:]
                after = self._point_predictors(stream, data, rows, ("activations",))
                spikes = np.diff(after, axis=0, prepend=before) >= self.wiring_.threshold
                activity.add(after, after, spikes.sum(), len(after))
        return activity.health(len(self.kept_), int(np.sum(~self.kept_)))

    def columns(self, sections: Any) -> Indices:
        """Return the positions in the output of one section's predictors, or of several's."""
        self._require_fitted()
        is_wanted, spans = np.zeros(len(self.kept_), bool), self._spans(self.sections_)
        for name in section_names(sections):
            if name not in spans:
                raise InputError(
                    f"the reservoir has no section {name!r}, only {', '.join(self.sections_)}"
                )
            is_wanted[spans[name]] = True
        return np.flatnonzero(is_wanted[self.kept_])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return names such as `spike_traces_7`."""
        self._require_fitted()
        spans = self._spans(self.sections_).items()
        names = [f"{name}_{i}" for name, span in spans for i in range(span.stop - span.start)]
        return np.array(names, dtype=object)[self.kept_]

    def _draw(self, data: Sequences | Features, rng: np.random.Generator) -> Wiring:
        raise NotImplementedError

    def _boot_steps(self) -> int:
        raise NotImplementedError

    def _precision(self) -> DTypeLike:
        return np.float64

    def _fit(self, X: Any) -> Floats:
        with self._all_or_nothing():
            return self._learn(self._prepare(X))

    def _learn(self, data: Sequences | Features) -> Floats:
        """Finish what `_prepare` began, and return the predictors of the training input."""
        rows, width = data.shape[0], self._width(self.sections_)
        self._require_room(3 * rows, width)  # a readout makes a scaled copy
        if isinstance(data, Sequences):
            table = self._pattern_predictors(data, np.arange(rows))
        else:
            table = np.empty((rows, width))
            for block, predictors in self._point_blocks(data, carry=True):
                table[block] = predictors
        self.kept_ = self._varying(table[self.boot_ :])
        return self._kept(table)

    def _prepare(self, X: Any, name: str = "X") -> Sequences | Features:
        """Learn all that needs no run of the reservoir."""
        self._forget()
        mode = choice(self.feeding, "feeding", ("auto", *self._modes))
        data: Sequences | Features
        if mode == "time_point":
            self.feeding_, data = Feeding.of_points(X, self.variables, name)
            self.scaling_ = Scaling.of(data)
        else:
            self.feeding_, data = Feeding.of_patterns(X, mode, self.variables, self.schema)
            self.scaling_ = scaling_of(data)
        feeding = self.feeding_
        self.n_features_in_ = feeding.variables * feeding.length
        if names := (feeding.names if mode == "time_point" else feeding.columns):
            self.feature_names_in_ = np.array(names, dtype=object)
        self.sections_ = self._chosen_sections()
        self.wiring_, self.boot_ = self._draw(data, generator(self.random_state)), 0
        if mode == "time_point":
            self.state_, self.boot_ = State.at_rest(self.wiring_), self._boot_steps()
        if data.shape[0] < self.boot_ + 2:
            booting = f" after {self.boot_:,} that boot the reservoir. Lower boot or n_neurons"
            raise InputError(
                f"{name} has {counted(data.shape[0], 'sample')}, but fitting takes at least 2"
                + booting * bool(self.boot_)
            )
        self.kept_ = np.ones(self._width(self.sections_), bool)
        return data

    def _chosen_sections(self) -> tuple[str, ...]:
        is_ragged = self.feeding_.mode == "var_length"
        if self.sections is None:
            is_long = self.feeding_.length > 1 and self.n_features_in_ > _MOST_RAW_INPUTS
            return SECTIONS[:-1] if is_ragged or is_long else SECTIONS
        sections = section_names(self.sections)
        if is_ragged and "inputs" in sections:
            raise InputError("the section 'inputs' needs sequences of one length")
        return sections

    def _groups(self, sections: tuple[str, ...]) -> list[Indices]:
        """Return the sets of columns, among those of `sections`, that a readout fits apart.

        Time points have one: their neighbours would give away a row that is left out.
        """
        columns = self.columns(sections)
        if self.feeding_.mode == "time_point":
            return [np.arange(len(columns))]
        return [np.searchsorted(columns, self.columns(name)) for name in sections]

    def _varying(self, table: Floats) -> NDArray[np.bool_]:
        spread = Scaling.of(Features(table, "the predictors"))
        kept = spread.spread > LEAST_MOVEMENT
        if inputs := self._spans(self.sections_).get("inputs"):  # these have the user's own units
            kept[inputs] = spread.varies[inputs]
        if not kept.any():
            raise InputError(
                "no predictor varies, so there is nothing to learn from. Are all samples the same?"
            )
        return kept

    def _read(self, X: Any, owner: str) -> Sequences | Features:
        self._require_fitted()
        feeding = self.feeding_
        return feeding.points(X) if feeding.mode == "time_point" else feeding.patterns(X, owner)

    def _blocks(self, data: Sequences | Features, carry: bool) -> Iterator[Floats]:
        """Yield the kept predictors of so many rows at a time as are cheap to hold."""
        if isinstance(data, Features):
            yield from (self._kept(each) for _, each in self._point_blocks(data, carry))
            return
        if flag(carry, "carry"):
            raise InputError("carry needs feeding='time_point': each pattern starts from rest")
        size = max(1, _CELLS_PER_BLOCK // len(self.kept_))
        for start in range(0, len(data), size):
            samples = np.arange(start, min(start + size, len(data)))
            yield self._kept(self._pattern_predictors(data, samples))

    def _pattern_predictors(self, sequences: Sequences, samples: Indices) -> Floats:
        spans, neurons = self._spans(self.sections_), self.wiring_.neurons
        table = np.empty((len(samples), self._width(self.sections_)))

        def receive(rows: Indices, half: int, last: NDArray[Any], traces: NDArray[Any]) -> None:
            for name in spans.keys() - {"inputs"}:
                start = spans[name].start + half * neurons
                table[rows, start : start + neurons] = self._section(name, last, traces)

        PatternRun(self.wiring_, self.scaling_, sequences, samples, self._precision()).run(receive)
        if "inputs" in spans:
            raw = sequences.steps(lambda steps: steps.block(0, steps.shape[0]), samples)
            table[:, spans["inputs"]] = raw.reshape(len(samples), -1)
        return table

    def _point_blocks(self, points: Features, carry: bool) -> Iterator[tuple[slice, Floats]]:
        stream, keeps_state = Stream(self.wiring_, self.state_), flag(carry, "carry")
        with progress(points.shape[0], "Reservoir", "step") as advance:
            for rows in stream.blocks(points.shape[0]):
                yield rows, self._point_predictors(stream, points, rows, self.sections_)
                advance(rows.stop - rows.start)
        if keeps_state:
            self.state_ = stream.state

    def _point_predictors(
        self, stream: Stream, points: Features, rows: slice, sections: tuple[str, ...]
    ) -> Floats:
        raw = points.block(rows.start, rows.stop)
        activations, traces = np.empty((2, len(raw), self.wiring_.neurons))
        # A carried state needs its traces only if the output has them.
        wanted = traces if "spike_traces" in sections else None
        stream.feed(self.scaling_.apply(Features(raw), np.float64), activations, wanted)
        return np.hstack(
            [raw if s == "inputs" else self._section(s, activations, traces) for s in sections],
            dtype=np.float64,
        )

    def _section(self, name: str, activations: NDArray[Any], traces: NDArray[Any]) -> Any:
        if name == "spike_traces":
            return np.sqrt(traces) if self._roots_traces else traces
        return activations if name == "activations" else activations * np.abs(activations)

    def _spans(self, sections: tuple[str, ...]) -> dict[str, slice]:
        neurons = self.wiring_.neurons * (1 if self.feeding_.mode == "time_point" else 2)
        spans, start = {}, 0
        for name in sections:
            spans[name] = slice(
                start, start + (self.n_features_in_ if name == "inputs" else neurons)
            )
            start = spans[name].stop
        return spans

    def _width(self, sections: tuple[str, ...]) -> int:
        return int(self._spans(sections)[sections[-1]].stop)

    def _kept(self, table: Floats) -> Floats:
        return table if self.kept_.all() else table.compress(self.kept_, axis=1)

    def _require_room(self, rows: int, columns: int) -> None:
        job = f"a table of {columns:,} predictors for each sample"
        require_memory(8 * rows * columns, job, "Use fewer samples, neurons or sections.")

    def _check_learnt(self) -> None:
        super()._check_learnt()
        feeding, wiring, scaling = self.feeding_, self.wiring_, self.scaling_
        require(
            isinstance(feeding, Feeding)
            and isinstance(wiring, Wiring)
            and isinstance(scaling, Scaling)
            and feeding.variables == wiring.variables == len(scaling.mean)
            and self.n_features_in_ == feeding.variables * feeding.length
            and self.sections_ == section_names(self.sections_)
            and (feeding.mode != "var_length" or "inputs" not in self.sections_)
            and (self.kept_.dtype.kind, self.kept_.shape) == ("b", (self._width(self.sections_),)),
            "the reservoir",
        )
        whole(self.boot_, "boot_", 0)
        if feeding.mode == "time_point":
            require(isinstance(self.state_, State), "the state")
            self.state_.check(wiring)


def own_copy(reservoir: object, rng: np.random.Generator) -> Any:
    """Return a copy of a `reservoir` parameter to fit, seeded from `rng` if it has no seed."""
    if not isinstance(reservoir, BaseReservoir):
        raise InputError(
            f"reservoir must be a Reservoir or a MultiScaleReservoir, got {reservoir!r}"
        )
    return seeded_copy(reservoir, rng)


def seeded_copy(estimator: Any, rng: np.random.Generator) -> Any:
    return seeded(estimator, int(rng.integers(2**31)))
