"""The public face of a graph: predicting, training, nesting and saving."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array import InputError, register
from pyml_array.checks import saved_array
from pyml_array.cuda.arrays import placed_like
from pyml_array.errors import quoted
from pyml_array.parameters import float_type, generator, whole
from pyml_array.registry import class_named, name_of
from pyml_bp._engine import Engine
from pyml_bp._feeds import Feeds
from pyml_bp._graph.description import applied, describe, rebuild
from pyml_bp._graph.initial import initialise, suitable_variances
from pyml_bp._graph.inputs import Reader
from pyml_bp._graph.structure import OUTPUT, Ends, Structure, map_lumps, require_instances, sources
from pyml_bp._graph.summary import summary
from pyml_bp._placement import require_placement
from pyml_bp._planner import Planner
from pyml_bp._problem import PlanProblem
from pyml_bp.lumps import Input, Lump
from pyml_bp.lumps._base import ancestry, shapes
from pyml_bp.plan.job import Job
from pyml_opt import Adam, Run
from pyml_opt.loop import Loop, Options, as_list, continued, update_for
from pyml_opt.stepping import Observer, no_batch
from pyml_opt.updates import DivergenceError

BATCH_SIZE = 32


@register("bp.Network")
class Network:
    """A feed-forward graph of lumps that can predict, be trained, and be a part of another graph.

    Data is a dict from the names of `Input` lumps to tables with a row per instance. Where only
    one input is needed, the table alone will do. `print(net)` shows the graph.

    Args:
        output: The lump that `predict` returns, or a list or dict of them.
        loss: The lump that training minimises, or a list or dict of them. The cost is the sum of
            all their columns, averaged over the instances.
        dtype: "float32" or "float64". By default that of any shared weights, or else "float32".
        random_state: Seeds new weights, the shuffling and the noise.
        device: "cpu", "cuda", or "auto" for a GPU if there is one and the job is large enough.
        precision: "tf32" lets a GPU round the factors of large float32 products to 11 bits.

    Attributes:
        device: It can be changed at any time, as `precision` can. Neither is saved.
        run_: The `Run` of the latest `fit`.
    """

    run_: Run | None = None
    _structure_type, _reader_type = Structure, Reader

    def __init__(
        self,
        output: Ends,
        loss: Ends | None = None,
        *,
        dtype: DTypeLike | None = None,
        random_state: int | np.random.Generator | None = None,
        device: str = "auto",
        precision: str = "exact",
    ) -> None:
        require_placement(device, precision)
        self.device, self.precision = device, precision
        self._structure = structure = self._structure_type(output, loss)
        self.output, self.loss = map_lumps((output, loss), lambda lump: lump)
        self._readers: dict[Job, Reader] = {}
        self._reader_type(structure.computed)  # refuses now what it could never check
        self._engine = Engine(Planner(structure.computed, _common_type(structure, dtype)))
        self._values = {name: self._engine.view(w) for name, w in structure.weights.items()}
        rng, variances = generator(random_state), suitable_variances(structure.computed)
        new = {name: weight for name, weight in structure.weights.items() if weight.values is None}
        for name, weight in new.items():
            initialise(self._values[name], weight, name, variances.get(weight), rng)
        for name, weight in new.items():
            weight.settle(self._values[name], name)
        self._seed, self._fits, self._draws = int(rng.integers(2**32)), 0, itertools.count()
        self._predicting = Job(tuple(structure.outputs.items()))

    @property
    def weights(self) -> Mapping[str, NDArray[Any]]:
        """Each weight's values by name. Writing into one of the arrays changes the network."""
        return MappingProxyType(self._values)

    @property
    def loss_curve_(self) -> list[float]:
        """The mean cost in each epoch of the latest run."""
        return [] if self.run_ is None else self.run_.costs

    def predict(self, data: Any, lump: Lump | str | None = None, *, seed: int | None = None) -> Any:
        """Return the output for each instance, shape (rows, size), or a list or dict of outputs.

        Args:
            lump: Another of the graph's lumps to return, or its name.
            seed: Fixes the noise that is on even now, such as `SampleBinary`'s.
        """
        job = self._predicting if lump is None else Job(((OUTPUT, self._own(lump)),))
        self._engine.place(self.device, self.precision)
        results = self._forward(job, data, self._noise_seed(seed))
        return placed_like(data, self._as_output(results, lump))

    def _forward(self, job: Job, data: Any, seed: int) -> dict[str, Any]:
        inputs = {name: (table, None) for name, table in self._reader(job).read(data).items()}
        return self._engine.forward(job, inputs, seed)

    def _as_output(self, results: dict[str, Any], lump: Lump | str | None = None) -> Any:
        if lump is not None or isinstance(self.output, Lump):
            return results[OUTPUT]
        return results if isinstance(self.output, Mapping) else list(results.values())

    def evaluate(self, data: Any, monitors: Sequence[Observer] | Observer = ()) -> float:
        """Return the mean cost when predicting, and show the results to `monitors`.

        `data` may be an iterator of batches.
        """
        problem, terms = self._problem(monitors := as_list(monitors)), self._structure.terms
        totals, counts = dict.fromkeys(terms, 0.0), dict.fromkeys(terms, 0)
        for batch in data if isinstance(data, Iterator) else [data]:
            (feeds, rows), seed = problem.prepare(batch), self._noise_seed(None)
            cost = problem.measure(feeds, np.arange(rows), monitors, seed)
            if batch is data:
                return cost
            for kind, term in terms.items():  # each is a mean over its own kind of rows
                if len(terms) > 1:
                    alone = PlanProblem(self._engine, {}, Job(loss=term), Feeds)
                    cost = alone.measure(feeds, np.arange(rows), (), seed)
                totals[kind] += cost * feeds.count(kind)
                counts[kind] += feeds.count(kind)
        if not any(counts.values()):
            raise no_batch()
        return sum(totals[kind] / counts[kind] for kind in counts)

    def gradients(
        self, data: Any, *, training_seed: int | None = None
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """Return the mean cost and its gradient by each trainable weight. Nothing changes.

        Given a seed for the noise, it computes as training does, and otherwise as prediction does.
        """
        problem = self._problem([])
        feeds, rows = problem.prepare(data)
        seed = self._noise_seed(training_seed)
        cost, gradients = problem.gradients(feeds, np.arange(rows), training_seed is not None, seed)
        return cost, placed_like(data, gradients)

    def fit(
        self,
        data: Any,
        optimizer: Any = None,
        *,
        resume: Run | None = None,
        max_rows: int | None = None,
        **options: Any,
    ) -> Self:
        """Train from the current weights. If that diverges or never starts, nothing changes.

        Args:
            data: The inputs, or an iterator that gives them for each batch.
            optimizer: Any of pyml-opt's. By default the resumed run's, or else `Adam()`.
            resume: A run to go on from, such as `run_`. Its weights replace the current ones.
            max_rows: Take a larger batch in passes of so many rows, and add up their gradients.
                By default that starts above 1,024 rows, unless it would change a `BatchNorm`.
            options: Those of `minimize`, except that by default it takes one epoch, in batches of
                32. `ConjugateGradient` and `RProp` take all rows at once, and the first goes on
                to convergence. Monitors get the inputs, outputs, losses, any lump that they name,
                and "cost", for many batches at a time.
        """
        chosen = Options.of(options)
        max_rows = None if max_rows is None else whole(max_rows, "max_rows", 1)
        return self._train(
            self._problem(chosen.monitors, max_rows, True), data, optimizer, resume, chosen
        )

    def _train(
        self, problem: PlanProblem, data: Any, optimizer: Any, resume: Run | None, chosen: Options
    ) -> Self:
        optimizer = chosen_optimizer(optimizer, resume)
        run = self._new_run() if resume is None else self._resumed(resume)
        run.optimizer, first_step = optimizer, run.steps
        _complete(chosen, run, update_for(problem, optimizer, chosen.mixins), data)
        problem.limits = chosen.limits
        self._engine.require_room(1, sum(each.size for each in self._values.values()))
        before = {name: values.copy() for name, values in self._values.items()}
        earlier, columns = self.run_, {x: x.columns for x in self._structure.inputs.values()}
        try:
            loop, self.run_ = Loop(problem, run, chosen), run
            self._adopt({} if resume is None else resume.x)
            loop.drive(data)
            if not self._engine.is_finite():  # no cost has seen the last step
                raise loop.update.diverged(run.steps)
        except BaseException as error:
            if isinstance(error, DivergenceError) or run.steps == first_step:
                self.run_ = earlier
                self._adopt(before)
                for lump, names in columns.items():
                    lump.columns = names
            raise
        finally:
            if self.run_ is run:
                self._fits += resume is None
                if earlier is not None:
                    earlier.x = before  # so far, it had the live arrays
        return self

    def __call__(self, inputs: Lump | Mapping[str, Lump]) -> Any:
        """Return the output as a part of another graph, which shares these weights.

        Args:
            inputs: A lump for each `Input` that the output needs, by name, or the only one.
        """
        needed = ancestry(self._structure.outputs.values(), sources)
        wanted = {lump.name: lump for lump in needed if isinstance(lump, Input)}
        feeds = dict(inputs) if isinstance(inputs, Mapping) else {next(iter(wanted)): inputs}
        if feeds.keys() != wanted.keys():
            raise InputError(f"this network needs a dict with a lump for each of {quoted(wanted)}")
        for name, lump in wanted.items():
            if shapes(feeds[name])[0][0] > 0 or feeds[name].size != lump.size:
                raise InputError(f"{feeds[name]!r} can't stand in for {lump!r}")
            if isinstance(stand_in := feeds[name], Input):
                stand_in.columns = stand_in.columns or lump.columns
        return map_lumps(self.output, applied(self._structure, needed, feeds).get)

    def __getitem__(self, name: str) -> Lump:
        """Return the lump of this name."""
        return self._structure.find(name)

    __iter__ = None

    def __repr__(self) -> str:
        return summary(self._structure)

    def to_saved(self) -> dict[str, Any]:
        if not self._engine.is_finite():
            raise InputError("can't save a network whose weights are not all finite")
        return self._described(name_of)

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        network = cls.__new__(cls)
        network._restore(saved, class_named)
        return network

    def __getstate__(self) -> dict[str, Any]:
        return self._described(lambda kind: kind) | {
            "run": self.run_,
            "placement": (self.device, self.precision),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._restore(state, lambda kind: kind)
        self.device, self.precision = state["placement"]
        if state["run"] is not None:
            self.run_ = continued(state["run"], self._values)

    def _described(self, kind_of: Any) -> dict[str, Any]:
        graph = describe(self._structure, {"output": self.output, "loss": self.loss}, kind_of)
        facts = {"dtype": self._engine.dtype.name, "seed": self._seed, "fits": self._fits}
        return graph | facts

    def _restore(self, saved: dict[str, Any], class_of: Any) -> None:
        ends = rebuild(saved, class_of)
        Network.__init__(self, ends["output"], ends["loss"], dtype=saved["dtype"])
        self._seed, self._fits = whole(saved["seed"], "seed", 0), whole(saved["fits"], "fits", 0)

    def _own(self, lump: Lump | str) -> Lump:
        lump = self[lump] if isinstance(lump, str) else lump
        if lump not in self._structure.computed:
            raise InputError(f"{lump!r} is not a part of this network")
        require_instances(lump)
        return lump

    def _reader(self, job: Job) -> Any:
        if job not in self._readers:
            self._readers[job] = self._reader_type(job.lumps())
        return self._readers[job]

    def _problem(
        self,
        monitors: Sequence[Observer],
        max_rows: int | None = None,
        learns_columns: bool = False,
        **feeding: Any,
    ) -> PlanProblem:
        structure = self._structure
        self._engine.place(self.device, self.precision)
        if structure.loss is None:
            raise InputError("this network has no loss: pass one as Network(output, loss)")
        job = Job(tuple(self._watched(monitors).items()), structure.loss)

        def prepare(data: Any) -> Feeds:
            tables = self._reader(job).read(data)
            feeds: Feeds = self._reader(job).feeds(tables, self._engine.dtype, **feeding)
            for name, table in tables.items():
                if learns_columns and table.names:
                    structure.inputs[name].columns = tuple(table.names)
            return feeds

        return PlanProblem(self._engine, structure.weights, job, prepare, max_rows)

    def _watched(self, monitors: Sequence[Observer]) -> dict[str, Lump]:
        """Return the lumps that monitors name. Functions get all ends that need no more data."""
        structure, known = self._structure, set(Job(loss=self._structure.loss).lumps())
        ends = structure.outputs | structure.losses
        measurers = [m for each in monitors for m in getattr(each, "measurers", [each])]
        names = {m for m in measurers if isinstance(m, str)} - {"cost"}
        watched = {n: self._own(n) for n in sorted(names) if n in ends or n not in structure.inputs}
        for name, end in ends.items() if any(map(callable, measurers)) else ():
            if end.shape[0] < 0 and all(
                x in known for x in ancestry([end]) if isinstance(x, Input)
            ):
                watched[name] = end
        if monitors and (taken := {"cost", *watched} & structure.inputs.keys()):
            raise InputError(f"monitors get a result named {quoted(taken)}, so rename that Input")
        return watched

    def _noise_seed(self, seed: int | None) -> int:
        if seed is None:
            return (self._seed + next(self._draws)) % 2**32
        return whole(seed, "the seed", 0, 2**32 - 1)

    def _new_run(self) -> Run:
        return Run(self._values, seed=int(generator(self._seed << 32 | self._fits).integers(2**32)))

    def _resumed(self, earlier: Run) -> Run:
        if not isinstance(earlier, Run) or not isinstance(earlier.x, Mapping):
            raise InputError("resume must be the run of a network, such as its run_")
        if different := earlier.x.keys() ^ self._values.keys():
            raise InputError(
                f"the run is another network's: only one has {quoted(sorted(different))}"
            )
        for name, values in self._values.items():
            saved_array(earlier.x[name], f"the run's {name!r}", values.shape)
        return continued(earlier, self._values)

    def _adopt(self, weights: Mapping[str, NDArray[Any]]) -> None:
        for name, values in weights.items():
            self._values[name][:] = values


def _common_type(structure: Structure, dtype: DTypeLike | None) -> np.dtype:
    shared = {n: w.values.dtype for n, w in structure.weights.items() if w.values is not None}
    chosen = float_type(next(iter(shared.values()), "float32") if dtype is None else dtype)
    for name, own in shared.items():
        if own != chosen:
            raise InputError(f"{name!r} is shared with a {own} network, so this can't be {chosen}")
    return chosen


def chosen_optimizer(given: Any, resume: Run | None) -> Any:
    if hasattr(given, "__len__") and not isinstance(given, str):
        raise InputError('the second argument is the optimizer. Pass the data as {"x": X, "y": y}')
    if given is None and isinstance(resume, Run) and resume.optimizer is None:
        raise InputError("a saved or copied run has no optimizer, so pass the one that it had")
    return given or getattr(resume, "optimizer", None) or Adam()


def _complete(options: Options, run: Run, update: Any, data: Any) -> None:
    """Fill in the defaults in which networks differ from `minimize`."""
    is_iterator = isinstance(data, Iterator)
    if update.descends and options.tolerance is not None:
        raise InputError("for a network, only ConjugateGradient takes a tolerance. Use until")
    if not is_iterator and not update.wants_all_rows:
        options.batch_size = options.batch_size or run.batch_size or BATCH_SIZE
    if not is_iterator and update.descends and not options.has_limit:
        options.epochs = 1
