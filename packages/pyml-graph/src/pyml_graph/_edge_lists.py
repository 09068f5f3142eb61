"""Taking edges out of lists, arrays, frames, matrices and networkx graphs."""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from itertools import chain, compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pyml_array.checks import as_array, as_floats, folded, is_sparse, match_columns
from pyml_array.errors import InputError, quoted
from pyml_array.memory import require_memory
from pyml_array.schema import column_names, is_frame
from pyml_graph._adjacency import UNWEIGHTED, Floats, Nodes
from pyml_graph._names import Names, listed_names, number, positions_by_name, renumber

MOST_EDGES = 2**30 - 1  # so that both directions have 32-bit positions, as SciPy wants
REPEATS = ("keep", "sum", "min", "max", "last")
_HEAVIEST = 1e150  # sums and squares of anything heavier overflow
_USUAL_COLUMNS = ("source", "target"), ("from", "to"), ("src", "dst")


class EdgeList(NamedTuple):
    names: Names
    sources: Nodes
    targets: Nodes
    weights: Floats


def of_pairs(edges: Any, weights: Any, nodes: Any) -> EdgeList:
    """Read rows of source, target and perhaps weight."""
    has_keys = type(edges).__name__.endswith("MultiEdgeView")  # which would pass for weights
    if is_sparse(edges) or hasattr(edges, "is_multigraph") or has_keys:
        reader = "from_matrix" if is_sparse(edges) else "from_networkx"
        raise InputError(f"edges must be pairs of nodes. Use Graph.{reader} for this input")
    if is_frame(edges):
        return of_frame(edges, None, None, "weight" if weights is None else weights, nodes)
    columns = _array_columns(edges) if isinstance(edges, np.ndarray) else _row_columns(edges)
    if len(columns) == 3:
        if weights is not None:
            raise InputError("the edges have a third value, their weight, so weights must be None")
        weights = columns.pop()
        if len(weights) and isinstance(weights[0], Mapping):
            raise InputError(
                "the edges' third value must be a weight, not a dict of attributes. "
                "Use Graph.from_networkx for a networkx graph"
            )
    return _of_columns(columns, weights, "weights", nodes)


def of_frame(frame: Any, source: Any, target: Any, weight: Any, nodes: Any) -> EdgeList:
    """Read the columns of a frame. `weight` may be the weights themselves."""
    import narwhals as nw

    names = column_names(frame)
    table = nw.from_native(frame, eager_only=True)

    def column(name: object) -> Any:
        series = table.get_column(table.columns[match_columns([name], names)[0]])
        for row in np.flatnonzero(series.is_null().to_numpy())[:1]:
            raise InputError(f"column {str(name)!r} has a missing value in row {row}")
        is_plain = series.dtype.is_integer() or series.dtype.is_float()
        return series.to_numpy() if is_plain else series

    if isinstance(weight, str) and weight == "weight" and weight not in map(folded, names):
        weight = None
    is_named = isinstance(weight, str | int)
    weights = column(weight) if is_named else weight
    if source is None and target is None:
        source, target = _end_columns(names, weight if is_named else None)
    elif source is None or target is None:
        raise InputError("give both source and target, or neither")
    label = f"column {weight!r}" if is_named else "weights"
    edges = _of_columns([column(source), column(target)], weights, label, nodes)
    if edges.names.dtype == object and nodes is None:
        _refuse_numbers_as_text(edges.names.tolist(), f"columns {quoted([source, target])}")
    return edges


def of_matrix(matrix: Any, directed: bool, nodes: Any) -> EdgeList:
    """Read a square matrix, in which a zero is no edge."""
    from scipy.sparse import coo_array, csr_array

    if is_frame(matrix):
        labels, matrix = list(matrix.columns), _in_column_order(matrix)
        nodes = labels if nodes is None else listed_names(nodes).tolist()
        if nodes != labels and _are_among(labels, nodes):
            return _reordered(of_matrix(matrix, directed, None), nodes)
    if not is_sparse(matrix):
        matrix = as_array(matrix, "matrix")
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"matrix must be square, got shape {matrix.shape}")
    size = matrix.shape[0]
    refuse_excess(size, matrix.nnz if is_sparse(matrix) else 0)
    names = listed_names(range(size) if nodes is None else nodes)
    if len(names) != size:
        raise InputError(f"nodes must name each of the matrix's {size} rows, got {len(names)}")
    matrix = matrix if is_sparse(matrix) else as_floats(matrix, "matrix")
    rounding = 16 * float(np.finfo(matrix.dtype).eps) if matrix.dtype.kind == "f" else 0.0
    if is_sparse(matrix) and matrix.dtype.kind in "iuf":  # repeats must not add up in a narrow type
        matrix = matrix.tocoo()
        matrix = coo_array((matrix.data.astype(np.float64), matrix.coords), matrix.shape)
    rows: Any = csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    cells = rows.tocoo(copy=False)
    weights = as_array(cells.data, "matrix").astype(np.float64, copy=False)
    for at in np.flatnonzero(~((weights > 0) & (weights <= _HEAVIEST)))[:1]:
        raise _unusable("matrix", weights[at], f"row {cells.row[at]}, column {cells.col[at]}")
    kept: Any = slice(None)
    if not directed:
        _refuse_asymmetry(rows, rounding)
        kept = cells.row <= cells.col
    sources, targets = (ends[kept].astype(np.uint32) for ends in (cells.row, cells.col))
    return EdgeList(names, sources, targets, UNWEIGHTED if np.all(weights == 1) else weights[kept])


