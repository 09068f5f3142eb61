"""A reservoir and one readout, for sequences that each have a class or some numbers."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError, register
from pyml_array.estimator import Classifier, Regressor
from pyml_array.parameters import generator
from pyml_array.schema import require
from pyml_array.targets import as_labels, as_targets, coded
from pyml_reservoir._base import BaseReservoir, own_copy
from pyml_reservoir._multiscale import NEURONS, MultiScaleReservoir
from pyml_reservoir._own_readout import (
    Readout,
    check_template,
    readout_for_classes,
    readout_for_numbers,
)
from pyml_reservoir._wiring import Floats


class ReservoirModel(Estimator):
    """An estimator whose readouts take the predictors of `reservoir_`."""

    reservoir_: BaseReservoir

    def _adopt(self, reservoir: BaseReservoir) -> None:
        self._forget()
        self.reservoir_, self.n_features_in_ = reservoir, reservoir.n_features_in_
        if hasattr(reservoir, "feature_names_in_"):
            self.feature_names_in_ = reservoir.feature_names_in_

    def _answers(self, X: Any, answer: Callable[[Floats], Any], carry: bool = False) -> list[Any]:
        """Return the answer for each block of predictors."""
        data = self.reservoir_._read(X, type(self).__name__)
        return [answer(block) for block in self.reservoir_._blocks(data, carry)]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        reservoir = self.reservoir_
        require(isinstance(reservoir, BaseReservoir) and hasattr(reservoir, "kept_"), "the model")


class _OneTask(ReservoirModel):
    readout_: Readout
    _sections: str | None

    def __init__(
        self,
        n_neurons: int = NEURONS,
        *,
        feeding: str = "auto",
        variables: int | None = None,
        schema: str = "grouped",
        reservoir: Any = None,
        readout: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.feeding = feeding
        self.variables = variables
        self.schema = schema
        self.reservoir = reservoir
        self.readout = readout
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from sequences: (samples, time), (samples, time, variables), or a list of them."""
        check_template(self.readout)
        rng = generator(self.random_state)
        reservoir = self._unfitted_reservoir(rng)
        data = reservoir._prepare(X)
        with self._all_or_nothing():
            self._adopt(reservoir)
            targets = self._targets(y, data.shape[0], reservoir.boot_)
            self.readout_ = self._fitted_readout(reservoir._learn(data), targets, rng)
        return self

    def _targets(self, y: Any, rows: int, boot: int) -> NDArray[Any]:
        """Check `y`, and return what the readout learns from it, less the first `boot` rows."""
        raise NotImplementedError

    def _fitted_readout(self, table: Floats, targets: Any, rng: np.random.Generator) -> Readout:
        raise NotImplementedError

    def _unfitted_reservoir(self, rng: np.random.Generator) -> Any:
        own = {
            name: getattr(self, name) for name in ("n_neurons", "feeding", "variables", "schema")
        }
        if self.reservoir is None:
            return own_copy(MultiScaleReservoir(**own, sections=self._sections), rng)
        for name, value in own.items():
            if value != self._defaults()[name]:
                raise InputError(f"with a reservoir of your own, give {name} to that")
        return own_copy(self.reservoir, rng)

    def _check_readout(self, outputs: int) -> None:
        predictors, readout = int(self.reservoir_.kept_.sum()), self.readout_
        require(isinstance(readout, Readout) and readout.fits(predictors, outputs), "the readout")


@register("reservoir.ReservoirClassifier")
class ReservoirClassifier(Classifier, _OneTask):
    """Classify sequences of any length, with one variable or many.

    Args:
        n_neurons: The size of the `MultiScaleReservoir`, which also takes the next three.
        feeding: If all training sequences have one length, others are refused unless this is
            "var_length".
        variables: How many variables a flat row holds. Other shapes say so themselves.
        schema: Their order in a flat row: "grouped" by time point, or "var_sequence".
        reservoir: A reservoir to copy in its place.
        readout: A classifier to copy. By default ridge, whose penalty and probabilities are
            fitted to rows that it leaves out.

    >>> waves = np.sin(np.arange(60) / np.array([[2.0], [2.2], [7.0], [7.5], [2.1]]))
    >>> model = ReservoirClassifier(random_state=0).fit(waves[:4], ["fast", "fast", "slow", "slow"])
    >>> model.predict(waves[4:]).tolist()
    ['fast']
    """

    _sections = "spike_traces"

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each sequence's likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of `classes_`, with shape (samples, classes)."""
        self._require_fitted()
        return np.concatenate(self._answers(X, self.readout_.probabilities))

    def _targets(self, y: Any, rows: int, boot: int) -> NDArray[Any]:
        labels = as_labels(y, rows)
        if labels.ndim > 1:
            raise InputError("y must hold one label per sample. For flags, use ReservoirComputer")
        self.classes_, codes = coded(labels[boot:])
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}")
        return codes

    def _fitted_readout(self, table: Floats, targets: Any, rng: np.random.Generator) -> Readout:
        table, mode = table[self.reservoir_.boot_ :], self.reservoir_.feeding_.mode
        return readout_for_classes(self.readout, table, targets, len(self.classes_), rng, mode)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        require(self.classes_.ndim == 1, "the classes")
        self._check_readout(len(self.classes_))


@register("reservoir.ReservoirRegressor")
class ReservoirRegressor(Regressor, _OneTask):
    """Predict one number or several for each sequence. Parameters are `ReservoirClassifier`'s.

    The default readout blends a ridge fit to each section: the spike traces, which say what
    happened anywhere; the last activations, plain and squared; and, of short sequences of one
    length, the values themselves.
    """

    _sections = None
    target_shape_: tuple[int, ...]

    def predict(self, X: Any) -> Floats:
        """Return shape (samples,), or (samples, outputs) if `y` was a table."""
        self._require_fitted()
        answers = np.concatenate(self._answers(X, self.readout_.numbers), dtype=np.float64)
        return answers.reshape(len(answers), *self.target_shape_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any, rows: int, boot: int) -> NDArray[Any]:
        targets = as_targets(y, rows)
        self.target_shape_ = targets.shape[1:]
        return targets.reshape(rows, -1)[boot:].astype(np.float64)

    def _fitted_readout(self, table: Floats, targets: Any, rng: np.random.Generator) -> Readout:
        reservoir = self.reservoir_
        groups = reservoir._groups(reservoir.sections_)
        table, mode = table[reservoir.boot_ :], reservoir.feeding_.mode
        return readout_for_numbers(self.readout, table, targets, groups, rng, mode)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        self._check_readout(int(np.prod(self.target_shape_)))
