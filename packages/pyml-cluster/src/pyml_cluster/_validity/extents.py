"""How wide clusters are, and how far apart, by each of the usual definitions."""

from functools import cached_property

import numpy as np

from pyml_array.memory import require_memory
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._validity.pairs import GREATEST, LEAST, SUM, UFUNCS, to_clusters
from pyml_cluster._validity.partition import Partition

SEPARATIONS = "single", "complete", "average", "centroid", "average-to-centroids", "hausdorff"
DIAMETERS = "complete", "average", "centroid", "radius"
_BLOCK_CELLS = 2**20


class Extents:
    """Measures a partition. What two definitions share is computed once."""

    def __init__(self, partition: Partition) -> None:
        count = len(partition.sizes)
        require_memory(48 * count**2, f"comparing {count:,} clusters in pairs", "Use fewer.")
        self._partition, self._sizes = partition, partition.sizes
        self._known: dict[tuple[int, int], Floats] = {}

    def separations(self, kind: str) -> Floats:
        """Return the distance between each two clusters. The diagonal means nothing."""
        sizes = self._sizes
        match kind:
            case "single":
                return self._over_pairs(LEAST, LEAST)
            case "complete":
                return self._over_pairs(GREATEST, GREATEST)
            case "average":
                return np.asarray(self._over_pairs(SUM, SUM) / np.outer(sizes, sizes))
            case "hausdorff":
                directed = self._over_pairs(LEAST, GREATEST)
                return np.asarray(np.maximum(directed, directed.T))
            case "centroid":
                return distance_block(self._partition.metric, self._centroids, self._centroids)
        sums, rows = np.zeros((len(sizes), len(sizes))), self._rows
        step = max(1, _BLOCK_CELLS // len(sizes))
        for code, members in enumerate(np.split(rows, self._partition.bounds[1:-1])):
            for some in np.split(members, range(step, len(members), step)):
                sums[code] += distance_block(self._partition.metric, self._centroids, some).sum(1)
        return np.asarray((sums + sums.T) / np.add.outer(sizes, sizes))

    def diameters(self, kind: str) -> Floats:
        """Return each cluster's width."""
        sizes = self._sizes
        if kind == "complete":
            return self._over_pairs(GREATEST, GREATEST).diagonal()
        if kind == "average":
            pairs = np.maximum(sizes * (sizes - 1), 1)
            return np.asarray(self._over_pairs(SUM, SUM).diagonal() / pairs)
        return self._radii() * (1 if kind == "radius" else 2)

    def _radii(self) -> Floats:
        partition, metric = self._partition, self._partition.metric
        if metric.name == "euclidean" and metric.is_compiled and not metric.is_relative:
            return np.asarray(
                np.bincount(partition.codes, np.sqrt(partition.squares)) / self._sizes
            )
        members = np.split(self._rows, partition.bounds[1:-1])
        clusters = zip(self._centroids[:, np.newaxis], members, strict=True)
        return np.array([distance_block(metric, *cluster).mean() for cluster in clusters])

    @cached_property
    def _centroids(self) -> Floats:
        return self._partition.metric.prepared(self._partition.centroids, whole=False)

    @cached_property
    def _rows(self) -> Floats:
        partition = self._partition
        return np.asarray(partition.metric.prepared(partition.rows)[partition.order])

    def _over_pairs(self, inner: int, outer: int) -> Floats:
        """Return at (a, b) the `outer` over b's rows of the `inner` of their distances to a's."""
        if (inner, outer) not in self._known:
            partition, combine, count = self._partition, UFUNCS[outer], len(self._sizes)
            found = np.full((count, count), np.inf if outer == LEAST else 0.0)
            for some, table in to_clusters(partition, inner):
                codes, firsts = np.unique(partition.codes[partition.order[some]], return_index=True)
                found[:, codes] = combine(found[:, codes], combine.reduceat(table, firsts, axis=1))
            self._known[inner, outer] = found
        return self._known[inner, outer]
