"""Classifiers that measure how far a row lies from each class, along or across components."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import saved_array
from pyml_array.errors import InputError
from pyml_array.estimator import Classifier
from pyml_array.features import Features
from pyml_array.parameters import flag, whole
from pyml_array.registry import register
from pyml_array.scaling import Scaling
from pyml_array.schema import require
from pyml_array.targets import as_labels, class_codes, distinct
from pyml_cluster._algebra.products import Floats
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.model import MetricModel
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._pca.estimator import PCA, is_share, squared_residuals


class _NearestClass(Classifier):
    def predict(self, X: Any) -> NDArray[Any]:
        """Return the nearest class of each row."""
        nearest: NDArray[np.intp] = self.class_distances(X).argmin(axis=1)
        return self.classes_[nearest]

    def decision_function(self, X: Any) -> Floats:
        """Return `class_distances` negated; for two classes, how much nearer the second is."""
        distances = self.class_distances(X)
        return distances[:, 0] - distances[:, 1] if len(self.classes_) == 2 else -distances

    def class_distances(self, X: Any) -> Floats:
        """Return the distance from each row to each class, shape (rows, classes)."""
        return self._distances(self._known_columns(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _distances(self, features: Features) -> Floats:
        raise NotImplementedError

    def _learn_classes(self, y: Any, rows: int) -> list[NDArray[np.intp]]:
        """Return the row numbers of each class."""
        labels = as_labels(y, rows)
        if labels.ndim > 1:
            raise InputError(f"y must hold one label per row, but has shape {labels.shape}")
        self.classes_ = distinct(labels)
        codes = class_codes(labels, self.classes_)
        return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1, "classes_")


@register("cluster.EigenfaceClassifier")
class EigenfaceClassifier(_NearestClass, MetricModel):
    """Project on the principal components of all rows, and choose the nearest class mean.

    Args:
        n_components: A count or a share of the variance. It and the next two are as in `PCA`.
        metric: The distance between scores, as in `KNeighborsClassifier`.

    Attributes:
        pca_: The fitted `PCA`.
        centroids_: Each class's mean scores.

    >>> EigenfaceClassifier(1).fit([[0, 0], [1, 1], [8, 9]], list("aab")).predict([[7, 7]]).tolist()
    ['b']
    """

    def __init__(
        self,
        n_components: float | None = 0.8,
        *,
        standardize: bool = False,
        whiten: bool = False,
        metric: Any = "euclidean",
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.whiten = whiten
        self.metric = metric

    def fit(self, X: Any, y: Any) -> Self:
        """Find the components, and each class's mean on them."""
        with self._all_or_nothing():
            self._forget()
            self._metric()
            features = self._learn_columns(X)
            members = self._learn_classes(y, features.shape[0])
            if features.names is None and features.sparse is None:  # convert it only once
                features = Features(X := features.dense())
            self.pca_ = PCA(self.n_components, standardize=self.standardize, whiten=self.whiten)
            scores = self.pca_.fit(X)._scores(features)
            self.centroids_ = np.array([scores[rows].mean(axis=0) for rows in members])
        return self

    def _metric(self) -> Metric:
        if (metric := Metric.of(self.metric)).is_precomputed:
            raise InputError("metric can't be 'precomputed', since it measures between scores")
        return metric

    def _distances(self, features: Features) -> Floats:
        metric, scores = self._metric(), self.pca_._scores(features)
        return distance_block(metric, metric.prepared(scores), metric.prepared(self.centroids_))

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(
            isinstance(self.pca_, PCA) and self.pca_.n_features_in_ == self.n_features_in_, "pca_"
        )
        shape = len(self.classes_), self.pca_.n_components_
        self.centroids_ = saved_array(self.centroids_, "centroids_", shape).astype(float)


@register("cluster.SubspaceClassifier")
class SubspaceClassifier(_NearestClass):
    """Fit a mean and components to each class, and choose the class that rebuilds a row best.

    Args:
        n_components: A count, or a share of each class's variance. A class gets no more than its
            rows span, so one with a single row is just that point.
        standardize: First give each column a variance of 1 over all classes.

    Attributes:
        means_: Each class's mean.
        components_: For each class, a matrix with a unit row for each component.
        scale_: What each column is divided by.

    >>> rows = [[0, 0], [1, 0], [5, 1], [5, 2]]
    >>> SubspaceClassifier(1).fit(rows, list("aabb")).predict([[9, 0], [5, -9]]).tolist()
    ['a', 'b']
    """

    def __init__(self, n_components: float = 0.8, *, standardize: bool = False) -> None:
        self.n_components = n_components
        self.standardize = standardize

    def fit(self, X: Any, y: Any) -> Self:
        """Find each class's subspace."""
        with self._all_or_nothing():
            self._forget()
            features = self._learn_columns(X)
            rows, columns = features.shape
            members, table = self._learn_classes(y, rows), features.whole()
            if (
                not is_share(wish := self.n_components)
                and whole(wish, "n_components", 0) >= columns
            ):
                raise InputError(
                    f"n_components must be below n_features={columns}, or every class would fit "
                    f"every row exactly; got {wish}"
                )
            self.scale_ = np.ones(columns)
            if flag(self.standardize, "standardize"):
                self.scale_ = Scaling.of(features, centred=True).scale
            subspaces = [self._subspace(table[own] * (1 / self.scale_)) for own in members]
            self.means_ = np.array([mean for mean, _ in subspaces]) * self.scale_
            self.components_ = [components for _, components in subspaces]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on blobs in a plane, where lines cross
        return tags

    def _subspace(self, table: Any) -> tuple[Floats, Floats]:
        most = min(table.shape) - 1
        if not most or not self.n_components:
            return np.asarray(table.mean(axis=0)), np.empty((0, table.shape[1]))
        pca = PCA(
            self.n_components if is_share(self.n_components) else min(self.n_components, most)
        )
        varies = pca.fit(table)._varies()[:most]
        return pca.mean_, pca.components_[:most][varies]

    def _distances(self, features: Features) -> Floats:
        subspaces = list(zip(self.means_, self.components_, strict=True))

        def measure(start: int, block: Floats) -> Floats:
            return np.transpose(
                [squared_residuals((block - mean) / self.scale_, axes) for mean, axes in subspaces]
            )

        return np.sqrt(np.concatenate(features.map_blocks(measure)))  # type: ignore[no-any-return]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        columns = self.n_features_in_
        self.means_ = saved_array(self.means_, "means_", (len(self.classes_), columns))
        self.scale_ = saved_array(self.scale_, "scale_", (columns,))
        require(
            self.scale_.min() > 0 and len(self.components_) == len(self.means_), "the subspaces"
        )
        self.components_ = [
            saved_array(axes, "components_", (None, columns))
            if len(axes)
            else np.empty((0, columns))
            for axes in self.components_
        ]
