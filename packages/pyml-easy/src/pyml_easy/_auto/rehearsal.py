"""On a first run, other processes try the later kinds of model on a few rows, to compile them."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from typing import Self

from numba.core import event

from pyml_array.helpers import Helpers, Task, can_keep_code, can_start_helpers
from pyml_array.jit import compiling_seconds
from pyml_array.threads import thread_count


def clock() -> float:
    """Compiling happens only once, and must not make the first run's model another."""
    return time.monotonic() - compiling_seconds()


class Rehearsal(event.Listener):  # type: ignore[misc]
    """A context that starts the scenes as soon as this process has to compile anything.

    A scene that fails costs only time, since the real thing follows.

    Attributes:
        waited: How far `clock` has moved during `finish`.
    """

    def __init__(self, scenes: Mapping[str, Callable[[], Task]]) -> None:
        """`scenes` are in the order of starting, and each is made only if it is needed."""
        self._scenes, self._started = dict(scenes), dict[str, Future[None]]()
        self._has_begun = False
        self._ending, self.waited = ExitStack(), 0.0

    def __enter__(self) -> Self:
        self._ending.enter_context(event.install_listener("numba:compile", self))
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def finish(self, name: str) -> None:
        """Drop a scene that has not begun. Or wait for it, and play later ones here meanwhile."""
        self._scenes.pop(name, None)
        if not (future := self._started.pop(name, None)) or future.cancel():
            return
        start = clock()
        for later in reversed(list(self._started)):
            if not future.done() and self._started[later].cancel():
                del self._started[later]
                with suppress(Exception):
                    self._scenes[later]()()
        wait([future])
        self.waited += clock() - start

    def on_start(self, _: object) -> None:
        scenes = self._scenes
        count = 0 if self._has_begun else min(len(scenes), thread_count() - 1)
        self._has_begun = True
        if count and can_start_helpers() and can_keep_code():
            with suppress(OSError):
                helpers = self._ending.enter_context(Helpers(count))
                self._started = {name: helpers.submit(make) for name, make in scenes.items()}

    def on_end(self, _: object) -> None:
        return None
