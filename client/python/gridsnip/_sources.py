"""Images in the forms that people hold them in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass
class Image:
    """One item of a call's sources."""

    name: str
    content: Array | Resident | Payload
    layout: str | None
    scale: float | None = None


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


def read_sources(sources: Any, options: SampleOptions) -> Steps[list[Image]]:
    several = isinstance(sources, list | tuple) and not _is_plain_numbers(sources)
    images = []
    for index, source in enumerate(sources if several else [sources]):
        name = f"sources[{index}]"
        if source is None:
            raise TypeError(f"{name} is None, as cv2.imread gives for a file that it cannot read")
        if (encoded := (yield from read_encoded(source))) is not None:
            images.append(Image(name, encoded, "nhwc"))
            continue
        content = as_tensor(name, source, np.float32)
        layout = known_layout(source) or options.get("layout") or _infer_layout(name, content.shape)
        images.append(Image(name, content, layout))
    # [H,W] is either.
    of_the_others = next((image.layout for image in images if image.layout), "nhwc")
    for image in images:
        image.layout = image.layout or of_the_others
    if (given := options.get("scales")) is not None:
        scales = _arrays.as_array("scales", given).ravel().tolist()
        if len(scales) not in (1, len(images)):
            raise ValueError(f"there are {len(scales)} scales for {len(images)} sources")
        for index, image in enumerate(images):
            image.scale = scales[index % len(scales)]
    return images


def as_stored(images: list[Image], options: Message) -> list[Image]:
    """Spares a transposing copy of each channels-first view of channels-last memory."""
    if not options.output_layout and all(image.layout == "nchw" for image in images):
        set_choice(options, "output_layout", "nchw")
    for image in images if options.output_layout else []:
        view = image.content
        if image.layout == "nchw" and isinstance(view, np.ndarray) and view.ndim >= 3:
            stored = np.moveaxis(view, -3, -1)
            if stored.flags.c_contiguous and not view.flags.c_contiguous:
                image.content, image.layout = stored, "nhwc"
    return images


def put_sources(
    exchange: Exchange, request: Message, images: list[Image], pixels: bool = True
) -> None:
    """Without `pixels`, only the types and shapes of arrays are sent."""
    for image in images:
        message = request.sources.add(scale=image.scale)
        if isinstance(image.content, bytes | memoryview):
            exchange.put_bytes(message, "encoded_image", image.content)
        else:
            set_choice(message, "layout", image.layout)
            put = exchange.put if pixels else exchange.describe
            put(message.pixels, image.name, image.content)


def _is_plain_numbers(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, int | float | np.number)


def _infer_layout(name: str, shape: tuple[int, ...]) -> str | None:
    if len(shape) < 3:
        return None
    first, last = shape[-3] <= _MOST_COLOR_CHANNELS, shape[-1] <= _MOST_COLOR_CHANNELS
    if first == last:
        raise ValueError(f"{name} has shape {shape}, which could be nchw or nhwc; give `layout`")
    return "nchw" if first else "nhwc"
