import datetime as dt
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import pyml_graph as pg
from pyml_array import InputError, load, save
from pyml_graph import Graph

TRIPLES = [(2, 0, 1.5), (0, 1, 2.0), (1, 1, 4.0)]
MATRIX = np.array([[0, 2, 0], [0, 4, 0], [1.5, 0, 0]])
COLUMNS = dict(zip(["source", "target", "weight"], zip(*TRIPLES, strict=True), strict=True))
PAIRS = [(0, 1), (1, 2)]
G = Graph.from_edges(PAIRS)


def dense(g):
    return g.to_matrix().toarray()


@pytest.mark.parametrize(
    "build",
    [
        lambda: Graph.from_edges(TRIPLES, directed=True),
        lambda: Graph.from_edges(map(list, TRIPLES), directed=True),
        lambda: Graph.from_edges(list(np.array(TRIPLES)), directed=True),
        lambda: Graph.from_edges(np.array(TRIPLES), directed=True),
        lambda: Graph.from_edges(np.array(TRIPLES, object), directed=True),
        lambda: Graph.from_edges(np.array(TRIPLES, np.uint64)[:, :2], iter([1.5, 2, 4]), True),
        lambda: Graph.from_edges(pd.DataFrame(COLUMNS), directed=True),
        lambda: Graph.from_edges(pd.DataFrame(COLUMNS).iloc[:, :2], COLUMNS["weight"], True),
        lambda: Graph.from_frame(pl.DataFrame(COLUMNS), directed=True),
        lambda: Graph.from_frame(pd.DataFrame(COLUMNS).iloc[:, ::-1], directed=True),
        lambda: Graph.from_frame(pd.DataFrame(COLUMNS).rename(columns=str.title), directed=True),
        lambda: Graph.from_frame(pd.DataFrame(COLUMNS).convert_dtypes(), directed=True),
        lambda: Graph.from_frame(pd.DataFrame(COLUMNS).astype("category"), directed=True),
        lambda: Graph.from_frame(pd.DataFrame(TRIPLES, columns=[*"abc"]), "a", "b", "c", True),
        lambda: Graph.from_matrix(MATRIX.tolist(), True),
        lambda: Graph.from_matrix(sparse.csc_matrix(MATRIX), True),
        lambda: Graph.from_matrix(pd.DataFrame(MATRIX).iloc[::-1], True),
        lambda: Graph.from_networkx(nx.DiGraph(MATRIX)),
    ],
)
def test_every_form_gives_the_same_graph(build):
    g = build()
    assert (g.nodes.tolist(), g.n_edges, g.directed, g.weighted) == ([0, 1, 2], 3, True, True)
    assert_array_equal(dense(g), MATRIX)


@settings(max_examples=60)
@given(st.data(), st.sampled_from([3, 200, 2**40, 2**63 - 1]))
def test_whole_numbers_of_any_spread_are_numbered_in_order(data, limit):
    name = st.integers(-limit - 1, limit)
    edges = np.array(data.draw(st.lists(st.tuples(name, name), min_size=1, max_size=30)))
    g, (names, codes) = (
        Graph.from_edges(edges, directed=True),
        np.unique(edges, return_inverse=True),
    )
    expected = np.zeros((len(names), len(names)))
    np.add.at(expected, tuple(codes.reshape(-1, 2).T), 1)
    assert_array_equal(g.nodes, names)
    assert_array_equal(dense(g), expected)


@pytest.mark.parametrize(
    "names",
    [["é", "b", "東京"], [(0, 1), (1, 0), (0, 0)], ["1", 1, 2.5], [2**70, 2**70 + 1, 0]],
)
def test_any_names_survive_saving_and_pickling(names, tmp_path):
    a, b, c = names
    g = Graph.from_edges([(a, b, 1), (b, c, 2), (c, c, 3), (b, a, 5)])
    save(g, tmp_path / "g.pyml")
    for copy in load(tmp_path / "g.pyml"), pickle.loads(pickle.dumps(g)):
        assert (repr(copy), copy.nodes.tolist()) == (repr(g), g.nodes.tolist())
        assert_array_equal(dense(copy), dense(g))
        assert pg.shortest_path(copy, a, c) == names
        assert pg.shortest_path_lengths(copy, a)[copy.index(c)] == 3


