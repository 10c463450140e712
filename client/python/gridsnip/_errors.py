"""The server's statuses as exceptions."""

import grpc


class Error(Exception):
    """A call failed. The text is the server's message."""

    # The connection failed in mid-call, which gRPC does not retry.
    _broke_off = False


class InvalidArgument(Error, ValueError):
    """The request is wrong."""


class ResourceExhausted(Error):
    """The request is past one of the server's limits."""


class Unavailable(Error, ConnectionError):
    """The server is missing, overloaded or stopping, and was so on every retry."""


class NotFound(Error, LookupError):
    """A resident tensor or a shared array is no longer on the server."""


class DeadlineExceeded(Error, TimeoutError):
    """The timeout passed."""


_STATUSES = {status.value[0]: status for status in grpc.StatusCode}
_CLASSES = {
    grpc.StatusCode.INVALID_ARGUMENT: InvalidArgument,
    grpc.StatusCode.RESOURCE_EXHAUSTED: ResourceExhausted,
    grpc.StatusCode.UNAVAILABLE: Unavailable,
    grpc.StatusCode.NOT_FOUND: NotFound,
    grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineExceeded,
}


def from_status(code: int, message: str) -> Error:
    status = _STATUSES.get(code, grpc.StatusCode.UNKNOWN)
    if status in _CLASSES:
        return _CLASSES[status](message)
    return Error(f"{status.name}: {message}")
