"""Other processes that compile for this one, and leave the code in the cache on disk.

numba compiles one function at a time in a process. A ready-made pool's workers would import the
user's script, print tracebacks of their own on Ctrl-C, or outlive a parent that was killed.
"""

import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

Task = Callable[[], object]
_BYTES_EACH = 2**29
_ANSWER = "pyml helper: "  # tells it from whatever else is printed
_WATCHING_SECONDS = 0.2


def can_start_helpers() -> bool:
    """In a frozen or an embedding program, `sys.executable` would start that program again."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and not hasattr(sys, "frozen")


def can_keep_code() -> bool:
    """Return whether compiled code has a place on disk."""
    from numba.core.caching import FunctionCache

    try:
        FunctionCache(can_keep_code)
    except RuntimeError:
        return False
    return True


class Helpers:
    """A context with `count` processes, or as many as the memory holds. Leaving it kills them."""

    def __init__(self, count: int) -> None:
        import psutil

        self._count = max(1, min(count, psutil.virtual_memory().available // _BYTES_EACH))
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._threads = ThreadPoolExecutor(self._count, "pyml-helper")

    def __enter__(self) -> Self:
        with ExitStack() as ending:
            for _ in range(self._count):
                self._idle.put(process := _process())
                ending.callback(_dismiss, process)
            ending.callback(self._threads.shutdown, wait=False, cancel_futures=True)
            self._ending = ending.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()

    def submit(self, make: Callable[[], Task]) -> Future[None]:
        """Make a task once a process is free, and run it there. It may fail with an `OSError`."""
        return self._threads.submit(self._run, make)

    def _run(self, make: Callable[[], Task]) -> None:
        task, process = pickle.dumps(make()), self._idle.get()
        try:
            with suppress(OSError):  # it has died, and so will not answer
                pickle.dump(task, process.stdin)
                process.stdin.flush()
            lines = (line.decode(errors="replace") for line in process.stdout)
            answer = next((line for line in lines if line.startswith(_ANSWER)), None)
        finally:
            self._idle.put(process)
        if answer is None:
            raise ChildProcessError("a compiling process died, perhaps for lack of memory")
        if failure := json.loads(answer.removeprefix(_ANSWER)):
            raise ChildProcessError(f"a compiling process failed:\n{failure}")


def _process() -> Any:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


def _dismiss(process: Any) -> None:
    with suppress(OSError), process:  # its pipe may hold a task that it never read
        process.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # what Ctrl-C means is up to the parent
    gc.set_threshold(100_000)  # the compiler makes many objects, and little garbage
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    while True:
        task, failure = pickle.load(sys.stdin.buffer), None
        try:
            pickle.loads(task)()
        except Exception:
            failure = traceback.format_exc()
        print(f"\n{_ANSWER}{json.dumps(failure)}", flush=True)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_WATCHING_SECONDS)
    os._exit(1)
