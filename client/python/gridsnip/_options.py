"""The keywords of a Sample call, and how they enter its request."""

from collections.abc import Sequence
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays
from ._exchange import Exchange, TensorLike, set_choice, set_values
from ._wire import Message

Regions = TensorLike | Sequence[ArrayLike]
Layout = Literal["nchw", "nhwc"]
Color = Literal["rgb", "bgr", "gray", "unchanged"]


class SampleOptions(TypedDict, total=False):
    """docs/sampling.md defines these."""

    # The regions: exactly one kind. It may be a list with an array for each source.
    boxes: Regions
    rotated_boxes: Regions
    quads: Regions
    matrices: Regions
    grid: Regions
    points: Regions
    # Which source each region is cut from.
    counts: TensorLike | None
    indices: TensorLike | None
    # The sources.
    layout: Layout | None
    scales: ArrayLike | None
    color: Color | None
    background: ArrayLike | None
    # The crops' size: at most one of the first three.
    size: ArrayLike | None
    height: int | None
    sizes: ArrayLike | None
    max_width: int | None
    padded_width: int | None
    packed: bool
    pad: float
    # The sampling.
    filter: Literal["bilinear", "nearest", "bicubic"]
    padding: Literal["zeros", "border", "reflection", "cutoff", "roi"] | None
    fill: float
    align_corners: bool
    samples: int | Literal["auto"]
    quad_mapping: Literal["perspective", "bilinear"]
    turn_ratio: float | None
    # The values.
    dtype: object
    output_layout: Layout | None
    channel_order: ArrayLike | None
    mean: ArrayLike | None
    std: ArrayLike | None


_CHOICES = {"filter", "padding", "quad_mapping", "output_layout"}
_VALUES = {"padded_width", "packed", "pad", "fill", "align_corners", "turn_ratio", "samples"}
_VALUES |= {"channel_order", "mean"}


def put_options(exchange: Exchange, request: Message, options: SampleOptions) -> None:
    message = request.options
    for name, value in options.items():
        if name not in SampleOptions.__annotations__:
            known = ", ".join(SampleOptions.__annotations__)
            raise TypeError(f"there is no option {name!r}; expected one of {known}")
        if name == "samples" and value == "auto":
            message.samples = 0
        elif name in _CHOICES:
            set_choice(message, name, value)
        elif name in _VALUES:
            set_values(message, name, value)
    set_values(message, "stddev", options.get("std"), "std")
    if (dtype := options.get("dtype")) is not None:
        message.output_type = _arrays.element_type("dtype", dtype)
    put_image_options(request, options.get("color"), options.get("background"))
    _put_size(exchange, message, options)


def put_image_options(request: Message, color: Color | None, background: ArrayLike | None) -> None:
    set_choice(request.image_options, "color_mode", color, "color")
    set_values(request.image_options, "background", background)


def _put_size(exchange: Exchange, message: Message, options: SampleOptions) -> None:
    # The request has room for one of these, so the server would never learn of a second.
    given = [name for name in ("size", "height", "sizes") if options.get(name) is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} were given; expected one of them")
    if options.get("max_width") is not None and given != ["height"]:
        raise ValueError("max_width needs height")
    if given == ["size"]:
        size = _arrays.as_array("size", options["size"], np.int64)
        if size.shape != (2,):
            raise ValueError(
                f"size is {size.tolist()}; expected (height, width), or the option `height` for "
                "widths that follow the regions"
            )
        set_values(message.size, "height", size[0], "size")
        set_values(message.size, "width", size[1], "size")
    elif given == ["height"]:
        set_values(message.fixed_height, "height", options["height"])
        set_values(message.fixed_height, "max_width", options.get("max_width"))
    elif given == ["sizes"]:
        sizes = _arrays.as_array("sizes", options["sizes"], np.int64)
        sizes = sizes.reshape(0, 2) if sizes.shape == (0,) else sizes
        exchange.describe(message.sizes, "sizes", sizes)
        exchange.put_inline(message.sizes, sizes)
