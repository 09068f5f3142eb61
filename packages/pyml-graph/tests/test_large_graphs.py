import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import pyml_graph as pg
from pyml_array import InputError
from pyml_graph import Graph
from pyml_graph._adjacency import SLICE
from pyml_graph._graph import adjacency
from pyml_graph._paths.survey import survey


@pytest.fixture(scope="module")
def crowded():
    """So many edges that a single search takes more than one slice."""
    rng, count = np.random.default_rng(0), SLICE * 3 // 5
    edges = rng.integers(50_000, size=(count, 2))
    return Graph.from_edges(edges, rng.uniform(1, 3, count), repeated="min")


def test_pagerank_of_ten_million_edges_takes_under_a_gigabyte(peak_bytes):
    edges, ranks = np.random.default_rng(0).integers(10**6, size=(10**7, 2)), np.empty(10**6)

    def rank():
        ranks[:] = pg.pagerank(Graph.from_edges(edges, directed=True, nodes=range(10**6)))

    assert edges.nbytes + peak_bytes(rank) < 500e6
    degrees = np.bincount(edges[:, 0], minlength=10**6)
    following = 0.85 * np.bincount(
        edges[:, 1], (ranks / np.maximum(degrees, 1))[edges[:, 0]], 10**6
    )
    assert abs(following + (1 - following.sum()) / 10**6 - ranks).sum() < 1e-10


@pytest.mark.parametrize("weighted", [False, True])
def test_searches_go_on_where_a_slice_ended(crowded, weighted):
    expected = csgraph.dijkstra(crowded.to_matrix(), indices=[0, 7], unweighted=not weighted)
    assert_array_equal(pg.shortest_path_lengths(crowded, [0, 7], weighted=weighted), expected)
    assert_array_equal(pg.shortest_path_lengths(crowded, 7, weighted=weighted), expected[1])
    found = survey(adjacency(crowded, "out", weighted), np.array([0, 7], np.uint32))
    assert_allclose(found.sums, expected.sum(axis=0))
    assert_array_equal(found.farthest[[0, 7]], expected.max(axis=1))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("measure", [pg.closeness, pg.betweenness])
def test_ctrl_c_stops_the_searches(crowded, measure, weighted, assert_stops_on_ctrl_c):
    measure(Graph.from_edges([(0, 1, 1), (1, 2, 2)]), weighted=weighted)  # compiles
    assert_stops_on_ctrl_c(lambda: measure(crowded, weighted=weighted))


def test_many_small_components_cost_little_and_too_large_a_table_is_refused():
    g = Graph.from_edges(np.arange(10**6).reshape(-1, 2))
    assert_array_equal(pg.eccentricity(g), 1)
    assert_array_equal(pg.betweenness(g), 0)
    with pytest.raises(InputError, match=r"1,000,000 by 1,000,000 distances needs .* GiB"):
        pg.shortest_path_lengths(g)


@pytest.mark.parametrize(
    ("size", "count"), [(1, 2), (9, 12), (300, 300), (300, 450), (20_000, 30_000), (10**6, SLICE)]
)
def test_strong_components_are_scipys(size, count):
    edges = np.random.default_rng(0).integers(size, size=(count, 2))
    g = Graph.from_edges(edges, directed=True, nodes=range(size))
    found = pg.connected_components(g, "strong")
    components, labels = csgraph.connected_components(g.to_matrix(), connection="strong")
    assert found.max() + 1 == components == len(np.unique(found * size + labels))
    assert np.all(np.diff(np.bincount(found)) <= 0)
