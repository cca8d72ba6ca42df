"""Running independent jobs through joblib, on this machine or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from sepfit._kernels.runtime import one_thread

Result = TypeVar("Result")

_shipment: ContextVar[Any] = ContextVar("shipment", default=None)


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


def _with_one_blas_thread(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    # The matrices are small, and a threaded BLAS would round differently from machine to machine.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return function(*arguments)


def _beside_other_jobs(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    with one_thread():
        return _with_one_blas_thread(function, arguments)


@contextmanager
def sharing_data() -> Iterator[None]:
    """Within this, each large array of the jobs travels to each worker of a Dask cluster once."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is None:
        yield
        return
    from sepfit.solvers.cluster import Shipment

    with Shipment(client) as shipment:
        token = _shipment.set(shipment)
        try:
            yield
        finally:
            _shipment.reset(token)


def run_jobs(function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]], n_jobs: int | None) -> Iterator[Result]:
    """Yield ``function(*job)`` for each job in order, through joblib where there is more than one."""
    calls = [(function, job) for job in jobs]
    if len(calls) < 2 or effective_n_jobs(n_jobs) == 1:
        return (_with_one_blas_thread(*call) for call in calls)
    if shipment := _shipment.get():
        calls = [shipment.packed(*call) for call in calls]
    parallel = Parallel(n_jobs, return_as="generator", max_nbytes=None, batch_size=1)
    return parallel(delayed(_beside_other_jobs)(*call) for call in calls)
