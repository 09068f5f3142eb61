"""pyml's exceptions and warnings, and the wording that they share."""

import difflib
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar, cast

_Problem = TypeVar("_Problem", bound=Exception)


class InputError(ValueError):
    """An argument, table or file can't be used. The message names the place and the cause."""


class InputTypeError(InputError, TypeError):
    """A value is of a type that can't stand for a number."""


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """Training reached its iteration limit while it was still improving."""


class DataConversionWarning(UserWarning):
    """Input was read in another shape than it was given in."""


def also_sklearn(kind: type[_Problem]) -> type[_Problem]:
    """Return `kind`, joined with scikit-learn's class of that name if the program has loaded it.

    `except` clauses and warning filters written for scikit-learn then keep working, and nobody
    else pays for importing it.
    """
    theirs = sys.modules.get("sklearn.exceptions")
    if theirs is None:
        return kind
    bases: Any = kind, getattr(theirs, kind.__name__)
    return cast(type[_Problem], _joined(bases))


@cache
def _joined(bases: tuple[type, type]) -> type:
    ours = bases[0]

    def reduce(problem: Exception) -> tuple[Any, ...]:
        return _rebuild, (ours, problem.args)

    return type(ours.__name__, bases, {"__reduce__": reduce, "__module__": __name__})


def _rebuild(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    return also_sklearn(kind)(*args)


def quoted(names: Iterable[object], limit: int = 8) -> str:
    """List names for a message.

    >>> quoted("abcd", limit=2)
    "'a', 'b' and 2 more"
    """
    shown = [repr(str(name)) for name in names]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the known names nearest to a mistyped one.

    >>> suggestion("prise", ["km", "Price"])
    "Did you mean 'Price'?"
    """
    spelling = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), spelling)
    if nearest:
        return f"Did you mean {quoted(spelling[match] for match in nearest)}?"
    return f"The choices are {quoted(spelling.values(), limit=12)}."


def counted(number: int, noun: str) -> str:
    """Join a number and its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
