"""The commands' input files, and checks on where their output may go."""

import os
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyml_array import InputError, load
from pyml_array.checks import match_columns
from pyml_array.errors import counted
from pyml_data import read_table, table_report
from pyml_easy._building.multi_model import MultiModel
from pyml_easy._building.table_model import TableModel
from pyml_easy._sequences.model import SequenceModel
from pyml_easy.cli._options import Reading

if TYPE_CHECKING:
    import pandas as pd

Formats = dict[str, dict[str, Any]]


def read(path: Path, reading: Reading, **choices: Any) -> "pd.DataFrame":
    """Read a table. `choices` are further arguments of `read_table`."""
    options: dict[str, Any] = vars(reading) | {"missing": reading.missing or ()}
    options["header"] = not options.pop("no_header")
    return read_table(path, **options, **choices)


def read_for(
    model: TableModel | MultiModel,
    path: Path,
    reading: Reading,
    kinds: dict[str, str],
    keep: Sequence[str] = (),
    *,
    every_row: bool = False,
) -> "pd.DataFrame":
    """Read the columns in `kinds` as the model's training file was, and `keep` as written."""
    formats: Formats = {}
    for name, kind in kinds.items():
        if name in model.formats:
            formats[name] = model.formats[name]
        elif kind in ("category", "text"):
            formats[name] = {"type": "text"}
    for name in keep:
        if not _is_among(name, list({**kinds, **formats})):
            formats[name] = {"type": "text"}
    names = list({**kinds, **formats})  # nothing in the other columns can be a mistake
    frame = read(path, reading, formats=formats, columns=names, every_row=every_row)
    present = list(frame.columns)
    if len(present) < len(names):
        with suppress(InputError):  # the other names only serve to suggest the nearest
            present = list(read(path, reading, formats=formats).columns)
    try:
        match_columns(names, present)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return frame


def summary(path: Path, frame: "pd.DataFrame") -> str:
    """Say how many rows were read, each column's type, and what the reader noticed."""
    report = table_report(frame)
    types = ", ".join(f"{name} ({format['type']})" for name, format in report.formats.items())
    columns = textwrap.fill(f"Columns: {types}", 100, subsequent_indent="  ")
    return "\n".join([f"Read {counted(report.rows, 'row')} from {path}.", columns, *report.notes])


def load_model(path: Path) -> TableModel | MultiModel | SequenceModel:
    model = load(path)
    if not isinstance(model, TableModel | MultiModel | SequenceModel):
        raise InputError(
            f"{path} holds a {type(model).__name__}, which knows nothing of columns. "
            "The command takes models from `pyml fit` or `pyml.build`"
        )
    return model


def check_outputs(outputs: Sequence[Path | None], *inputs: Path | None) -> None:
    """Check each output, and refuse two that would overwrite each other."""
    files = [path.resolve() for path in outputs if path and (path.is_file() or not path.exists())]
    for output in outputs:
        check_output(output, *inputs)
        if output is not None and files.count(output.resolve()) > 1:
            raise InputError(f"can't write {output}: two of the outputs have that name")


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a place that can't be written or that holds an input."""
    if output is None:
        return
    folder = output.resolve().parent
    if output.is_dir():
        problem = "it is a folder"
    elif output.is_file() and any(
        path and path.exists() and path.samefile(output) for path in inputs
    ):
        problem = "that would overwrite an input file"
    elif output.exists() and not os.access(output, os.W_OK):
        problem = "it is read-only"
    elif output.exists() and not output.is_file():
        return  # a pipe or a device is written in place
    elif not folder.is_dir():
        problem = f"there is no folder {output.parent}"
    elif not os.access(folder, os.W_OK | os.X_OK):
        problem = "its folder is read-only"
    else:
        return
    raise InputError(f"can't write {output}: {problem}")


def _is_among(name: str, names: list[str]) -> bool:
    try:
        match_columns([name], names)
    except InputError:
        return False
    return True
