"""The blocking client and the asyncio one. They differ only in how they take a step."""

import asyncio
import copy
import functools
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import Any, Concatenate, ParamSpec

import grpc
from typing_extensions import Self

from . import _ragged, _sampling, _storage, _voxels
from ._endpoint import Channel, Endpoint, Pem
from ._errors import Error
from ._session import Session
from ._steps import Call, Step, Steps, T

P = ParamSpec("P")


class _Base:
    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        timeout: float = 300,
        tls: bool = False,
        ca: Pem | None = None,
        certificate: Pem | None = None,
        key: Pem | None = None,
    ) -> None:
        """`address` is HOST:PORT or unix:PATH. `timeout` is for each call with its retries.

        `tls` trusts gRPC's own root certificates, and `ca` those given. `certificate` and `key`
        identify this client. Each of the three is a PEM file's path or bytes, and implies TLS.
        """
        self._session = Session(Endpoint(address, tls, ca, certificate, key))
        self._timeout = timeout
        self._process = os.getpid()
        self._channel = self._open()

    def with_timeout(self, seconds: float) -> Self:
        """The same connection, with another timeout."""
        other = copy.copy(self)
        other._timeout = seconds
        return other

    def _open(self) -> Callable[[], Channel]:
        raise NotImplementedError

    async def _take(self, step: Step, seconds: float) -> object:
        raise NotImplementedError

    async def _run(self, steps: Steps[T]) -> T:
        if os.getpid() != self._process:
            raise Error("this client was made before a fork; make one in each process")
        deadline = time.monotonic() + self._timeout
        with closing(steps):
            try:
                step = next(steps)
                while True:
                    try:
                        answer = await self._take(step, max(deadline - time.monotonic(), 0))
                    except grpc.RpcError as error:
                        step = steps.throw(self._session.endpoint.explain(error))
                    else:
                        step = steps.send(answer)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]


def _blocking(
    operation: Callable[Concatenate[Session, P], Steps[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        # Client._take never suspends, so the coroutine runs to its end with no event loop.
        try:
            self._run(operation(self._session, *args, **kwargs)).send(None)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        raise AssertionError("a blocking call was suspended")

    return method


def _asynchronous(
    operation: Callable[Concatenate[Session, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(operation(self._session, *args, **kwargs))

    return method


class Client(_Base):
    """One connection to a server, made on first use and again when it breaks. Thread-safe."""

    sample = _blocking(_sampling.sample)
    sample_backward = _blocking(_sampling.sample_backward)
    ragged_to_dense = _blocking(_ragged.ragged_to_dense)
    build_rulebook = _blocking(_voxels.build_rulebook)
    sparse_conv = _blocking(_voxels.sparse_conv)
    upload = _blocking(_storage.upload)
    fetch = _blocking(_storage.fetch)
    shared_array = _blocking(_storage.shared_array)
    info = _blocking(_storage.info)

    def close(self) -> None:
        """Releases this client's resident tensors, and ends its connection."""
        self._session.close()
        self._channel().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Callable[[], Channel]:
        channel = self._session.endpoint.open(grpc)
        return lambda: channel

    async def _take(self, step: Step, seconds: float) -> object:
        return self._channel().send(step, seconds) if isinstance(step, Call) else step(seconds)


class AsyncClient(_Base):
    """`Client` for asyncio. It serves one event loop at a time."""

    sample = _asynchronous(_sampling.sample)
    sample_backward = _asynchronous(_sampling.sample_backward)
    ragged_to_dense = _asynchronous(_ragged.ragged_to_dense)
    build_rulebook = _asynchronous(_voxels.build_rulebook)
    sparse_conv = _asynchronous(_voxels.sparse_conv)
    upload = _asynchronous(_storage.upload)
    fetch = _asynchronous(_storage.fetch)
    shared_array = _asynchronous(_storage.shared_array)
    info = _asynchronous(_storage.info)

    async def close(self) -> None:
        """Releases this client's resident tensors, and ends its connection."""
        await asyncio.to_thread(self._session.close)
        await self._channel().close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _open(self) -> Callable[[], Channel]:
        # A channel binds to a loop, and a client may be made before one runs, or outlive it.
        endpoint = self._session.endpoint
        channel_of = functools.lru_cache(1)(lambda loop: endpoint.open(grpc.aio))
        return lambda: channel_of(asyncio.get_running_loop())

    async def _take(self, step: Step, seconds: float) -> object:
        if isinstance(step, Call):
            return await self._channel().send(step, seconds)
        return await asyncio.to_thread(step, seconds)
