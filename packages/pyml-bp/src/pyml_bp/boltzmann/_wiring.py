"""Which chunks a machine has, and the clouds between them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from pyml_array import InputError, register
from pyml_array.errors import suggestion
from pyml_array.parameters import real, whole
from pyml_array.schema import Record
from pyml_bp.boltzmann.chunks import Chunk, Conditioning, Constant, Normalized, Sigmoid, Temporal
from pyml_bp.lumps import Weight
from pyml_bp.lumps._base import MAX_NUMBERED

Layer: TypeAlias = int | Chunk | Sequence[Chunk]
IMPORTANCE, START = "importance", "start"  # what data may hold besides chunks
ONE = Constant("bias")
_RESERVED = IMPORTANCE, START, "cost", ONE.name


@register("bp.Cloud")
@dataclass(frozen=True)
class Cloud(Record):
    """The weights between the chunks of these names, with a row for each unit of the first.

    They are named "FIRST-SECOND". A `Constant` always counts as the first end.

    Args:
        rank: Factor them into two matrices, "FIRST-SECOND.a" @ "FIRST-SECOND.b".
        forward: Multiplies what the second chunk gets.
        backward: Multiplies what the first gets.
    """

    first: str
    second: str
    _: KW_ONLY
    rank: int | None = None
    forward: float = 1.0
    backward: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.first, str) or not isinstance(self.second, str):
            raise InputError(f"a cloud takes the names of two chunks, got {self!r}")
        if self.rank is not None:
            whole(self.rank, "rank", 1, MAX_NUMBERED)
            if self.first == self.second:
                raise InputError(f"a cloud from {self.first!r} to itself can't be factored")
        for name in ("forward", "backward"):
            real(getattr(self, name), name, -math.inf, ends="()")


@dataclass(frozen=True)
class Link:
    """A cloud in a machine. The product of its `weights` leads from `first` to `second`."""

    name: str
    first: Chunk
    second: Chunk
    weights: tuple[Weight, ...]
    forward: float = 1.0
    backward: float = 1.0

    @property
    def ends(self) -> tuple[Chunk, Chunk]:
        return self.first, self.second

    def arrivals(self, chunk: Chunk) -> Iterator["Arrival"]:
        """Yield the ways in which it feeds a chunk: two, if both ends are that."""
        if self.second == chunk:
            yield Arrival(self, self.first, False, self.forward)
        if self.first == chunk:
            yield Arrival(self, self.second, True, self.backward)

    def doubled_into(self, chunks: Sequence[Chunk]) -> "Link":
        forward, backward = (2 if end in chunks else 1 for end in (self.second, self.first))
        return replace(self, forward=self.forward * forward, backward=self.backward * backward)


@dataclass(frozen=True)
class Arrival:
    """A link as one of its ends sees it."""

    link: Link
    source: Chunk
    is_backward: bool
    multiplier: float

    @property
    def weights(self) -> tuple[Weight, ...]:
        """In the order in which values pass through them."""
        return self.link.weights[:: -1 if self.is_backward else 1]


@dataclass(frozen=True)
class Settling:
    """When the mean field stops: see `BoltzmannMachine`."""

    tolerance: float = 1e-7
    n_sweeps: int = 100
    n_damped: int = 100

    def __post_init__(self) -> None:
        real(self.tolerance, "tolerance", 0)
        whole(self.n_sweeps, "n_sweeps", 1, 1000)
        whole(self.n_damped, "n_damped", 0, 1000)


@dataclass(frozen=True)
class Wiring:
    """A machine's graph.

    Attributes:
        given: The conditioning chunks but the constants. They are neither visible nor hidden.
        opening: The wirings whose hidden means, each in turn, start the mean field.
    """

    visible: tuple[Chunk, ...]
    hidden: tuple[Chunk, ...]
    given: tuple[Chunk, ...]
    links: tuple[Link, ...]
    settling: Settling = field(default_factory=Settling)
    opening: tuple["Wiring", ...] = ()

    def __post_init__(self) -> None:
        if not self.visible or not self.hidden:
            raise InputError("a machine needs a visible and a hidden chunk, joined by a cloud")
        for chunk in self.given:
            sources = [(each.size, each.name) for each in self.hidden]
            if isinstance(chunk, Temporal) and (chunk.size, chunk.source) not in sources:
                raise InputError(f"the source of {chunk!r} must be a hidden chunk of that size")

    @classmethod
    def of(cls, chunks: Sequence[Chunk], hidden: Sequence[Chunk], links: Sequence[Link]) -> Any:
        """Return the wiring of those of the `chunks` that have links."""
        linked = [each for each in chunks if any(each in link.ends for link in links)]
        free = [each for each in linked if not isinstance(each, Conditioning)]
        return cls(
            tuple(each for each in free if each not in hidden),
            tuple(each for each in free if each in hidden),
            tuple(each for each in linked if each not in free and not isinstance(each, Constant)),
            tuple(links),
        )

    @cached_property
    def free(self) -> tuple[Chunk, ...]:
        return self.visible + self.hidden

    @cached_property
    def chunks(self) -> dict[str, Chunk]:
        return {each.name: each for each in self.free + self.given}

    @property
    def weights(self) -> list[Weight]:
        return [weight for link in self.links for weight in link.weights]

    def arrivals(self, chunk: Chunk) -> list[Arrival]:
        return [each for link in self.links for each in link.arrivals(chunk)]

    def linked(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """Return those of the chunks that are fed by any of them."""
        return [x for x in chunks if any(each.source in chunks for each in self.arrivals(x))]


def as_layer(layer: Layer, name: str) -> tuple[Chunk, ...]:
    """Return a layer's chunks. A number stands for so many sigmoid units of this name."""
    if isinstance(layer, int | np.integer):
        return (Sigmoid(layer, name),)
    chunks = tuple(layer) if isinstance(layer, list | tuple) else (layer,)
    if not chunks or not all(isinstance(x, Chunk) and type(x) is not Chunk for x in chunks):
        raise InputError(f"{name} must be a number of units, a chunk or a list of them: {layer!r}")
    return chunks


