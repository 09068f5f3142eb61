"""Predicting for any number of sequences of any length, a bounded part of them at a time."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.scaling import Scaling
from pyml_array.sequences import regrouped, step_numbers
from pyml_array.threads import parallel_for, thread_count
from pyml_bp.extending import Demand, Engine, whole_feed
from pyml_bp.plan.job import Job
from pyml_bp.plan.operations import BATCH
from pyml_rnn._feeds import LONGEST_WHOLE
from pyml_rnn._pieces import Lanes
from pyml_rnn._reader import SequenceReader

Samples = NDArray[np.intp]
_BLOCK_CELLS, _SLICE_STEPS, _MOST_LONG = 2**20, 4096, 24
_REACH_OF_A_GPU = 32  # it takes so many times those
_WORTH_A_THREAD = 20_000_000  # steps times weights


class Prediction:
    """The results of a job on what a reader has read.

    Attributes:
        results: For a lump on a time axis, all steps of the first sequence, then of the next.
    """

    def __init__(
        self,
        engine: Engine,
        job: Job,
        reader: SequenceReader,
        tables: Mapping[str, Any],
        seed: int = 0,
        scalings: Mapping[str, Scaling | None] | None = None,
        is_on_gpu: bool = False,
    ) -> None:
        self._engine, self._job, self._seed = engine, job, seed
        self._sequences = {axis: tables[name] for name, axis in reader.axes.items()}
        ready = {
            n: t if n in reader.axes else whole_feed(t, None, engine.dtype)
            for n, t in tables.items()
        }
        self._feeds = partial(reader.feeds, ready, engine.dtype, scalings=scalings)
        count = next(iter(tables.values())).shape[0]
        self._lengths = {axis: each.lengths for axis, each in self._sequences.items()}
        self._starts = {axis: np.cumsum(own) - own for axis, own in self._lengths.items()}
        self._kinds = {name: lump.shape[0] for name, lump in job.results}
        rows = {BATCH: count} | {axis: int(own.sum()) for axis, own in self._lengths.items()}
        self.results = engine.room_for_results({n: lump.shape for n, lump in job.results}, rows)
        steps = sum(self._lengths.values(), np.zeros(count, np.int64)) + (not reader.axes)
        self._gpu = engine.gpu_for(Demand(int(steps.sum()), count, is_on_gpu))
        self._reach, self._threads = (_REACH_OF_A_GPU, 1) if self._gpu else (1, thread_count())
        is_long = (steps > LONGEST_WHOLE) & (not reader.why_whole)
        width = sum(lump.size for lump in (*reader.inputs.values(), *dict(job.results).values()))
        tasks = [
            partial(self._whole, each)
            for each in self._blocks(np.flatnonzero(~is_long), steps, width)
        ]
        if (long := np.flatnonzero(is_long)).size:
            groups = min(
                len(long), max(self._threads, math.ceil(len(long) / _MOST_LONG / self._reach))
            )
            tasks += [partial(self._in_slices, each) for each in np.array_split(long, groups)]
        self._is_alone = len(tasks) == 1
        if self._gpu is None:
            parallel_for(len(tasks), lambda index: tasks[index]())
        else:  # other threads would have other streams
            for task in tasks:
                task()

    def regrouped(self, name: str, rows: NDArray[Any]) -> Any:
        """Return rows like those of a result, with each sequence's apart if it has steps."""
        if (sequences := self._sequences.get(self._kinds[name])) is None:
            return rows
        return regrouped(rows, sequences.lengths, sequences.is_array)

    def _blocks(self, samples: Samples, steps: NDArray[np.int64], width: int) -> list[Samples]:
        """Cut the samples into blocks of about equally many steps, as many for each thread."""
        if not samples.size:
            return []
        ends = np.cumsum(steps[samples])
        threads = max(1, min(self._threads, ends[-1] * self._engine.size // _WORTH_A_THREAD))
        count = threads * math.ceil(ends[-1] * width / _BLOCK_CELLS / self._reach / threads)
        cuts = np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, side="right")
        return [each for each in np.split(samples, cuts) if each.size]

    def _whole(self, samples: Samples) -> None:
        where = {"seed": self._seed, "origin": samples[0], "share": self._is_alone}
        results = self._engine.evaluate(
            self._job, self._feeds(samples=samples), np.arange(len(samples)), self._gpu, **where
        )
        for name, kind in self._kinds.items():
            lengths = self._lengths[kind][samples] if kind in self._lengths else None
            self._store(name, results[name], samples, lengths, 0)

    def _in_slices(self, samples: Samples) -> None:
        ((_, lengths),) = ((axis, own[samples]) for axis, own in self._lengths.items())
        lanes = Lanes(self._engine, self._job, len(samples), self._seed, self._gpu)
        size = _SLICE_STEPS * self._reach // len(samples)

        def take(start: int) -> None:  # as a function, it frees each slice before the next is read
            own = np.clip(lengths - start, 0, size)
            feeds = self._feeds(samples=samples, times=slice(start, start + size))
            for name, rows in lanes.advance(feeds, own, self._is_alone).items():
                if self._kinds[name] == BATCH:
                    self._store(name, rows[own > 0], samples[own > 0], None, start)
                else:
                    self._store(name, rows, samples, own, start)

        for start in range(0, lengths.max(), size):
            take(start)

    def _store(
        self, name: str, rows: NDArray[Any], samples: Samples, lengths: Any, start: int
    ) -> None:
        def place(row: int) -> str:
            own = row if lengths is None else np.searchsorted(np.cumsum(lengths), row, side="right")
            return f"sample {samples[own]}"

        self._engine.require_finite(rows, place)
        if lengths is None:
            self.results[name][samples] = rows
            return
        firsts = self._starts[self._kinds[name]][samples] + start
        is_adjacent = firsts[-1] + lengths[-1] - firsts[0] == len(rows) and lengths.all()
        where = (
            slice(firsts[0], firsts[0] + len(rows))
            if is_adjacent
            else step_numbers(firsts, lengths)
        )
        self.results[name][where] = rows
