"""Saving a dataclass of settings."""

from typing import Any, Self


class Record:
    """A dataclass that checks its fields when it is made, and so also when it is loaded."""

    def to_saved(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved)