def cloud_links(
    chunks: Sequence[Chunk], pairs: Iterable[tuple[Chunk, Chunk]], clouds: Any, without: Any
) -> list[Link]:
    """Return a full cloud for each of the `pairs`, changed by `clouds` and `without`."""
    named = _by_name(chunks)

    def ends(*names: str) -> frozenset[Chunk]:
        for name in names:
            if name not in named:
                raise InputError(f"there is no chunk {name!r}. {suggestion(name, named)}")
        return frozenset(named[name] for name in names)

    def is_useless(pair: Iterable[Chunk]) -> bool:
        return all(isinstance(each, Conditioning) for each in pair)

    chosen = {frozenset(p): Cloud(p[0].name, p[1].name) for p in pairs if not is_useless(p)}
    for pair in without:
        is_pair = isinstance(pair, list | tuple) and len(pair) == 2
        if not is_pair or chosen.pop(ends(*pair), None) is None:
            raise InputError(f"without must list the two ends of default clouds, got {pair!r}")
    replaced = set()
    for cloud in [clouds] if isinstance(clouds, Cloud) else clouds:
        if not isinstance(cloud, Cloud):
            raise InputError(f"each of clouds must be a Cloud, got {cloud!r}")
        if is_useless(key := ends(cloud.first, cloud.second)) or key in replaced:
            raise InputError(f"{cloud!r} is given twice, or joins two conditioning chunks")
        chosen[key] = cloud
        replaced.add(key)
    links = [_link(cloud, named[cloud.first], named[cloud.second]) for cloud in chosen.values()]
    for chunk in chunks:
        if not any(chunk in link.ends for link in links):
            raise InputError(f"{chunk!r} has no cloud")
    if len({link.name for link in links}) < len(links):
        raise InputError("two clouds have the same name, so take the dashes out of the chunks'")
    return links


def bias_links(chunks: Iterable[Chunk], links: Sequence[Link], role: str = "bias") -> list[Link]:
    """Return a bias for each of the chunks that can use one, and has none among `links`."""
    biased = {link.second for link in links if isinstance(link.first, Constant)}
    return [
        _link(Cloud(ONE.name, chunk.name), ONE, chunk, f"{chunk.name}.{role}")
        for chunk in chunks
        if chunk not in biased and not isinstance(chunk, Conditioning)
    ]


def _by_name(chunks: Sequence[Chunk]) -> dict[str, Chunk]:
    for name, count in Counter(each.name for each in chunks).items():
        if count > 1 or name in _RESERVED:
            raise InputError(f"the name {name!r} is taken, so give that chunk another")
    return {each.name: each for each in chunks}


def _link(cloud: Cloud, first: Chunk, second: Chunk, name: str | None = None) -> Link:
    multipliers = cloud.forward, cloud.backward
    if isinstance(second, Constant):
        first, second, multipliers = second, first, multipliers[::-1]
    if isinstance(first, Constant) and cloud.rank is not None:
        raise InputError(f"{cloud!r} is a bias, which can't be factored")

    # At a sum of zero, the mean of a normalized chunk has a pole.
    is_positive = isinstance(first, Normalized) or isinstance(second, Normalized)

    def small(rng: np.random.Generator, shape: tuple[int, int]) -> Any:
        values = 0.01 * rng.standard_normal(shape, np.float32)
        if first == second:
            np.fill_diagonal(values, 0)
        return np.abs(values) if is_positive else values

    name, is_plain = name or f"{first.name}-{second.name}", cloud.rank is None
    sizes = [first.size, *([] if cloud.rank is None else [cloud.rank]), second.size]
    names = [name] if is_plain else [f"{name}.a", f"{name}.b"]
    starts: list[Any] = [small] * len(names)
    if isinstance(first, Conditioning) or isinstance(second, Conditioning):
        starts[-1] = 0.0  # were both factors zero, neither would ever get a gradient
    if isinstance(first, Constant) and is_positive:
        starts[-1] = 1.0
    weights = (
        Weight(*shape, initial=start, penalised=not isinstance(first, Constant), name=own)
        for shape, start, own in zip(itertools.pairwise(sizes), starts, names, strict=True)
    )
    return Link(name, first, second, tuple(weights), *multipliers)
