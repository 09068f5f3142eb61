"""Saving for dataclasses that check their own fields."""

from typing import Any, Self

from pyml_array.errors import InputError


class Record:
    """Saves a dataclass as its fields. Its `__post_init__` checks what comes from a file."""

    def to_saved(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)


def require(consistent: bool, what: str) -> None:
    """Refuse a record whose fields don't make sense."""
    if not consistent:
        raise InputError(f"the description of {what} is inconsistent")
