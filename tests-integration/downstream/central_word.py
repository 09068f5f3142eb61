"""Someone else's package, which depends on two of pyml's components."""

import sys

from pyml_graph import Graph, degree_centrality
from pyml_nlp import ngrams, tokenize


def main() -> None:
    """Print the word with the most neighbours."""
    graph = Graph.from_edges(list(ngrams(tokenize(sys.argv[1]), 2)))
    print(graph.nodes[degree_centrality(graph).argmax()])
