"""Moving tensors between their places, and asking the server about itself."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _errors, _shared
from ._arrays import Array
from ._exchange import Exchange
from ._options import Color, put_image_options
from ._replies import Info
from ._resident import RESIDENT, Resident
from ._session import Session
from ._sources import SourceLike, known_layout, read_encoded
from ._steps import Steps
from ._wire import Message


def upload(
    session: Session,
    /,
    value: SourceLike,
    *,
    color: Color | None = None,
    background: ArrayLike | None = None,
    keep_data: bool = True,
) -> Steps[Resident]:
    """Keeps an array, or the pixels of a JPEG or PNG, on the server.

    With `keep_data` the client holds on to what it sent, and sends it again if the server loses it.
    """
    exchange = Exchange(session, "Copy", RESIDENT)
    put_image_options(exchange.request, color, background)
    encoded = yield from read_encoded(value)
    if encoded is None:
        exchange.put(exchange.request.tensor, "value", value)
    else:
        exchange.put_bytes(exchange.request, "encoded_image", encoded)
    reply = yield from exchange.send()
    layout = known_layout(value) if encoded is None else "nhwc"
    resident: Resident = exchange.take(reply.tensor, layout)
    resident._upload = exchange.repeatable_call() if keep_data else None
    return resident


def fetch(session: Session, /, resident: Resident, *, result: Array | None = None) -> Steps[Array]:
    """The elements of a resident tensor."""
    exchange = Exchange(session, "Copy", result)
    exchange.put(exchange.request.tensor, "resident", resident)
    array: Array = exchange.take((yield from exchange.send()).tensor)
    return array


def shared_array(
    session: Session, /, shape: int | Sequence[int], dtype: DTypeLike = np.uint8
) -> Steps[Array]:
    """A zeroed array in memory that the server shares, which must be on this machine.

    Calls send only the offset of any contiguous part of it, and can write their `result` there.
    """
    path = (yield from info(session, own_replica=True)).shared_memory_socket
    if not path:
        raise _errors.Error("the server shares no memory; start it with --shared-memory-socket")
    dimensions = np.ravel(shape).tolist()
    size = math.prod(dimensions) * np.dtype(dtype).itemsize
    mapping = yield lambda timeout: _shared.create(path, size, timeout)
    session.add_mapping(mapping)
    return np.frombuffer(mapping, dtype).reshape(dimensions)


def info(session: Session, /, *, own_replica: bool = False) -> Steps[Info]:
    """The server's device, limits and counters.

    Behind a proxy, `own_replica` asks the one that has this client's resident tensors.
    """
    exchange = Exchange(session, "GetInfo")
    exchange.own_replica = own_replica
    reply = yield from exchange.send()
    return Info(
        version=reply.version,
        device=reply.device,
        jpeg_decoder=reply.jpeg_decoder,
        shared_memory_socket=reply.shared_memory_socket,
        limits=_numbers(reply.limits),
        counters=_numbers(reply.counters),
    )


def _numbers(message: Message) -> dict[str, int]:
    return {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
