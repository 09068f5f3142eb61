"""The base of all statistics that are added up batch by batch, and how they are printed."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from pyml_array.errors import InputError


class Counter:
    """What pyml's counters share. For a `Monitor`, any object with `add` and `reset` will do.

    Attributes:
        attributes: Labels by name. "type" comes last, and says what is counted.
        count: The total weight of what was added.
    """

    kind: ClassVar[str]
    count: float

    def __init__(self, **attributes: object) -> None:
        self.attributes = attributes | {"type": attributes.pop("type", self.kind)}
        self.reset()

    @property
    def value(self) -> Any:
        raise NotImplementedError

    def reset(self) -> None:
        """Forget all that was added."""
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        """Add all that `other` has counted, and return this counter."""
        if type(other) is not type(self):
            raise InputError(f"can't merge a {type(other).__name__} into a {type(self).__name__}")
        self._absorb(other)
        return self

    def _absorb(self, other: Self) -> None:
        raise NotImplementedError

    def _summary(self) -> str:
        return f"{self.value:.4e} ({self.count:,.10g})"

    def __repr__(self) -> str:
        return table([self])


def table(counters: Iterable[object]) -> str:
    """Return a line for each counter, with equally named attributes under each other."""
    counters = list(counters)
    widths: dict[str, int] = {}
    for counter in counters:
        for name, label in counter.attributes.items() if isinstance(counter, Counter) else ():
            widths[name] = max(widths.get(name, 0), len(str(label)))

    def line(counter: Counter) -> str:
        names = sorted(widths, key=lambda name: name == "type")
        labels = (str(counter.attributes.get(name, "")).ljust(widths[name]) for name in names)
        return f"{' '.join(labels)}: {counter._summary()}"

    return "\n".join(line(each) if isinstance(each, Counter) else str(each) for each in counters)
