"""Numbering features, and finding them by their numbers."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, Self

from pyml_array import InputError, register
from pyml_array.parameters import whole

_NUMBERS = int, float, Real  # the abstract class alone takes ten times as long to test for


@register("data.Indexer")
class Indexer:
    """Encodes features as consecutive indices, and decodes them again.

    Args:
        features: Scores by feature, of which the highest comes first, or features in their order.
            Equal scores keep their order.
        size: How many to keep; by default all.
        start: The first index.

    >>> indexer = Indexer({"I": 3, "me": 2, "mine": 1}, 2)
    >>> indexer.encode("me"), indexer.encode("mine"), indexer.decode(0)
    (1, None, 'I')
    """

    def __init__(
        self,
        features: Mapping[Any, float] | Iterable[Hashable],
        size: int | None = None,
        *,
        start: int = 0,
    ) -> None:
        # A pandas column is features; one indexed by them, as from `value_counts`, is scores.
        index: Any = getattr(features, "index", None)
        is_column = hasattr(features, "iloc") and index.name is None and index.dtype.kind == "i"
        if hasattr(features, "items") and not is_column:
            scores = dict(features.items())
            for feature, score in scores.items():
                if not isinstance(score, _NUMBERS) or math.isnan(score):
                    raise InputError(f"the score of {feature!r} is {score!r}, not a number")
            features = sorted(scores, key=scores.__getitem__, reverse=True)
        self.start = whole(start, "start", 0)
        kept = None if size is None else whole(size, "size", 0)
        self.features = tuple(dict.fromkeys(features))[:kept]
        self._indices = {each: index for index, each in enumerate(self.features, self.start)}

    def encode(self, feature: Hashable, default: Any = None) -> Any:
        """Return the index of a feature, or `default` if it has none."""
        return self._indices.get(feature, default)

    def decode(self, index: int, default: Any = None) -> Any:
        """Return the feature with this index, or `default` if there is none."""
        position = whole(index, "index", -(2**62)) - self.start
        return self.features[position] if 0 <= position < len(self.features) else default

    def __len__(self) -> int:
        return len(self.features)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.features)

    def __contains__(self, feature: object) -> bool:
        return feature in self._indices

    def __repr__(self) -> str:
        return f"<Indexer: {len(self):,} features from index {self.start}>"

    def to_saved(self) -> dict[str, Any]:
        return {"features": self.features, "start": self.start}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(tuple(saved["features"]), start=saved["start"])
