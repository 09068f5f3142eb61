"""Choosing weights by name."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import TypeAlias

from pyml_array import InputError
from pyml_array.errors import suggestion

Patterns: TypeAlias = str | tuple[str, ...]


def matching(patterns: Patterns, names: Collection[str]) -> list[str]:
    """Return the names that fit a shell pattern, whole or up to a dot. Each must fit some.

    >>> matching(("hidden", "*.bias"), ["hidden.weights", "out.weights", "out.bias"])
    ['hidden.weights', 'out.bias']
    """
    found: set[str] = set()
    for pattern in patterns if isinstance(patterns, tuple) else [patterns]:
        if not isinstance(pattern, str):
            raise InputError(f"weights are chosen by name or pattern, got {pattern!r}")
        own = {name for name in names if _fits(name, pattern)}
        if not own and pattern != "*":
            raise InputError(f"no weight's name fits {pattern!r}. {suggestion(pattern, names)}")
        found |= own
    return [name for name in names if name in found]


def _fits(name: str, pattern: str) -> bool:
    literally = f"{name}.".startswith(f"{pattern}.")  # a name may hold brackets
    return literally or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")
