"""The recurrent network."""

from collections.abc import Mapping
from typing import Any, Self

from pyml_array import InputError, register
from pyml_array.cuda.arrays import any_on_gpu
from pyml_array.parameters import whole
from pyml_bp import Network
from pyml_bp.lumps import BatchNorm
from pyml_bp.plan.job import Job
from pyml_bp.plan.operations import BATCH
from pyml_opt import Adam, Run
from pyml_opt.loop import Options, update_for
from pyml_rnn._lag import Lag
from pyml_rnn._predicting import Prediction
from pyml_rnn._reader import SequenceReader
from pyml_rnn._stream import Stream
from pyml_rnn._structure import SequenceStructure, why_whole


@register("rnn.RNN")
class RNN(Network):
    """A `Network` whose lumps may have steps, and may depend on other steps through `lag`.

    The data of a `steps.Input` is an array (samples, time) or (samples, time, size), or a list of
    such samples with any lengths. An output with steps comes back in the same form. A loss with
    steps is averaged over all steps of the batch, and any other over its sequences.
    """

    _structure_type, _reader_type = SequenceStructure, SequenceReader

    @property
    def max_lag(self) -> int:
        """How many steps the farthest lag reaches."""
        return max(
            (abs(x.steps) for x in self._structure.computed if isinstance(x, Lag)), default=0
        )

    def fit(
        self,
        data: Any,
        optimizer: Any = None,
        *,
        resume: Run | None = None,
        max_rows: int | None = None,
        truncate: int | None = None,
        **options: Any,
    ) -> Self:
        """Train by backpropagation through time. All else is as in `Network.fit`.

        Args:
            truncate: Take so many steps at a time. The state is carried on, and the gradient is
                not. If all losses have steps, each such window makes an update; limits and hooks
                are still looked at only between batches.
        """
        if truncate is None:
            return super().fit(data, optimizer, resume=resume, max_rows=max_rows, **options)
        chosen, truncate = Options.of(options), whole(truncate, "truncate", 1)
        problem = self._problem(chosen.monitors, None, True, truncate=truncate)
        require_truncation(problem.job, max_rows)
        if not update_for(problem, optimizer or Adam(), chosen.mixins).descends:
            raise InputError("a line search needs whole gradients, so it can't go with truncate")
        problem.most_batches = 1
        return self._train(problem, data, optimizer, resume, chosen)

    def stream(
        self, sequences: int | None = None, given: Mapping[str, Any] | None = None
    ) -> Stream:
        """Return a `Stream`, which predicts step by step or chunk by chunk.

        Args:
            sequences: How many run side by side. By default one, and arrays have no axis for it.
            given: The inputs that have no steps.
        """
        job, seed = self._predicting, self._noise_seed(None)
        return Stream(
            self._engine,
            job,
            self._reader(job),
            sequences,
            {} if given is None else given,
            seed,
            self._as_output,
        )

    def _forward(self, job: Job, data: Any, seed: int) -> dict[str, Any]:
        reader = self._reader(job)
        prediction = Prediction(
            self._engine, job, reader, reader.read(data), seed, is_on_gpu=any_on_gpu(data)
        )
        return {name: prediction.regrouped(name, rows) for name, rows in prediction.results.items()}


def require_truncation(job: Job, max_rows: int | None = None) -> None:
    """Raise unless a job can be trained in windows."""
    lumps = job.lumps()
    reason = why_whole(lumps) or ("max_rows is given" if max_rows is not None else "")
    if any(isinstance(x, BatchNorm) and x.shape[0] == BATCH for x in lumps):
        reason = "it normalises a batch of whole sequences"
    if reason:
        raise InputError(f"this network can't be trained with truncate: {reason}")
