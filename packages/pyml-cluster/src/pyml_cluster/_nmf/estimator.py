"""Non-negative matrix factorisation."""

import math
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import saved_array
from pyml_array.errors import ConvergenceWarning, InputError, also_sklearn
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, generator, real, whole
from pyml_array.registry import register
from pyml_cluster._algebra.products import Floats, product
from pyml_cluster._bases import NumberedColumns
from pyml_cluster._inputs import nonnegative_table, saved_integers
from pyml_cluster._nmf.data import IS_KL, Data
from pyml_cluster._nmf.exact import condition, solve_rows
from pyml_cluster._nmf.factor import Factor, Terms, with_sparseness
from pyml_cluster._nmf.mixins import ScaledMixins, mixins_on
from pyml_cluster._nmf.ranking import Ranking, row_names, strongest
from pyml_cluster._nmf.sides import Side
from pyml_cluster._nmf.solvers import balance, extrapolated_descent, monotone_updates, run, settle
from pyml_cluster._nmf.starts import excesses, random_start, singular_start

_INITS = None, "random", "nndsvd", "nndsvda", "nndsvdar", "custom"
_WORTH_FLOAT32 = 2**16  # stored entries
_FLOAT32_LIMIT = 1e-5  # a tolerance or a relative error below this needs float64
_SLOW, _TOO_SLOW = 30, 300  # conditions beyond which 20 sweeps, and 200, do not settle W


