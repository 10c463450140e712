"""Each shape of the sweep, beside the peers that can give its answer.

The peers get their grids, masks and matrices ready beforehand, and as many regions in each source,
so that one call can cover them all.
"""

from functools import partial

import cv2
import numpy as np
import torch
import torchvision
from case import Case
from feature_workloads import FILTER_NUMBERS
from image_workloads import OPENCV_FILTERS, on_threads
from sweep_inputs import MEAN, STD, Inputs
from sweep_shapes import draw_shape

# The others are `border` and a mask, which keeps what is within so many pixels of the source.
TORCH_PADDINGS = {"zeros": 0, "border": 1, "reflection": 2}
OPENCV_PADDINGS = {
    "zeros": cv2.BORDER_CONSTANT,
    "border": cv2.BORDER_REPLICATE,
    "reflection": cv2.BORDER_REFLECT,
}
MASK_MARGINS = {"cutoff": 0, "roi": 0.5}
OPENCV_TYPES = ("uint8", "uint16", "float32", "float64")
OPENCV_MOST_SIDE = 32_000
# Past this, a call for each region cannot be the fastest form.
MOST_WARPS = 10_000


def finished(inputs, crops, mask=None, pool=True):
    """From the samples [A,C,B*H,W] of A times B regions to our output, in the fewest steps."""
    shape, type = inputs.shape, inputs.output_type
    pool = pool and shape.samples > 1
    if pool or shape.normalised or mask is not None:
        crops = crops.to(inputs.real)
    if mask is not None:
        crops *= mask.view(len(crops), 1, *crops.shape[2:])
    if pool:
        crops = torch.nn.functional.avg_pool2d(crops, shape.samples)
    if shape.normalised:
        crops.sub_(MEAN).mul_(1 / STD)
    if crops.is_floating_point() and not type.is_floating_point:
        if shape.filter == "bicubic":
            crops.clamp_(0, torch.iinfo(type).max)
        if shape.filter != "nearest" or pool:
            crops.round_()
    order = (0, 2, 1, 3, 4) if shape.output_layout == "nchw" else (0, 2, 3, 4, 1)
    crops = crops.unflatten(2, (-1, shape.height)).permute(order)
    return crops.to(type, memory_format=torch.contiguous_format).contiguous()


def mask_of(inputs, positions):
    margin = MASK_MARGINS.get(inputs.shape.padding)
    if margin is None or not inputs.shape.overhanging:
        return None
    size = positions.new_tensor(inputs.shape.source_size[::-1])
    return ((positions >= -margin) & (positions <= size + margin)).all(-1).contiguous()


def torch_peers(inputs, positions, mask):
    """In float32 for narrower types: torch wants the grid in the type of the source."""
    shape, grid = inputs.shape, inputs.grid(positions)
    rules = FILTER_NUMBERS[shape.filter], TORCH_PADDINGS.get(shape.padding, 1), False
    tall_grid = grid.view(shape.sources, -1, *grid.shape[2:])
    grids = grid.chunk(shape.sources)
    masks = [None] * shape.sources if mask is None else mask.chunk(shape.sources)

    def sample(planes, grid, mask):
        return finished(inputs, torch.grid_sampler_2d(planes, grid, *rules), mask)

    def expanded():
        views = (
            one.to(inputs.real).expand(shape.regions_each, -1, -1, -1) for one in inputs.planes
        )
        return list(map(sample, views, grids, masks))

    return {
        "torch, tall grid": lambda: sample(inputs.planes.to(inputs.real), tall_grid, mask),
        "torch, expanded view": expanded,
    }


def torchvision_peers(inputs):
    shape = inputs.shape
    as_roi_align = shape.padding == "roi" or not shape.overhanging
    if (shape.kind, shape.filter) != ("boxes", "bilinear") or not as_roi_align:
        return {}
    rois = inputs.setting.tensor(np.column_stack([inputs.indices, inputs.regions()]), inputs.real)
    settings = rois, (shape.height, shape.width), 1.0, shape.samples, True

    def align():
        crops = torchvision.ops.roi_align(inputs.planes.to(inputs.real), *settings)
        return finished(inputs, crops, pool=False)

    return {"torchvision": align}


def opencv_peers(inputs, positions, mask):
    """It takes interleaved pixels, so each plane of a planar source is an image of its own."""
    shape = inputs.shape
    depth = shape.channels if shape.layout == "nhwc" else 1
    if shape.type not in OPENCV_TYPES or depth > (4 if shape.filter == "bicubic" else 128):
        return {}
    images = inputs.images.numpy().reshape(shape.sources, -1, *shape.source_size, depth)
    height, width = positions.shape[1:3]
    output = np.zeros((*images.shape[:2], shape.regions_each, height, width, depth), images.dtype)
    crops = torch.from_numpy(output).movedim(-1, 2).flatten(1, 2).flatten(2, 3)
    rules = OPENCV_FILTERS[shape.filter], OPENCV_PADDINGS.get(shape.padding, cv2.BORDER_REPLICATE)

    def peer(function, calls):
        run = on_threads(lambda i: function(*calls[i]), len(calls))
        return lambda: (run(), finished(inputs, crops, mask))[1]

    def pieces(values, each):
        row = values.reshape(1, -1, each)
        return np.split(row, range(OPENCV_MOST_SIDE, row.shape[1], OPENCV_MOST_SIDE), axis=1)

    points = (positions - 0.5).float().contiguous().numpy().reshape(shape.sources, -1)
    remaps = [
        (images[image], part, None, rules[0], into, rules[1])
        for image in np.ndindex(images.shape[:2])
        for part, into in zip(
            pieces(points[image[0]], 2), pieces(output[image], depth), strict=True
        )
    ]
    peers = {"OpenCV remap": peer(cv2.remap, remaps)}
    if shape.kind not in ("grid", "points") and np.prod(output.shape[:3]) <= MOST_WARPS:
        matrices = inputs.matrices(shape.samples)
        matrices = matrices.reshape(shape.sources, -1, *matrices.shape[1:])
        warps = [
            (images[source, plane], matrices[source, i], (width, height), into, *rules)
            for source, plane in np.ndindex(images.shape[:2])
            for i, into in enumerate(output[source, plane])
        ]
        warp = cv2.warpPerspective if matrices.shape[2] == 3 else cv2.warpAffine
        peers["OpenCV warp"] = peer(warp, warps)
    return peers


def swept(setting, shape):
    inputs = Inputs(setting, shape)
    positions = inputs.positions()
    mask = mask_of(inputs, positions)
    peers = torch_peers(inputs, positions, mask) | torchvision_peers(inputs)
    if not setting.on_gpu:
        peers |= opencv_peers(inputs, positions, mask)
    return Case(inputs.our_call(), peers)


def sweep_workloads(seed, count, work):
    shapes = (draw_shape(seed, number, work) for number in range(count))
    return {
        f"sweep {seed}/{number}: {shape}": partial(swept, shape=shape)
        for number, shape in enumerate(shapes)
    }
