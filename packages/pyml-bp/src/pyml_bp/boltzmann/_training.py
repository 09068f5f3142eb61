"""Handing a machine's gradient to pyml-opt's loop, as a network's is handed."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import quoted
from pyml_bp._feeds import Feeds, whole_feed
from pyml_bp._graph.network import BATCH_SIZE, Network, chosen_optimizer
from pyml_bp._problem import PlanProblem
from pyml_bp.boltzmann._contrast import Contrast, all_pulls
from pyml_bp.boltzmann._methods import Chain, MachineRun, Sparsity
from pyml_bp.boltzmann._store import Store
from pyml_bp.boltzmann._tables import Form, Tables, read, require_givens
from pyml_bp.boltzmann._wiring import IMPORTANCE, START, Wiring
from pyml_bp.plan.job import Job
from pyml_opt import Run
from pyml_opt.loop import Options, update_for
from pyml_opt.stepping import Observer, no_batch
from pyml_opt.updates import Update

Learning: TypeAlias = tuple[Chain, tuple[Sparsity, ...]]


class _Stepwise(PlanProblem):
    """Serves runs of one step each. Setting up takes longer than that step, so it is done once."""

    _kept: tuple[Update, Any] | None = None
    _is_new_run = False

    def begin(self, prepare: Callable[[Any], Feeds]) -> None:
        self._prepare, self._is_new_run = prepare, True

    def descent(self, update: Update, monitors: Sequence[Observer]) -> Any:
        if self._is_new_run and self._kept and self._kept[0] == update:
            for slot in self._kept[1].state.values():
                slot[...] = 0
        else:
            self._kept = update, super().descent(update, monitors)
        self._is_new_run = False
        return self._kept[1]


class _Learner(Network):
    """A network whose loss is a `Contrast`. Its own weights are the chains and running means."""

    def __init__(self, contrast: Contrast, store: Store, learning: Learning) -> None:
        super().__init__(contrast, contrast, random_state=store.seed << 32 | store.fits)
        self._plain, self._learning = Job(loss=contrast), learning
        self._watching = Job(tuple(contrast.watched().items()), contrast)
        self._stepwise: tuple[object, _Stepwise] | None = None

    def learn(
        self, data: Any, prepare: Any, optimizer: Any, resume: Run | None, options: Options
    ) -> None:
        self._engine.place(self.device, self.precision)
        problem = self._problem_for(prepare, options)
        update = update_for(problem, chosen_optimizer(optimizer, resume), options.mixins)
        if not update.descends or any("cost" in each.needs for each in update.optimizers):
            raise InputError("a Boltzmann machine has no cost, and this optimizer needs one")
        try:
            self._train(problem, data, optimizer, resume, options)
        finally:
            if self.run_ is not None and isinstance(problem, _Stepwise):  # it reuses the slots
                self.run_.state = {name: slot.copy() for name, slot in self.run_.state.items()}

    def _problem_for(self, prepare: Any, options: Options) -> PlanProblem:
        engine, weights = self._engine, self._structure.weights
        if options.steps != 1 or options.monitors:
            job = self._watching if options.monitors else self._plain
            return PlanProblem(engine, weights, job, prepare)
        key = options.batch_size, self.device, self.precision  # these decide on the device
        if self._stepwise is None or self._stepwise[0] != key:
            self._stepwise = key, _Stepwise(engine, weights, self._plain, prepare)
        self._stepwise[1].begin(prepare)
        return self._stepwise[1]

    def _new_run(self) -> Run:
        return self._noted(super()._new_run())

    def _resumed(self, earlier: Run) -> Run:
        if (
            isinstance(earlier, MachineRun)
            and (earlier.method, tuple(earlier.sparsity)) != self._learning
            and {name: np.shape(values) for name, values in earlier.x.items()}
            != {name: values.shape for name, values in self._values.items()}
        ):
            raise InputError(
                f"the run has the chains and running means of {earlier.method!r} with sparsity "
                f"{list(earlier.sparsity)!r}. Go on with those, or start a new run"
            )
        return self._noted(super()._resumed(earlier))

    def _noted(self, run: Run) -> Run:
        noted = MachineRun(**vars(run))
        noted.method, noted.sparsity = self._learning
        return noted


class Training:
    """The runs of one machine.

    Attributes:
        run: The latest.
    """

    def __init__(self, wiring: Wiring, store: Store) -> None:
        self._wiring, self._store = wiring, store
        self.run: Run | None = None
        self._latest: tuple[object, _Learner] | None = None

    def fit(
        self,
        data: Any,
        optimizer: Any,
        learning: Learning,
        resume: Run | None,
        options: Options,
    ) -> None:
        store, is_stream = self._store, isinstance(data, Iterator)
        pulls = all_pulls(self._wiring, learning[1])
        if is_stream and (first := next(data, data)) is data:
            raise no_batch()
        tables = self._checked(first if is_stream else data)
        form, lanes = tables.form, 0
        if is_stream:  # a later batch may have gaps or importances, though the first has none
            gappy = frozenset(each.name for each in self._wiring.visible)
            form = Form(form.names | {IMPORTANCE}, gappy, form.implied)
            data = itertools.chain([first], data)
        if any(each.name not in tables for each in self._wiring.given):
            batch = options.batch_size or getattr(resume, "batch_size", None) or BATCH_SIZE
            lanes = tables.rows if is_stream else min(batch, tables.rows)
            form, options.shuffle = form._replace(names=form.names | {START}), False

        def prepare(batch: Any) -> Feeds:
            return self._feeds(
                self._checked(batch) if is_stream else tables, form, lanes, is_stream
            )

        key = form, lanes, learning
        if resume is None or self._latest is None or self._latest[0] != key:
            contrast = Contrast(self._wiring, store.inputs, form, lanes, learning[0], pulls)
            self._latest = key, _Learner(contrast, store, learning)
        learner = self._latest[1]
        learner.device, learner.precision, learner.run_ = store.device, store.precision, None
        earlier = self.run and {name: values.copy() for name, values in self.run.x.items()}
        try:
            learner.learn(data, prepare, optimizer, resume, options)
        finally:
            if learner.run_ is not None:
                if self.run is not None:
                    self.run.x = earlier  # so far, it had the live arrays
                self.run, store.fits = learner.run_, store.fits + (resume is None)

    def _checked(self, data: Any) -> Tables:
        wiring, store = self._wiring, self._store
        tables = read(wiring, store.inputs, data, store.is_strict)
        if lacking := [each.name for each in wiring.visible if each.name not in tables]:
            raise InputError(f"training needs a table for {quoted(lacking)}")
        if hidden := [each.name for each in wiring.hidden if each.name in tables]:
            raise InputError(
                f"training takes no table for a hidden chunk: {quoted(hidden)}. In a stack, a "
                "chunk is visible if without= lists its clouds to the layer below"
            )
        require_givens(wiring, tables)
        return tables

    def _feeds(self, tables: Tables, form: Form, lanes: int, is_stream: bool) -> Feeds:
        rows, store = tables.rows, self._store
        unlike = (tables.keys() ^ form.names) - {IMPORTANCE, START}
        if unlike := unlike | (tables.form.implied ^ form.implied):
            raise InputError(
                f"all batches must have the same tables, but some lack {quoted(unlike)}"
            )
        if is_stream and rows > lanes > 0:
            raise InputError(f"each row continues one of the first batch, which had only {lanes}")
        for name, default in (IMPORTANCE, 1.0), (START, 0.0):
            if name in form.names and name not in tables:
                tables.fill(name, np.full(rows, default))
        order = None
        if lanes and not is_stream:
            order = _interleaved(rows, lanes)
            starts = np.array(tables[START].features.block(0, rows))
            starts[order[:lanes]] = 1
            tables.fill(START, starts)
        feeds = Feeds()
        for name, table in tables.items():
            feed = whole_feed(table.features, None, store.engine.dtype)
            feeds[name] = feed if order is None else feed.reordered(order)
            if table.features.names and name in self._wiring.chunks:
                store.inputs[name].columns = tuple(table.features.names)
        return feeds


def _interleaved(rows: int, lanes: int) -> NDArray[np.int64]:
    """Cut the rows into so many stretches, and order them so that a batch has one of each."""
    steps, lane = np.divmod(np.arange(rows, dtype=np.int64), lanes)
    return np.asarray(lane * (rows // lanes) + np.minimum(lane, rows % lanes) + steps)
