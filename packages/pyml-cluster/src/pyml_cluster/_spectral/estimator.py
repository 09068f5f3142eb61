"""Spectral clustering."""

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np

from pyml_array.errors import InputError, NotFittedError, counted
from pyml_array.features import Features
from pyml_array.parameters import choice, generator, real, whole
from pyml_array.registry import register
from pyml_array.threads import limited_to
from pyml_cluster._bases import Clusterer
from pyml_cluster._centres.kmeans import KMeans
from pyml_cluster._distances.metrics import saved_metric
from pyml_cluster._inputs import saved_integers
from pyml_cluster._spectral import affinity
from pyml_cluster._spectral.embedding import TOLERANCE, embedding
from pyml_cluster._spectral.graph import Graph
from pyml_cluster._spectral.labels import by_bisection, by_pivots, by_rotation

_PAIRWISE = "precomputed", "precomputed_nearest_neighbors"
_AFFINITIES = *affinity.DECAYING, "cosine", "nearest_neighbors", *_PAIRWISE
_ASSIGNMENTS = "kmeans", "discretize", "cluster_qr", "mcut"


@register("cluster.SpectralClustering")
class SpectralClustering(Clusterer):
    """Cut the graph of similar rows where it is thinnest, as in scikit-learn.

    Args:
        affinity: "rbf" is exp(-gamma * squared distance), and "laplacian" the same of the Manhattan
            distance. "cosine" is the cosine, or 0 if that is negative. A function takes two rows.
            "nearest_neighbors" joins each row to `n_neighbors`, itself included, and needs no
            dense matrix. With "precomputed", X holds similarities, and with
            "precomputed_nearest_neighbors" distances; either may be sparse.
        assign_labels: "kmeans", "discretize" and "cluster_qr" group the rows along `n_components`
            eigenvectors at once. "mcut" halves the cluster of least mean similarity again and
            again, by the sign of its second eigenvector.
        n_components: The number of eigenvectors for "kmeans". By default it is `n_clusters`.
        n_init: The number of starts of k-means.
        eigen_solver: Any of scikit-learn's names gives the same result, since the solver is
            chosen by the graph.
        eigen_tol: About the relative error allowed in the eigenvectors. "auto" is 1e-5.

    Attributes:
        labels_: Each row's cluster, numbered in the order of their first rows.

    >>> SpectralClustering(2, assign_labels="mcut").fit_predict([[0], [1], [4], [5]]).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        affinity: Any = "rbf",
        gamma: float = 1.0,
        n_neighbors: int = 10,
        assign_labels: str = "kmeans",
        n_components: int | None = None,
        n_init: int = 10,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.assign_labels = assign_labels
        self.n_components = n_components
        self.n_init = n_init
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`."""
        with self._all_or_nothing(), limited_to(self.n_jobs):
            self._forget()
            features, rng = self._learn_columns(X), generator(self.random_state)
            count = _at_most_rows(self.n_clusters, "n_clusters", features)
            dimensions = (
                count
                if self.n_components is None
                else _at_most_rows(self.n_components, "n_components", features)
            )
            method = choice(self.assign_labels, "assign_labels", _ASSIGNMENTS)
            choice(self.eigen_solver, "eigen_solver", (None, "arpack", "lobpcg", "amg"))
            whole(self.n_init, "n_init", 1)
            is_auto = isinstance(self.eigen_tol, str) and self.eigen_tol == "auto"
            tolerance = TOLERANCE if is_auto else real(self.eigen_tol, "eigen_tol", 0)
            self.affinity_matrix_ = self._similarities(features)
            graph = Graph(self.affinity_matrix_, has_loops=False)
            self._check_connections(graph, count)
            if method == "mcut":
                del graph  # each cut builds its own
                labels = by_bisection(self.affinity_matrix_, count, rng, tolerance)
            else:
                size = dimensions if method == "kmeans" else count
                labels = self._assigned(embedding(graph, size, rng, tolerance), method, count, rng)
            # An eigenvector's sign is up to LAPACK, and would otherwise decide the numbers.
            _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
            self.labels_ = np.argsort(np.argsort(firsts))[inverse]
        return self

    def _assigned(self, places: Any, method: str, count: int, rng: np.random.Generator) -> Any:
        places /= np.abs(places).max() or 1
        if method == "kmeans":
            return KMeans(count, n_init=self.n_init, random_state=rng).fit(places).labels_
        return by_pivots(places) if method == "cluster_qr" else by_rotation(places, rng)

    @cached_property  # so that `fit` can set it
    def affinity_matrix_(self) -> Any:
        """The similarities. A model file leaves them out."""
        self._require_fitted()
        raise NotFittedError(
            "This SpectralClustering was loaded from a model file, which does not hold "
            "affinity_matrix_. Fit it again, or keep it with pickle"
        )

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        saved["parameters"]["affinity"] = saved_metric(self.affinity)
        saved["learnt"].pop("affinity_matrix_", None)
        return saved

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in _PAIRWISE
        return tags

    def _similarities(self, features: Features) -> Any:
        kind = affinity.function_of(self.affinity) or choice(self.affinity, "affinity", _AFFINITIES)
        if kind == "precomputed":
            return affinity.given(features)
        if kind in ("nearest_neighbors", "precomputed_nearest_neighbors"):
            count = _at_most_rows(self.n_neighbors, "n_neighbors", features)
            return affinity.neighbor_graph(features, count, kind in _PAIRWISE, self.n_jobs)
        return affinity.measured(features, kind, real(self.gamma, "gamma", 0))

    def _check_connections(self, graph: Graph, count: int) -> None:
        alone = int(np.count_nonzero(graph.roots == 0))
        parts = int(graph.parts.max()) + 1 - alone
        advice = (
            "Raise n_neighbors"
            if "neighbors" in str(self.affinity)
            else "Check the scale of X and gamma"
        )
        advice = "" if self.affinity == "precomputed" else f". {advice}"
        if count > 1 and not parts:
            raise InputError(
                f"no two rows have any similarity, so there is nothing to cluster by{advice}"
            )
        if count > 1 and (alone or parts > count):
            warnings.warn(
                f"Graph is not fully connected: it has {counted(parts, 'part')} and "
                f"{counted(alone, 'lone row')} for {count} clusters, so some labels are "
                f"arbitrary{advice}",
                stacklevel=3,
            )

    def _check_learnt(self) -> None:
        super()._check_learnt()
        saved_integers(self.labels_, "labels_", None, (0, np.size(self.labels_)))


def _at_most_rows(value: object, name: str, features: Features) -> int:
    if (count := whole(value, name, 1)) > features.shape[0]:
        raise InputError(f"{name} is {count}, but X has only n_samples={features.shape[0]}")
    return count
