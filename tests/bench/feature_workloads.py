"""OCR feature crops and RoIAlign: many channels of floating point, forward and backward."""

import numpy as np
import torch
import torchvision
from case import Case, tilted_frames
from onnx_peer import onnx_operator

FILTER_NUMBERS = {"bilinear": 0, "nearest": 1, "bicubic": 2}
BORDER = 1


def feature_maps(setting, shape, dtype, channels_last):
    maps = torch.randn(shape, device=setting.device).to(dtype)
    return maps.contiguous(memory_format=torch.channels_last) if channels_last else maps


def text_grids(setting, count):
    random = setting.random
    widths, heights = random.uniform(8, 48, count), random.uniform(3, 8, count)
    corners = tilted_frames(random, (256, 256), widths, heights, 0.05)[:, :, None, None]
    down, across = (np.mgrid[:8, :32, :1][:2] + 0.5) / np.reshape([8, 32], (2, 1, 1, 1))
    origin, right, _, below = np.moveaxis(corners, 1, 0)
    return (origin + (right - origin) * across + (below - origin) * down) / 128 - 1


def ocr_inputs(setting, form, dtype=torch.float32, channels_last=False):
    counts = setting.counts(form, 8, 125)
    maps = feature_maps(setting, (len(counts), 128, 256, 256), dtype, channels_last)
    grids = text_grids(setting, sum(counts))
    grids = setting.tensor(grids, torch.promote_types(dtype, torch.float32))
    return counts, maps, grids, setting.tensor(np.repeat(range(len(counts)), counts), torch.int64)


def ocr_features(
    setting, form="plain", filter="bilinear", dtype=torch.float32, channels_last=False
):
    counts, maps, grids, indices = ocr_inputs(setting, form, dtype, channels_last)

    def ours():
        return torch.ops.gridsnip.indirect_grid_sample_forward(maps, grids, indices, filter)

    # The grids lie within the maps, so the peers are spared the mask of `cutoff`.
    def sample(maps, grids):
        return torch.grid_sampler_2d(maps, grids, FILTER_NUMBERS[filter], BORDER, True)

    def tall(sample, maps, grids):
        if len(set(counts)) == 1:
            crops = sample(maps, grids.view(len(maps), -1, 32, 2))
            return crops.view(len(maps), 128, -1, 8, 32).transpose(1, 2).contiguous()
        parts = [
            (one, part) for one, part in zip(maps, grids.split(counts), strict=True) if len(part)
        ]
        crops = [sample(one[None], part.view(1, -1, 32, 2)) for one, part in parts]
        return torch.cat([crop.view(128, -1, 8, 32).transpose(0, 1) for crop in crops])

    # torch wants the grid in the type of the maps, which in 16 bits moves it by much of a pixel.
    narrow = grids.to(dtype)
    pairs = list(zip(maps, narrow.split(counts), strict=True))
    peers = {
        "torch, tall grid": lambda: tall(sample, maps, narrow),
        "torch, expanded view": lambda: [
            sample(one.expand(len(part), -1, -1, -1), part) for one, part in pairs
        ],
    }
    inexact = tuple(peers) if dtype.itemsize == 2 else ()
    if inexact:
        peers["torch in float32"] = lambda: tall(sample, maps.float(), grids).to(dtype)
    if dtype == torch.float32 and not channels_last:
        if not setting.on_gpu:
            mode = {"bilinear": "linear", "bicubic": "cubic"}.get(filter, filter)
            settings = {"mode": mode, "padding_mode": "border", "align_corners": 1}
            run = onnx_operator("GridSample", [maps.numpy(), grids.numpy()], **settings)
            peers["ONNX Runtime"] = lambda: tall(
                lambda a, b: run(a.numpy(), b.numpy()), maps, grids
            )
        elif filter == "bilinear":
            peers["baseline"] = lambda: setting.gpu_peers.baseline_grid_sample(maps, grids, indices)
    return Case(ours, peers, inexact)


def gradient_of(output, inputs, incoming):
    return lambda: list(torch.autograd.grad(output, inputs, incoming, retain_graph=True))


def ocr_gradient(setting, of_grids=False, channels_last=False):
    _, maps, grids, indices = ocr_inputs(setting, "plain", channels_last=channels_last)
    inputs = [tensor.requires_grad_() for tensor in ([maps, grids] if of_grids else [maps])]
    ours = torch.ops.gridsnip.indirect_grid_sample_forward(maps, grids, indices)
    incoming = torch.randn_like(ours)
    tall = torch.grid_sampler_2d(maps, grids.view(len(maps), -1, 32, 2), 0, BORDER, True)
    # Regrouped beforehand, which spares the peer a copy.
    regrouped = incoming.view(len(maps), -1, 128, 8, 32).transpose(1, 2).reshape(tall.shape)
    return Case(
        gradient_of(ours, inputs, incoming), {"torch": gradient_of(tall, inputs, regrouped)}
    )


def roi_inputs(setting, form, dtype=torch.float32, channels_last=False):
    counts = setting.counts(form, 2, 1000)
    maps = feature_maps(setting, (len(counts), 256, 200, 304), dtype, channels_last)
    sides = setting.random.uniform(6, 40, (2, sum(counts)))
    corners = tilted_frames(setting.random, (200, 304), *sides, 0)
    rois = np.column_stack([np.repeat(range(len(counts)), counts), corners[:, 0], corners[:, 2]])
    return maps, setting.tensor(rois, dtype), ((7, 7), 1.0, 2, True)


def roi_align(setting, form="plain", dtype=torch.float32, channels_last=False):
    maps, rois, settings = roi_inputs(setting, form, dtype, channels_last)
    peers = {"torchvision": lambda: torchvision.ops.roi_align(maps, rois, *settings)}
    if not setting.on_gpu and dtype == torch.float32 and not channels_last:
        arrays = [maps.numpy(), rois[:, 1:].numpy().copy(), rois[:, 0].long().numpy()]
        run = onnx_operator("RoiAlign", arrays, output_height=7, output_width=7, sampling_ratio=2)
        peers["ONNX Runtime"] = lambda: run(*arrays)
    # torchvision also works out its coordinates in 16 bits.
    inexact = ("torchvision",) if dtype.itemsize == 2 else ()
    return Case(lambda: torch.ops.gridsnip.roi_align(maps, rois, *settings), peers, inexact)


def roi_gradient(setting, channels_last=False):
    maps, rois, settings = roi_inputs(setting, "plain", channels_last=channels_last)
    ours = torch.ops.gridsnip.roi_align(maps.requires_grad_(), rois, *settings)
    theirs = torchvision.ops.roi_align(maps, rois, *settings)
    incoming = torch.randn_like(ours)
    return Case(
        gradient_of(ours, [maps], incoming), {"torchvision": gradient_of(theirs, [maps], incoming)}
    )
