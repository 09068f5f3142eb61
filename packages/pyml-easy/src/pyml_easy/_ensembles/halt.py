"""Ending the threads that train for a `fit` which has failed. Ctrl-C reaches only the main one."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Halt:
    """One for each set of members. It has also ended once an `outer` one has."""

    def __init__(self, outer: "Halt | None" = None) -> None:
        self._has_ended, self._outer = False, outer
        self._busy: set[int] = set() if outer is None else outer._busy
        self._lock: threading.Lock = threading.Lock() if outer is None else outer._lock

    def check(self) -> None:
        """Raise if there is no use in going on."""
        if self._has_ended:
            raise InterruptedError("the fit that this member belongs to has ended")
        if self._outer is not None:
            self._outer.check()

    def end(self) -> None:
        self._has_ended = True

    @contextmanager
    def passing_on(self) -> Iterator[None]:
        """Pass a Ctrl-C in this block on to the threads in code which never calls `check`."""
        try:
            yield
        except KeyboardInterrupt:
            with self._lock:
                self.end()
                for thread in self._busy - {threading.get_ident()}:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
                    )
                self._busy.clear()
            raise

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let `passing_on` reach this thread, inside the block."""
        try:
            with self._lock:
                self.check()
                self._busy.add(threading.get_ident())
            yield
        finally:
            with self._lock:
                self._busy.discard(threading.get_ident())

    def __reduce__(self) -> tuple[Any, ...]:
        return Halt, ()  # joblib ends other processes by itself
