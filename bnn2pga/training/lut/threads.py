"""Work on all cores, with results that do not depend on how many there are."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

_Task = TypeVar("_Task")
_Done = TypeVar("_Done")

_MOST = 8  # past this, threads only queue for the interpreter's lock


class Threads:
    """Runs tasks side by side, each with its own random generator. NumPy lets them overlap."""

    def __init__(self) -> None:
        self._failure: BaseException | None = None
        self._lock = threading.Lock()

    def map(self, work: Callable[[_Task], _Done], tasks: Sequence[_Task]) -> list[_Done]:
        if len(tasks) < 2 or cores() < 2:
            return [work(task) for task in tasks]

        def checked(task: _Task) -> _Done:
            self.check()
            return work(task)

        # Three equal tasks end sooner on two cores if all three start at once.
        executor = ThreadPoolExecutor(min(cores() + 1, _MOST))
        try:
            return list(executor.map(checked, tasks))
        except BaseException as error:
            with self._lock:
                self._failure = self._failure or error
            raise self._failure from None
        finally:
            executor.shutdown(cancel_futures=True)

    def check(self) -> None:
        """Long tasks call this, so as to end soon after Ctrl-C or another task's error."""
        if self._failure:
            raise CancelledError


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
