"""What the calls return. `Out` is an array, or a Resident under `result=RESIDENT`."""

from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from ._arrays import Array
from ._options import Layout
from ._resident import Out
from ._wire import Message


@dataclass(frozen=True)
class Stats:
    """How the server ran a call. common.proto describes the fields."""

    device: str
    batch_size: int
    receive_nanos: int
    prepare_nanos: int
    queue_nanos: int
    run_nanos: int

    @classmethod
    def _read(cls, message: Message) -> "Stats":
        return cls(*[getattr(message, name) for name in cls.__annotations__])


@dataclass(frozen=True, eq=False)
class Crops(Generic[Out]):
    """The crops, in the order of their regions."""

    # [N,C,H,W] or [N,H,W,C]; [P,C] for points; one dimension when packed.
    output: Out
    layout: Layout
    channels: int
    # Each crop's valid size. Empty for points.
    heights: list[int]
    widths: list[int]
    # When packed, where each crop starts in the output, in elements.
    offsets: list[int]
    # The regions that have no mapping, and so hold the fill value.
    degenerate: list[int]
    # Each source's height and width, after an encoded image was turned upright.
    source_sizes: list[tuple[int, int]]
    stats: Stats

    def unpadded(self: "Crops[Array]") -> list[Array]:
        """Each crop at its own size, as a view of `output`."""
        return [self._crop(i, height, self.widths[i]) for i, height in enumerate(self.heights)]

    def __array__(self: "Crops[Array]", dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.output, dtype) if copy else np.asarray(self.output, dtype)

    def _crop(self: "Crops[Array]", index: int, height: int, width: int) -> Array:
        first = self.layout == "nchw"
        if not self.offsets:
            slot: Array = self.output[index]
            return slot[:, :height, :width] if first else slot[:height, :width]
        values = self.output[self.offsets[index] :][: self.channels * height * width]
        return values.reshape((-1, height, width) if first else (height, width, -1))


@dataclass(frozen=True, eq=False)
class Gradients(Generic[Out]):
    # If asked for: one for each source, with its type, shape and layout.
    sources: list[Out]
    # If asked for: in the shape of the grid or the points.
    regions: Out | None
    degenerate: list[int]
    stats: Stats


@dataclass(frozen=True, eq=False)
class DenseRows(Generic[Out]):
    # [R,K,...].
    output: Out
    # int64 [R]: how many items each row has kept.
    lengths: Array
    stats: Stats


@dataclass(frozen=True, eq=False)
class Rulebook(Generic[Out]):
    # int32 [K,M]: the input that feeds each output through each tap, or -1.
    neighbours: Out
    # int32 [M,1+D], and the grid that they lie in.
    coordinates: Out
    spatial_shape: tuple[int, ...]
    stats: Stats


@dataclass(frozen=True, eq=False)
class Convolved(Generic[Out]):
    # [M,Cout].
    output: Out
    # Where the outputs lie, if the call gave `coordinates`.
    coordinates: Out | None
    spatial_shape: tuple[int, ...]
    stats: Stats


@dataclass(frozen=True)
class Info:
    """The server's description. service.proto describes the fields."""

    version: str
    device: str
    jpeg_decoder: str
    shared_memory_socket: str
    limits: dict[str, int]
    counters: dict[str, int]
