"""Core distances, and the order of the rows."""

from bisect import bisect_right

import numpy as np

from pyml_cluster._distances.expansion import Visits, expand
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import FARTHEST, Floats
from pyml_cluster._neighbors.index import Index

_BLOCK_CELLS = 2**22


def density_order(index: Index, min_samples: int, max_eps: float) -> tuple[Visits, Floats]:
    """Return the order with its reachabilities, and the core distances."""
    metric, rows = index.metric, index.rows
    radius = _reduced(metric, max_eps, rows.shape[1]) if metric.is_compiled else max_eps
    step, cores = max(1, _BLOCK_CELLS // min_samples), np.empty(len(rows))
    for start in range(0, len(rows), step):
        nearest = index.reduced_query(rows[start : start + step], min_samples)[0]
        cores[start : start + step] = nearest[:, -1]
    cores[cores > radius] = np.inf
    visits = expand(metric, rows, cores, radius, "OPTICS")
    if metric.is_compiled:
        metric.finished(cores, rows.shape[1])
        metric.finished(visits.reach, rows.shape[1])
    return visits, cores


def _reduced(metric: Metric, radius: float, columns: int) -> float:
    """Return the largest reduced distance within `radius`. Squaring it could round either way."""
    if radius == np.inf:
        return radius

    def finished(bits: int) -> float:
        return float(metric.finished(np.array([bits]).view(np.float64), columns)[0])

    beyond = bisect_right(range(np.float64(FARTHEST).view(np.int64)), radius, key=finished)
    return float(np.int64(beyond - 1).view(np.float64))
