"""Building the rulebook of a 3x3x3 convolution: submanifold, or with stride 2 and padding 1."""

import itertools
import math
from functools import partial

import torch
from case import Case
from voxel_scenes import voxel_scene


def our_rulebook(voxels, shape, strided):
    window = (False, shape, [2], [1]) if strided else (True,)
    return partial(torch.ops.gridsnip.build_rulebook.default, voxels, [3], *window)


class LinearKeys:
    """Numbers the cells of a volume, in 32 bits where that is enough."""

    def __init__(self, shape, device):
        self.type = torch.int32 if math.prod(shape) < 2**31 else torch.int64
        steps = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        self.steps = torch.tensor(steps, dtype=self.type, device=device)
        self.shape = torch.tensor(shape, dtype=self.type, device=device)

    def of(self, voxels):
        return (voxels * self.steps).sum(-1, dtype=self.type)

    def voxels(self, keys):
        return (keys[:, None] // self.steps % self.shape).int()


def baseline_rulebook(voxels, shape, strided):
    """Sorts and searches. All that does not depend on the voxels is worked out beforehand."""
    batches, device = int(voxels[:, 0].max()) + 1, voxels.device

    def offsets(*each_way):
        cells = [(0, *cell) for cell in itertools.product(each_way, repeat=3)]
        return torch.tensor(cells, dtype=torch.int32, device=device)[:, None]

    # With a margin, so that no window wraps into the next row.
    inputs = LinearKeys([batches, *(side + 2 for side in shape)], device)
    outputs = LinearKeys([batches, *((side + 1) // 2 for side in shape)], device)
    taps, corners, last = inputs.of(offsets(-1, 0, 1)), offsets(0, 1), outputs.shape - 1
    stride = torch.tensor([1, 2, 2, 2], dtype=torch.int32, device=device)

    def build():
        keys = centres = inputs.of(voxels)
        found = voxels
        if strided:
            fed = torch.minimum((voxels + corners) // stride, last)
            found = outputs.voxels(outputs.of(fed).unique())
            centres = inputs.of(found * stride)
        keys, order = keys.sort()
        wanted = centres + taps
        places = torch.searchsorted(keys, wanted, out_int32=True).clamp_max_(len(keys) - 1)
        return [torch.where(keys[places] == wanted, order.int()[places], -1), found]

    return build


def spconv_rulebook(voxels, shape, strided):
    from spconv.pytorch import ConvAlgo, ops

    window = [3] * 3, [2 if strided else 1] * 3, [1] * 3, [1] * 3, [0] * 3
    batches = int(voxels[:, 0].max()) + 1
    return partial(
        ops.get_indice_pairs, voxels, batches, shape, ConvAlgo.Native, *window, not strided
    )


def from_spconv(result, shape, strided):
    """It lists pairs, and a regular convolution's outputs in the order in which it met them."""
    voxels, pairs, _ = result
    order = torch.arange(len(voxels))
    if strided:
        order = LinearKeys([2**31, *shape], "cpu").of(voxels).argsort()
    neighbours = torch.full((27, len(voxels)), -1)
    tap, place = (pairs[0] >= 0).nonzero(as_tuple=True)
    neighbours[tap, pairs[1, tap, place]] = pairs[0, tap, place].long()
    return [neighbours[:, order], voxels[order]]


def rulebook(setting, form="plain", count=100_000, strided=False):
    voxels, shape = voxel_scene(setting.random, form, count)
    voxels = setting.tensor(voxels, torch.int32)
    ours = our_rulebook(voxels, shape, strided)
    peers = {"baseline": baseline_rulebook(voxels, shape, strided)}
    case = Case(lambda: list(ours()[:2]), peers, tolerance=0)
    if not setting.on_gpu:
        case.peers["spconv"] = spconv_rulebook(voxels, shape, strided)
        case.converters["spconv"] = partial(from_spconv, shape=shape, strided=strided)
    return case


RULEBOOK_WORKLOADS = {
    f"rulebook, {kind}{name}": partial(rulebook, form=form, count=count, strided=kind == "strided")
    for kind in ("submanifold", "strided")
    for name, form, count in [
        ("", "plain", 100_000),
        (", skewed", "skewed", 100_000),
        (", tiny", "plain", 100),
        (", LiDAR 15,000", "lidar", 15_000),
        (", LiDAR 120,000", "lidar", 120_000),
    ]
}
