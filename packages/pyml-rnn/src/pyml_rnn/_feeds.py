"""Cutting sequences into the pieces that a plan takes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.sequences import step_numbers
from pyml_bp.extending import Course, Feed, Feeds, Lazy, Results, rows_text, unscaled
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import BATCH
from pyml_bp.plan.steps import NUMBER_FEED, PIECE_SIZE, Span, axis_feed
from pyml_rnn._structure import counts_ends, share_feed

Integers = NDArray[np.int64]
MOST_NUMBERS = 2**24  # of sequences, for their noise; float32 holds all whole numbers below
LONGEST_WHOLE = 2048  # steps; when predicting, a longer sequence is taken in pieces if it can be
_CACHED_STEPS, _FEWEST_LANES, _MOST_LANES = 1024, 24, 192  # of a pass that only predicts
_STEPS_ON_GPU, _LANES_ON_GPU = 2**17, 1024


def window_for(lanes: int) -> int:
    """Return the length of the pieces in which so many long sequences are best predicted."""
    return max(16, _CACHED_STEPS // lanes)


class SequenceFeeds(Feeds):
    """A feed on a time axis holds all steps of the first sequence, then of the second, and so on.

    Attributes:
        truncate: The length of the pieces in training, if sequences are cut.
        numbers: What tells each sequence's noise from the others'. By default its place.
    """

    def __init__(
        self,
        feeds: Mapping[str, Feed],
        axes: Mapping[str, int],
        lengths: Mapping[int, Integers],
        can_cut: bool,
        truncate: int | None = None,
    ) -> None:
        """`axes` has the axis of each feed that is on one, and `lengths` those on each axis."""
        super().__init__(feeds)
        self._axes, self._lengths, self._can_cut, self.truncate = axes, lengths, can_cut, truncate
        self._starts = {axis: np.cumsum(own) - own for axis, own in lengths.items()}
        self.numbers: Integers | None = None
        self._spans: dict[int, tuple[Span, ...]] = {}

    @property
    def rows(self) -> int:
        return next(map(len, self._lengths.values()), None) or super().rows

    def lengths(self, name: str) -> Integers | None:
        return self._lengths.get(self._axes.get(name, BATCH))

    def count(self, rows: int) -> int:
        return int(self._lengths[rows].sum()) if rows in self._lengths else self.rows

    def shown(self, order: Integers) -> Mapping[Any, Any]:
        def taken(name: str) -> Any:
            if (axis := self._axes.get(name)) is None:
                return self[name].taken(order)
            return self[name].taken(
                step_numbers(self._starts[axis][order], self._lengths[axis][order])
            )

        times = {
            ("steps", rows_text(axis)): partial(step_numbers, 0 * order, own[order])
            for axis, own in self._lengths.items()
        }
        return Lazy({**{name: partial(taken, name) for name in self}, **times})

    def courses(
        self,
        job: Job,
        order: Integers,
        batch: int | None,
        max_rows: int | None = None,
        for_gpu: bool = False,
    ) -> Iterator[Course]:
        shares = {
            axis: _shares(own[order], batch or len(order)) for axis, own in self._lengths.items()
        }
        longest = max((int(own.max()) for own in self._lengths.values()), default=1)
        window = min(self.truncate, _rounded_up(longest)) if batch and self.truncate else None
        if batch is None:
            typical = max((own.mean() for own in self._lengths.values()), default=1)
            batch = min(len(order), _MOST_LANES, max(_FEWEST_LANES, int(_CACHED_STEPS / typical)))
            if for_gpu:  # powers of two, since each size has kernels of its own
                batch = _rounded_up(min(len(order), _LANES_ON_GPU, _STEPS_ON_GPU / typical))
            if self._can_cut and longest > LONGEST_WHOLE:
                window = window_for(batch)
        if window is None:
            yield self._whole(job, order, batch, max_rows, shares)
            return
        for start in range(0, len(order), batch):
            (own,) = (each[start] for each in shares.values())
            yield self.in_pieces(job, order[start : start + batch], window, share=own)

    def _whole(
        self, job: Job, order: Integers, batch: int, max_rows: int | None, shares: Mapping[int, Any]
    ) -> Course:
        feeds, steps_on = self._for_instances(order), {}
        for axis, own in self._lengths.items():
            lengths = own[order]
            ends = np.cumsum(lengths)
            feeds[axis_feed(axis)] = pieces_feed(
                self._starts[axis][order], lengths, 0, ends - lengths
            )
            steps_on[axis] = int(ends[-1])
        if job.loss is not None:
            feeds |= _share_feeds({BATCH: np.ones(len(order)), **shares})
        if batch not in self._spans:
            self._spans[batch] = tuple(_span(*each, batch) for each in self._lengths.items())
        job = replace(self._reading(job), spans=self._spans[batch])
        return Course(job, feeds, None, len(order), batch, max_rows, steps_on)

    def in_pieces(
        self, job: Job, rows: Integers, window: int, elapsed: Any = 0, share: float = 1.0
    ) -> Course:
        """Return the course over some sequences, `window` steps of each in one pass.

        Each pass is a step, unless there is a gradient to add up for a loss at the sequences' ends.

        Args:
            elapsed: How many steps of each sequence the runner has taken before.
            share: The factor for the loss of one of their steps, if all are averaged together.
        """
        ((axis, lengths),) = ((axis, own[rows]) for axis, own in self._lengths.items())
        lanes, passes = len(rows), math.ceil(lengths.max() / window)
        is_one_step = bool(job.trained) and counts_ends(job.loss)
        # A loss at the end must reach back a whole window, so then the short piece comes first.
        cuts = window * np.arange(passes + 1)[:, np.newaxis] - is_one_step * (-lengths % window)
        cuts = np.clip(cuts, 0, lengths)
        times, own, destinations = cuts[:-1], np.diff(cuts, axis=0), np.cumsum(lengths) - lengths
        feeds = self._for_instances(np.tile(rows, passes))
        feeds[axis_feed(axis)] = pieces_feed(
            self._starts[axis][rows] + times, own, elapsed + times, destinations + times
        )
        last = np.maximum(lengths - 1, 0) // window * lanes + np.arange(lanes)
        factors = (
            share * passes
            if is_one_step or not job.trained
            else lanes / own.sum(axis=1, keepdims=True)
        )
        if job.loss is not None:
            at_ends = np.bincount(last, minlength=own.size) * passes
            feeds |= _share_feeds({BATCH: at_ends, axis: np.broadcast_to(factors, own.shape)})
        per_sequence = {name for name, lump in job.results if lump.shape[0] == BATCH}

        def collect(results: Results) -> Results:
            found = {
                name: each[last] if name in per_sequence else each for name, each in results.items()
            }
            if COST in results:
                found[COST] = (results[COST].reshape(own.shape) * (share / factors)).sum(axis=0)[
                    :, np.newaxis
                ]
            return found

        span = Span(axis, window, lanes * window, window)
        job, batch = (
            replace(self._reading(job), spans=(span,), carries=True),
            own.size if is_one_step else lanes,
        )
        return Course(job, feeds, None, own.size, batch, lanes, {axis: int(lengths.sum())}, collect)

    def _for_instances(self, rows: Integers) -> dict[str, Feed]:
        feeds = {n: feed if n in self._axes else feed.reordered(rows) for n, feed in self.items()}
        numbers = rows if self.numbers is None else self.numbers[rows]
        return feeds | {NUMBER_FEED: _column(numbers % MOST_NUMBERS)}


def _shares(lengths: Integers, batch: int) -> NDArray[np.float64]:
    """Return, for each sequence, its batch's number of sequences over that of steps."""
    starts = np.arange(0, len(lengths), batch)
    counts = np.minimum(batch, len(lengths) - starts)
    return np.repeat(counts / np.add.reduceat(lengths, starts), counts)


def _column(values: NDArray[Any]) -> Feed:
    return Feed(np.array(values, np.float64).reshape(-1, 1), values.size, unscaled(1))


def _share_feeds(shares: Mapping[int, NDArray[Any]]) -> dict[str, Feed]:
    return {share_feed(rows): _column(each) for rows, each in shares.items()}


def pieces_feed(sources: Integers, lengths: Integers, elapsed: Any, destinations: Integers) -> Feed:
    """Return an axis's feed."""
    table = np.empty((*lengths.shape, PIECE_SIZE), np.int64)
    for index, column in enumerate((sources, lengths, elapsed, destinations)):
        table[..., index] = column
    return Feed(table.reshape(-1, PIECE_SIZE), lengths.size, unscaled(1))


def _span(axis: int, lengths: Integers, batch: int) -> Span:
    """The sizes are rounded up to powers of two, so that data of like size shares a plan."""
    shorter = max(0, len(lengths) - batch)
    sizes = lengths.max(), np.partition(lengths, shorter)[shorter:].sum(), lengths.mean()
    return Span(axis, *map(_rounded_up, sizes))


def _rounded_up(size: float) -> int:
    return 1 << (math.ceil(size) - 1).bit_length()
