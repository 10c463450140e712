"""Memory that the server hands out, so that only offsets need travel."""

import mmap
import os
import socket
import weakref

import numpy as np

from . import _errors, _wire
from ._arrays import Array

_LARGEST_PACKET = 4096


class Mapping(mmap.mmap):
    """One buffer. The arrays that view it keep it alive."""

    name: bytes
    address: int

    def offset_of(self, array: Array) -> int | None:
        offset: int = array.ctypes.data - self.address
        return offset if 0 <= offset <= len(self) - array.nbytes else None


def create(path: str, size: int, timeout: float) -> Mapping:
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        mapping = _request(peer, path, size, timeout)
    except BaseException:
        peer.close()
        raise
    # The server keeps the buffer for as long as this connection lasts.
    weakref.finalize(mapping, peer.close)
    return mapping


def _request(peer: socket.socket, path: str, size: int, timeout: float) -> Mapping:
    try:
        peer.settimeout(timeout)
        peer.connect(path)
        peer.send(_wire.new("SharedBufferRequest", bytes=size).SerializeToString())
        packet, files, _, _ = socket.recv_fds(peer, _LARGEST_PACKET, 1)
    except (TimeoutError, BlockingIOError):
        raise _errors.DeadlineExceeded("the server did not hand out memory in time") from None
    except OSError as error:
        raise _errors.Unavailable(
            f"cannot use the server's shared-memory socket {path!r}, which needs the same machine "
            f"and the right to write to that file: {error.strerror}"
        ) from None
    response = _wire.parse("SharedBufferResponse", packet).message
    if response.HasField("error"):
        raise _errors.from_status(response.error.code, response.error.message)
    if not files:
        raise _errors.Unavailable("the server's shared-memory socket handed out no memory")
    try:
        mapping = Mapping(files[0], size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    finally:
        os.close(files[0])
    mapping.name = response.buffer
    mapping.address = np.frombuffer(mapping, np.uint8).ctypes.data
    return mapping
