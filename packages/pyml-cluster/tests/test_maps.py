import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris, make_blobs

from pyml_array import InputError
from pyml_cluster import SelfOrganizingMap, plot_map, sammon_map

X, Y = make_blobs(600, 5, centers=5, cluster_std=0.5, random_state=0)


@settings(max_examples=60)
@given(st.integers(0, 999), st.booleans(), st.booleans(), st.booleans())
def test_training_follows_kohonens_formulas(seed, is_hexagonal, is_bubble, is_online):
    rng = np.random.default_rng(seed)
    shape, rows = tuple(rng.integers(1, 8, 2)), rng.normal(size=(40, rng.integers(1, 12)))
    units = rng.normal(size=(np.prod(shape), rows.shape[1]))
    model = SelfOrganizingMap(shape, init=units.copy(), radius=3, n_epochs=3, random_state=seed)
    model.topology = "hexagonal" if is_hexagonal else "rectangular"
    model.neighborhood = "bubble" if is_bubble else "gaussian"
    model.algorithm = "online" if is_online else "batch"
    places = [
        (x + y % 2 / 2, y * 0.75**0.5) if is_hexagonal else (x, y) for y, x in np.ndindex(shape)
    ]
    apart = cdist(places, places)

    def near(radius):
        return 1.0 * (apart <= radius + 1e-9) if is_bubble else np.exp(-(apart**2) / 2 / radius**2)

    if is_online:
        order = np.random.default_rng(seed).permutation(40)
        for step in range(120):
            row, left = rows[order[step % 40]], 1 - step / 120
            shares = near(1 + 2 * left)[cdist([row], units).argmin()]
            units += 0.5 * left * shares[:, None] * (row - units)
    else:
        for radius in 3, 2, 1:
            distances = cdist(rows, units)
            if (distances < distances.min(axis=1, keepdims=True) + 1e-9).sum() > 40:
                return  # a bubble has made units equal, and rounding picks the winner
            shares = near(radius)[:, distances.argmin(axis=1)]
            reached = shares.any(axis=1)
            units[reached] = shares[reached] @ rows / shares[reached].sum(axis=1, keepdims=True)
    assert_allclose(model.fit(rows).cluster_centers_, units, atol=1e-10)
    assert_allclose(model.quantization_error_, cdist(rows, units).min(axis=1).mean())
    touching = np.isclose(apart, 1)
    expected = (cdist(units, units) * touching).sum(axis=1) / np.maximum(touching.sum(axis=1), 1)
    assert_allclose(model.u_matrix().ravel(), expected, atol=1e-10)


def test_animals_of_the_manual(shared_data):
    animals = pd.read_csv(shared_data / "clml/animal.csv")
    names = animals.pop("label")
    options = {"n_steps": 10_000, "learning_rate": 0.05, "radius": 24, "init": "random"}
    model = SelfOrganizingMap((16, 24), algorithm="online", random_state=123, **options).fit(
        animals
    )
    assert model.cluster_centers_.shape == (384, 14)
    assert model.quantization_error_ < 0.7
    assert len(set(model.labels_)) >= 7
    labels = model.unit_labels(animals, names)
    assert all(name in labels[unit] for name, unit in zip(names, model.labels_, strict=True))
    assert model.sammon_map().stress < 0.1


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_planted_clusters_get_units_of_their_own_and_a_plane_is_unfolded(algorithm, offset):
    model = SelfOrganizingMap(algorithm=algorithm, random_state=0).fit(X + offset)
    assert max(map(len, model.unit_labels(X + offset, Y))) == 1
    plane = np.random.default_rng(0).random((1000, 2)) + offset
    assert model.fit(plane).topographic_error(plane) < 0.06
    assert -model.score(plane) < 0.07
    model.cluster_centers_ = np.random.default_rng(0).permutation(model.cluster_centers_)
    assert model.topographic_error(plane) > 0.8


def test_labels_come_commonest_first():
    model = SelfOrganizingMap((1, 1)).fit([[0.0], [1]])
    assert model.unit_labels(np.zeros((6, 1)), list("abbccc"), 2) == [["c", "b"]]


def test_sammon_map_reports_its_stress_and_is_a_minimum():
    flowers = load_iris().data  # two of them are equal
    positions, stress = sammon_map(flowers)
    wanted = pdist(flowers)

    def stress_of(places):
        return np.sum((wanted - pdist(places))[wanted > 0] ** 2 / wanted[wanted > 0]) / wanted.sum()

    assert stress == pytest.approx(stress_of(positions))
    assert stress < 0.0045
    noise = np.random.default_rng(0).normal(0, 0.01, (20, 150, 2))
    assert stress < min(map(stress_of, positions + noise))
    assert sammon_map(np.ones((3, 2))).stress == 0


@pytest.mark.parametrize(
    "options", [{"shape": 5}, {"topology": "hexa"}, {"n_steps": 9}, {"radius": 0.5}, {"init": X}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SelfOrganizingMap(**options).fit(X)


@pytest.mark.parametrize("layout", ["grid", "sammon"])
def test_plot_shades_and_labels_the_units(layout):
    from matplotlib.figure import Figure

    frame = pd.DataFrame(X, columns=list("abcde"))
    model = SelfOrganizingMap((4, 5)).fit(frame)
    ax = plot_map(model, frame, Y, layout=layout, color="c", ax=Figure().subplots())
    assert_allclose(ax.collections[-1].get_array(), model.cluster_centers_[:, 2])
    assert len(ax.texts) == np.count_nonzero(model.hits_)