def test_dates_and_text_in_frames_stay_what_they_are():
    days = [dt.date(2020, 1, 1), dt.date(2020, 1, 2)]
    g = Graph.from_frame(pl.DataFrame({"who": ["007", "7"], "when": days}))
    assert set(g.nodes) == {"007", "7", *days}


def test_nodes_set_the_order_and_add_lone_ones():
    g = Graph.from_edges([("a", "b")], nodes=["c", "b", "a"])
    assert g.nodes.tolist() == ["c", "b", "a"]
    assert_array_equal(pg.degree_centrality(g, normalized=False), [0, 1, 1])


@pytest.mark.parametrize(
    ("how", "edges", "weighted", "plain"),
    [("keep", 4, 9, 3), ("sum", 2, 9, 3), ("min", 2, 1, 1), ("max", 2, 5, 1), ("last", 2, 3, 1)],
)
def test_repeated_edges(how, edges, weighted, plain):
    pairs = [(0, 1), (1, 0), (1, 2), (0, 1)]
    for weights, expected in ([1, 5, 1, 3], weighted), (None, plain):
        g = Graph.from_edges(pairs, weights, repeated=how)
        assert (g.n_edges, dense(g)[1, 0]) == (edges, expected)
    assert Graph.from_edges(pairs, directed=True, repeated=how).n_edges == max(edges, 3)


def test_a_matrix_is_symmetric_but_for_rounding_and_its_zeros_are_no_edges():
    matrix = sparse.coo_array(([0.3, 0.1 + 0.2, 0, 5], ([0, 1, 1, 2], [1, 0, 2, 2])))
    g = Graph.from_matrix(matrix, nodes=[*"abc"])
    assert (g.n_edges, matrix.nnz) == (2, 4)
    assert_array_equal(pg.connected_components(g), [0, 0, 1])
    assert not Graph.from_matrix(np.ones((2, 2), bool)).weighted


