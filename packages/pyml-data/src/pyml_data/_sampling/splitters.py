"""Ways to cut rows into folds. Each works as `cv=` here and in scikit-learn."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.folds import Split, k_folds
from pyml_array.parameters import generator, whole
from pyml_data._sampling.dataset import Dataset, Indices, first_seen_codes, stable_order
from pyml_data._sampling.partitions import ordered, part_numbers, shuffler


@dataclass
class _Splitter:
    n_splits: int = 5

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Return each fold's training and test indices, ascending."""
        rows, folds = Dataset(X, "X"), self.get_n_splits()
        if folds > rows.size:
            raise InputError(f"can't make {folds:,} folds from {rows.size:,} rows")
        return iter(self._splits(rows, folds, y, groups))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return whole(self.n_splits, "the number of folds", 2)

    def to_saved(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)

    def _splits(self, rows: Dataset, folds: int, y: Any, groups: Any) -> Iterable[Split]:
        raise NotImplementedError


@dataclass
class _Partition(_Splitter):
    _: KW_ONLY
    shuffle: bool = False
    random_state: Any = None

    def _splits(self, rows: Dataset, folds: int, y: Any, groups: Any) -> Iterable[Split]:
        if groups is not None:
            raise InputError(f"{type(self).__name__} would split the groups. Use GroupedFolds")
        order = ordered(np.arange(rows.size), shuffler(self.shuffle, self.random_state))
        fold = self._assign(rows, order, folds, y)
        fold = fold.astype(np.min_scalar_type(folds))
        return ((np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds))

    def _assign(self, rows: Dataset, order: Indices, folds: int, y: Any) -> Indices:
        """Return the fold that tests each row, given the order in which to deal them out."""
        raise NotImplementedError


@register("data.ModuloFolds")
class ModuloFolds(_Partition):
    """Row `i` is tested in fold `i % n_splits`. `shuffle=True` first mixes the rows."""

    def _assign(self, rows: Dataset, order: Indices, folds: int, y: Any) -> Indices:
        return np.argsort(order) % folds


@register("data.ContiguousFolds")
class ContiguousFolds(_Partition):
    """Each fold tests one stretch of rows, as scikit-learn's `KFold` does."""

    def _assign(self, rows: Dataset, order: Indices, folds: int, y: Any) -> Indices:
        return _stretches(order, np.array([rows.size]), folds)


@register("data.StratifiedFolds")
@dataclass
class StratifiedFolds(_Partition):
    """Each fold tests a stretch of each class in `y`, as scikit-learn's `StratifiedKFold` does.

    Args:
        weight: Even out the folds' weights in each class, and not their numbers of rows.
    """

    _: KW_ONLY
    weight: Any = None

    def _assign(self, rows: Dataset, order: Indices, folds: int, y: Any) -> Indices:
        if y is None:
            raise InputError("stratified folds need each row's class, as y or key")
        codes = first_seen_codes(rows.values(y, "y"), "y")
        if len(sizes := np.bincount(codes)) == rows.size:
            raise InputError("can't stratify: each row has a class of its own")
        by_class = order[stable_order(codes[order], len(sizes))]
        if self.weight is None:
            return _stretches(by_class, sizes, folds)
        strata = np.split(by_class, np.cumsum(sizes)[:-1])
        fold = part_numbers(np.ones(folds), strata, rows.weights(self.weight))
        if not np.bincount(fold, minlength=folds).all():
            raise InputError(f"the weights leave one of the {folds} folds empty. Use fewer")
        return fold


@register("data.GroupedFolds")
@dataclass
class GroupedFolds(_Splitter):
    """No value of `groups` has rows on both sides of a fold.

    Args:
        stratified: Also spread the classes of `y`. A group that a class needs in training is
            then never tested.
        random_state: The seed that deals out groups of like size.
    """

    _: KW_ONLY
    stratified: bool = False
    random_state: Any = 0

    def _splits(self, rows: Dataset, folds: int, y: Any, groups: Any) -> Iterable[Split]:
        if groups is None or (self.stratified and y is None):
            raise InputError(f"GroupedFolds needs {'groups' if groups is None else 'y'}")
        strata = first_seen_codes(rows.values(y, "y"), "y") if self.stratified else None
        group = first_seen_codes(rows.values(groups, "groups"), "groups")
        return k_folds(rows.size, folds, generator(self.random_state), strata=strata, groups=group)


@register("data.ForwardFolds")
@dataclass
class ForwardFolds(_Splitter):
    """Cuts the rows into `n_splits + 1` periods, and tests each after training on the earlier ones.

    With `groups`, a group that began during training is not tested.

    Args:
        gap: How many of the latest training rows to leave out, such as the length of a window.
        times: Each row's time, or a column's name. Equal times are never split up. By default
            the rows are in the order of time.
    """

    _: KW_ONLY
    gap: int = 0
    times: Any = None

    def _splits(self, rows: Dataset, folds: int, y: Any, groups: Any) -> Iterable[Split]:
        gap = whole(self.gap, "gap", 0)
        times = np.arange(rows.size)
        if self.times is not None:
            times = np.asarray(rows.values(self.times, "times"))
            if isinstance(times[0], str):
                raise InputError(f"times must be numbers or dates, not text like {times[0]!r}")
        if groups is not None:
            groups = first_seen_codes(rows.values(groups, "groups"), "groups")
        for train, test in k_folds(rows.size, folds, generator(0), groups=groups, times=times):
            kept = train
            if gap:
                own = times[train]
                kept = train[own < np.sort(own)[-min(gap, len(train))]]
            if not len(kept):
                raise InputError(f"gap={gap} leaves none of a fold's {len(train)} training rows")
            yield kept, test


def _stretches(order: Indices, sizes: Indices, folds: int) -> Indices:
    """Deal out rows that come in classes of these `sizes`, and keep each fold's together."""
    narrow = np.promote_types(np.int32, np.min_scalar_type(-len(sizes) * folds))
    dealt = np.tile(np.arange(folds, dtype=narrow), len(order) // folds + 1)[: len(order)]
    apart = np.repeat(np.arange(len(sizes), dtype=narrow) * folds, sizes)
    fold = np.empty_like(dealt)
    fold[order] = np.sort(dealt + apart) - apart
    return fold
