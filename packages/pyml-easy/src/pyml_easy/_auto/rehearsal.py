"""On a first run, compiling the later kinds of model in other processes.

numba compiles one function at a time in a process. So the others try those kinds on a few rows,
which leaves the code in the cache on disk.
"""

import logging
import signal
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from typing import Any

from numba.core import event

from pyml_array.threads import thread_count

Scene = Callable[[], object]


class Rehearsal(event.Listener):  # type: ignore[misc]
    """A context that starts the scenes as soon as this process has to compile anything.

    A scene that fails costs only time, since the real thing follows.

    Attributes:
        waited: The seconds spent in `finish`.
    """

    def __init__(self, scenes: Mapping[str, Callable[[], Scene]]) -> None:
        """`scenes` are in the order of starting, and each is made only if it is needed."""
        self._unstarted, self._started = dict(scenes), dict[str, Future[Any]]()
        self._ending, self.waited = ExitStack(), 0.0

    def __enter__(self) -> "Rehearsal":
        self._ending.enter_context(event.install_listener("numba:compile", self))
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def finish(self, name: str) -> None:
        """Wait for a scene that has begun, or else drop it."""
        self._unstarted.pop(name, None)
        if (future := self._started.get(name)) and not future.cancel():
            start = time.monotonic()
            wait([future])
            self.waited += time.monotonic() - start

    def on_start(self, _: object) -> None:
        scenes, self._unstarted = self._unstarted, {}
        if not (helpers := min(len(scenes), thread_count() - 1)):
            return
        from joblib.externals.loky import ProcessPoolExecutor

        def play(make: Callable[[], Scene]) -> None:
            processes.submit(_quietly, make()).result()

        # Its own queue would take scenes on early, and they could not be dropped any more.
        threads = ThreadPoolExecutor(helpers, "pyml-rehearsal")
        with suppress(OSError, NotImplementedError):  # a system without semaphores
            processes = ProcessPoolExecutor(
                helpers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
            )
            self._ending.callback(processes.shutdown, kill_workers=True)
            self._ending.callback(threads.shutdown, wait=False, cancel_futures=True)
            self._started = {name: threads.submit(play, make) for name, make in scenes.items()}

    def on_end(self, _: object) -> None:
        return None


def _quietly(scene: Scene) -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    scene()
