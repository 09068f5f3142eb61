"""The graph that all measures take."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError, counted
from pyml_array.memory import read_only
from pyml_array.parameters import choice, flag
from pyml_array.registry import register
from pyml_graph import _edge_lists
from pyml_graph._adjacency import Adjacency, compress
from pyml_graph._edge_lists import EdgeList
from pyml_graph._edge_order import listed_edges
from pyml_graph._names import listed_names, positions_by_name


@register("graph.Graph")
class Graph:
    """A graph that never changes. Make one with a `from_...` method.

    >>> g = Graph.from_edges([("b", "a"), ("b", "c")])
    >>> g, g.nodes.tolist()
    (<Graph: undirected, 3 nodes, 2 edges>, ['a', 'b', 'c'])
    """

    def __init__(self, edges: EdgeList, directed: bool = False) -> None:
        if not isinstance(edges, EdgeList):
            raise InputError("use Graph.from_edges, from_frame, from_matrix or from_networkx")
        names, sources, targets, weights = edges
        self._names, self._directed, self._n_edges = read_only(names), directed, len(sources)
        self._outgoing = self._incoming = compress(len(names), *edges[1:], not directed)
        loops = np.flatnonzero(sources == targets)  # a row lists one once, but a degree counts two
        self._loops = sources[loops], weights[loops] if len(weights) else weights
        if directed:
            self._incoming = compress(len(names), targets, sources, weights, False)

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        weights: Any = None,
        directed: bool = False,
        *,
        nodes: Any = None,
        repeated: str = "keep",
    ) -> Self:
        """Build a graph from (source, target) or (source, target, weight) rows.

        Args:
            edges: A list or other iterable, an array or a frame. Any hashable value names a node.
            weights: One number for each edge, none negative.
            directed: Whether an edge leads only from its source to its target.
            nodes: All nodes, in the order wanted, with any that have no edge. By default they
                are those of the edges, sorted if they can be.
            repeated: "keep" every edge between the same two nodes, or merge them into one with
                the "sum", "min", "max" or "last" of their weights.
        """
        return cls._merging(_edge_lists.of_pairs(edges, weights, nodes), directed, repeated)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = "weight",
        directed: bool = False,
        *,
        nodes: Any = None,
        repeated: str = "keep",
    ) -> Self:
        """Build a graph from a pandas or polars frame with a row for each edge.

        `source` and `target` default to columns so named (or "from" and "to", or "src" and "dst"),
        or to the only two beside the weights. A column "weight" is used if there is one. The
        other arguments are those of `from_edges`.
        """
        edges = _edge_lists.of_frame(frame, source, target, weight, nodes)
        return cls._merging(edges, directed, repeated)

    @classmethod
    def from_matrix(cls, matrix: Any, directed: bool = False, *, nodes: Any = None) -> Self:
        """Build a graph from a sparse or dense matrix: `matrix[i, j]` weighs the edge from i to j.

        A zero is no edge. The matrix must be symmetric unless `directed`. `nodes` names its rows,
        or orders those of a frame that has these labels.
        """
        directed = flag(directed, "directed")
        return cls(_edge_lists.of_matrix(matrix, directed, nodes), directed)

    @classmethod
    def from_networkx(cls, graph: Any, weight: str | None = "weight") -> Self:
        """Copy a networkx graph of any of its four kinds, with its nodes in their order.

        The edges' attribute `weight` is used if any has it, and the others then weigh 1.
        """
        if not hasattr(graph, "is_multigraph"):
            raise InputError(f"graph must be a networkx graph, got a {type(graph).__name__}")
        return cls(_edge_lists.of_networkx(graph, weight), graph.is_directed())

    @classmethod
    def _merging(cls, edges: EdgeList, directed: object, repeated: object) -> Self:
        is_directed = flag(directed, "directed")
        how = choice(repeated, "repeated", _edge_lists.REPEATS)
        return cls(_edge_lists.merged(edges, is_directed, how), is_directed)

    @property
    def nodes(self) -> NDArray[Any]:
        """The nodes' names. Every measure returns its values in this order."""
        return self._names

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self._names)

    @property
    def n_edges(self) -> int:
        """The number of edges, with loops and repeats."""
        return self._n_edges

    @property
    def directed(self) -> bool:
        """Whether an edge leads only from its source to its target."""
        return self._directed

    @property
    def weighted(self) -> bool:
        """Whether the edges have weights."""
        return len(self._outgoing.weights) > 0

    def index(self, node: Hashable) -> int:
        """Return the position of a node in `nodes`."""
        if node not in self:
            example = f"; they look like {self._names[:1].tolist()[0]!r}" if self.n_nodes else ""
            raise InputError(f"{node!r} is not one of the graph's nodes{example}")
        return self._positions[node]

    def to_matrix(self) -> Any:
        """Return the adjacency matrix as a SciPy CSR array, with repeated edges added up."""
        matrix = self._outgoing.matrix().copy()
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return positions_by_name(self._names)

    def __contains__(self, node: object) -> bool:
        try:
            return node in self._positions
        except TypeError:  # unhashable
            return False

    def __repr__(self) -> str:
        kind = ("directed" if self.directed else "undirected") + ", weighted" * self.weighted
        return f"<Graph: {kind}, {counted(self.n_nodes, 'node')}, {counted(self.n_edges, 'edge')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_saved, (self.to_saved(),)

    def to_saved(self) -> dict[str, Any]:
        pairs, weights = listed_edges(self._outgoing, self._incoming, self.n_edges)
        return {
            "nodes": self._names,
            "edges": pairs,
            "weights": weights if self.weighted else None,
            "directed": self.directed,
        }

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        names = listed_names(saved["nodes"])
        edges = _edge_lists.of_pairs(saved["edges"], saved["weights"], range(len(names)))
        return cls(edges._replace(names=names), flag(saved["directed"], "directed"))


def adjacency(g: object, mode: object, weighted: object) -> Adjacency:
    """Check the arguments that all measures share, and return the edges "out" of or "in" nodes."""
    if not isinstance(g, Graph):
        raise InputError(
            f"g must be a pyml Graph, got a {type(g).__module__}.{type(g).__name__}. Convert it "
            "with Graph.from_edges, from_frame, from_matrix or from_networkx"
        )
    rows = g._outgoing if choice(mode, "mode", ("in", "out")) == "out" else g._incoming
    return rows if flag(weighted, "weighted") else rows.unweighted()


def opposite(mode: object) -> str:
    return "out" if choice(mode, "mode", ("in", "out")) == "in" else "in"
