"""Text lines and faces: parametric regions of interleaved three-channel images."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from case import Case, tilted_frames

MEAN = [123.675, 116.28, 103.53]
STD = [58.395, 57.12, 57.375]
OPENCV_FILTERS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
}


def source_sizes(form, count, size):
    factors = [1, 0.6, 1.5, 0.8, 1.2, 0.6, 1] if form == "skewed" else [1] * count
    return [(int(size[0] * factor), int(size[1] * factor)) for factor in factors]


def matrix_of(corners, height, width):
    """From source to crop, with pixel centres on integers as OpenCV and NPP have them."""
    frame = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    return cv2.getPerspectiveTransform(np.float32(corners - 0.5), frame - 0.5)


def text_lines(setting, form="plain", **choices):
    random = setting.random
    counts = setting.counts(form, 16, 100)
    sizes = source_sizes(form, len(counts), (1754, 1240))
    quads = np.concatenate(
        [
            tilted_frames(
                random, size, random.uniform(100, 500, n), random.uniform(18, 40, n), 0.05
            )
            for size, n in zip(sizes, counts, strict=True)
        ]
    )
    quads += random.uniform(-1, 1, quads.shape)
    widths = random.integers(120, 321, len(quads)) if form == "skewed" else [320] * len(quads)
    matrices = np.stack([matrix_of(q, 48, w) for q, w in zip(quads, widths, strict=True)])
    return warps(setting, sizes, counts, "quads", quads, matrices, (48, 320), widths, **choices)


def faces(setting, form="plain", **choices):
    random = setting.random
    counts = setting.counts(form, 32, 8)
    sizes = source_sizes(form, len(counts), (1080, 1920))
    frames = [
        tilted_frames(random, size, *[random.uniform(60, 250, n)] * 2, 0.5)
        for size, n in zip(sizes, counts, strict=True)
    ]
    matrices = np.stack([matrix_of(frame, 112, 112)[:2] for frame in np.concatenate(frames)])
    widths = [112] * len(matrices)
    return warps(
        setting, sizes, counts, "matrices", matrices, matrices, (112, 112), widths, **choices
    )


def our_crop(images, regions, kind, options, by_cropper):
    if not by_cropper:
        return lambda: torch.ops.gridsnip.crop(images, regions, kind, **options)
    # Found only once the build's folder is on the path.
    from gridsnip_torch import Cropper

    indices, sizes = options.pop("indices"), options.pop("sizes", None)
    cropper = Cropper(kind, **options)
    return lambda: cropper(images, regions, indices, None, sizes)


def warps(
    setting,
    sizes,
    counts,
    kind,
    regions,
    matrices,
    size,
    widths,
    filter="bilinear",
    raw=None,
    by_cropper=False,
):
    """Normalised planes from bytes; or with `raw`, interleaved pixels of that type, in and out."""
    images = [
        torch.randint(256, (*one, 3), dtype=torch.uint8, device=setting.device).to(
            raw or torch.uint8
        )
        for one in sizes
    ]
    if len(set(sizes)) == 1:
        batches = [torch.stack(images)]
        images = list(batches[0])
    else:
        batches = images
    indices = np.repeat(range(len(counts)), counts)
    options = {"indices": setting.tensor(indices, torch.int64), "layout": "nhwc", "filter": filter}
    if not raw:
        dtype = torch.float16 if setting.on_gpu else torch.float32
        options |= {"mean": MEAN, "std": STD, "dtype": dtype, "output_layout": "nchw"}
    if min(widths) == size[1]:
        options["size"] = size
    else:
        options |= {"sizes": torch.tensor([[size[0], w] for w in widths]), "padded_width": size[1]}
    ours = our_crop(batches, setting.tensor(regions), kind, options, by_cropper)

    if not setting.on_gpu:
        return Case(ours, opencv_peers(images, indices, matrices, size, widths, filter, raw))
    if raw == torch.uint16:
        # NPP has no batched warp for this type.
        return Case(ours, {"torch": torch_warp(images, counts, matrices, size, filter)})
    npp = setting.gpu_peers.npp_warp(images, indices, matrices, size, filter)
    if not raw:
        npp = setting.gpu_peers.normalised(npp, size, widths, MEAN, STD)
    # NPP's cubic has other weights.
    return Case(ours, {"NPP": npp}, inexact=("NPP",) if filter == "bicubic" else ())


def torch_warp(images, counts, matrices, size, filter):
    """One tall grid for each image, which is ready beforehand."""
    y, x = np.mgrid[: size[0], : size[1]]
    pixels = torch.tensor(np.stack([x, y, np.ones(size)], -1)).cuda()
    points = torch.einsum("nij,hwj->nhwi", torch.tensor(np.linalg.inv(matrices)).cuda(), pixels)
    points = points[..., :2] / points[..., 2:]
    grids = [
        ((2 * part + 1) / part.new_tensor(image.shape[1::-1]) - 1)
        .float()
        .reshape(1, -1, size[1], 2)
        for image, part in zip(images, points.split(counts), strict=True)
    ]

    def warp(image, grid):
        planes = image.permute(2, 0, 1)[None].float()
        tall = torch.nn.functional.grid_sample(planes, grid, filter, align_corners=False)
        return tall[0].permute(1, 2, 0).round_().to(image.dtype).unflatten(0, (-1, size[0]))

    return lambda: list(map(warp, images, grids))


def on_threads(work, count):
    """A function that calls `work` with each number below `count`, on as many threads as torch."""
    threads = min(torch.get_num_threads(), count)
    pool = ThreadPoolExecutor(threads)

    def share(first):
        for i in range(first, count, threads):
            work(i)

    return lambda: list((pool.map if threads > 1 else map)(share, range(threads)))


def opencv_peers(images, indices, matrices, size, widths, filter, raw):
    """A warp for each region, into arrays that exist, with each thread taking whole regions."""
    images = [image.numpy() for image in images]
    warp = cv2.warpPerspective if matrices.shape[1] == 3 else cv2.warpAffine
    shape = (len(indices), *size, 3) if raw else (len(indices), 3, *size)
    output = np.zeros(shape, images[0].dtype if raw else np.float32)
    scale = np.float32(1 / np.array(STD))[:, None, None]
    mean = np.float32(MEAN)[:, None, None]
    tables = (np.arange(256, dtype=np.float32) - mean[:, 0]) * scale[:, 0]
    flags = OPENCV_FILTERS[filter]

    def cut(i, into=None):
        return warp(images[indices[i]], matrices[i], (int(widths[i]), size[0]), into, flags)

    def with_numpy(i):
        planes = output[i, :, :, : widths[i]]
        np.subtract(cv2.split(cut(i)), mean, out=planes)
        planes *= scale

    def with_tables(i):
        for channel, plane in enumerate(cv2.split(cut(i))):
            cv2.LUT(plane, tables[channel], output[i, channel, :, : widths[i]])

    def each_region(work):
        run = on_threads(work, len(indices))
        return lambda: (run(), torch.from_numpy(output))[1]

    if raw:
        return {"OpenCV": each_region(lambda i: cut(i, output[i]))}
    return {"OpenCV + NumPy": each_region(with_numpy), "OpenCV + LUT": each_region(with_tables)}
