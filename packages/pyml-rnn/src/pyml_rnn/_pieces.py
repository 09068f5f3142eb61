"""Running a graph forward over sequences that come piece by piece."""

from typing import Any

import numpy as np

from pyml_array.cuda.device import Gpu
from pyml_bp.extending import Engine
from pyml_bp.plan.job import Job
from pyml_bp.plan.steps import ELAPSED
from pyml_rnn._feeds import SequenceFeeds, pieces_feed, window_for


class Lanes:
    """Some sequences under way. What their lags still need lies in the runner's memory.

    Attributes:
        pieces: An axis's feed for one step of each, which also holds how many steps are done.
    """

    def __init__(
        self, engine: Engine, job: Job, count: int, seed: int, gpu: Gpu | None = None
    ) -> None:
        self._gpu = gpu
        self._engine, self._job, self.seed, self._lanes = engine, job, seed, np.arange(count)
        self.pieces = pieces_feed(self._lanes, np.ones_like(self._lanes), 0, self._lanes).values
        self.runner: Any = None

    def course(self, feeds: SequenceFeeds) -> Any:
        """Return the course over the next steps, and have a runner ready for it."""
        count = len(self._lanes)
        course = feeds.in_pieces(self._job, self._lanes, window_for(count), self.pieces[:, ELAPSED])
        self.runner = self.runner or self._engine.runner(course.job, count, count, {}, self._gpu)
        return course

    def advance(self, feeds: SequenceFeeds, lengths: Any, share: bool = True) -> dict[str, Any]:
        """Return the results for the next `lengths` steps of each sequence."""
        course = self.course(feeds)
        results = self._engine.take(course, self.runner, seed=self.seed, share=share)
        self.pieces[:, ELAPSED] += lengths
        return results
