"""A 3x3x3 sparse convolution with a bias, whose rulebook every side is given beforehand."""

from functools import partial

import torch
from case import Case
from rulebook_workloads import our_rulebook
from voxel_scenes import voxel_scene

CENTRE = 13


def pairs_of(neighbours):
    """mmcv's pairs [K,2,M] and counts [K]."""
    present = neighbours >= 0
    outputs = (~present).byte().argsort(dim=1, stable=True)
    inputs = neighbours.gather(1, outputs)
    pairs = torch.stack([inputs, torch.where(inputs >= 0, outputs, -1).int()], 1)
    return pairs, present.sum(1, dtype=torch.int32)


def baseline_conv(features, filters, bias, pairs, counts, outputs, inverse, submanifold):
    """mmcv's loop, spared its wait for the counts, its slicing and its empty taps."""
    matrices = filters.flatten(0, 2)
    pairs = (pairs.flip(1) if inverse else pairs).long()
    taps = [
        (matrices[tap], *pairs[tap, :, :count])
        for tap, count in enumerate(counts.tolist())
        if count and not (submanifold and tap == CENTRE)
    ]
    centre = matrices[CENTRE]

    def convolve():
        result = torch.addmm(bias, features, centre) if submanifold else bias.repeat(outputs, 1)
        for matrix, sources, targets in taps:
            result.index_add_(0, targets, features.index_select(0, sources).mm(matrix))
        return result

    return convolve


def spconv_conv(features, filters, bias, pairs, counts, *rest):
    from spconv.pytorch import ops

    filters, pairs = filters.movedim(-1, 0).contiguous(), pairs.transpose(0, 1).contiguous()
    # On the CPU it takes no bias.
    return lambda: ops.indice_conv(features, filters, pairs, counts, *rest).add_(bias)


def sparse(
    setting,
    form="plain",
    count=100_000,
    channels=(64, 64),
    kind="submanifold",
    dtype=None,
    by_pairs=False,
):
    dtype = dtype or (torch.float16 if setting.on_gpu else torch.float32)
    submanifold, inverse = kind == "submanifold", kind == "inverse"
    voxels, shape = voxel_scene(setting.random, form, count)
    neighbours, _, _ = our_rulebook(torch.from_numpy(voxels).int(), shape, not submanifold)()
    neighbours = neighbours.to(setting.device)
    inputs, outputs = (len(voxels), neighbours.shape[1])[:: -1 if inverse else 1]
    features, filters, bias = (
        (torch.randn(size, device=setting.device) * spread).to(dtype)
        for spread, size in [
            (1, (inputs, channels[0])),
            (0.1, (3, 3, 3, *channels)),
            (1, channels[1]),
        ]
    )
    as_mmcv = features, filters, bias, *pairs_of(neighbours), outputs, inverse, submanifold

    if by_pairs:
        ours = partial(torch.ops.gridsnip.fused_indice_conv.default, *as_mmcv)
    else:
        rest = (False, True, outputs) if inverse else ()
        operator = torch.ops.gridsnip.sparse_conv.default
        ours = partial(operator, features, filters, neighbours, bias, *rest)
    peers = {"baseline": baseline_conv(*as_mmcv)}
    if not setting.on_gpu and dtype == torch.float32:
        peers["spconv"] = spconv_conv(*as_mmcv)
    # On several threads, a few of spconv's rows differ from run to run.
    inexact = ("spconv",) if torch.get_num_threads() > 1 else ()
    # In 16 bits the baseline rounds after every tap.
    return Case(ours, peers, inexact, tolerance=max(3 * torch.finfo(dtype).eps, 1e-5))


SPARSE_WORKLOADS = {
    **{
        f"sparse{name}{', pairs' * by_pairs}": partial(sparse, by_pairs=by_pairs, **choices)
        for name, choices in [
            ("", {}),
            (", skewed", {"form": "skewed"}),
            (", tiny", {"count": 100}),
        ]
        for by_pairs in (False, True)
    },
    "sparse, bfloat16": partial(sparse, dtype=torch.bfloat16),
    "sparse, float32": partial(sparse, dtype=torch.float32),
    **{
        f"sparse, LiDAR {count:,}, {channels[0]} to {channels[1]}": partial(
            sparse, form="lidar", count=count, channels=channels
        )
        for count in (15_000, 120_000)
        for channels in [(4, 16), (16, 16), (32, 32), (64, 64), (128, 128)]
    },
    **{
        f"sparse, LiDAR 60,000, {kind}": partial(
            sparse, form="lidar", count=60_000, channels=channels, kind=kind
        )
        for kind, channels in [("strided", (32, 64)), ("inverse", (64, 32))]
    },
}
