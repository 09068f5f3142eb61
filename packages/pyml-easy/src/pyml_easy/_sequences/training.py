"""From a file of sequences to a trained, tested reservoir."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import match_columns
from pyml_array.errors import counted, quoted
from pyml_array.schema import Column, read_columns
from pyml_easy._assessing.evaluation import Evaluation
from pyml_easy._examples.examples import Examples
from pyml_easy._examples.fingerprints import sample_of
from pyml_easy._examples.tasks import Classification, Regression, Task, choose_task
from pyml_easy._preparing.clocks import as_clock, found_clock
from pyml_easy._preparing.prepare import Say, check_varies, tie
from pyml_easy._preparing.ties import best_grouping
from pyml_easy._sequences.layout import SampleFile
from pyml_easy._sequences.model import SequenceModel, one_hot_target, sequence_prints
from pyml_easy._sequences.samples import is_one_hot


@dataclass(frozen=True, eq=False)
class Training:
    """A file's sequences, and what is to be learnt of them."""

    file: SampleFile
    kind: type[Task]
    targets: list[Column]

    @classmethod
    def of(cls, file: SampleFile, task: str | None, say: Say) -> "Training":
        names, targets = tuple(file.targets.columns), read_columns(file.targets)
        is_coded = task != "regression" and is_one_hot(file.targets.to_numpy()).all()
        if len(names) > 1 and (is_coded or task == "classification"):
            targets = [one_hot_target(file, names)]
        kind: type[Task]
        if len(targets) == 1 and task is None and _counts_classes(targets[0]):
            kind = Classification
            decision = (
                f"Task: classification of {targets[0].name!r}, as it numbers "
                f"{len(targets[0].distinct()[0]):,} classes (--task regression overrides)."
            )
        elif len(targets) == 1:
            kind, decision = choose_task(targets[0], task)
        else:
            kind = choose_task(targets[0], task or Regression.name)[0]
            decision = f"Task: regression of {quoted(names)}."
        targets = [target.as_kind(kind.kind) for target in targets]
        for target in targets:
            check_varies(target, "row")
        say(decision)
        return cls(file, kind, targets)

    def model(self, rng: np.random.Generator, rows: Any = None) -> SequenceModel:
        """Train on some rows, or on all."""
        from pyml_reservoir import ReservoirClassifier, ReservoirRegressor

        file = self.file
        sequences, targets = (file.sequences, self.targets) if rows is None else self._take(rows)
        objectives = tuple(self.kind.learn(target) for target in targets)
        y = np.column_stack([o.encode(t) for o, t in zip(objectives, targets, strict=True)])
        ragged = bool(file.layout.ragged) or len(set(map(len, file.sequences))) > 1
        kind = ReservoirClassifier if self.kind is Classification else ReservoirRegressor
        estimator = kind(
            feeding="var_length" if ragged else "const_length",
            random_state=int(rng.integers(2**31)),
        ).fit(sequences, y[:, 0] if len(targets) == 1 else y)
        layout, names = replace(file.layout, ragged=ragged), tuple(file.targets.columns)
        sample = sample_of(sequence_prints(sequences))
        return SequenceModel(names, objectives, layout, estimator, sample)

    def trial(
        self, share: float, time: str | bool, group: str | None, rng: np.random.Generator, say: Say
    ) -> Evaluation:
        """Train on some rows and test on the others. `time` and `group` are as in `build`."""
        examples, manner = self._tied(time, group, say)
        try:
            train, test = examples.holdout(share, rng)
            check_varies(examples.target.take(train), "training row")
        except InputError as error:
            raise InputError(f"{error}. Add rows, or give test rows with --test") from None
        say(f"Training on {counted(len(train), 'row')} and testing on {len(test):,}: {manner}.")
        return self.model(rng, train).measure(*self._take(test))

    def _take(self, rows: NDArray[Any]) -> tuple[list[NDArray[np.float64]], list[Column]]:
        return [self.file.sequences[row] for row in rows], [t.take(rows) for t in self.targets]

    def _tied(self, time: str | bool, group: str | None, say: Say) -> tuple[Examples, str]:
        from pyml_easy._sequences.order import window_times

        file, target = self.file, self.targets[0]
        others = read_columns(file.others) if len(file.others.columns) else []

        def named(name: str) -> Column:
            return others[match_columns([name], [each.name for each in others])[0]]

        clock = as_clock(named(time)) if isinstance(time, str) else None
        grouping = None if group is None else named(group)
        if time is True and grouping is None:
            clock = found_clock(others, say)
            if clock is None and (windows := window_times(file, target)):
                times, where = windows
                manner = (
                    f"the latest, {where}, as the rows are overlapping windows (--no-time "
                    "overrides)"
                )
                return Examples([], target, None, times), manner
        if clock is None and grouping is None:
            grouping = best_grouping(others)
        numbers = np.unique(sequence_prints(file.sequences), return_inverse=True)[1]
        return tie(
            [Column("sequence", "number", numbers.astype(np.float64))], target, clock, grouping
        )


def _counts_classes(target: Column) -> bool:
    """Whether its values are 0 or 1 and on without a gap, as sets of sequences number classes."""
    values, counts = target.distinct()
    if target.kind != "number" or values[0] not in (0, 1) or len(values) < 2:
        return False
    return bool((np.diff(values) == 1).all() and counts.min() > 1)
