"""A graph as a flat list, from which it can be made again."""

from collections.abc import Callable, Mapping
from typing import Any

from pyml_array import InputError
from pyml_array.parameters import whole
from pyml_bp._graph.structure import Structure, map_lumps
from pyml_bp.lumps import Input, Lump, Weight

_REFERENCE = "lump"


def describe(structure: Structure, ends: Any, kind_of: Callable[[Any], Any]) -> dict[str, Any]:
    """Return each lump's kind and arguments, and `ends`, with lumps replaced by their numbers."""
    _require_no_hidden_weights(structure)
    numbers = {lump: {_REFERENCE: number} for number, lump in enumerate(structure.lumps)}
    lumps = [(kind_of(type(x)), map_lumps(x.arguments(), numbers.get)) for x in structure.lumps]
    lags = [(lump, lump.later) for lump in structure.lumps if lump.later is not None]
    return {"lumps": lumps, **map_lumps({"lags": lags, "ends": ends}, numbers.get)}


def rebuild(description: Mapping[str, Any], class_of: Callable[[Any], Any]) -> Any:
    """Undo `describe`, through the constructors and so through their checks. Return the ends."""
    lumps: list[Lump] = []

    def resolved(value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get(_REFERENCE), int):
            return lumps[whole(value[_REFERENCE], "a lump's number", 0, len(lumps) - 1)]
        if isinstance(value, dict):
            return {key: resolved(each) for key, each in value.items()}
        return tuple(map(resolved, value)) if isinstance(value, tuple) else value

    for kind, arguments in description["lumps"]:
        if not issubclass(lump_class := class_of(kind), Lump):
            raise InputError(f"a network holds only lumps, not a {lump_class.__name__}")
        lumps.append(lump_class.of(resolved(arguments)))
    for lag, followed in resolved(description["lags"]):
        lag.follows(followed)
    return resolved(description["ends"])


def applied(
    structure: Structure, needed: list[Lump], feeds: Mapping[str, Lump]
) -> dict[Lump, Lump]:
    """Return twins of the `needed` lumps, with the same weights, that start from `feeds`."""
    _require_no_hidden_weights(structure)
    twins: dict[Lump, Lump] = {}
    for lump in needed:
        if isinstance(lump, Input):
            twins[lump] = feeds[lump.name]
        elif isinstance(lump, Weight):
            twins[lump] = lump
        else:
            twins[lump] = lump.of(map_lumps(lump.arguments(), twins.get))
    for lump in needed:
        if lump.later is not None:
            twins[lump].follows(twins[lump.later])
    return twins


def _require_no_hidden_weights(structure: Structure) -> None:
    known = set(structure.lumps)
    for name, weight in structure.weights.items():
        if weight not in known:
            raise InputError(f"the lump that made the weight {name!r} must list it in arguments()")
