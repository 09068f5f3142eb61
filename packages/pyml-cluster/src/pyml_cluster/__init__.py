"""Clustering, decomposition and nearest neighbours."""

from pyml_cluster._centres.kmeans import KMeans
from pyml_cluster._maps.plot import plot_map
from pyml_cluster._maps.sammon import sammon_map
from pyml_cluster._maps.som import SelfOrganizingMap
from pyml_cluster._mixture.estimator import DirichletProcessMixture
from pyml_cluster._validity.comparison import compare_cluster_counts
from pyml_cluster._validity.indices import (
    ball_hall_score,
    calinski_harabasz_score,
    davies_bouldin_score,
    dunn_score,
    hartigan_score,
)
from pyml_cluster._validity.plot import plot_silhouette
from pyml_cluster._validity.silhouette import silhouette_samples, silhouette_score

__all__ = [
    "DirichletProcessMixture",
    "KMeans",
    "SelfOrganizingMap",
    "ball_hall_score",
    "calinski_harabasz_score",
    "compare_cluster_counts",
    "davies_bouldin_score",
    "dunn_score",
    "hartigan_score",
    "plot_map",
    "plot_silhouette",
    "sammon_map",
    "silhouette_samples",
    "silhouette_score",
]
