"""Images and regions in the forms that people hold them in."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Array
from ._exchange import Exchange, TensorLike, as_tensor, set_choice
from ._options import SampleOptions
from ._resident import Resident
from ._steps import Steps
from ._wire import Message, Payload

SourceLike = TensorLike | str | os.PathLike[str] | bytes | bytearray | memoryview
Sources = SourceLike | Sequence[SourceLike]

_MOST_COLOR_CHANNELS = 4
# The shape of no regions of each kind, which an empty list stands for.
_NO_REGIONS = {
    "boxes": (0, 4),
    "rotated_boxes": (0, 5),
    "quads": (0, 4, 2),
    "matrices": (0, 2, 3),
    "grid": (0, 1, 1, 2),
    "points": (0, 2),
}


def read_encoded(source: object) -> Steps[Payload | None]:
    """The bytes of a JPEG or PNG file, or None if the source is pixels."""
    if isinstance(source, str | os.PathLike):
        content: bytes = yield lambda _: Path(source).expanduser().read_bytes()
        return content
    if isinstance(source, bytes | bytearray | memoryview):
        return memoryview(source).cast("B")
    return None


def known_layout(source: object) -> str | None:
    if isinstance(source, Resident):
        return source.layout
    return "nhwc" if _arrays.is_pillow_image(source) else None


def put_sources(
    exchange: Exchange, request: Message, sources: Any, options: SampleOptions, pixels: bool = True
) -> Steps[None]:
    """Without `pixels`, only the types and shapes of arrays are sent."""
    several = isinstance(sources, list | tuple) and not _is_plain_numbers(sources)
    flat = []
    layout_of_the_others = "nhwc"
    for index, source in enumerate(sources if several else [sources]):
        name = f"sources[{index}]"
        message = request.sources.add()
        if source is None:
            raise TypeError(f"{name} is None, as cv2.imread gives for a file that it cannot read")
        if (encoded := (yield from read_encoded(source))) is not None:
            exchange.put_bytes(message, "encoded_image", encoded)
            continue
        content = as_tensor(name, source, np.float32)
        (exchange.put if pixels else exchange.describe)(message.pixels, name, content)
        layout = known_layout(source) or options.get("layout") or _infer_layout(name, content.shape)
        if layout:
            layout_of_the_others = layout
            set_choice(message, "layout", layout)
        else:
            flat.append(message)
    for message in flat:
        set_choice(message, "layout", layout_of_the_others)
    if (given := options.get("scales")) is not None:
        scales = _arrays.as_array("scales", given).ravel().tolist()
        if len(scales) not in (1, len(request.sources)):
            raise ValueError(f"there are {len(scales)} scales for {len(request.sources)} sources")
        for index, message in enumerate(request.sources):
            message.scale = scales[index % len(scales)]


def put_regions(exchange: Exchange, request: Message, options: SampleOptions) -> None:
    kinds = [kind for kind in _NO_REGIONS if options.get(kind) is not None]
    if len(kinds) != 1:
        raise TypeError(f"give exactly one of {', '.join(_NO_REGIONS)}")
    kind = kinds[0]
    given: Any = options.get(kind)
    counts: object = options.get("counts")
    if _is_list_for_each_source(kind, given):
        if counts is not None or options.get("indices") is not None:
            raise ValueError(f"{kind} is a list for each source, so it takes no counts or indices")
        counts = [len(each) for each in given]
        parts = [_arrays.as_array(kind, each) for each in given if len(each)]
        given = np.concatenate(parts) if parts else []
    regions: Array | Resident = as_tensor(kind, given)
    if regions.shape == (0,):
        regions = np.empty(_NO_REGIONS[kind])
    request.region_kind = f"REGION_KIND_{kind.upper()}"
    exchange.put(request.regions, kind, regions)
    exchange.put(request.counts, "counts", counts, np.int64)
    exchange.put(request.indices, "indices", options.get("indices"), np.int64)


def _is_plain_numbers(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, int | float | np.number)


def _is_list_for_each_source(kind: str, regions: Any) -> bool:
    if not isinstance(regions, list | tuple) or not regions:
        return False
    arrays = (_arrays.as_array(kind, each) for each in regions)
    first = next((array for array in arrays if array.size), None)
    return first is None or first.ndim == len(_NO_REGIONS[kind])


def _infer_layout(name: str, shape: tuple[int, ...]) -> str | None:
    if len(shape) < 3:
        return None
    first, last = shape[-3] <= _MOST_COLOR_CHANNELS, shape[-1] <= _MOST_COLOR_CHANNELS
    if first == last:
        raise ValueError(f"{name} has shape {shape}, which could be nchw or nhwc; give `layout`")
    return "nchw" if first else "nhwc"
