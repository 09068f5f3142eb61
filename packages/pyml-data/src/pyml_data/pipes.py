"""Reading a pipe more than once, as one can a file. For sibling packages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_kept: ContextVar[dict[Path, bytes] | None] = ContextVar("pipes", default=None)


@contextmanager
def rereading() -> Iterator[None]:
    """Within it, the readers of whole tables keep what came from a pipe for the next call."""
    outer = _kept.get()
    token = _kept.set({} if outer is None else outer)
    try:
        yield
    finally:
        _kept.reset(token)


def remembered(path: Path, read: Callable[[Path], bytes]) -> bytes:
    """Return `read(path)`, or within `rereading` what it gave for this pipe before."""
    if (kept := _kept.get()) is None or path.is_file():
        return read(path)
    if path not in kept:
        kept[path] = read(path)
    return kept[path]
