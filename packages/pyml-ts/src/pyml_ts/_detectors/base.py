"""What all detectors share: starting, streaming, gaps, labelled results and saving."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import Estimator, InputError
from pyml_array.checks import saved_array
from pyml_array.errors import counted
from pyml_array.memory import require_memory
from pyml_array.parameters import whole
from pyml_array.progress import progress
from pyml_ts._series import Floats, Form, Panel
from pyml_ts._series.streams import (
    continued,
    is_timed,
    read_rows,
    single_row,
    timed_row,
    with_time_index,
)

Outputs = dict[str, Floats]  # "score" and the details, each with an entry for every row
Shapes = dict[str, tuple[Any, ...]]

_COST_PER_SLICE = 2**19  # about the cells that a slice of rows fills
_USUAL_START = 50


class Detector(Estimator):
    """A model that scores each row of a stream by the rows before it; higher is stranger.

    `fit` starts it, and `update` or `update_all` go on. `detect` does both for a whole series. All
    give the same scores. A row with a missing value scores NaN and teaches nothing. The state has
    a fixed size, and can be saved between any two rows.

    Attributes:
        n_rows_seen_: How far the stream has come.
        settings_: The parameters as they were at `fit`.
        state_: All that it remembers, by name.
    """

    n_rows_seen_: int
    settings_: dict[str, Any]
    state_: dict[str, Floats]
    form_: Form

    _follows_gaps = False  # whether steps of time count, and not only the order of the rows
    _fewest_columns, _most_columns = 1, 2**31

    def fit(self, X: Any, y: None = None) -> Self:
        """Start from the rows `X`, which should be ordinary. They get no scores."""
        with self._all_or_nothing():
            self._forget()
            panel = self._prepare(X)
            self._begin(panel, panel.form.length)
        return self

    def update(self, x: Any, *, details: bool = False) -> Any:
        """Return the score of the next row, and learn from it; with `details`, a dict.

        `x` is a number, a value for each column, or a dict, pandas row or one-row frame of them.
        A time that comes with it places it in the stream.
        """
        self._require_fitted()
        x, table = timed_row(x, self.form_)
        if table is not None:
            outputs = self.update_all(table, details=True)
            outputs = {name: np.asarray(values)[-1:] for name, values in outputs.items()}
        else:
            names = getattr(self, "feature_names_in_", None)
            outputs = self._scored(single_row(x, names, self.n_features_in_, self.n_rows_seen_))
            if self.form_.timeline:
                self.form_ = replace(self.form_, length=self.form_.length + 1)
        if not details:
            return float(outputs["score"][0])
        return {
            name: each[0] if each.ndim > 1 else float(each[0]) for name, each in outputs.items()
        }

    def update_all(self, X: Any, *, details: bool = False) -> Any:
        """Return the scores of the next rows, and learn from them; with `details`, a dict.

        Where steps of time count, each time that `X` skips comes back as a row of NaN.
        """
        self._require_fitted()
        if (X.shape[:1] == (0,)) if hasattr(X, "shape") else (isinstance(X, list) and not X):
            return self._no_results(X, details)
        panel = self._read(with_time_index(X, self.form_))
        panel, form = continued(self.form_, panel)
        with self._all_or_nothing():
            self.state_ = {name: array.copy() for name, array in self.state_.items()}
            self.form_ = form
            return self._results(panel, 0, details)

    def detect(self, X: Any, *, warm_up: int | None = None, details: bool = False) -> Any:
        """Start anew from the first `warm_up` rows of `X`, which score NaN, and score the rest."""
        with self._all_or_nothing():
            self._forget()
            panel = self._prepare(X)
            start = self._usual_start(panel) if warm_up is None else whole(warm_up, "warm_up", 1)
            if start >= panel.form.length:
                raise InputError(
                    f"X is too short: it has {counted(panel.form.length, 'row')}, and this "
                    f"{type(self).__name__} needs {start:,} to start before it can score one"
                )
            self._begin(panel, start)
            return self._results(panel, start, details)

    def _settings(self) -> dict[str, Any]:
        """Return the parameters, checked."""
        raise NotImplementedError

    def _shapes(self) -> Shapes:
        """Return the shape of each array of the state."""
        raise NotImplementedError

    def _fewest_rows(self) -> int:
        """Return how many usable rows it takes to start."""
        raise NotImplementedError

    def _usual_rows(self, length: int) -> int:
        """Return how many usable rows, out of `length`, `detect` starts from."""
        return min(_USUAL_START, length // 4)

    def _row_cost(self) -> int:
        """Return about how many cells scoring one row fills, or as much in other work."""
        raise NotImplementedError

    def _start(self, rows: Floats) -> None:
        """Make the state. Unless `_follows_gaps`, this and `_advance` get only usable rows."""
        raise NotImplementedError

    def _advance(self, rows: Floats) -> Outputs:
        """Score `rows`, of which there may be none, and move the state past them."""
        raise NotImplementedError

    def _complete(self, form: Form) -> None:
        """Fill in the settings that follow from the series' times."""

    def _usable(self, rows: Floats) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(rows).any(axis=1))

    def _slices(self, rows: Floats) -> Iterator[Floats]:
        """Cut `rows` so that memory stays small, and Ctrl-C is heard."""
        step = max(1, _COST_PER_SLICE // self._row_cost())
        with progress(len(rows), type(self).__name__, "row") as advance:
            for start in range(0, len(rows), step):
                yield rows[start : start + step]
                advance(min(step, len(rows) - start))

    def _prepare(self, X: Any) -> Panel:
        self.settings_ = self._settings()
        panel = read_rows(X, None, self._follows_gaps)
        self.n_features_in_, self.form_ = panel.form.count, panel.form
        if not self._fewest_columns <= panel.form.count <= self._most_columns:
            is_narrow = panel.form.count < self._fewest_columns
            limit = (
                f"at least {self._fewest_columns}" if is_narrow else f"at most {self._most_columns}"
            )
            columns = counted(panel.form.count, "column")
            raise InputError(f"X has {columns}, and {type(self).__name__} takes {limit}")
        if panel.form.names is not None and not panel.form.single:
            self.feature_names_in_ = np.array([str(name) for name in panel.form.names], object)
        self._complete(panel.form)
        return panel

    def _usual_start(self, panel: Panel) -> int:
        usable = np.flatnonzero(self._usable(panel.table))
        wanted = max(self._fewest_rows(), self._usual_rows(len(usable)))
        if len(usable) < panel.form.length and wanted >= len(usable):
            raise self._too_few(panel, len(usable), wanted + 1)
        return wanted if wanted >= len(usable) else int(usable[wanted - 1]) + 1

    def _begin(self, panel: Panel, count: int) -> None:
        rows = panel.table[:count]
        usable = self._usable(rows)
        if usable.sum() < self._fewest_rows():
            raise self._too_few(panel.head(count), int(usable.sum()), self._fewest_rows())
        cells = sum(math.prod(size or count for size in shape) for shape in self._shapes().values())
        require_memory(48 * cells, f"this {type(self).__name__}", "Use fewer columns")
        self.n_rows_seen_ = 0
        self._start(np.ascontiguousarray(rows if self._follows_gaps else rows[usable]))
        self.state_ = {name: np.array(array, order="C") for name, array in self.state_.items()}
        self.n_rows_seen_ = count

    def _too_few(self, panel: Panel, usable: int, needed: int) -> InputError:
        gaps = np.isnan(panel.table).sum(axis=0)
        worst = f" Most gaps are in {panel.subject(int(gaps.argmax()))}." if gaps.any() else ""
        return InputError(
            f"X is too short: it has {counted(usable, 'usable row')} to start from, and this "
            f"{type(self).__name__} needs {needed:,}.{worst}"
        )

    def _read(self, X: Any) -> Panel:
        self._require_fitted()
        names = getattr(self, "feature_names_in_", None)
        panel = read_rows(X, names, self._follows_gaps and not is_timed(self.form_))
        self._require_width(panel.form.count)
        return panel

    def _scored(self, rows: Floats) -> Outputs:
        if self._follows_gaps or (usable := self._usable(rows)).all():
            outputs = self._advance(np.ascontiguousarray(rows))
        else:
            outputs = self._advance(np.ascontiguousarray(rows[usable]))
            for name, values in outputs.items():
                outputs[name] = np.full((len(rows), *values.shape[1:]), np.nan)
                outputs[name][usable] = values
        self.n_rows_seen_ += len(rows)
        return outputs

    def _results(self, panel: Panel, start: int, details: bool) -> Any:
        results: Outputs = {}
        for rows in self._slices(panel.table[start:]):
            for name, values in self._scored(rows).items():
                if details or name == "score":
                    if name not in results:
                        results[name] = np.full((panel.form.length, *values.shape[1:]), np.nan)
                    results[name][start : start + len(rows)] = values
            start += len(rows)
        labelled = {name: _labelled(panel, name, values) for name, values in results.items()}
        return labelled if details else labelled["score"]

    def _no_results(self, X: Any, details: bool) -> Any:
        rows, index = np.empty((0, self.n_features_in_)), X.index if hasattr(X, "iloc") else None
        names = self.form_.names or list(range(self.n_features_in_))
        is_labelled = index is not None or hasattr(X, "columns")
        form = replace(self.form_, length=0, names=names if is_labelled else None)
        panel = Panel(rows, form, "X", index)
        labelled = {
            name: _labelled(panel, name, each) for name, each in self._advance(rows).items()
        }
        return labelled if details else labelled["score"]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        whole(self.n_features_in_, "n_features_in_", self._fewest_columns, self._most_columns)
        whole(self.n_rows_seen_, "n_rows_seen_", 1)
        if not isinstance(self.form_, Form) or self.form_.count != self.n_features_in_:
            raise InputError(f"form_ must describe {self.n_features_in_} series")
        self.settings_ = type(self)(**self.settings_)._settings()
        self.state_ = {
            name: saved_array(self.state_[name], name, _whole(shape)).astype(np.float64)
            for name, shape in self._shapes().items()
        }


def _whole(shape: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(whole(size, "a size in settings_", 1) for size in shape)


def _labelled(panel: Panel, name: str, values: Floats) -> Any:
    if panel.form.names is None:
        return values
    is_single = values.ndim == 1
    form = replace(panel.form, single=is_single, names=[name] if is_single else panel.form.names)
    return form.labelled(values[:, np.newaxis] if is_single else values, 0, panel.index)
