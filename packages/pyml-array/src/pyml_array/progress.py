"""A progress bar for long work, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0


@contextmanager
def progress(
    total: int | None, label: str, unit: str, shown: bool = True
) -> Iterator[Callable[[int], object]]:
    """Yield `advance(count)`. The bar appears on standard error after a second, and is erased."""
    if not shown or sys.stderr is None or not sys.stderr.isatty():
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=total, desc=label, unit=unit, delay=_QUIET_SECONDS, leave=False) as bar:
        yield bar.update