def of_networkx(graph: Any, weight: str | None) -> EdgeList:
    """Read a networkx graph. An edge that lacks the attribute `weight` weighs 1."""
    # Its views of edges would make a tuple for each, and are several times as slow.
    names, neighbours = listed_names(graph), dict(graph.adjacency())
    positions, rows = positions_by_name(names), list(map(neighbours.__getitem__, graph))
    sources = np.repeat(np.arange(len(rows), dtype=np.uint32), list(map(len, rows)))
    refuse_excess(len(names), len(sources) if graph.is_directed() else len(sources) // 2)
    targets = np.fromiter(map(positions.__getitem__, chain.from_iterable(rows)), np.uint32)
    is_kept = (sources <= targets) | graph.is_directed()
    sources, targets = sources[is_kept], targets[is_kept]
    records: Iterator[Any] = compress(
        chain.from_iterable(row.values() for row in rows), is_kept.tolist()
    )
    if graph.is_multigraph():
        bundles = list(records)
        sources, targets = np.repeat([sources, targets], list(map(len, bundles)), axis=1)
        records = chain.from_iterable(bundle.values() for bundle in bundles)
    values = [] if weight is None else [record.get(weight) for record in records]
    if all(value is None for value in values):
        if values and weight != "weight":
            raise InputError(f"no edge has the attribute {weight!r}")
        return EdgeList(names, sources, targets, UNWEIGHTED)
    values = [1 if value is None else value for value in values]
    weights = checked_weights(values, len(values), f"attribute {weight!r}")
    return EdgeList(names, sources, targets, weights)


def merged(edges: EdgeList, directed: bool, how: str) -> EdgeList:
    """Return one edge for each pair of nodes that has any."""
    if how == "keep" or not len(edges.sources):
        return edges
    sources, targets = edges.sources, edges.targets
    if not directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    pairs = sources.astype(np.int64) << 32 | targets
    if len(edges.weights):
        order = pairs.argsort(kind="stable")
        pairs, weights = pairs[order], edges.weights[order]
    else:
        pairs.sort()
        weights = np.ones(len(pairs)) if how == "sum" else UNWEIGHTED
    firsts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
    if len(weights) and how == "last":
        weights = weights[np.append(firsts[1:], len(pairs)) - 1]
    elif len(weights):
        combine: Any = {"sum": np.add, "min": np.minimum, "max": np.maximum}[how]
        weights = combine.reduceat(weights, firsts)
    pairs = pairs[firsts]
    for at in np.flatnonzero(weights > _HEAVIEST)[:1]:
        source, target = edges.names[list(divmod(pairs[at], 2**32))].tolist()
        raise _unusable("the sum of repeats", weights[at], f"the edge {source!r} to {target!r}")
    return EdgeList(edges.names, (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32), weights)


def checked_weights(values: Any, count: int, name: str) -> Floats:
    """Return a new array of `count` finite numbers, none of them negative."""
    array = as_array(list(values) if isinstance(values, Iterator | ValuesView) else values, name)
    if array.shape != (count,):
        raise InputError(f"{name} must have shape ({count},), got {array.shape}")
    weights = as_floats(array, name).astype(np.float64)
    if count and not 0 <= weights.min() <= weights.max() <= _HEAVIEST:
        row = np.argmax((weights < 0) | (weights > _HEAVIEST))
        raise _unusable(name, weights[row], f"row {row}")
    return weights


def refuse_excess(n_nodes: int, n_edges: int) -> None:
    if max(n_nodes, n_edges) > MOST_EDGES:
        raise InputError(f"a graph can have at most {MOST_EDGES:,} nodes, and as many edges")
    require_memory(24 * n_nodes + 40 * n_edges, "building this graph", "Use a part of it.")


def _unusable(name: str, weight: float, place: str) -> InputError:
    rule = "can't be negative" if weight < 0 else f"must be a number up to {_HEAVIEST:g}"
    return InputError(f"{name} has {weight:g} at {place}, and a weight {rule}")


def _of_columns(ends: list[Any], weights: Any, label: str, nodes: Any) -> EdgeList:
    count = len(ends[0])
    refuse_excess(len(nodes[: MOST_EDGES + 1]) if isinstance(nodes, range) else 0, count)
    weights = UNWEIGHTED if weights is None else checked_weights(weights, count, label)
    numbered = number(ends)
    names, (sources, targets) = numbered if nodes is None else renumber(numbered, nodes)
    return EdgeList(names, sources, targets, weights)


def _array_columns(edges: Any) -> list[Any]:
    array = as_array(edges, "edges")
    if array.ndim == 1 and (array.dtype.kind in "OV" or not array.size):
        return _row_columns(array.tolist())
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise InputError(
            f"edges must have shape (edges, 2), or (edges, 3) with weights; got {array.shape}. "
            "For an adjacency matrix use Graph.from_matrix"
        )
    return list(array.T)


def _row_columns(edges: Any) -> list[Any]:
    is_view = hasattr(edges, "data")  # networkx's views of edges are mappings too
    if not isinstance(edges, Iterable) or (isinstance(edges, str | Mapping) and not is_view):
        raise InputError(f"edges must be rows of (source, target), got a {type(edges).__name__}")
    rows = edges if isinstance(edges, list) else list(edges)
    if not set(map(type, rows)) <= {tuple, list}:
        rows = [_as_row(edge, row) for row, edge in enumerate(rows)]
    widths = set(map(len, rows)) or {2}
    if widths not in ({2}, {3}):
        usual = len(rows[0]) if len(rows[0]) in (2, 3) else 2
        row = next(row for row, edge in enumerate(rows) if len(edge) != usual)
        raise InputError(
            "edges must all be (source, target) or all (source, target, weight), "
            f"but row {row} is {rows[row]!r:.60}"
        )
    return [list(map(itemgetter(side), rows)) for side in range(widths.pop())]


def _as_row(edge: Any, row: int) -> tuple[Any, ...]:
    if isinstance(edge, str | bytes | Mapping) or not isinstance(edge, Iterable):
        raise InputError(f"edges must be pairs of nodes, but row {row} is {edge!r:.60}")
    return tuple(edge)


def _in_column_order(frame: Any) -> Any:
    """Match a pandas frame's rows to its columns by their labels, if the rows have any."""
    rows, columns = list(map(str, getattr(frame, "index", ()))), column_names(frame)
    are_plain = rows == list(map(str, range(len(columns)))) and set(rows) != set(columns)
    if len(rows) != len(columns) or are_plain:
        return frame
    if strays := sorted(set(rows) ^ set(columns)):
        raise InputError(f"matrix must have the same rows as columns, unlike {quoted(strays)}")
    return frame.iloc[match_columns(columns, rows)]


def _are_among(labels: list[Any], nodes: list[Any]) -> bool:
    """Whether `nodes` refers to a frame's labels. Otherwise it replaces them."""
    if labels == list(range(len(labels))):  # pandas' default, which other numbers may replace
        return set(labels) <= set(nodes)
    return not set(map(str, labels)).isdisjoint(map(str, nodes))


def _reordered(edges: EdgeList, nodes: list[Any]) -> EdgeList:
    """Match the labels as text if need be, which is what a file's header makes of numbers."""
    known, by_text = set(nodes), {str(node): node for node in nodes}
    labels = [
        name if name in known else by_text.get(str(name), name) for name in edges.names.tolist()
    ]
    if strays := [str(label) for label in labels if label not in known]:
        raise InputError(
            f"nodes must list all the matrix's labels or none, but lacks {quoted(strays)}"
        )
    names, (sources, targets) = renumber((listed_names(labels), list(edges[1:3])), nodes)
    return EdgeList(names, sources, targets, edges.weights)


def _refuse_asymmetry(matrix: Any, rounding: float) -> None:
    rows = matrix.astype(np.float64)
    if (uneven := (rows * (1 - rounding) > rows.T).tocoo()).nnz:
        row, column = uneven.row[0], uneven.col[0]
        raise InputError(
            f"matrix is not symmetric: [{row}, {column}] is {rows[row, column]} and [{column}, "
            f"{row}] is {rows[column, row]}. Pass directed=True, or add its transpose to it"
        )


def _end_columns(names: list[str], weight: object) -> tuple[str, str]:
    for pair in _USUAL_COLUMNS:
        if set(pair) <= set(map(folded, names)):
            return pair
    others = [name for name in names if weight is None or folded(name) != folded(str(weight))]
    if len(others) != 2:
        raise InputError(
            f"can't tell which of the columns {quoted(names)} hold the nodes. "
            "Name them: Graph.from_frame(frame, source=..., target=..., weight=...)"
        )
    return others[0], others[1]


def _refuse_numbers_as_text(names: list[Any], place: str) -> None:
    """One word in a file's column makes text of all its numbers, and would split those nodes."""
    numbers = {str(name): name for name in names if isinstance(name, int)}
    for name in filter(numbers.__contains__, names if numbers else ()):
        raise InputError(
            f"{place} have the node {name} both as a number and as text. Give them one type"
        )
