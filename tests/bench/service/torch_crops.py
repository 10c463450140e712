"""Cropping a batch of requests with PyTorch: one tall grid for each distinct source."""

import functools
import warnings

import numpy as np
import torch

# Requests are only read, so they need no writable copy.
warnings.filterwarnings("ignore", "The given NumPy array is not writable")


def from_unit_square(regions, size):
    """[N,3,3]: from a crop's unit square to its source's pixel coordinates."""
    regions = np.float64(regions)
    maps = np.zeros((len(regions), 3, 3))
    maps[:, 2, 2] = 1
    if regions.shape[1] == 2:
        inverse = np.linalg.inv(regions[:, :, :2])
        maps[:, :2, :2] = inverse * size[::-1]
        maps[:, :2, 2:] = 0.5 - inverse @ (regions[:, :, 2:] + 0.5)
        return maps
    a, b, c, d = regions.transpose(1, 0, 2)
    tilt = np.linalg.solve(np.stack([b - c, d - c], -1), (a - b + c - d)[..., None])[..., 0]
    maps[:, :2] = np.stack([b - a + tilt[:, :1] * b, d - a + tilt[:, 1:] * d, a], -1)
    maps[:, 2, :2] = tilt
    return maps


@functools.cache
def centres(count, device):
    return (torch.arange(count, device=device) + 0.5) / count


class TorchCrops:
    def __init__(self, device):
        self.device = device

    def prepare(self, pixels):
        return torch.from_numpy(pixels).to(self.device).float().permute(2, 0, 1)[None]

    def grids(self, jobs, size):
        """[N,H,W,2]. Without a matrix product, whose rounding would depend on the batch."""
        maps = from_unit_square(np.concatenate([regions for _, regions in jobs]), size)
        sides = np.repeat(
            [source.shape[:1:-1] for source, _ in jobs], [len(regions) for _, regions in jobs], 0
        )
        maps[:, :2] = maps[:, :2] * (2 / sides[..., None]) - maps[:, 2:]
        across, down, origin = (
            torch.from_numpy(np.float32(maps)).to(self.device)[..., None, None].unbind(2)
        )
        rows = down * centres(size[0], self.device)[:, None] + origin
        points = across * centres(size[1], self.device) + rows
        return (points[:, :2] / points[:, 2:]).permute(0, 2, 3, 1)

    @torch.inference_mode()
    def crop(self, jobs, size, normalise):
        """An array [N,3,H,W] for each pair of a prepared source and its regions."""
        by_source = {}
        for index, (source, _) in enumerate(jobs):
            by_source.setdefault(id(source), []).append(index)
        order = [index for group in by_source.values() for index in group]
        counts = [sum(len(jobs[i][1]) for i in group) for group in by_source.values()]
        grids = self.grids([jobs[index] for index in order], size).split(counts)
        tall = [
            torch.nn.functional.grid_sample(
                jobs[group[0]][0], grid.reshape(1, -1, size[1], 2), align_corners=False
            )
            for group, grid in zip(by_source.values(), grids, strict=True)
        ]
        crops = torch.cat(tall, 2) if len(tall) > 1 else tall[0]
        crops = crops[0].unflatten(1, (-1, size[0])).transpose(0, 1)
        crops = crops.sub_(normalise[0]).div_(normalise[1]) if normalise else crops.round_()
        dtype = torch.float16 if normalise else torch.uint8
        crops = crops.to(dtype, memory_format=torch.contiguous_format)
        if crops.is_cuda:
            crops = torch.empty_like(crops, device="cpu", pin_memory=True).copy_(crops)
        ends = np.cumsum([len(jobs[index][1]) for index in order])
        results = dict(zip(order, np.split(crops.numpy(), ends[:-1]), strict=True))
        return [results[index] for index in range(len(jobs))]
