"""Compiling kernels, and running them on threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba

Result = TypeVar("Result")

# Starting a thread costs about as much as this many multiply-adds.
_WORK_PER_THREAD = 4_000_000


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk where some folder is writable."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # read-only install and no home folder
        return compiled
    return compiled


def over_ranges(task: Callable[[int, int], Result], count: int, work_per_item: int) -> list[Result]:
    """Run ``task(start, stop)`` over pieces of ``range(count)``, on as many threads as pay off."""
    wanted = min(count, count * work_per_item // _WORK_PER_THREAD)
    threads = min(wanted, numba.get_num_threads()) if wanted > 1 else 1
    if threads == 1:
        return [task(0, count)]
    first, *others = pairwise(count * piece // threads for piece in range(threads + 1))
    with ThreadPoolExecutor(threads - 1) as pool:
        futures = [pool.submit(task, *piece) for piece in others]
        return [task(*first), *(future.result() for future in futures)]
