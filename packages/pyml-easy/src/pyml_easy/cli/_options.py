"""The arguments and options that several commands share."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from pyml_data.pipes import rereading


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def columns_option(help: str) -> Any:
    return option(metavar="COLUMNS", help=f"{help} Separate names by commas, or repeat it.")


TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A CSV, TSV, .gz, Excel or Parquet file.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `pyml fit -o`.")]
AsJson = Annotated[bool, option("--json", help="Print one JSON object in place of the text.")]
Report = Annotated[Path | None, option(metavar="HTML", help="Write a report, as one web page.")]
Categorical = Annotated[
    list[str] | None, columns_option("Columns to read as labels, even if they hold numbers.")
]


@dataclass(frozen=True)
class Reading:
    """How a file was saved, for the cases in which `read_table` can't tell."""

    sep: Annotated[str | None, option(metavar="CHAR", help="The separator between cells.")] = None
    encoding: Annotated[str | None, option(metavar="NAME", help="Such as cp1250.")] = None
    decimal: Annotated[str | None, option(metavar="CHAR", help="The decimal mark.")] = None
    date_format: Annotated[str | None, option(metavar="FORMAT", help="Such as %d/%m/%Y.")] = None
    no_header: Annotated[bool, option("--no-header", help="The first row is data.")] = False
    skip_rows: Annotated[int | None, option(metavar="N", help="Lines above the header.")] = None
    sheet: Annotated[str | None, option(metavar="NAME", help="The sheet of a workbook.")] = None
    missing: Annotated[
        list[str] | None, option(metavar="TEXT", help="A mark for a missing value. Repeatable.")
    ] = None


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of `Reading` as options, in place of the command's `reading` parameter."""
    shared = inspect.signature(Reading).parameters
    own = inspect.signature(command).parameters

    @wraps(command)
    def run(**values: Any) -> None:
        reading = Reading(**{name: values.pop(name) for name in shared})
        with rereading():
            command(reading=reading, **values)

    parameters = [value for name, value in {**own, **shared}.items() if name != "reading"]
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return run


def listed_names(values: list[str] | None) -> list[str]:
    r"""Split lists of column names at their commas. A name's own comma takes a backslash.

    >>> listed_names(["km,age", r"size\, m2"])
    ['km', 'age', 'size, m2']
    """
    parts = (part for value in values or () for part in re.split(r"(?<!\\),", value))
    return [part.replace(r"\,", ",") for part in parts if part.strip()]
