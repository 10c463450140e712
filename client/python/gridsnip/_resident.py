"""Tensors that stay on the server: their release, and their recovery when it has lost them."""

import contextlib
import queue
import threading
import weakref
from typing import Any, Generic

import grpc
import numpy as np
from typing_extensions import Self, TypeVar

from . import _arrays, _errors, _wire
from ._arrays import Array
from ._endpoint import Endpoint
from ._steps import Call, Steps, answer

_RELEASE_SECONDS = 30
_LONGEST_PARTING_SECONDS = 2
_MOST_HANDLES_IN_A_CALL = 4096


class Releaser:
    """Releases handles from a thread, since a finaliser may run anywhere, even inside gRPC."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._handles: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._run, args=[endpoint], name="gridsnip-release", daemon=True
        )
        self._thread.start()

    def add(self, handle: bytes) -> None:
        self._handles.put(handle)

    def stop(self) -> None:
        self._handles.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join(_LONGEST_PARTING_SECONDS)

    def _run(self, endpoint: Endpoint) -> None:
        with contextlib.closing(endpoint.open(grpc)) as channel:
            handles: list[bytes | None] = []
            while None not in handles:
                handles = [self._handles.get()]
                while not self._handles.empty() and len(handles) < _MOST_HANDLES_IN_A_CALL:
                    handles.append(self._handles.get())
                request = _wire.new("ReleaseRequest", handles=filter(None, handles))
                if request.handles:
                    # A lost release is made up for by the expiry.
                    with contextlib.suppress(grpc.RpcError):
                        call = Call("Release", request.SerializeToString(), own_replica=True)
                        channel.send(call, _RELEASE_SECONDS)


class _Recovery(threading.Event):
    # If its call was cancelled or failed, one of those that wait takes over.
    succeeded = False


class Resident:
    """A tensor on the server, which can stand for any array in a call of the same client.

    It is released when it is collected, by `release`, or at the end of a `with` block.
    """

    def __init__(self, releaser: Releaser, owner: object, tensor: _wire.Message) -> None:
        self.shape: tuple[int, ...] = tuple(tensor.shape)
        self.dtype: np.dtype[Any] = _arrays.DTYPES[tensor.type]
        # Known for an uploaded picture and for crops; otherwise a call infers it or is told.
        self.layout: str | None = None
        self._releaser = releaser
        self._owner = owner
        self._upload: Call | None = None
        self._lock = threading.Lock()
        self._recovery: _Recovery | None = None
        self._hold(tensor.handle)

    def release(self) -> None:
        with self._lock:
            self._upload = None
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"Resident(shape={self.shape}, dtype={self.dtype})"

    def _hold(self, handle: bytes) -> None:
        self._handle = handle
        self._finalizer = weakref.finalize(self, self._releaser.add, handle)

    def _recover(self, lost: bytes) -> Steps[None]:
        """Uploads the tensor again if the server lacks `lost`. Concurrent calls share that."""
        while True:
            with self._lock:
                upload, under_way = self._upload, self._recovery
                if upload is None or self._handle != lost:
                    return
                recovery = self._recovery = under_way or _Recovery()
            if not under_way:
                break
            if not (yield recovery.wait):
                raise _errors.DeadlineExceeded("the timeout passed as a tensor was uploaded again")
            if recovery.succeeded:
                return
        try:
            if (yield from _is_missing(lost)):
                reply = _wire.parse("CopyResponse", (yield from answer(upload)))
                self._replace(reply.message.tensor.handle)
            recovery.succeeded = True
        finally:
            self._recovery = None
            recovery.set()

    def _replace(self, handle: bytes) -> None:
        with self._lock:
            if self._finalizer.alive:
                lost = self._finalizer
                self._hold(handle)
                lost.detach()
            else:
                self._releaser.add(handle)


def _is_missing(handle: bytes) -> Steps[bool]:
    # NOT_FOUND does not say which of a request's handles is lost. Fetching none of the elements
    # moves no data, and is refused for its size only if the handle is known.
    nothing = _wire.new("Tensor", type="ELEMENT_TYPE_UINT8", shape=[0], handle=handle)
    request = _wire.new("CopyRequest", tensor=nothing).SerializeToString()
    try:
        yield from answer(Call("Copy", request, own_replica=True))
    except _errors.NotFound:
        return True
    except _errors.InvalidArgument:
        pass
    return False


# What a call's large results are.
Out = TypeVar("Out", default=Array)


class Place(Generic[Out]):
    """The type of `RESIDENT`, which tells a type checker what the results will be."""


RESIDENT = Place[Resident]()
