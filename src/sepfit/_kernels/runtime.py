"""Compiling kernels, and running them on threads."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numba
from numba.core import event

Result = TypeVar("Result")

# Starting a thread costs about as much as this many multiply-adds.
_WORK_PER_THREAD = 4_000_000

_may_use_threads = ContextVar("may_use_threads", default=True)


class _CompileNotice(event.Listener):
    """Says once why the first use is slow. Numba sends no event for code that it finds on disk."""

    is_given = False

    def on_start(self, started: Any) -> None:
        if not self.is_given and str(started.data["dispatcher"].py_func.__module__).startswith(__package__):
            self.is_given = True
            logging.getLogger("sepfit").warning("Compiling for this machine. That takes some seconds, and only once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk where some folder is writable."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # read-only install and no home folder
        return compiled
    return compiled


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the kernels on the calling thread, because other jobs have the other cores."""
    token = _may_use_threads.set(False)
    try:
        yield
    finally:
        _may_use_threads.reset(token)


def over_ranges(task: Callable[[int, int], Result], count: int, work_per_item: int) -> list[Result]:
    """Run ``task(start, stop)`` over pieces of ``range(count)``, on as many threads as pay off."""
    wanted = min(count, count * work_per_item // _WORK_PER_THREAD)
    threads = min(wanted, numba.get_num_threads()) if wanted > 1 and _may_use_threads.get() else 1
    if threads == 1:
        return [task(0, count)]
    first, *others = pairwise(count * piece // threads for piece in range(threads + 1))
    with ThreadPoolExecutor(threads - 1) as pool:
        futures = [pool.submit(task, *piece) for piece in others]
        return [task(*first), *(future.result() for future in futures)]
