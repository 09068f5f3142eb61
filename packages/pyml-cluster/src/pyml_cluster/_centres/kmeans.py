"""The k-means estimator."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import saved_array
from pyml_array.errors import ConvergenceWarning, InputError, also_sklearn, counted
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, generator, real, whole
from pyml_array.progress import progress
from pyml_array.registry import register
from pyml_array.scaling import Scaling
from pyml_array.schema import require
from pyml_cluster._centres.assignment import Labels, nearest, weighted_sum
from pyml_cluster._centres.base import CentreModel
from pyml_cluster._centres.lloyd import Adjustment, Lloyd, Outcome, few_distinct
from pyml_cluster._centres.penalties import Penalties
from pyml_cluster._centres.screening import MOST_CENTRES
from pyml_cluster._centres.seeding import random_seeds, spread_seeds
from pyml_cluster._centres.space import Space
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._inputs import not_tiny, row_weights, saved_integers, squarable


@register("cluster.KMeans")
class KMeans(CentreModel):
    """Divides rows among `n_clusters` centres, so that each row is near its own.

    Args:
        init: "k-means++", "random", an array of centres, or a function of
            `(X, n_clusters, random_state)` that returns one.
        n_init: How many starts to take the best of. "auto" is 1 for k-means++, and else 10.
        tol: A run ends when the centres' squared steps add up to this share of the columns'
            mean variance.
        algorithm: "lloyd" and "elkan" find the same clusters, and here run the same code.
        metric: "euclidean" minimises squared distances, with means as centres. "manhattan"
            minimises distances, with medians. "cosine" minimises 1 - cos, with unit vectors.
        standardize: Measure in standard deviations from each column's mean. Centres are still
            given in the data's units.
        mixins: Terms on the centres, such as `pyml_opt.L1`, added to the mean cost of a row.

    Attributes:
        cluster_centers_: Shape (clusters, columns). There are fewer than `n_clusters` if the data
            has fewer distinct rows.
        labels_: The centre of each training row.
        inertia_: The weighted sum of what `metric` minimises, without the mixins.
        cluster_weights_: The total weight of the rows that each centre has been given.
        n_iter_, n_steps_: The iterations of the best start, and the calls of `partial_fit`.
        scaling_: With `standardize`, each column's `mean` and `scale`; else None.

    >>> model = KMeans(2, init=[[0], [9]]).fit([[1], [3], [10], [12]])
    >>> model.cluster_centers_.ravel(), model.inertia_
    (array([ 2., 11.]), 4.0)
    """

    inertia_: float
    n_iter_: int
    n_steps_: int
    cluster_weights_: Floats
    metric_: str
    scaling_: Scaling | None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        standardize: bool = False,
        mixins: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.algorithm = algorithm
        self.metric = metric
        self.standardize = standardize
        self.mixins = mixins

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. `y` is ignored."""
        with self._all_or_nothing():
            penalties = self._penalties()
            rows, weights, spread = self._begin(X, sample_weight)
            space = self._space()
            best = self._best_run(rows, space.counted(rows, weights), spread, penalties)
            self.cluster_centers_ = space.centres_out(best.centres)
            self.labels_, self.n_iter_ = best.labels, best.iterations
            self.inertia_ = space.inertia(best.cost, rows, weights)
            masses = np.bincount(best.labels, weights, len(best.centres))
            self.cluster_weights_ = masses.astype(float)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk of rows. `labels_` and `inertia_` then describe that chunk.

        Each centre is the running mean of all the rows that it has been given, or for Manhattan
        distance of their medians. The first chunk seeds the centres, and fixes `standardize`.
        """
        with self._all_or_nothing():
            penalties = self._penalties()
            if hasattr(self, "cluster_centers_"):
                features, space, seen = self._known_columns(X), self._space(), self.cluster_weights_
                rows, weights = space.rows(features), row_weights(sample_weight, features.shape[0])
                centres = self._completed(features, rows, weights)
            else:
                rows, weights, spread = self._begin(X, sample_weight)
                space, seen = self._space(), np.zeros(0)
                if isinstance(self.init, str) or callable(self.init):
                    own = space.counted(rows, weights)
                    centres = self._best_run(rows, own, spread, Penalties(None)).centres
                else:
                    centres = self._given(self.init)
            lloyd = Lloyd(rows, space.counted(rows, weights), space.is_manhattan)
            assignment = lloyd.start(centres)
            assignment.assign()
            middles, masses, _ = lloyd.middles(assignment)
            seen = masses + np.r_[seen, np.zeros(len(masses) - len(seen))]
            shares = np.divide(masses, seen, out=np.zeros_like(seen), where=seen > 0)
            centres = centres + shares[:, np.newaxis] * (middles - centres)
            self.n_steps_ += 1
            if penalties:
                stiffness = seen / weights.sum() * space.cost_of_square
                anchors = space.projected(centres)
                centres = penalties.pulled(anchors, anchors, stiffness, self.n_steps_, space)
            assignment.move(space.projected(centres))
            assignment.assign()
            self.cluster_centers_ = space.centres_out(assignment.centres)
            self.labels_, self.cluster_weights_ = assignment.labels, seen
            cost = weighted_sum(assignment.costs(), assignment.weights)
            self.inertia_ = space.inertia(cost, rows, weights)
        return self

    def predict(self, X: Any) -> Labels:
        """Return the number of each row's nearest centre."""
        features = self._known_columns(X)
        return self._space().nearest(features, self.cluster_centers_).labels

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the inertia of `X`, negated so that more is better."""
        features, space = self._known_columns(X), self._space()
        rows, weights = space.rows(features), row_weights(sample_weight, features.shape[0])
        costs = nearest(rows, space.centres_in(self.cluster_centers_), space.is_manhattan).costs()
        return -space.inertia(weighted_sum(costs, space.counted(rows, weights)), rows, weights)

    def _distances(self, features: Features) -> Floats:
        return self._space().distances(features, self.cluster_centers_)

    def _space(self) -> Space:
        return Space(self.metric_, self.scaling_)

    def _count(self) -> int:
        return whole(self.n_clusters, "n_clusters", 1, MOST_CENTRES)

    def _penalties(self) -> Penalties:
        penalties = Penalties(self.mixins)
        if penalties and self.metric == "manhattan":
            raise InputError("mixins need a smooth cost: use metric='euclidean' or 'cosine'")
        return penalties

    def _begin(self, X: Any, sample_weight: Any) -> tuple[NDArray[Any], Floats, float]:
        """Start afresh. Returns the rows as measured, their weights and their mean variance."""
        self._forget()
        choice(self.algorithm, "algorithm", ("lloyd", "elkan"))
        self.metric_ = choice(self.metric, "metric", Space.METRICS)
        features = self._learn_columns(X)
        weights = row_weights(sample_weight, features.shape[0])
        self.scaling_, self.n_steps_, self.n_iter_ = None, 0, 0
        real(self.tol, "tol", 0)
        plain = Scaling.of(features, weights, centred=True)
        if flag(self.standardize, "standardize"):
            # Weights that add up to less than their rows are shares, and not counts of copies.
            n = float(max(weights.sum(), np.count_nonzero(weights), 2))
            self.scaling_ = Scaling(n, plain.mean, plain.spread * np.sqrt(n / (n - 1)))
        rows = not_tiny(self._space().training_rows(features))
        if self.standardize or self._space().is_cosine:
            plain = Scaling.of(Features(rows), weights)
        return rows, weights, float(np.mean(plain.spread**2))

    def _given(self, centres: Any) -> Floats:
        shape = self._count(), self.n_features_in_
        checked = saved_array(self._in_column_order(centres), "init", shape).astype(np.float64)
        return self._space().centres_in(squarable(checked, "init"))

    def _best_run(
        self, rows: NDArray[Any], weights: Floats, variance: float, penalties: Penalties
    ) -> Outcome:
        count, space, init = self._count(), self._space(), self.init
        if len(rows) < count:
            raise InputError(f"n_samples={len(rows)} should be >= n_clusters={count}")
        if not weights.any():
            raise InputError("all rows of X are zero, so they have no direction for a cosine")
        job = f"finding {count:,} centres of {rows.shape[1]:,} columns"
        require_memory(80 * count * rows.shape[1] + 48 * len(rows), job, "Lower n_clusters.")
        max_iter, rng = whole(self.max_iter, "max_iter", 1), generator(self.random_state)
        method = choice(init, "init", ("k-means++", "random")) if isinstance(init, str) else None
        is_auto = isinstance(self.n_init, str) and choice(self.n_init, "n_init", ("auto",))
        starts = (1 if method == "k-means++" else 10) if is_auto else self.n_init
        starts = whole(starts, "n_init", 1)
        fixed = None if method or callable(init) else self._given(init)
        distinct = few_distinct(rows, weights, count)
        if distinct is not None and len(distinct) < count:
            fixed = distinct
            warnings.warn(
                f"X has only {counted(len(fixed), 'distinct point')}, so there are "
                f"{counted(len(fixed), 'cluster')} and not n_clusters={count}",
                also_sklearn(ConvergenceWarning),
                stacklevel=3,
            )

        def seeds() -> Floats:
            if fixed is not None:
                return fixed
            if method == "random":
                return random_seeds(rows, weights, count, rng)
            if method:
                return spread_seeds(rows, weights, count, space.is_manhattan, rng)
            legacy = np.random.RandomState(rng.integers(2**32))
            return self._given(init(space.centres_out(rows), count, random_state=legacy))

        lloyd = Lloyd(rows, weights, space.is_manhattan, self._adjustment(penalties, weights))

        def objective(run: Outcome) -> float:
            mean_cost = run.cost * space.cost_of_square / weights.sum()
            return float(mean_cost + penalties.value(run.centres, 1))

        with progress(None, "k-means", "iteration") as advance:
            runs = (
                lloyd.run(seeds(), max_iter, self.tol * variance, advance, bool(penalties))
                for _ in range(starts if fixed is None else 1)
            )
            return min(runs, key=objective)

    def _adjustment(self, penalties: Penalties, weights: Floats) -> Adjustment | None:
        space = self._space()
        if not penalties:
            return (lambda middles, *_: space.projected(middles)) if space.is_cosine else None
        unit = space.cost_of_square / weights.sum()
        return lambda middles, masses, centres, step: penalties.pulled(
            centres, middles, masses * unit, step, space
        )

    def _completed(self, features: Features, rows: NDArray[Any], weights: Floats) -> Floats:
        """Return the centres, with those for which earlier chunks had too few distinct rows."""
        space = self._space()
        centres = space.centres_in(self.cluster_centers_)
        while len(centres) < self._count():
            found = nearest(rows, centres, space.is_manhattan)
            costs = found.costs() * space.counted(rows, weights)
            row = costs.argmax()
            if costs[row] == 0 or space.coincide(rows[row], centres[found.labels[row]], features):
                break
            centres = np.vstack([centres, rows[row]])
        return centres

    def _check_learnt(self) -> None:
        super()._check_learnt()
        centres = saved_array(self.cluster_centers_, "centres", (None, self.n_features_in_))
        whole(len(centres), "the number of centres", 1, MOST_CENTRES)
        self.cluster_centers_ = squarable(centres.astype(np.float64), "cluster_centers_")
        masses = saved_array(self.cluster_weights_, "cluster_weights_", (len(centres),))
        require(masses.min() >= 0, "cluster_weights_")
        self.cluster_weights_ = masses.astype(np.float64)
        saved_integers(self.labels_, "labels_", None, (0, len(centres)))
        choice(self.metric_, "metric_", Space.METRICS)
        real(self.inertia_, "inertia_", 0, ends="[]")
        whole(self.n_iter_, "n_iter_", 0)
        whole(self.n_steps_, "n_steps_", 0)
        if (scaling := self.scaling_) is not None:
            fits = isinstance(scaling, Scaling) and scaling.mean.shape == centres.shape[1:]
            require(fits, "scaling_")
