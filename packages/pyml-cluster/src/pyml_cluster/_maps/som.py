"""The self-organising map estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import as_array, saved_array
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, generator, real, whole
from pyml_array.registry import register
from pyml_array.targets import as_labels, class_codes, distinct
from pyml_cluster._centres.assignment import Assignment, Labels, nearest, weighted_sum
from pyml_cluster._centres.base import CentreModel
from pyml_cluster._centres.space import Space
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._inputs import float_rows, not_tiny, row_weights, saved_integers, squarable
from pyml_cluster._maps.grid import SLACK, Grid
from pyml_cluster._maps.principal import principal_axes
from pyml_cluster._maps.sammon import SammonMap, sammon_map
from pyml_cluster._maps.training import Schedule, train_batch, train_online

_STEPS_PER_UNIT = 100  # the least that online training takes by default
_EPOCHS = 20
_ROWS_FOR_AXES = 500
_BLOCK_CELLS = 2**20
_SPACE = Space("euclidean", None)


@register("cluster.SelfOrganizingMap")
class SelfOrganizingMap(CentreModel):
    """Kohonen's map: a grid of units, trained so that neighbours stand for similar rows.

    Args:
        shape: The grid's rows and columns. Units are numbered row by row, and lie 1 apart.
        topology: "hexagonal" or "rectangular".
        neighborhood: A unit at grid distance d from the winner learns with the weight
            exp(-d² / 2 radius²) for "gaussian", and for "bubble" fully if d is within the radius.
        algorithm: "batch" sets each unit to the mean of its neighbourhood's rows in each epoch.
            "online" moves the units after each row, as SOM_PAK does.
        n_epochs: Passes over the rows. By default 20, or online enough for 100 steps per unit.
        n_steps: For online training, the number of single rows, in place of `n_epochs`.
        learning_rate: Where the online rate starts. It falls to 0 in a straight line.
        radius: Where the radius starts; by default at a quarter of the longer side, or at half
            for a bubble or a random start. It falls to `final_radius` in a straight line.
        init: "pca" spreads the units over the first two principal components, and "random"
            over the data's range. An array gives a row for each unit.

    Attributes:
        cluster_centers_: The codebook, shape (units, columns).
        labels_: The unit that wins each training row.
        hits_: How many rows each unit wins, or their weight.
        quantization_error_: The mean distance from a row to its unit.
    """

    hits_: Floats
    quantization_error_: float
    shape_: tuple[int, int]
    topology_: str

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "hexagonal",
        neighborhood: str = "gaussian",
        algorithm: str = "batch",
        n_epochs: int | None = None,
        n_steps: int | None = None,
        learning_rate: float = 0.5,
        radius: float | None = None,
        final_radius: float = 1.0,
        init: Any = "pca",
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.neighborhood = neighborhood
        self.algorithm = algorithm
        self.n_epochs = n_epochs
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.radius = radius
        self.final_radius = final_radius
        self.init = init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train the map. `y` is ignored; `unit_labels` puts labels on a trained map."""
        with self._all_or_nothing():
            self._forget()
            grid, rng = Grid.of(self.shape, self.topology), generator(self.random_state)
            rows = not_tiny(float_rows(self._learn_columns(X)))
            weights = row_weights(sample_weight, len(rows))
            is_online = choice(self.algorithm, "algorithm", ("batch", "online")) == "online"
            schedule = self._schedule(grid, int(np.count_nonzero(weights)), is_online)
            job = f"a map of {grid.units:,} units and {rows.shape[1]:,} columns"
            require_memory(128 * grid.units * (rows.shape[1] + 2), job, "Choose a smaller shape.")
            codebook = self._start(rows, weights, grid, rng)
            if is_online:
                wide = Features(rows).dense(np.float64)
                won = nearest(rows, train_online(wide, weights, codebook, grid, schedule, rng))
            else:
                won = train_batch(rows, weights, codebook, grid, schedule)
            self.shape_, self.topology_ = (grid.rows, grid.columns), str(self.topology)
            self.cluster_centers_, self.labels_ = won.centres, won.labels
            self.hits_ = np.bincount(won.labels, weights, grid.units).astype(float)
            self.quantization_error_ = _mean_distance(won, weights)
        return self

    @property
    def positions_(self) -> Floats:
        """Each unit's x and y on the grid."""
        return grid_of(self).positions

    def predict(self, X: Any) -> Labels:
        """Return the unit that wins each row. `positions_[predict(X)]` puts rows on the grid."""
        return self._won(X).labels

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the quantisation error of `X`, negated so that more is better."""
        won = self._won(X)
        return -_mean_distance(won, row_weights(sample_weight, len(won.labels)))

    def topographic_error(self, X: Any) -> float:
        """Return the share of rows whose two nearest units don't touch, not even at a corner."""
        rows, places, torn = self._known_columns(X).dense(np.float64), self.positions_, 0
        step = max(1, _BLOCK_CELLS // len(places))
        for start in range(0, len(rows) if len(places) > 1 else 0, step):
            distances = self._distances(Features(rows[start : start + step]))
            first = distances.argmin(axis=1)
            distances[np.arange(len(first)), first] = np.inf
            gaps = places[first] - places[distances.argmin(axis=1)]
            torn += int(np.count_nonzero(np.square(gaps).sum(axis=1) > 2 * SLACK))
        return torn / len(rows)

    def unit_labels(self, X: Any, labels: Any, max_labels: int | None = None) -> list[list[Any]]:
        """Return for each unit the labels of the rows that it wins, the commonest first."""
        units = self.predict(X).astype(np.int64)
        given = as_labels(labels, len(units), "labels")
        if given.ndim != 1:
            raise InputError(f"labels must have shape ({len(units)},), got {given.shape}")
        most = None if max_labels is None else whole(max_labels, "max_labels", 1)
        names = distinct(given)
        pairs, votes = np.unique(units * len(names) + class_codes(given, names), return_counts=True)
        owners, codes = np.divmod(pairs[np.argsort(-votes, kind="stable")], len(names))
        found: list[list[Any]] = [[] for _ in self.cluster_centers_]
        for unit, name in zip(owners.tolist(), names[codes].tolist(), strict=True):
            found[unit].append(name)
        return [own[:most] for own in found]

    def u_matrix(self) -> Floats:
        """Return each unit's mean distance to its neighbours, in the grid's shape.

        Ridges of high values part the clusters.
        """
        grid = grid_of(self)
        first, second = grid.edges()
        gaps = np.linalg.norm(self.cluster_centers_[first] - self.cluster_centers_[second], axis=1)
        ends = np.r_[first, second]
        neighbours = np.maximum(np.bincount(ends, minlength=grid.units), 1)
        return (np.bincount(ends, np.r_[gaps, gaps], grid.units) / neighbours).reshape(self.shape_)

    def sammon_map(self, *, max_iter: int = 300, tol: float = 1e-7) -> SammonMap:
        """Return the Sammon map of the codebook."""
        self._require_fitted()
        return sammon_map(self.cluster_centers_, max_iter=max_iter, tol=tol)

    def _won(self, X: Any) -> Assignment:
        return _SPACE.nearest(self._known_columns(X), self.cluster_centers_)

    def _distances(self, features: Features) -> Floats:
        return _SPACE.distances(features, self.cluster_centers_)

    def _schedule(self, grid: Grid, rows: int, is_online: bool) -> Schedule:
        is_bubble = choice(self.neighborhood, "neighborhood", ("gaussian", "bubble")) == "bubble"
        steps = _EPOCHS if self.n_epochs is None else whole(self.n_epochs, "n_epochs", 1, 2**24)
        if self.n_steps is not None:
            if not is_online or self.n_epochs is not None:
                raise InputError("n_steps is for algorithm='online', and replaces n_epochs")
            steps = whole(self.n_steps, "n_steps", 1)
        elif is_online:
            steps = max(steps * rows, 0 if self.n_epochs else _STEPS_PER_UNIT * grid.units)
        last = real(self.final_radius, "final_radius", 1e-6, 1e9)
        if self.radius is None:
            is_wide = is_bubble or (isinstance(self.init, str) and self.init == "random")
            first = max(last, max(grid.rows, grid.columns) / (2 if is_wide else 4))
        else:
            first = real(self.radius, "radius", 1e-6, 1e9)
            if first < last:
                raise InputError(f"radius={first:g} must be at least final_radius={last:g}")
        rate = real(self.learning_rate, "learning_rate", 0, 1, "(]")
        return Schedule(steps, rate, first, last, is_bubble)

    def _start(
        self, rows: NDArray[Any], weights: Floats, grid: Grid, rng: np.random.Generator
    ) -> Floats:
        if not isinstance(self.init, str):
            given = as_array(self._in_column_order(self.init), "init")
            if given.shape[:-1] == (grid.rows, grid.columns):
                given = given.reshape(grid.units, -1)
            given = saved_array(given, "init", (grid.units, rows.shape[1]))
            return squarable(given.astype(np.float64), "init")
        if choice(self.init, "init", ("pca", "random")) == "random":
            kept = rows if weights.all() else rows[weights > 0]
            return rng.uniform(kept.min(axis=0), kept.max(axis=0), (grid.units, rows.shape[1]))
        some = np.flatnonzero(weights)
        if len(some) > _ROWS_FOR_AXES:
            some = rng.choice(some, _ROWS_FOR_AXES, replace=False)
        sample = rows[some].astype(np.float64)
        places, mean = grid.positions - grid.positions.mean(axis=0), sample.mean(axis=0)
        deviations = places.std(axis=0)
        places = (places / np.where(deviations > 1e-9, deviations, 1))[:, np.argsort(-deviations)]
        return np.asarray(mean + np.einsum("uk,kj->uj", places, principal_axes(sample - mean, 2)))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        grid = grid_of(self)
        codebook = saved_array(self.cluster_centers_, "codebook", (grid.units, self.n_features_in_))
        self.cluster_centers_ = squarable(codebook.astype(np.float64), "cluster_centers_")
        self.shape_ = grid.rows, grid.columns
        self.hits_ = saved_array(self.hits_, "hits_", (grid.units,)).astype(np.float64)
        saved_integers(self.labels_, "labels_", None, (0, grid.units))
        real(self.quantization_error_, "quantization_error_", 0)


def grid_of(model: SelfOrganizingMap) -> Grid:
    """Return the grid that a map was trained on."""
    model._require_fitted()
    return Grid.of(model.shape_, model.topology_)


def _mean_distance(won: Assignment, weights: Floats) -> float:
    return weighted_sum(np.sqrt(won.costs()), weights / weights.sum())