def test_a_graph_shares_nothing_with_its_caller():
    edges, weights, nodes = np.array(PAIRS), np.array([1.0, 2]), np.arange(3)
    g = Graph.from_edges(edges, weights, nodes=nodes)
    edges[:], weights[:], nodes[:], g.to_matrix().indices[:] = 9, 9, 9, 99
    assert_array_equal(pg.shortest_path_lengths(g, 0), [0, 1, 3])
    with pytest.raises(ValueError, match="read-only"):
        g.nodes[0] = 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph.from_edges(PAIRS, [1, -2]), "weights has -2 at row 1.*negative"),
        (lambda: Graph.from_edges(PAIRS, [1, np.nan]), "weights contains NaN.*row 1"),
        (lambda: Graph.from_edges(PAIRS, [1e200, 1]), "up to 1e"),
        (lambda: Graph.from_edges(PAIRS, [1]), r"shape \(2,\)"),
        (lambda: Graph.from_edges(TRIPLES, [1, 2, 3]), "weights must be None"),
        (lambda: Graph.from_edges([(0, 1, "far")]), "row 0 is 'far'"),
        (lambda: Graph.from_edges([(0, 1), (1, 2, 3)]), r"row 1 is \(1, 2, 3\)"),
        (lambda: Graph.from_edges(["ab", "bc"]), "row 0 is 'ab'"),
        (lambda: Graph.from_edges("edges.csv"), "got a str"),
        (lambda: Graph.from_edges({"a": ["b"]}), "got a dict"),
        (lambda: Graph.from_edges([(0, 1), (None, 1)]), "row 1 lacks a node"),
        (lambda: Graph.from_edges([("a", pd.NA)]), "row 0 lacks a node"),
        (lambda: Graph.from_edges(np.array([[0, 1], [1, np.nan]])), "row 1 lacks a node"),
        (lambda: Graph.from_edges([([0], 1)]), "hashable"),
        (lambda: Graph.from_edges(np.eye(4)), "from_matrix"),
        (lambda: Graph.from_edges(sparse.eye(2)), "from_matrix"),
        (lambda: Graph.from_edges(nx.path_graph(2)), "from_networkx"),
        (lambda: Graph.from_edges(nx.MultiDiGraph(PAIRS).edges), "from_networkx"),
        (lambda: Graph.from_edges(nx.path_graph(2).edges(data=True)), "from_networkx"),
        (
            lambda: Graph.from_edges([(1, 2, 1e150)] * 2, repeated="sum"),
            "2e.150 at the edge 1 to 2",
        ),
        (lambda: Graph.from_edges(PAIRS, nodes=[0, 1]), "node 2, which is not in nodes"),
        (lambda: Graph.from_edges(PAIRS, nodes=[0, 1, 2, 1]), "1 more than once"),
        (lambda: Graph.from_edges(PAIRS, nodes=3), "nodes must list"),
        (lambda: Graph.from_edges(PAIRS, nodes=range(10**30)), "at most"),
        (lambda: Graph.from_edges(PAIRS, directed="no"), "directed must be"),
        (lambda: Graph.from_edges(PAIRS, repeated="mean"), "repeated must be"),
        (lambda: Graph.from_frame(pd.DataFrame(TRIPLES)), "which of the columns"),
        (lambda: Graph.from_frame(pd.DataFrame(COLUMNS), weight="wieght"), "mean 'weight'"),
        (lambda: Graph.from_frame(pd.DataFrame(COLUMNS), "source"), "both source and target"),
        (lambda: Graph.from_frame(pd.DataFrame([("a", "b"), ("a", None)])), "'1'.*missing.*row 1"),
        (lambda: Graph.from_frame(pd.DataFrame([(1, "2"), (2, "x")])), "number and as text"),
        (lambda: Graph.from_frame(PAIRS), "data frame"),
        (lambda: Graph.from_matrix(MATRIX), "not symmetric.*directed=True"),
        (lambda: Graph.from_matrix(-MATRIX, True), "row 0, column 1.*negative"),
        (lambda: Graph.from_matrix(sparse.eye(2) * np.nan), "nan at row 0"),
        (lambda: Graph.from_matrix(np.ones((2, 3))), "square"),
        (lambda: Graph.from_matrix(np.eye(2), nodes=["a"]), "each of the matrix's 2 rows"),
        (lambda: Graph.from_matrix(pd.DataFrame(np.eye(2), [*"ab"], [*"bc"])), "'a', 'c'"),
        (lambda: Graph.from_networkx(nx.DiGraph(-MATRIX)), "negative"),
        (lambda: Graph.from_networkx(nx.path_graph(2), "km"), "attribute 'km'"),
        (lambda: Graph.from_networkx(PAIRS), "networkx graph"),
        (lambda: Graph.from_saved(G.to_saved() | {"nodes": [0, 1]}), "not in nodes"),
        (lambda: Graph(PAIRS), "from_edges"),
        (lambda: pg.pagerank(nx.path_graph(2)), "from_networkx"),
        (lambda: pg.pagerank(G, 1), "damping"),
        (lambda: pg.pagerank(G, personalization={"0": 1}), "'0' is not one.*look like 0"),
        (lambda: pg.pagerank(G, personalization={0: -1}), "negative"),
        (lambda: pg.pagerank(G, personalization={}), "above 0"),
        (lambda: pg.pagerank(G, personalization=[0]), "must be a dict"),
        (lambda: pg.pagerank(G, personalization=[[0], [1, 2]]), "equal length"),
        (lambda: pg.closeness(G, mode="all"), "mode must be"),
        (lambda: pg.betweenness(G, k=4), "k must be at most 3"),
        (lambda: pg.shortest_path(G, 0, [1]), "not one of"),
        (lambda: pg.shortest_path_lengths(G, [0, 3]), "3 is not one of"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("directed", [False, True])
def test_a_pickled_graph_gives_the_same_routes_and_bits(directed):
    rng = np.random.default_rng(0)
    g = Graph.from_edges(rng.integers(60, size=(600, 2)), rng.uniform(1, 2, 600), directed)
    copy = pickle.loads(pickle.dumps(g))
    for measure in pg.pagerank, pg.closeness, pg.eigenvector_centrality, pg.betweenness:
        assert_array_equal(measure(copy), measure(g))
    for node in range(60):
        routes = [pg.shortest_path(each, 0, node, weighted=False) for each in (g, copy)]
        assert routes[0] == routes[1]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns, dtype="category"),
        lambda columns: pd.DataFrame(columns).astype({"source": "category"}),
        lambda columns: pd.DataFrame(columns).astype(
            pd.CategoricalDtype(["unused", *dict.fromkeys(columns["source"] + columns["target"])])
        ),
        pl.DataFrame,
        lambda columns: pl.DataFrame(columns).cast(pl.Categorical),
    ],
)
@pytest.mark.parametrize("start", ["a", "a\0"])
def test_text_in_frames_is_numbered_like_text_in_lists(convert, start):
    columns = {
        "source": ["é", "b", start + "x", "b", "😀"],
        "target": [start + "y", "Z", "", "é", "\uffff"],
    }
    g = Graph.from_frame(convert(columns), directed=True)
    expected = Graph.from_edges(zip(*columns.values(), strict=True), directed=True)
    assert g.nodes.tolist() == expected.nodes.tolist()
    assert_array_equal(dense(g), dense(expected))


