"""The sentences that tell the user what was found, and the wording that they share."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pyml_array.errors import quoted

_MOST_PER_TOPIC = 3
_FLAGS = {"text": "--categorical"}

NO_HEADER = "--no-header (header=False in Python)"


class Note(NamedTuple):
    """One remark. A doubtful one could be a misread, and is issued as a warning too."""

    text: str
    doubtful: bool = False
    topic: str = ""
    column: str = ""


def option(name: str) -> str:
    """Name an option for users of the command and of the library alike.

    >>> option("skip_rows")
    '--skip-rows (skip_rows= in Python)'
    """
    return f"{_FLAGS.get(name, '--' + name.replace('_', '-'))} ({name}= in Python)"


def shown(value: str, limit: int = 60) -> str:
    """Quote a cell, cut to a length that suits a message."""
    return repr(value if len(value) <= limit else value[:limit] + "...")


def shown_row(cells: Iterable[str]) -> str:
    return shown(", ".join(cell for cell in cells if cell))


def condensed(notes: list[Note]) -> list[Note]:
    """Keep the first few notes on each topic, so that a wide table doesn't print hundreds."""
    seen: Counter[str] = Counter()
    kept = []
    for note in notes:
        seen[note.topic] += 1
        if not note.topic or seen[note.topic] < _MOST_PER_TOPIC:
            kept.append(note)
        elif seen[note.topic] == _MOST_PER_TOPIC:
            alike = [other for other in notes if other.topic == note.topic][_MOST_PER_TOPIC - 1 :]
            others = quoted(other.column for other in alike[1:])
            text = note.text + (f" Likewise {others}." if others else "")
            kept.append(note._replace(text=text, doubtful=any(other.doubtful for other in alike)))
    return kept
