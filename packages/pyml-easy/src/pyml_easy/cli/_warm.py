"""`pyml warm`."""

import time
from typing import Annotated

import typer

import pyml_array
from pyml_easy.cli._terminal import tell


def warm(
    packages: Annotated[
        list[str] | None,
        typer.Argument(help="Such as trees or ts. By default all that are installed."),
    ] = None,
) -> None:
    """Compile pyml for this processor now, so that no first use has to."""
    tell("Compiling. For all packages, that takes a few minutes the first time.")
    start = time.monotonic()
    pyml_array.warm(*packages or ())
    tell(f"Ready after {time.monotonic() - start:.0f} s.")