def test_nodes_order_a_labelled_matrix_or_rename_it():
    frame = pd.DataFrame([[0, 1], [2, 0]], [*"ab"], [*"ab"])
    assert_array_equal(dense(Graph.from_matrix(frame, True, nodes=[*"ba"])), [[0, 2], [1, 0]])
    assert_array_equal(dense(Graph.from_matrix(frame, True, nodes=[*"yx"])), frame)
    assert Graph.from_matrix(frame, True, nodes=[*"cba"]).to_matrix()[1, 2] == 2
    from_file = pd.DataFrame([[0, 1], [2, 0]], [1, 2], ["1", "2"])
    assert Graph.from_matrix(from_file, True, nodes=[2, 1]).to_matrix()[0, 1] == 2
    assert_array_equal(
        dense(Graph.from_matrix(pd.DataFrame(MATRIX), True, nodes=[1, 2, 3])), MATRIX
    )
    with pytest.raises(InputError, match="lacks 'a'"):
        Graph.from_matrix(frame, True, nodes=[*"bc"])


def test_repeats_in_a_matrix_add_up_beyond_its_type():
    matrix = sparse.coo_array((np.array([200, 200], np.uint8), ([0, 0], [1, 1])), (2, 2))
    assert dense(Graph.from_matrix(matrix, True))[0, 1] == 400


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_graphs_and_their_views_keep_every_edge(kind):
    graph = kind([("c", "a", {"weight": 2}), ("a", "c"), ("a", "a"), ("b", (1, 2)), ("b", "c")])
    graph.add_nodes_from(range(9))
    for view in graph, graph.subgraph(["a", "b", "c"]), kind():
        for weight in "weight", None:
            g = Graph.from_networkx(view, weight)
            assert (g.nodes.tolist(), g.n_edges) == (list(view), view.number_of_edges())
            if len(view):
                assert_array_equal(dense(g), nx.to_numpy_array(view, weight=weight))


@pytest.mark.parametrize("unit", ["ns", "D"])
def test_durations_name_nodes_as_themselves(unit):
    first, second, third = np.array([1, 2, 3], f"m8[{unit}]")
    edges = [(first, second), (second, third)]
    for g in Graph.from_edges(np.array(edges)), Graph.from_networkx(nx.Graph(edges)):
        assert list(map(repr, g.nodes)) == list(map(repr, [first, second, third]))
        assert_array_equal(dense(g), [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
