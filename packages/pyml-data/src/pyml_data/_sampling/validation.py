"""Cross-validation of any function of training and test data."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.folds import Split
from pyml_array.parameters import choice, flag, generator, whole
from pyml_data._sampling.dataset import Dataset, PerRow, require_function
from pyml_data._sampling.jobs import resampled
from pyml_data._sampling.splitters import (
    ContiguousFolds,
    ForwardFolds,
    GroupedFolds,
    ModuloFolds,
    StratifiedFolds,
)

_SPLITTERS = {
    "modulo": ModuloFolds,
    "contiguous": ContiguousFolds,
    "stratified": StratifiedFolds,
    "grouped": GroupedFolds,
    "forward": ForwardFolds,
}


def cross_validate(
    data: Any,
    function: Callable[..., Any],
    n_folds: int | None = None,
    *,
    split: Any = None,
    key: PerRow = None,
    groups: PerRow = None,
    folds: Iterable[int] | None = None,
    pass_fold: bool = False,
    n_jobs: int | None = None,
) -> list[Any]:
    """Return `function(train, test)` for each fold. To score an estimator, see `cross_val_score`.

    Args:
        data: A list, array, frame or sparse matrix, or a tuple or dict of them such as `(X, y)`.
        function: Takes both parts as the same kind of data. If it names its parameters in the
            other order, as `(test, train)`, it gets them so.
        n_folds: 5 by default.
        split: "modulo", "contiguous", "stratified", "grouped" or "forward"; or a splitter, ours
            or scikit-learn's; or pairs of training and test indices. The default is "grouped"
            with `groups`, "stratified" with `key`, and otherwise "modulo".
        key: Each row's class, as values, a function of the row, or a column's name.
        groups: What no fold may split, given in the same ways.
        folds: The numbers of the only folds to run, counted from 0.
        pass_fold: Pass the fold's number first.
        n_jobs: How many processes run folds at once; -1 for all cores. By default one, unless
            `joblib.parallel_config` says otherwise.

    >>> cross_validate([0, 1, 2], lambda train, test: (train, test), 3)
    [([1, 2], [0]), ([0, 2], [1]), ([0, 1], [2])]
    """
    if hasattr(data, "fit") and callable(data.fit):
        raise InputError(
            "cross_validate takes data and a function. Use cross_val_score(model, X, y)"
        )
    require_function(function, "function")
    rows = Dataset(data)
    key = None if key is None else rows.values(key, "key")
    groups = None if groups is None else rows.values(groups, "groups")
    splits = checked_splits(_splitter(split, n_folds, key, groups), rows, key, groups)
    numbers = range(len(splits)) if folds is None else folds
    chosen = [whole(fold, "each of folds", 0, len(splits) - 1) for fold in numbers]
    is_numbered = flag(pass_fold, "pass_fold")
    step = -1 if _takes_test_first(function, is_numbered) else 1

    def fold(rows: Dataset, number: int, split: Split) -> Any:
        return function(*[number] * is_numbered, *map(rows.take, split[::step]))

    return resampled(fold, rows, ((k, splits[k]) for k in chosen), len(chosen), n_jobs)


def bag_cv(
    data: Any,
    function: Callable[..., Any],
    n: int | None = None,
    n_folds: int | None = None,
    *,
    key: PerRow = None,
    groups: PerRow = None,
    random_state: Any = None,
    **options: Any,
) -> Any:
    """Return the results of `cross_validate` for each of `n` shuffles of the data.

    Without `n`, it returns an endless iterator of them. Other arguments are `cross_validate`'s.
    """
    require_function(function, "function")
    rows, rng, split = Dataset(data), generator(random_state), options.get("split")
    if isinstance(split, ForwardFolds) or (isinstance(split, str) and split == "forward"):
        raise InputError("bag_cv shuffles the rows, so it can't split them forward in time")
    ties = {
        name: Dataset(rows.values(source, name))
        for name, source in {"key": key, "groups": groups}.items()
        if source is not None
    }
    if options.get("folds") is not None:
        options["folds"] = list(options["folds"])

    def rounds(numbers: Iterable[int]) -> Iterator[list[Any]]:
        for _ in numbers:
            order = rng.permutation(rows.size)
            shuffled = {name: values.take(order) for name, values in ties.items()}
            yield cross_validate(rows.take(order), function, n_folds, **shuffled, **options)

    return rounds(count()) if n is None else list(rounds(range(whole(n, "n", 0))))


def checked_splits(splitter: Any, rows: Dataset, y: Any, groups: Any) -> list[Split]:
    """Return the folds of a splitter, or of an iterable of index pairs."""
    if hasattr(splitter, "get_n_splits"):
        splitter = splitter.split(rows.parts[0].data if rows.parts else rows.data, y, groups)
    if isinstance(splitter, str) or not isinstance(splitter, Iterable):
        raise InputError(f"expected a splitter or pairs of row indices, got {splitter!r:.60}")
    splits = []
    for number, pair in enumerate(splitter):
        sides = [np.asarray(side) for side in pair] if isinstance(pair, Iterable) else []
        if len(sides) != 2 or not all(_are_rows(side, rows.size) for side in sides):
            raise InputError(
                f"fold {number} must be training and test indices from 0 to {rows.size - 1}, "
                "with at least one of each"
            )
        splits.append((sides[0], sides[1]))
    if not splits:
        raise InputError("there are no folds. A generator of them can be used only once")
    return splits


def _are_rows(indices: Any, size: int) -> bool:
    is_list = indices.ndim == 1 and indices.size and indices.dtype.kind in "iu"
    return bool(is_list and indices.min() >= 0 and indices.max() < size)


def _splitter(split: Any, n_folds: int | None, key: Any, groups: Any) -> Any:
    if split is not None and not isinstance(split, str):
        if n_folds is not None:
            raise InputError("n_folds has no effect beside a splitter. Set the splitter's own")
        return split
    folds = 5 if n_folds is None else n_folds
    default = "grouped" if groups is not None else "modulo" if key is None else "stratified"
    name = choice(split or default, "split", _SPLITTERS)
    if name == "grouped":
        return GroupedFolds(folds, stratified=key is not None)
    if key is not None and name != "stratified":
        raise InputError(f"key has no effect with split={name!r}")
    return _SPLITTERS[name](folds)


def _takes_test_first(function: Callable[..., Any], is_numbered: bool) -> bool:
    """Swapped parts would give a plausible wrong answer, so the parameters' names are heeded."""
    with suppress(ValueError, IndexError):  # built-in functions may have no signature
        return list(inspect.signature(function).parameters)[is_numbered].startswith("test")
    return False
