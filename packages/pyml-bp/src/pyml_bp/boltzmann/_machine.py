"""What any Boltzmann machine does: inferring, sampling, measuring and learning."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from pyml_array import InputError, register
from pyml_array.cuda.arrays import placed_like
from pyml_array.memory import require_memory
from pyml_array.parameters import flag, whole
from pyml_array.progress import progress
from pyml_bp._engine import Engine
from pyml_bp._feeds import Feeds, Results, whole_feed
from pyml_bp._planner import Planner
from pyml_bp._problem import PlanProblem
from pyml_bp.boltzmann._contrast import chosen_method, require_gibbs
from pyml_bp.boltzmann._lumps import Clamped, Energy, Sampler
from pyml_bp.boltzmann._methods import CD, PCD, MachineRun, Sparsity
from pyml_bp.boltzmann._monitors import measured, monitors_of
from pyml_bp.boltzmann._store import Saved, Store, Wired
from pyml_bp.boltzmann._tables import Table, Tables, as_mapping, require_givens
from pyml_bp.boltzmann._training import Training
from pyml_bp.boltzmann._wiring import (
    START,
    Cloud,
    Layer,
    Settling,
    Wiring,
    as_layer,
    bias_links,
    cloud_links,
)
from pyml_bp.boltzmann.chunks import Chunk
from pyml_bp.lumps import Lump
from pyml_bp.plan.job import Job
from pyml_opt import Monitor, Run
from pyml_opt.loop import Options, as_list
from pyml_opt.stepping import Observer


class Machine(Wired):
    """The methods of a machine on any wiring."""

    _default_optimizer: Any = None

    def _wire(self, wiring: Wiring, store: Store) -> None:
        self._wiring, self._store, self._training = wiring, store, Training(wiring, store)
        self._jobs: dict[Hashable, tuple[Job, Planner, Engine]] = {}

    @property
    def run_(self) -> Run | None:
        """The `Run` of the latest `fit`. Its `x` also holds the chains."""
        return self._training.run

    @run_.setter
    def run_(self, run: Run | None) -> None:
        self._training.run = run

    def fit(
        self,
        data: Any,
        optimizer: Any = None,
        *,
        method: CD | PCD | None = None,
        sparsity: Sparsity | Sequence[Sparsity] | None = None,
        resume: Run | None = None,
        **options: Any,
    ) -> Self:
        """Train from the current weights. If that diverges or never starts, nothing changes.

        Args:
            data: A table for each visible and conditioning chunk, and perhaps each row's
                "importance". Or an iterator that gives those for each batch.
            optimizer: Any of pyml-opt's that needs no cost. By default the resumed run's, or else
                `Adam()`, or for a `DBM` `SGD(0.001)`.
            method: By default the resumed run's, or else `CD()` for a restricted machine and
                `PCD()` for any other.
            sparsity: By default the resumed run's, or else none.
            resume: A run to go on from, with its weights and chains, such as `run_`.
            options: As in `Network.fit`. By default it takes one epoch, in batches of 32.
        """
        if isinstance(resume, MachineRun):
            sparsity = resume.sparsity if sparsity is None else sparsity
        chain = chosen_method(self._wiring, method or getattr(resume, "method", None))
        learning = chain, () if sparsity is None else tuple(as_list(sparsity))
        if optimizer is None and resume is None:
            optimizer = self._default_optimizer
        self._training.fit(data, optimizer, learning, resume, Options.of(options))
        return self

    def infer(self, data: Any) -> dict[str, Any]:
        """Clamp the chunks that `data` has, and return the mean-field means of all the others."""
        return placed_like(data, self._inferred(self._read(data)))  # type: ignore[no-any-return]

    def reconstruct(self, data: Any) -> dict[str, Any]:
        """Return the visible chunks' means given the hidden ones', also where `data` has gaps."""
        tables = self._complete(self._read(data))
        results = self._forward("down", tables, lambda: self._clamped(tables).reconstructions(True))
        return placed_like(data, results)  # type: ignore[no-any-return]

    def free_energy(self, data: Any) -> Any:
        """Return minus the log of each row's unnormalised probability, shape (rows,).

        Where the chunks that `data` lacks are linked, it is the mean field's upper bound on that.
        """
        tables = self._complete(self._read(data))
        results = self._forward("energy", tables, lambda: {"": self._clamped(tables, Energy)})
        return placed_like(data, results[""][:, 0])

    def sample(
        self, data: Any, steps: int = 1000, *, start: Any = None, seed: int | None = None
    ) -> dict[str, Any]:
        """Run a Gibbs chain for each row, and return the last state of each chunk that it moved.

        Args:
            data: The number of chains, or the tables of the chunks to hold fixed.
            steps: The number of sweeps. Each draws the hidden chunks, and then the visible ones.
            start: Tables that the other chunks start from, in place of zeros.
            seed: Fixes the noise.
        """
        wiring, left = self._wiring, whole(steps, "steps", 1)
        is_count = isinstance(data, int | np.integer)
        fixed = {} if is_count else as_mapping(wiring, data)
        moving = tuple(each for each in wiring.hidden + wiring.visible if each.name not in fixed)
        require_gibbs(wiring, moving)
        given = {**({} if start is None else as_mapping(wiring, start)), **fixed}
        tables = self._sampling_start(given, whole(data, "data", 1) if is_count else None, moving)
        rng, states = self._store.noise(seed), Results()
        with progress(steps, "sampling", "sweep") as advance:
            while left and moving:
                left -= (count := min(left, Sampler.MOST_SWEEPS))
                for name, values in states.items():
                    tables.fill(name, values)
                states = self._swept(tables, moving, count, rng)
                advance(count)
        return placed_like(given, states)  # type: ignore[no-any-return]

    def monitors(self, **attributes: Any) -> list[Monitor]:
        """Return new monitors of each visible chunk's reconstruction RMSE, and of each `Label`'s
        accuracy and cross-entropy. The keywords label their counters.
        """
        return monitors_of(self._wiring, attributes)

    def evaluate(self, data: Any, monitors: Sequence[Observer] | Observer = ()) -> dict[str, float]:
        """Return what `monitors()` measure, under names such as "label accuracy".

        Any `monitors` see the rows too. `data` may be an iterator of batches.
        """
        return measured(data, self.monitors(), as_list(monitors), self._show)

    def _swept(
        self, tables: Tables, moving: tuple[Chunk, ...], count: int, rng: np.random.Generator
    ) -> Results:
        """Return the moving chunks' states, after a few sweeps from those in the tables."""
        most = 1 if count == 1 else Sampler.MOST_SWEEPS  # it decides whether threads are woken
        tables.fill(Sampler.SWEEPS, np.full(tables.rows, float(count)))

        def states() -> dict[str, Lump]:
            sampler = Sampler(self._wiring, self._store.inputs, tables.form, moving, most)
            return sampler.values(moving)

        return self._forward((moving, most), tables, states, int(rng.random() * 2**32))

    def _gibbs(self, table: Table) -> Any:
        """Return a restricted machine's one visible chunk, a sweep after these checked rows."""
        (visible,), (hidden,) = self._wiring.visible, self._wiring.hidden
        tables = Tables({visible.name: table})
        tables.fill(hidden.name, np.zeros((tables.rows, hidden.size), np.float32))
        return self._swept(tables, (hidden, visible), 1, self._store.noise(None))[visible.name]

    def _show(self, data: Any, monitors: Sequence[Observer]) -> Iterable[str]:
        """Show one batch to the monitors, and return the names of its tables."""
        tables = self._complete(self._read(data))
        job, _, engine = self._job("watch", tables, lambda: self._clamped(tables).watched())
        job = replace(job, loss=job.results[0][1].inputs[0])
        problem = PlanProblem(engine, {}, job, Feeds)
        problem.measure(self._feeds(tables), np.arange(tables.rows), monitors, 0)
        return tables

    def _activation(self, data: Any, chunk: Chunk) -> Any:
        tables = self._complete(self._read(data))
        found = self._forward(chunk, tables, lambda: {"": self._clamped(tables).activation(chunk)})
        return found[""]

    def _inferred(self, tables: Tables) -> Results:
        temporal = self._history(tables)
        unknown = [each for each in self._wiring.free if each.name not in tables]
        if not unknown:
            return temporal
        return self._forward("up", tables, lambda: self._clamped(tables).values(unknown)) | temporal

    def _complete(self, tables: Tables) -> Tables:
        self._history(tables)
        return tables

    def _history(self, tables: Tables) -> Results:
        """Add the values of the temporal chunks that the tables lack, and return those."""
        require_givens(self._wiring, tables)
        lacking = [each for each in self._wiring.given if each.name not in tables]
        if not lacking:
            return {}
        if START not in tables:
            tables.fill(START, np.zeros(tables.rows))
        job, planner, _ = self._job("past", tables, lambda: self._clamped(tables).values(lacking))
        # A new engine remembers nothing. Each row is a batch, since it needs the one before.
        engine, feeds = Engine(planner), self._feeds(tables)
        engine.place(self.device, self.precision)
        (course,) = feeds.courses(job, np.arange(tables.rows), 1)
        gpu = engine.gpu_for(feeds.demand(tables.rows, 1))
        results = engine.take(course, engine.runner(course.job, 1, None, {}, gpu))
        for name, values in results.items():
            engine.require_finite(values, "row {}".format)
            tables.fill(name, values)
        return results

    def _sampling_start(
        self, given: Mapping[str, Any], rows: int | None, moving: Sequence[Chunk]
    ) -> Tables:
        tables = self._read(given) if given or rows is None else Tables()
        if tables and rows not in (None, tables.rows):
            raise InputError(f"start must have a row for each of {rows:,} chains")
        rows, dtype = rows or tables.rows, self._store.engine.dtype
        size = 2 * rows * sum(each.size for each in moving) * dtype.itemsize
        require_memory(size, f"sampling {rows:,} chains", "Run fewer at a time.")
        require_givens(self._wiring, tables)
        if not tables.keys().isdisjoint(self._wiring.chunks):
            self._history(tables)
        for chunk in (each for each in (*moving, *self._wiring.given) if each.name not in tables):
            tables.fill(chunk.name, np.zeros((rows, chunk.size), dtype))
        return tables

    def _clamped(self, tables: Tables, kind: type[Clamped] = Clamped) -> Clamped:
        return kind(self._wiring, self._store.inputs, tables.form)

    def _feeds(self, tables: Tables) -> Feeds:
        dtype = self._store.engine.dtype
        return Feeds({name: whole_feed(x.features, None, dtype) for name, x in tables.items()})

    def _job(
        self, purpose: Hashable, tables: Tables, results: Callable[[], Mapping[str, Lump]]
    ) -> tuple[Job, Planner, Engine]:
        if (known := self._jobs.get(key := (purpose, tables.form))) is None:
            job = Job(tuple(results().items()))
            planner = Planner(job.lumps(), self._store.engine.dtype)
            known = self._jobs[key] = job, planner, Engine(planner)
        known[2].place(self._store.device, self._store.precision)
        return known

    def _forward(
        self,
        purpose: Hashable,
        tables: Tables,
        results: Callable[[], Mapping[str, Lump]],
        seed: int = 0,
    ) -> Results:
        job, _, engine = self._job(purpose, tables, results)
        return engine.forward(job, {name: (x.features, None) for name, x in tables.items()}, seed)


