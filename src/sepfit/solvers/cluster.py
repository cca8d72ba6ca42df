"""Sending the large arrays of a fit's jobs to each worker of a Dask cluster once.

They travel as worker plugins. The scheduler keeps those and hands them to any worker that joins, so the loss of a
worker loses no data, as it would if they were scattered.
"""

import hashlib
import io
import pickle
import secrets
from collections.abc import Callable
from typing import Any, Self

import cloudpickle
import numpy as np
from distributed import WorkerPlugin, get_worker

_LARGE_BYTES = 2048


class _Parcel(WorkerPlugin):
    def __init__(self, arrays: dict[str, Any]) -> None:
        self.arrays = arrays


class Shipment:
    """The arrays that one fit has sent to the workers. They are dropped at its end."""

    def __init__(self, client: Any) -> None:
        self.client, self.prefix = client, f"sepfit-{secrets.token_hex(6)}"
        self.parcel_of: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in set(self.parcel_of.values()):
            self.client.unregister_worker_plugin(name)

    def packed(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Callable[..., Any], tuple[Any]]:
        """Return the same call with references in place of its large arrays, after sending those that are new."""
        name, fresh = f"{self.prefix}-{len(self.parcel_of)}", {}

        def reference(item: Any) -> tuple[str, str] | None:
            if type(item) is not np.ndarray or item.nbytes < _LARGE_BYTES or item.dtype.hasobject:
                return None
            digest = f"{hashlib.sha256(np.ascontiguousarray(item).data).hexdigest()}{item.shape}{item.dtype}"
            if digest not in self.parcel_of:
                self.parcel_of[digest], fresh[digest] = name, item
            return self.parcel_of[digest], digest

        class Packer(cloudpickle.Pickler):
            def persistent_id(self, item: Any) -> Any:
                return reference(item)

        Packer(buffer := io.BytesIO()).dump((function, arguments))
        if fresh:
            self.client.register_plugin(_Parcel(fresh), name=name)
        return _unpack_and_call, (buffer.getvalue(),)


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, reference: tuple[str, str]) -> Any:
        parcel: Any = get_worker().plugins[reference[0]]
        # A copy, since jobs change some of their arrays in place.
        return parcel.arrays[reference[1]].copy(order="K")


def _unpack_and_call(packed: bytes) -> Any:
    function, arguments = _Unpacker(io.BytesIO(packed)).load()
    return function(*arguments)
