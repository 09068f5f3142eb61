"""A graph as its author wrote it: its ends, its lumps and the names of its weights."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from pyml_array import InputError
from pyml_array.errors import suggestion
from pyml_bp.lumps import Add, Input, Loss, Lump, Weight
from pyml_bp.lumps._base import ancestry, shapes
from pyml_bp.plan.job import COST
from pyml_bp.plan.operations import BATCH

OUTPUT = "output"
Ends: TypeAlias = Lump | Sequence[Lump] | Mapping[str, Lump]


def map_lumps(value: Any, change: Callable[[Lump], Any]) -> Any:
    """Return arguments, or anything else of tuples, lists and dicts, with each lump changed."""
    if isinstance(value, list | tuple):
        return tuple(map_lumps(each, change) for each in value)
    if isinstance(value, Mapping):
        return {key: map_lumps(each, change) for key, each in value.items()}
    return change(value) if isinstance(value, Lump) else value


def sources(lump: Lump) -> list[Lump]:
    """Return the lumps among a lump's arguments, and not those that it is made of inside."""
    found: list[Lump] = []
    map_lumps(lump.arguments(), found.append)
    return found


class Structure:
    """The checked graph.

    Attributes:
        outputs: The lumps to predict, by name.
        losses: The lumps to minimise, by name.
        loss: Their sum, if there are any.
        lumps: All that the author wrote, inputs first.
        computed: The simpler lumps that those consist of, likewise.
    """

    def __init__(self, output: Ends, loss: Ends | None) -> None:
        self.outputs, self.losses = (
            _named(output, OUTPUT),
            {} if loss is None else _named(loss, "loss"),
        )
        for name in self.outputs.keys() & self.losses.keys():
            if self.outputs[name] is not self.losses[name]:
                raise InputError(f"an output and a loss are both named {name!r}")
        terms = list(self.losses.values())
        for lump in ancestry([*self.outputs.values(), *terms]):
            self._check(lump)
        self.loss = self._total(terms) if terms else None
        roots = [*self.outputs.values(), *([self.loss] if self.loss else [])]
        for root in roots:
            require_instances(root)
        self.lumps, self.computed = (
            ancestry([*self.outputs.values(), *terms], sources),
            ancestry(roots),
        )
        inputs = [lump for lump in self.computed if isinstance(lump, Input)]
        self.inputs = {lump.name: lump for lump in inputs}
        if len(self.inputs) < len(inputs):
            name = Counter(lump.name for lump in inputs).most_common(1)[0][0]
            raise InputError(f"two Input lumps are named {name!r}")
        self.weights = self._named_weights()

    @property
    def terms(self) -> dict[int, Lump | None]:
        """The part of the loss that is a mean over each kind of rows."""
        return {BATCH: self.loss}

    def _total(self, terms: list[Lump]) -> Lump:
        return Add(*map(Loss, terms)) if len(terms) > 1 else terms[0]

    def _check(self, lump: Lump) -> None:
        if lump.shape[0] < BATCH:
            raise InputError(f"{lump!r} has a row for each step of a sequence, so it needs an RNN")

    def find(self, name: str) -> Lump:
        """Return the output, loss, weight or other lump of this name."""
        known: dict[str, Lump] = {**self.weights, **self.losses, **self.outputs}
        found = [known[name]] if name in known else [x for x in self.lumps if x.name == name]
        if len(found) > 1:
            raise InputError(f"{len(found)} lumps are named {name!r}")
        if not found:
            names = [*known, *(x.name for x in self.lumps if x.name and not isinstance(x, Weight))]
            raise InputError(f"the network has no lump named {name!r}. {suggestion(name, names)}")
        return found[0]

    def _named_weights(self) -> dict[str, Weight]:
        """Name unnamed weights after their lump's kind, and tell namesakes apart by a number."""
        prefixes: dict[Lump, str] = {}
        counts: Counter[str] = Counter()
        for lump in self.lumps:
            own = [x for x in sources(lump) if (x.name or "").startswith(".") and x not in prefixes]
            if own:
                counts[kind := type(lump).__name__.lower()] += 1
                prefixes |= dict.fromkeys(own, f"{kind}{counts[kind]}")
        weights = [x for x in dict.fromkeys([*self.lumps, *self.computed]) if isinstance(x, Weight)]
        names: dict[Weight, str] = {}
        taken: set[str] = set()
        unnamed = (f"weight{number}" for number in itertools.count(1))
        for weight in sorted(
            weights, key=lambda each: each.values is None
        ):  # old ones choose first
            name = prefixes.get(weight, "") + weight.name if weight.name else next(unnamed)
            names[weight] = next(each for each in _variants(name) if each not in taken)
            taken.add(names[weight])
        return {names[weight]: weight for weight in weights}


def require_instances(root: Lump) -> None:
    """Raise unless a lump has a row for each instance of some input."""
    if root.shape[0] > 0 or not any(isinstance(each, Input) for each in ancestry([root])):
        raise InputError(f"{root!r} depends on no Input, so it is no output or loss")


def _variants(name: str) -> Iterator[str]:
    yield name
    head, dot, tail = name.partition(".")
    yield from (f"{head}_{number}{dot}{tail}" for number in itertools.count(2))


def _named(given: Ends, role: str) -> dict[str, Lump]:
    if isinstance(given, list | tuple):
        given = {f"{role}{number}": lump for number, lump in enumerate(given, 1)}
    named: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {role: given}
    shapes(*named.values())
    if not named or COST in named or not all(isinstance(name, str) for name in named):
        raise InputError(
            f"the {role} must be a lump, or a list or dict of some, none named {COST!r}"
        )
    return named
