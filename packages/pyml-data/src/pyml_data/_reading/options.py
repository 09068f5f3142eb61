"""The arguments of `read_table`, checked once."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from numbers import Integral
from typing import Any, Self

from pyml_array import InputError
from pyml_array.checks import folded
from pyml_data._reading.notes import option
from pyml_data._reading.spelling import tidied

Format = dict[str, Any]

_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}


def _is_date_format(value: object) -> bool:
    if not isinstance(value, str) or "%" not in value:
        return False
    try:
        datetime.strptime(datetime(2024, 1, 31, tzinfo=UTC).strftime(value), value)
    except (ValueError, re.error):
        return False
    return True


_FORMAT_FIELDS: dict[str, dict[str, Callable[[Any], bool]]] = {
    "number": {
        "decimal": lambda value: value in (".", ","),
        "thousands": lambda value: value in (".", ","),
        "unit": lambda value: isinstance(value, str) and 0 < len(value) < 100,
    },
    "date": {"format": _is_date_format, "utc": lambda value: isinstance(value, bool)},
    "text": {"boolean": lambda value: isinstance(value, bool)},
}


@dataclass(frozen=True)
class Options:
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header: bool = True
    skip_rows: int | None = None
    sheet: str | int | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    formats: Mapping[str, Format] = field(default_factory=dict)
    columns: Sequence[str] | None = None
    every_row: bool = False

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Take the arguments in all the forms that `read_table` accepts."""
        tidiers: dict[str, Callable[[Any], Any]] = {
            "sep": separator,
            "missing": listed,
            "text": listed,
            "formats": checked_formats,
            "columns": lambda names: None if names is None else listed(names),
        }
        return cls(**given | {key: tidy(given.get(key)) for key, tidy in tidiers.items()})

    def __post_init__(self) -> None:
        _require(
            self.sep is None or (isinstance(self.sep, str) and re.fullmatch(r'[^"\r\n]', self.sep)),
            option("sep"),
            "one character other than a quote or line end",
            self.sep,
        )
        _require(
            self.encoding is None or isinstance(self.encoding, str),
            option("encoding"),
            "a name such as 'cp1250'",
            self.encoding,
        )
        _require(self.decimal in (None, ".", ","), option("decimal"), "'.' or ','", self.decimal)
        _require(
            self.date_format is None or _is_date_format(self.date_format),
            option("date_format"),
            "a strptime format such as '%d/%m/%Y'",
            self.date_format,
        )
        # pandas' header=0 means the opposite of False, so only a real bool is safe.
        _require(isinstance(self.header, bool), "header", "True or False", self.header)
        _require(
            self.skip_rows is None
            or (isinstance(self.skip_rows, Integral) and 0 <= self.skip_rows < 2**31),
            option("skip_rows"),
            "a number of rows, from 0",
            self.skip_rows,
        )

    @property
    def expected_names(self) -> set[str]:
        """The names, folded, that the caller expects to find in the header."""
        return {folded(name) for name in (*self.formats, *(self.columns or ()))}


def _require(holds: object, name: str, wanted: str, value: object) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r:.80}.")


def separator(sep: str | None) -> str | None:
    """Accept the spellings that can be typed in a shell."""
    return _SEPARATOR_NAMES.get(str(sep), sep)


def listed(values: object) -> list[str]:
    """Return strings; one string stands for itself and not for its letters."""
    if values is None:
        return []
    many = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [tidied(str(value)) for value in many]


def checked_formats(formats: object) -> dict[str, Format]:
    """Return `formats` as plain dictionaries. They come from a model file, so trust nothing."""
    if formats is None:
        return {}
    if not isinstance(formats, Mapping):
        raise InputError(f"formats must map column names to formats, not be {formats!r:.80}.")
    return {str(name): _checked_format(f"formats[{name!r}]", formats[name]) for name in formats}


def _checked_format(name: str, entry: Any) -> Format:
    _require(
        isinstance(entry, Mapping) and entry.get("type") in list(_FORMAT_FIELDS),
        name,
        "a dictionary whose 'type' is 'number', 'text' or 'date'",
        entry,
    )
    fields = _FORMAT_FIELDS[entry["type"]] | {"type": bool, "missing": _is_list_of_text}
    for key, value in entry.items():
        if key not in fields or not fields[key](value):
            raise InputError(f"{name} is not a valid format: it has {key!r}: {value!r:.80}.")
    return dict(entry)


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(mark, str) for mark in value)
