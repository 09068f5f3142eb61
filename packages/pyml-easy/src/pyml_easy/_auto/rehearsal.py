"""On a first run, compiling the later kinds of model in other processes.

numba compiles one function at a time in a process. So the others try those kinds on a few rows,
which leaves the code in the cache on disk.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any, Self

from numba.core import event

from pyml_array.jit import compiling_seconds
from pyml_array.threads import thread_count

Scene = Callable[[], object]
# It answers each scene with a line, and ends when its input does.
_HELPER = """
import contextlib, pickle, sys
while True:
    scene = pickle.load(sys.stdin.buffer)
    with contextlib.suppress(Exception), contextlib.redirect_stdout(None):
        scene()
    print(flush=True)
"""


def clock() -> float:
    """Compiling happens only once, and must not make the first run's model another."""
    return time.monotonic() - compiling_seconds()


class Rehearsal(event.Listener):  # type: ignore[misc]
    """A context that starts the scenes as soon as this process has to compile anything.

    A scene that fails costs only time, since the real thing follows.

    Attributes:
        waited: How far `clock` has moved during `finish`.
    """

    def __init__(self, scenes: Mapping[str, Callable[[], Scene]]) -> None:
        """`scenes` are in the order of starting, and each is made only if it is needed."""
        self._scenes, self._started = dict(scenes), dict[str, Future[None]]()
        self._has_begun = False
        self._idle: SimpleQueue[Any] = SimpleQueue()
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
        if not count or not sys.executable or hasattr(sys, "frozen"):
            return
        threads = ThreadPoolExecutor(count, "pyml-rehearsal")
        self._ending.callback(threads.shutdown, wait=False, cancel_futures=True)
        with suppress(OSError):
            for _ in range(count):
                self._idle.put(helper := _helper())
                self._ending.callback(_dismiss, helper)
            self._started = {name: threads.submit(self._play, s) for name, s in scenes.items()}

    def on_end(self, _: object) -> None:
        return None

    def _play(self, make: Callable[[], Scene]) -> None:
        scene, helper = pickle.dumps(make()), self._idle.get()
        try:
            helper.stdin.write(scene)
            helper.stdin.flush()
            helper.stdout.readline()
        finally:
            self._idle.put(helper)


def _helper() -> Any:
    """A pool's workers would print their own tracebacks on Ctrl-C, or import the user's script."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _HELPER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


def _dismiss(helper: Any) -> None:
    with suppress(OSError), helper:  # its pipe may hold a scene that it never read
        helper.kill()
