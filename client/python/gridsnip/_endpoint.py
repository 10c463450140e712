"""How to reach a server: the channel's settings, the headers, and what a failure means."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

import grpc

from . import _errors
from ._steps import Call

# A file's path, or its content.
Pem = str | os.PathLike[str] | bytes

_SERVICE = "gridsnip.v1.GridsnipService"
_ANY_SIZE = 2**31 - 1
# Short waits, so that a missing server is reported quickly. A busy one names longer ones itself.
_RETRIES = {
    "maxAttempts": 5,
    "initialBackoff": "0.03s",
    "backoffMultiplier": 2,
    "maxBackoff": "1s",
    "retryableStatusCodes": ["UNAVAILABLE"],
}
# The first three are what a proxy leaves when it resets the stream, or ends it with no status.
_BROKEN = (
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
    grpc.StatusCode.UNAVAILABLE,
)
_SERVICE_CONFIG = {"methodConfig": [{"name": [{"service": _SERVICE}], "retryPolicy": _RETRIES}]}
_OPTIONS = [
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.max_receive_message_length", _ANY_SIZE),
    # Larger requests are not retried.
    ("grpc.per_rpc_retry_buffer_size", _ANY_SIZE),
    # Otherwise all the clients of a process share one socket.
    ("grpc.use_local_subchannel_pool", 1),
    # By default a server that comes back can go unnoticed for two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class Endpoint:
    def __init__(
        self, address: str, tls: bool, ca: Pem | None, certificate: Pem | None, key: Pem | None
    ) -> None:
        if address.startswith(("http://", "https://", "grpc://")):
            raise ValueError(f"the address is {address!r}; expected HOST:PORT or unix:PATH")
        if (certificate is None) != (key is None):
            raise ValueError("give both `certificate` and `key`, or neither")
        self._address = address
        self._affinity = secrets.token_hex(8)
        self._credentials = None
        if tls or ca is not None or key is not None:
            self._credentials = grpc.ssl_channel_credentials(
                _read_pem("ca", ca, "CERTIFICATE"),
                _read_pem("key", key, "PRIVATE KEY"),
                _read_pem("certificate", certificate, "CERTIFICATE"),
            )

    def open(self, library: Any) -> "Channel":
        """`library` is `grpc` or `grpc.aio`. The channel connects on first use."""
        if self._credentials is None:
            return Channel(self, library.insecure_channel(self._address, _OPTIONS))
        return Channel(self, library.secure_channel(self._address, self._credentials, _OPTIONS))

    def headers(self, call: Call) -> list[tuple[str, str]]:
        headers = [("gridsnip-request-bytes", str(len(call.request)))]
        return [*headers, ("gridsnip-affinity", self._affinity)] if call.own_replica else headers

    def explain(self, error: grpc.RpcError) -> _errors.Error:
        message = error.details() or ""
        # gRPC's own words: a blocking channel cannot be asked for its state.
        missing = error.code() == grpc.StatusCode.UNAVAILABLE and "failed to connect" in message
        if missing:
            message = (
                f"no gridsnip server answers at {self._address} "
                f"{'without' if self._credentials is None else 'with these settings for'} TLS; "
                f"start one with `gridsnip-server --listen {self._address}` ({message})"
            )
        explained = _errors.from_status(error.code().value[0], message)
        # A server that refuses, or is missing, has had its retries.
        trailers: Any = error.trailing_metadata() or ()
        refused = any(key == "grpc-retry-pushback-ms" for key, _ in trailers)
        closed = message == "Channel closed!"
        explained._broke_off = error.code() in _BROKEN and not (missing or refused or closed)
        return explained


class Channel:
    """A channel of either library. What its methods return is awaitable under `grpc.aio`."""

    def __init__(self, endpoint: Endpoint, channel: Any) -> None:
        self._endpoint = endpoint
        self._channel = channel
        self._methods: dict[str, Any] = {}

    def send(self, call: Call, timeout: float) -> Any:
        if call.method not in self._methods:
            self._methods[call.method] = self._channel.unary_unary(f"/{_SERVICE}/{call.method}")
        headers = self._endpoint.headers(call)
        return self._methods[call.method](call.request, timeout=timeout, metadata=headers)

    def close(self) -> Any:
        return self._channel.close()


def _read_pem(name: str, pem: Pem | None, label: str) -> bytes | None:
    if pem is None:
        return None
    # Taken for a path, a key would be quoted in the error.
    if isinstance(pem, str) and "-----BEGIN" in pem:
        pem = pem.encode()
    content = pem if isinstance(pem, bytes) else Path(pem).expanduser().read_bytes()
    if f"{label}-----".encode() not in content:
        raise ValueError(f"`{name}` holds no {label.lower()} in PEM form")
    return content
