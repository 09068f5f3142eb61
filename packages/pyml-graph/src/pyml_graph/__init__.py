"""Graphs and centralities."""

from pyml_graph._components import connected_components
from pyml_graph._degree import degree_centrality
from pyml_graph._eigenvector.centrality import eigenvector_centrality
from pyml_graph._graph import Graph
from pyml_graph._pagerank.ranks import pagerank
from pyml_graph._paths.betweenness import betweenness
from pyml_graph._paths.closeness import closeness
from pyml_graph._paths.eccentricity import eccentricity
from pyml_graph._paths.route import shortest_path
from pyml_graph._paths.shortest import shortest_path_lengths

__all__ = [
    "Graph",
    "betweenness",
    "closeness",
    "connected_components",
    "degree_centrality",
    "eccentricity",
    "eigenvector_centrality",
    "pagerank",
    "shortest_path",
    "shortest_path_lengths",
]
