"""The report on how well a reservoir's neurons are used."""

import threading
from dataclasses import dataclass

import numpy as np

from pyml_reservoir._wiring import Floats

LEAST_MOVEMENT = 1e-6


@dataclass(frozen=True)
class ReservoirHealth:
    """How a reservoir responded to some input. Printing it gives a table.

    Attributes:
        still_neurons: How many neurons never moved. There should be none.
        dropped_predictors: How many of the `predictors` were constant in training.
        mean_span: A neuron's highest activation less its lowest, from 0 to 2. Near 0 the input is
            too weak.
        negative_use: How far below 0 a neuron went on average, from 0 to 1.
        positive_use: How far above.
        spike_rate: The share of steps at which a neuron spiked.
    """

    neurons: int
    still_neurons: int
    predictors: int
    dropped_predictors: int
    mean_span: float
    negative_use: float
    positive_use: float
    spike_rate: float

    def __str__(self) -> str:
        return (
            f"still neurons       {self.still_neurons:,} of {self.neurons:,}\n"
            f"dropped predictors  {self.dropped_predictors:,} of {self.predictors:,}\n"
            f"mean span           {self.mean_span:.2f} of 2\n"
            f"negative range used {self.negative_use:.0%}\n"
            f"positive range used {self.positive_use:.0%}\n"
            f"spike rate          {self.spike_rate:.0%}"
        )


class Activity:
    """Gathers what neurons did, from any number of threads."""

    def __init__(self, neurons: int) -> None:
        self._low, self._high = np.full(neurons, np.inf), np.full(neurons, -np.inf)
        self._spikes, self._steps = 0.0, 0
        self._lock = threading.Lock()

    def add(self, low: Floats, high: Floats, spikes: float, steps: int) -> None:
        """`low` and `high` have a column for each neuron."""
        with self._lock:
            self._low = np.minimum(self._low, low.min(axis=0))
            self._high = np.maximum(self._high, high.max(axis=0))
            self._spikes += spikes
            self._steps += steps

    def health(self, predictors: int, dropped: int) -> ReservoirHealth:
        spans = self._high - self._low
        return ReservoirHealth(
            len(spans),
            int(np.sum(spans <= LEAST_MOVEMENT)),
            predictors,
            dropped,
            float(spans.mean()),
            float(np.maximum(-self._low, 0).mean()),
            float(np.maximum(self._high, 0).mean()),
            float(self._spikes / (self._steps * len(spans))),
        )