@register("cluster.NMF")
class NMF(NumberedColumns):
    """Find non-negative W and H whose product is near a dense or sparse X, as in scikit-learn.

    Args:
        n_components: The number of factors. "auto" and None take one for each column of X.
        init: "nndsvd" starts from singular vectors, and "nndsvda" and "nndsvdar" fill its zeros.
            "custom" takes `W` and `H` from `fit`. None is "nndsvda", or "random" if there are
            more components than rows or columns.
        solver: "cd" is coordinate descent with momentum, and "mu" multiplicative updates. The
            KL divergence always uses those.
        beta_loss: "frobenius" (2) for half the squared error, or "kullback-leibler" (1).
        tol: For "cd", the share of the first projected gradient at which to stop. With "mu",
            mixins or sparseness, the share of the first error that ten iterations must gain.
        alpha_W: The penalty on W, for each column of X.
        alpha_H: The penalty on H, for each row of X.
        l1_ratio: The share of the penalties that is L1. The rest is half the sum of squares.
        sparseness_W: Hoyer's `sparseness`, from 0 to 1, that each column of W must have.
        sparseness_H: Likewise for each row of H.
        mixins: Terms such as `pyml_opt.CosineSim(0.01)`. They apply to H, and count once for each
            row of X. With `on="W"` they apply to W transposed, once for each column.

    Attributes:
        components_: H, with a row for each component.
        reconstruction_err_: The root of twice the cost, without penalties.
        row_labels_: For each training row, the component with its largest entry of W.

    >>> model = NMF(1).fit([[1, 2], [2, 4]])
    >>> model.inverse_transform(model.transform([[3, 6]])).round(6)
    array([[3., 6.]])
    """

    components_: Floats
    reconstruction_err_: float
    row_labels_: NDArray[np.intp]

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        init: str | None = None,
        solver: str = "cd",
        beta_loss: str | float = "frobenius",
        tol: float = 1e-4,
        max_iter: int = 200,
        random_state: Any = None,
        alpha_W: float = 0.0,
        alpha_H: float | str = "same",
        l1_ratio: float = 0.0,
        sparseness_W: float | None = None,
        sparseness_H: float | None = None,
        mixins: Any = None,
    ) -> None:
        self.n_components = n_components
        self.init = init
        self.solver = solver
        self.beta_loss = beta_loss
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.sparseness_W = sparseness_W
        self.sparseness_H = sparseness_H
        self.mixins = mixins

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Factorise `X`. With `init="custom"`, start from copies of `W` and `H`."""
        self._fit(X, W, H)
        return self

    def fit_transform(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Any:
        """Fit, and return W."""
        return self._output(self._fit(X, W, H), X)

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.intp]:
        """Fit, and return `row_labels_`."""
        return self.fit(X).row_labels_

    def transform(self, X: Any) -> Any:
        """Return the best W for the rows of `X` and the fitted H. `sparseness_W` plays no part."""
        return self._output(self._weights(X), X)

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Return each row's cluster: the component with its largest weight."""
        return self._weights(X).argmax(axis=1)  # type: ignore[no-any-return]

    def inverse_transform(self, X: Any) -> Floats:
        """Return the weights `X` times `components_`."""
        return product(self._read_scores(X), self.components_)

    @property
    def column_labels_(self) -> NDArray[np.intp]:
        """For each column, the component with its largest entry of H."""
        self._require_fitted()
        return self.components_.argmax(axis=0)  # type: ignore[no-any-return]

    def top_features(self, count: int = 10, names: Any = None) -> list[Ranking]:
        """Return each component's strongest columns, as (name, weight) pairs.

        Columns are named by `names`, or else as in the training frame, or by their numbers.
        """
        self._require_fitted()
        names = getattr(self, "feature_names_in_", None) if names is None else names
        return strongest(self.components_, count, names)

    def top_rows(self, X: Any, count: int = 10, names: Any = None) -> list[Ranking]:
        """Return the rows of `X` with the most of each component, as (name, weight) pairs."""
        return strongest(self._weights(X).T, count, row_names(X) if names is None else names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _fit(self, X: Any, W: Any = None, H: Any = None) -> Floats:
        with self._all_or_nothing():
            self._forget()
            data, rule = Data(self._learn_columns(X)), self._rule()
            tol, given = real(self.tol, "tol", 0), self._given_start(data, W, H)
            count = self._count(data, given)
            terms = [self._terms(data, axis, rule) for axis in (0, 1)]
            is_rough = tol >= _FLOAT32_LIMIT or data.values.dtype == np.float32
            is_plain = all(each.are_simple for each in terms)
            is_single = is_rough and is_plain and data.values.size >= _WORTH_FLOAT32
            limit, self.n_iter_ = whole(self.max_iter, "max_iter", 1), 0
            W, converged = self._train(
                data, terms, given or count, np.float32 if is_single else float, limit
            )
            size = data.total * data.unit**2 / math.sqrt(math.prod(data.shape))
            if (
                rule == "cd"
                and is_plain
                and self.n_iter_ < limit
                and 0 < self.reconstruction_err_ < _FLOAT32_LIMIT * size
            ):
                # What is left may be all that matters, as in data far from zero.
                start = [W.T / data.unit, self.components_ / data.unit]
                W, _ = self._train(data, terms, start, float, limit - self.n_iter_)
            if rule == "cd" and terms == [Terms(), Terms()] and self.init is None:
                W, converged = self._try_levelled(data, W, converged)
            self._warn_unless(converged)
            self.n_components_ = count
            self.row_labels_ = W.argmax(axis=1)
        return np.asarray(W)

    def _try_levelled(self, data: Data, W: Floats, converged: bool) -> tuple[Floats, bool]:
        """Fit again if a few rows or columns dwarf the rest, and keep the better fit.

        Descent stalls on such data, so it starts from the factors of a copy with those shrunk.
        """
        left, right = W.T / data.unit, self.components_ / data.unit
        rows, columns = excesses(left, right), excesses(right, left)
        if rows.max() == columns.max() == 1:
            return W, converged
        first = self.components_, self.reconstruction_err_, self.n_iter_
        terms, limit = [Terms(), Terms()], self.max_iter
        require_memory(16 * data.values.size, "A rescaled copy of X", "Use fewer rows.")
        levelled = Data(Features(data.table * (1 / columns) * (1 / rows[:, np.newaxis])))
        start, _ = self._train(levelled, terms, len(left), float, limit)
        factors = [start.T * rows / data.unit, self.components_ * columns / data.unit]
        self.n_iter_ = 0
        second, has_converged = self._train(data, terms, factors, float, limit)
        if self.reconstruction_err_ < first[1]:
            return second, converged or has_converged
        self.components_, self.reconstruction_err_, self.n_iter_ = first
        return W, converged

    def _train(
        self, data: Data, terms: list[Terms], start: list[Floats] | int, dtype: Any, limit: int
    ) -> tuple[Floats, bool]:
        """Learn `components_` from a start, or a count of them. Returns W, and if it converged."""
        rule, count = self._rule(), start if isinstance(start, int) else len(start[0])
        sides = [data.side(axis, count, dtype) for axis in (0, 1)]
        start = self._start(data, sides, count) if isinstance(start, int) else start
        w, h = map(Factor, sides, map(_constrained, start, terms), terms)
        slowness = 1.0
        if rule == "cd" and all(each.are_simple for each in terms):
            done, converged = run(extrapolated_descent(w, h, self.tol), limit)
            h.drop_momentum()
            slowness = condition(h.gram)
            settle(w, h, 200 if _SLOW < slowness <= _TOO_SLOW else 20, self.tol / 100)
        else:
            done, converged = run(monotone_updates(data, w, h, rule, self.tol), limit)
        W = np.multiply(w.values.T, data.unit, dtype=float, order="C")
        H = np.multiply(h.values, data.unit, dtype=float)
        if not (np.isfinite(W).all() and np.isfinite(H).all()):
            raise InputError("the factors overflowed. Scale the start, or weaken the penalties")
        if slowness > _TOO_SLOW:
            solve_rows(data, W, H, terms[0])
        if rule == "cd" and terms == [Terms(), Terms()]:
            balance(W, H)
        self.components_, self.n_iter_ = H, self.n_iter_ + done
        self.reconstruction_err_ = data.error(W, H, rule == "kl")
        return W, converged

    def _weights(self, X: Any) -> Floats:
        features, rule, count = self._known_columns(X), self._rule(), self.n_components_
        data = Data(features, 2.0 ** math.frexp(self.components_.max())[1])
        limit = whole(self.max_iter, "max_iter", 1)
        terms = self._terms(data, 0, rule, is_training=False)
        start = np.full((count, data.shape[0]), float(rule != "cd"))
        w = Factor(data.side(0, count, float), start, terms)
        h = Factor(Side(data.shape[1], 0, count, float), self.components_ / data.unit, Terms())
        is_too_slow = False
        if rule != "kl" and terms.are_simple:
            is_too_slow = condition(h.gram) > _TOO_SLOW
            settle(w, h, 20 if is_too_slow else max(5 * limit, 1000), 1e-13)
        else:
            w.assign(start * data.total / len(start.T) / (h.values.sum() or 1))
            tol = real(self.tol, "tol", 0)
            self._warn_unless(run(monotone_updates(data, w, h, rule, tol, fits_h=False), limit)[1])
        W: Floats = np.multiply(w.values.T, data.unit, order="C")
        if is_too_slow:
            solve_rows(data, W, self.components_, terms)
        return W

    def _warn_unless(self, converged: bool) -> None:
        if self.tol > 0 and not converged:
            warnings.warn(
                f"NMF was still improving after max_iter={self.max_iter} iterations. Raise "
                "max_iter or tol",
                also_sklearn(ConvergenceWarning),
                stacklevel=4,
            )

    def _rule(self) -> str:
        solver = choice(self.solver, "solver", ("cd", "mu"))
        rule = "kl" if IS_KL[choice(self.beta_loss, "beta_loss", IS_KL)] else solver
        if rule != "cd" and (self.sparseness_W is not None or self.sparseness_H is not None):
            raise InputError(
                "sparseness_W and sparseness_H need solver='cd' and beta_loss='frobenius'"
            )
        return rule

    def _count(self, data: Data, given: list[Floats]) -> int:
        wish = self.n_components
        if wish is None or (isinstance(wish, str) and wish == "auto"):
            return len(given[0]) if given else data.shape[1]
        if given and whole(wish, "n_components", 1) != len(given[0]):
            raise InputError(f"n_components is {wish}, but W and H have {len(given[0])}")
        return whole(wish, "n_components", 1)

    def _given_start(self, data: Data, W: Any, H: Any) -> list[Floats]:
        is_custom = choice(self.init, "init", _INITS) == "custom"
        if (W is not None, H is not None) != (is_custom, is_custom):
            raise InputError("init='custom' needs both W and H, and no other init takes them")
        if not is_custom:
            return []
        W = nonnegative_table(Features(Features(W, "W").dense(), "W"))
        H = nonnegative_table(Features(Features(H, "H").dense(), "H"))
        if (len(W), H.shape[1]) != data.shape or W.shape[1] != len(H):
            raise InputError(
                f"W {W.shape} times H {H.shape} must have the shape of X, {data.shape}"
            )
        if not (W.any() and H.any()):
            raise InputError("W and H must not be all zeros")
        return [np.divide(factor, data.unit, dtype=float) for factor in (W.T, H)]

    def _start(self, data: Data, sides: list[Side], count: int) -> list[Floats]:
        rng, has_room = generator(self.random_state), count <= min(data.shape)
        if self.init == "random" or (self.init is None and not has_room):
            return random_start(data, count, rng)
        if not has_room:
            raise InputError(
                f"init={self.init!r} gives at most {min(data.shape)} components for X of shape "
                f"{data.shape}. Lower n_components, or set init='random'"
            )
        return singular_start(data, sides, count, self.init or "nndsvda", rng)

    def _terms(self, data: Data, axis: int, rule: str, is_training: bool = True) -> Terms:
        name, unit = "WH"[axis], data.unit
        is_same = not axis or (isinstance(self.alpha_H, str) and self.alpha_H == "same")
        alpha = real(self.alpha_W, "alpha_W", 0) if is_same else real(self.alpha_H, "alpha_H", 0)
        share = real(self.l1_ratio, "l1_ratio", 0, 1, "[]")
        weight = data.shape[1 - axis] / unit ** (2 if rule == "kl" else 4)
        level = (self.sparseness_W, self.sparseness_H)[axis] if is_training else None
        if level is not None:
            level = real(level, f"sparseness_{name}", 0, 1, "[]")
            if data.shape[axis] < 2:
                raise InputError(f"sparseness_{name} needs 2 {('rows', 'columns')[axis]} of X")
        mixins = ScaledMixins(mixins_on(name, self.mixins), unit, weight) or None
        l1, l2 = alpha * share * weight * unit, alpha * (1 - share) * weight * unit**2
        return Terms(min(l1, 1e25), min(l2, 1e25), mixins, level)  # beyond that, all is 0 anyway

    def _check_learnt(self) -> None:
        super()._check_learnt()
        shape = whole(self.n_components_, "n_components_", 1), self.n_features_in_
        self.components_ = saved_array(self.components_, "components_", shape).astype(float)
        if self.components_.min() < 0:
            raise InputError("components_ must not be negative")
        saved_integers(self.row_labels_, "row_labels_", None, (0, shape[0]))


def _constrained(start: Floats, terms: Terms) -> Floats:
    level = terms.sparseness
    return start if level is None else np.array([with_sparseness(row, level) for row in start])
