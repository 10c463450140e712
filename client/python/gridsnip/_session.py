"""What one client has on its server."""

import threading
import weakref

from . import _wire
from ._arrays import Array
from ._endpoint import Endpoint
from ._resident import Releaser, Resident
from ._shared import Mapping


class Session:
    """Thread-safe. Its resident tensors keep it alive, so it stops its releaser after them."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._lock = threading.Lock()
        self._releaser: Releaser | None = None
        self._residents: weakref.WeakSet[Resident] = weakref.WeakSet()
        # Replaced, never changed, so that calls read it without the lock.
        self._mappings: list[weakref.ref[Mapping]] = []

    def add_resident(self, tensor: _wire.Message) -> Resident:
        with self._lock:
            if self._releaser is None:
                self._releaser = Releaser(self.endpoint)
                weakref.finalize(self, self._releaser.stop)
            resident = Resident(self._releaser, self, tensor)
            self._residents.add(resident)
        return resident

    def add_mapping(self, mapping: Mapping) -> None:
        with self._lock:
            alive = [each for each in self._mappings if each() is not None]
            self._mappings = [*alive, weakref.ref(mapping)]

    def locate(self, array: Array) -> tuple[Mapping, int] | None:
        """The shared buffer in which an array lies in one piece, and its offset there."""
        if array.flags.c_contiguous and array.flags.aligned:
            for reference in self._mappings:
                if (mapping := reference()) and (offset := mapping.offset_of(array)) is not None:
                    return mapping, offset
        return None

    def close(self) -> None:
        with self._lock:
            residents = list(self._residents)
        for resident in residents:
            resident.release()
        if self._releaser:
            self._releaser.stop()
