"""The `pyml` command."""

import atexit
import gc
import logging
import os
import sys
import warnings

import typer

from pyml_array import InputError
from pyml_data import TableWarning
from pyml_easy.cli._describe import describe
from pyml_easy.cli._detect import detect
from pyml_easy.cli._evaluate import evaluate
from pyml_easy.cli._fit import fit
from pyml_easy.cli._forecast import forecast
from pyml_easy.cli._options import with_reading_options
from pyml_easy.cli._predict import predict
from pyml_easy.cli._terminal import tell
from pyml_easy.cli._warm import warm

__all__ = ["main"]

_BAD_INPUT, _INTERRUPTED = 2, 130
_OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    help="From a table to an evaluated, saved model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (describe, fit, evaluate, predict, forecast, detect):
    app.command()(with_reading_options(_command))
app.command()(warm)


def main(arguments: list[str] | None = None) -> None:
    """Run the command and exit. Typer ends quietly on Ctrl-C and on a closed pipe."""
    if arguments is None:  # the process is ours
        # Imports make a million objects that live to the end. Searching them for garbage, again
        # and again and once more at exit, would take half a second.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
    logging.getLogger("pyml").addFilter(_pointing_to_warm)
    previous_hook, sys.unraisablehook = sys.unraisablehook, _end_if_interrupted
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)  # the table's notes say the same
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
        try:
            app(arguments, prog_name="pyml")
        except InputError as error:
            problem = str(error)
        except OSError as error:
            problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except MemoryError as error:
            problem = f"not enough memory; use fewer rows or columns. {error}"
        finally:
            sys.unraisablehook = previous_hook
            logging.getLogger("pyml").removeFilter(_pointing_to_warm)
    tell(f"Error: {problem}")
    sys.exit(_BAD_INPUT)


def _pointing_to_warm(record: logging.LogRecord) -> bool:
    if record.getMessage().endswith("Later runs reuse it."):
        record.msg = f"{record.msg} `pyml warm` compiles everything ahead of time."
    return True


def _end_if_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C inside one of the compiler's callbacks can't be raised, and would be lost."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        os._exit(_INTERRUPTED)
    sys.__unraisablehook__(unraisable)
