"""The restricted machine as a scikit-learn transformer."""

import operator
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_weights, saved_array
from pyml_array.cuda.arrays import placed_like
from pyml_array.errors import suggestion
from pyml_array.features import Features
from pyml_array.parameters import choice, float_type, generator, real, whole
from pyml_array.transformer import Transformer
from pyml_bp._placement import portable
from pyml_bp.boltzmann import chunks
from pyml_bp.boltzmann._likelihood import pseudo_likelihood
from pyml_bp.boltzmann._machine import BoltzmannMachine
from pyml_bp.boltzmann._methods import CD, PCD, Sparsity
from pyml_bp.boltzmann._tables import Table, scanned
from pyml_bp.boltzmann._wiring import IMPORTANCE
from pyml_opt import SGD, Hook, Run
from pyml_opt.loop import as_list
from pyml_opt.updates import Update

_UNITS = {"sigmoid": chunks.Sigmoid, "gaussian": chunks.Gaussian, "relu": chunks.ReLU}
_ATTRIBUTES = "components_", "intercept_visible_", "intercept_hidden_"
_VISIBLE, _HIDDEN = "visible", "hidden"
_OPTIONS = "importance", "optimizer", "mixins", "hooks", "monitors", "shuffle"


@register("bp.RBM")
class RBM(Transformer):
    """A restricted Boltzmann machine, as scikit-learn's `BernoulliRBM`. NaN is a missing value.

    Args:
        n_components: The number of hidden units.
        n_iter: The number of epochs. Each shuffles the rows.
        verbose: Print the pseudo-likelihood after each epoch, or the reconstruction's RMSE.
        momentum: That of gradient descent.
        alpha: The gradient gains this times each weight.
        visible: "sigmoid" for data from 0 to 1, "gaussian" for standardised data, or "relu".
        hidden: Likewise.
        method: `CD(...)` or `PCD(...)`. By default `PCD(batch_size)`.
        sparsity: A `Sparsity`.
        dtype: As for `Network`, like `device` and `precision`.

    Attributes:
        components_: The weights, shape (n_components, n_features).
        intercept_visible_: The visible units' biases.
        intercept_hidden_: The hidden units' biases.
        run_: Where training stands, for `partial_fit`.
    """

    components_: NDArray[Any]
    intercept_visible_: NDArray[Any]
    intercept_hidden_: NDArray[Any]
    run_: Run | None
    seed_: int
    _takes_gaps = True
    _cache: tuple[BoltzmannMachine, tuple[Any, ...], tuple[Any, ...]] | None = None

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: int = 0,
        random_state: Any = None,
        momentum: float = 0.0,
        alpha: float = 0.0,
        visible: str = "sigmoid",
        hidden: str = "sigmoid",
        method: CD | PCD | None = None,
        sparsity: Sparsity | Sequence[Sparsity] | None = None,
        dtype: DTypeLike = "float32",
        device: str = "auto",
        precision: str = "exact",
    ) -> None:
        self.n_components, self.learning_rate = n_components, learning_rate
        self.batch_size, self.n_iter, self.verbose = batch_size, n_iter, verbose
        self.random_state, self.momentum, self.alpha = random_state, momentum, alpha
        self.visible, self.hidden, self.method, self.sparsity = visible, hidden, method, sparsity
        self.dtype, self.device, self.precision = dtype, device, precision

    def fit(self, X: Any, y: Any = None, *, importance: Any = None, **options: Any) -> Self:
        """Learn from the rows of `X`, each with its `importance` if given.

        `options` are `mixins`, `hooks`, `monitors`, and an `optimizer` in place of plain descent.
        """
        self._require_options(options, (*_OPTIONS, "steps", "instances", "until"))
        with self._all_or_nothing():
            table, epochs = self._start(X), whole(self.n_iter, "n_iter", 0)
            hooks = as_list(options.pop("hooks", ())) + self._reports(table)
            if epochs:
                limits = {"epochs": epochs, "batch_size": self.batch_size}
                self._train(table, importance, hooks=hooks, **limits, **options)
        return self

    def partial_fit(self, X: Any, y: Any = None, *, importance: Any = None, **options: Any) -> Self:
        """Take one step, with all rows of `X` as the batch. Any `optimizer` is passed each time."""
        self._require_options(options, _OPTIONS)
        with self._all_or_nothing():
            table = self._table(X) if hasattr(self, "components_") else self._start(X)
            run = getattr(self, "run_", None)
            if run is not None:
                run = replace(run, x={**run.x, **self._machine().weights}, costs=[])
                self._require_same_kind(run, options.get("optimizer"))
            rows = table.features.shape[0]
            self._train(table, importance, resume=run, steps=1, batch_size=rows, **options)
        return self

    def transform(self, X: Any) -> Any:
        """Return the hidden units' means, shape (rows, n_components)."""
        data = {_VISIBLE: self._table(X)}
        return self._output(placed_like(X, self._machine().infer(data)[_HIDDEN]), X)

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Any:
        """Fit, with the same options, and return the hidden units' means."""
        return self.fit(X, **options).transform(X)

    def reconstruct(self, X: Any) -> Any:
        """Return the visible units' means given the hidden ones', also where `X` has gaps."""
        data = {_VISIBLE: self._table(X)}
        return placed_like(X, self._machine().reconstruct(data)[_VISIBLE])

    def gibbs(self, v: Any) -> Any:
        """Return the visible units after one Gibbs sweep from `v`: booleans, if they are binary."""
        table = self._table(v)
        drawn = self._machine()._gibbs(table)
        return placed_like(v, drawn > 0 if self.visible == "sigmoid" else drawn)

    def sample(self, n_samples: int = 1, steps: int = 1000, *, seed: int | None = None) -> Any:
        """Return the visible units of so many Gibbs chains, after `steps` sweeps from zero."""
        return self._machine().sample(whole(n_samples, "n_samples", 1), steps, seed=seed)[_VISIBLE]

    def free_energy(self, X: Any) -> Any:
        """Return minus the log of each row's unnormalised probability."""
        data = {_VISIBLE: self._table(X)}
        return placed_like(X, self._machine().free_energy(data))

    def score_samples(self, X: Any) -> Any:
        """Return each binary row's log pseudo-likelihood, estimated from one random unit of it."""
        return placed_like(X, self._pseudo_likelihood(self._table(X)))

    @property
    def h_samples_(self) -> NDArray[Any]:
        """The hidden states of the persistent chains."""
        if self.run_ is None or (particles := self.run_.x.get("hidden.particles")) is None:
            raise AttributeError("h_samples_ exists only after training with PCD")
        return particles  # type: ignore[no-any-return]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return "rbm0", "rbm1" and so on, for the hidden units."""
        self._require_fitted()
        return np.array([f"rbm{i}" for i in range(len(self.components_))], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = [float_type(self.dtype).name]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def to_saved(self) -> dict[str, Any]:
        return portable(super().to_saved())

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._machine()
        if self.run_ is not None and not (
            isinstance(self.run_, Run) and isinstance(self.run_.x, dict)
        ):
            raise InputError("run_ must be the run of a machine")

    def _require_options(self, options: Mapping[str, Any], known: Sequence[str]) -> None:
        for name in options.keys() - known:
            if (parameter := "n_iter" if name == "epochs" else name) in self._defaults():
                raise TypeError(f"there is no option {name!r}. Set it with RBM({parameter}=...)")
            raise TypeError(f"there is no option {name!r}. {suggestion(name, known)}")

    def _require_same_kind(self, run: Run, optimizer: Any) -> None:
        kinds = ["SGD"]
        if optimizer is not None:
            trained = dict.fromkeys(self._machine().weights, True)
            kinds = Update.of(optimizer, (), trained, run.x.keys() - trained.keys()).kinds()
        if run.steps and kinds != run.kinds:
            names = " and ".join(dict.fromkeys(run.kinds))
            raise InputError(
                f"the model was trained with {names}, so partial_fit needs the same kind of "
                "optimizer. Pass it again as optimizer=, or start afresh with fit"
            )

    def _start(self, X: Any) -> Table:
        self._forget()
        features, rng = self._learn_columns(X), generator(self.random_state)
        self.seed_, self.run_ = int(rng.integers(2**32)), None
        machine = self._new_machine(whole(self.n_components, "n_components", 1))
        self._adopt(machine)
        return self._scanned(features)

    def _scanned(self, features: Features) -> Table:
        low, high = _UNITS[choice(self.visible, _VISIBLE, _UNITS)].bounds
        table = scanned(features)
        if table.least < low or table.most > high:
            warnings.warn(
                f"X has values from {table.least:g} to {table.most:g}, but {self.visible} units "
                f'stand for {low:g} to {high:g}. Scale it, or use visible="gaussian"',
                stacklevel=4,
            )
        return table

    def _train(self, table: Table, importance: Any, optimizer: Any = None, **options: Any) -> None:
        data: dict[str, Any] = {_VISIBLE: table}
        if importance is not None:
            data[IMPORTANCE] = as_weights(importance, table.features.shape[0], IMPORTANCE)
        rate = real(self.learning_rate, "learning_rate", 0, ends="()")
        descent = SGD(rate, real(self.momentum, "momentum", 0, 1), l2=real(self.alpha, "alpha", 0))
        default, machine = PCD(whole(self.batch_size, "batch_size", 1)), self._machine()
        method, sparsity = self.method or default, self.sparsity or ()
        machine.fit(data, optimizer or descent, method=method, sparsity=sparsity, **options)
        assert machine.run_ is not None
        states = {n: x.copy() for n, x in machine.run_.x.items() if n not in machine.weights}
        self.run_ = replace(machine.run_, x=states, optimizer=None, monitors=())

    def _reports(self, table: Table) -> list[Hook]:
        began = time.perf_counter()

        def report(run: Run) -> None:
            nonlocal began
            if self.visible != "sigmoid" or self.hidden == "relu":
                rmse = self._machine().evaluate({_VISIBLE: table})["visible rmse"]
                figure = f"reconstruction RMSE = {rmse:.4f}"
            else:
                figure = f"pseudo-likelihood = {self._pseudo_likelihood(table).mean():.2f}"
            seconds = -began + (began := time.perf_counter())
            print(f"[RBM] Iteration {run.epochs}, {figure}, time = {seconds:.2f}s")

        return [Hook(report, epochs=1)] if self.verbose else []

    def _pseudo_likelihood(self, table: Table) -> NDArray[np.float64]:
        if self.visible != "sigmoid":
            raise InputError("only binary units have a pseudo-likelihood. Use free_energy")
        (rows, columns), machine = table.features.shape, self._machine()
        # With a whole number for a seed, these are the units that scikit-learn flips.
        seed = self.random_state if isinstance(self.random_state, int | np.integer) else self.seed_
        flipped = np.random.RandomState(int(seed) % 2**32).randint(0, columns, rows)
        return pseudo_likelihood(machine, table, flipped)

    def _table(self, X: Any) -> Table:
        return self._scanned(self._known_columns(X))

    def _new_machine(self, size: int) -> BoltzmannMachine:
        visible, hidden = (_UNITS[choice(getattr(self, n), n, _UNITS)] for n in (_VISIBLE, _HIDDEN))
        machine = BoltzmannMachine(
            visible(self.n_features_in_, _VISIBLE),
            hidden(size, _HIDDEN),
            dtype=self.dtype,
            random_state=whole(self.seed_, "seed_", 0),
        )
        machine._store.is_strict = False
        return machine

    def _adopt(self, machine: BoltzmannMachine) -> None:
        views = _views(machine)
        vars(self).update(zip(_ATTRIBUTES, views, strict=True))
        self._cache = machine, views, (self.visible, self.hidden, self.dtype)

    def _machine(self) -> BoltzmannMachine:
        """Return the machine, built anew if the attributes were replaced."""
        self._require_fitted()
        shown, cache = operator.attrgetter(*_ATTRIBUTES)(self), self._cache
        kinds = self.visible, self.hidden, self.dtype
        if cache and cache[2] == kinds and all(map(operator.is_, cache[1], shown)):
            machine = cache[0]
        else:
            shape = None, self.n_features_in_
            machine = self._new_machine(len(saved_array(shown[0], _ATTRIBUTES[0], shape)))
            for name, view, values in zip(_ATTRIBUTES, _views(machine), shown, strict=True):
                view[:] = saved_array(values, name, view.shape)
            self._adopt(machine)
        machine.device, machine.precision = self.device, self.precision
        return machine


def _views(machine: BoltzmannMachine) -> tuple[NDArray[Any], ...]:
    weights = machine.weights
    return weights["visible-hidden"].T, weights["visible.bias"][0], weights["hidden.bias"][0]
