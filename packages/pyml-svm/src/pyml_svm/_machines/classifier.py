"""Support vector classification, one class against one."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import is_sparse, saved_array
from pyml_array.estimator import Classifier
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, generator, real
from pyml_array.targets import learn_classes, require_two_classes
from pyml_svm._gram.points import Floats, Indices, Mixture
from pyml_svm._machines.base import Machine
from pyml_svm._machines.probabilities import probabilities
from pyml_svm._machines.tournament import Tournament

_MOST_CLASSES = 1000


@register("svm.SVC")
class SVC(Machine, Classifier):
    """A support vector classifier, with scikit-learn's parameters and attributes.

    Args:
        C: The penalty on rows inside the margin. `math.inf` asks for a hard margin.
        kernel: "linear", "poly", "rbf", "sigmoid", "precomputed", one of `kernels`, or a function
            of two tables that returns a value for each pair of rows.
        gamma: A number, "scale" for 1 / (columns · variance of X), or "auto" for 1 / columns.
        probability: Whether to offer `predict_proba`. It takes five more fits.
        cache_size: The most MiB of kernel values to store, for each thread with several classes.
        max_iter: The most steps for one pair of classes. -1 allows ten million, or 100 a row.

    >>> SVC(kernel="linear").fit([[0], [1], [4], [5]], list("aabb")).predict([[2], [3]])
    array(['a', 'b'], dtype='<U1')
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.shrinking, self.probability, self.tol = shrinking, probability, tol
        self.cache_size, self.class_weight, self.max_iter = cache_size, class_weight, max_iter
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled rows. A row's weight multiplies its C."""
        penalty = real(self.C, "C", 0, ends="(]")
        self._by_pairs(), flag(self.break_ties, "break_ties")
        rng = generator(self.random_state)
        with self._training(X) as trainer:
            rows = self.shape_fit_[0]
            self.classes_, codes, weights = learn_classes(y, rows, sample_weight, self.class_weight)
            require_two_classes(self.classes_, codes, weights)
            self._require_room(trainer.rows)
            shuffler = rng if flag(self.probability, "probability") else None
            tournament = Tournament(
                trainer, self.classes_, codes, self._row_weights(weights), penalty, shuffler
            )
            self._keep(trainer.rows, tournament.play(), tournament.order)
            counts = np.bincount(codes[self.support_], minlength=len(self.classes_))
            self.n_support_ = counts.astype(np.int32)
            if self.probability:
                self.sigmoids_ = tournament.sigmoids()
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class that wins most duels."""
        winners = self._decided(X, self._winners)
        return np.asarray(self.classes_[winners])

    def decision_function(self, X: Any) -> Floats:
        """Return a value per row for two classes, which is above 0 for the second.

        With more there is a column per class, or for "ovo" one per pair, above 0 for its first.
        """
        self._require_fitted()
        if len(self.classes_) == 2:
            return self._decided(X, lambda sums: sums[0])
        return self._decided(X, np.transpose if self._by_pairs() else self._scores)

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """With `probability`, each class's probability. The largest is that of `predict`'s."""
        if not self.probability:
            raise AttributeError("predict_proba needs SVC(probability=True)")
        return self._predict_proba

    @property
    def predict_log_proba(self) -> Callable[[Any], Floats]:
        """The logarithms of `predict_proba`."""
        predict_proba = self.predict_proba
        return lambda X: np.log(np.maximum(predict_proba(X), np.finfo(float).tiny))

    def _predict_proba(self, X: Any) -> Floats:
        self._require_fitted()
        if not hasattr(self, "sigmoids_"):
            raise InputError("this SVC was fitted without probability=True. Fit it again")
        count = len(self.classes_)
        return self._decided(
            X, lambda sums: probabilities(sums, self.sigmoids_, self._winners(sums), count)
        )

    def _by_pairs(self) -> bool:
        shape = choice(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        return shape == "ovo"

    def _require_room(self, table: Any) -> None:
        count, (rows, columns) = len(self.classes_), table.shape
        columns = min(columns, 2 * table.nnz // count) if is_sparse(table) else columns
        if count > _MOST_CLASSES:
            raise InputError(
                f"y has {count:,} classes, and SVC takes at most {_MOST_CLASSES:,}, since it "
                "trains a machine for each pair. If y holds amounts, use SVR"
            )
        coefficients = count**2 * columns * (self.kernel_ == "linear")
        size = 8 * (5 * count * rows + 2 * coefficients)
        require_memory(size, f"training on {count:,} classes", "Use fewer rows or classes.")

    def _mixture(self) -> Mixture:
        count = len(self.n_support_)
        pair = np.zeros((count, count), np.intp)
        pair[np.triu_indices(count, 1)] = np.arange(len(self.intercept_))
        targets = (pair + pair.T)[~np.eye(count, dtype=bool)].reshape(count, -1)
        return Mixture(self.dual_coef_, self.n_support_.cumsum(dtype=np.intp), targets)

    def _winners(self, sums: Floats) -> Indices:
        if len(self.classes_) == 2:
            return np.asarray(sums[0] > 0, np.intp)
        scores = self._scores(sums) if self.break_ties else self._tally(sums > 0, sums <= 0)
        return np.asarray(scores.argmax(axis=1))

    def _scores(self, sums: Floats) -> Floats:
        """Return votes, plus less than a third of one for the sum of a class's decisions."""
        confidence = self._tally(sums, -sums)
        votes = self._tally(sums > 0, sums <= 0)
        return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))

    def _tally(self, for_first: NDArray[Any], for_second: NDArray[Any]) -> Floats:
        count, start = len(self.classes_), 0
        totals = np.zeros((count, for_first.shape[1]))
        for code in range(count - 1):
            own = slice(start, start := start + count - 1 - code)
            totals[code] += for_first[own].sum(axis=0)
            totals[code + 1 :] += for_second[own]
        return totals.T

    def _check_learnt(self) -> None:
        count = len(self.n_support_)
        if not 2 <= count <= _MOST_CLASSES or np.shape(self.classes_) != (count,):
            raise InputError("classes_ must hold a label for each entry of n_support_")
        super()._check_learnt()
        if hasattr(self, "sigmoids_"):
            self.sigmoids_ = saved_array(self.sigmoids_, "sigmoids_", (len(self.intercept_), 2))