@register("bp.BoltzmannMachine")
class BoltzmannMachine(Machine, Saved):
    """Visible and hidden chunks, by default with a full cloud for each pair of one and the other.

    Data is a dict from the names of chunks to tables with a row per instance. A table alone is the
    first visible chunk's. NaN is a missing value. `print(machine)` shows the chunks and weights.

    Args:
        visible: A chunk, a list of them, or a number of sigmoid units, which are named "visible".
        hidden: Likewise.
        clouds: `Cloud`s that are added, or that replace those between the same two chunks.
        without: Pairs of names whose cloud is left out.
        bias: Give "NAME.bias" to each chunk that has no cloud to a `Constant`.
        tolerance: A row's mean field has settled once a sweep changes its units by less than this
            on average.
        n_sweeps: The most plain sweeps of the mean field.
        n_damped: The most that follow those, in which a unit goes only a tenth of the way.
        dtype: As for `Network`, like `random_state`, `device` and `precision`.
    """

    def __init__(
        self,
        visible: Layer,
        hidden: Layer,
        *,
        clouds: Sequence[Cloud] = (),
        without: Sequence[tuple[str, str]] = (),
        bias: bool = True,
        tolerance: float = 1e-7,
        n_sweeps: int = 100,
        n_damped: int = 100,
        dtype: DTypeLike = "float32",
        random_state: int | np.random.Generator | None = None,
        device: str = "auto",
        precision: str = "exact",
    ) -> None:
        below, above = as_layer(visible, "visible"), as_layer(hidden, "hidden")
        clouds, without = as_list(clouds), as_list(without)
        links = cloud_links(below + above, itertools.product(below, above), clouds, without)
        links += bias_links(below + above, links) if flag(bias, "bias") else []
        settling = Settling(tolerance, n_sweeps, n_damped)
        wiring = replace(Wiring.of(below + above, above, links), settling=settling)
        self._wire(wiring, Store(wiring, dtype, random_state, device, precision))
        self._arguments = {"visible": below, "hidden": above, "clouds": clouds, "without": without}
        self._arguments |= {"bias": bias, **vars(settling)}
