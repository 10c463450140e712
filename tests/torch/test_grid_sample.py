"""The grid operators against torch's own grid_sample in float64."""

import pytest
import torch
from torch.nn.functional import grid_sample
from torch.testing import assert_close

ops = torch.ops.gridsnip

FILTERS = ["bilinear", "nearest", "bicubic"]
TOLERANCES = {torch.float64: 1e-11, torch.float32: 3e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}
VIEWS = {
    "contiguous": lambda maps: maps,
    "channels last": lambda maps: maps.contiguous(memory_format=torch.channels_last),
    "sliced": lambda maps: maps[:, 1:, 2::2, 1:-2],
    "sliced pixels": lambda maps: maps.contiguous(memory_format=torch.channels_last)[:, 1:],
    "transposed": lambda maps: maps.transpose(2, 3),
    "expanded": lambda maps: maps[:1, :1].expand_as(maps),
}


def random_inputs(channels=5, dtype=torch.float64):
    # Multiples of 1/64 are exact in float32, and many lie right on a pixel, an edge or a tie.
    grid = torch.randint(-90, 91, (5, 6, 11, 2)) / 64
    maps = torch.randn(3, channels, 9, 17).to(dtype)
    return maps, grid.to(torch.promote_types(dtype, torch.float32)), torch.tensor([2, 0, 0, 2, 1])


def expected_crops(maps, grid, indices, filter, padding, align_corners):
    maps, grid = maps.double()[indices], grid.double()
    if padding != "cutoff":
        return grid_sample(maps, grid, filter, padding, align_corners)
    kept = (grid.abs() <= 1).all(-1)[:, None]
    return grid_sample(maps, grid, filter, "border", align_corners) * kept


def assert_near(actual, expected, dtype):
    tolerance = TOLERANCES[dtype] * max(float(expected.detach().abs().max()), 1)
    assert_close(actual.double(), expected.double(), rtol=0, atol=tolerance)


def check_values_and_gradients(maps, grid, indices, filter, padding, align_corners):
    inputs = [maps.requires_grad_(), grid.requires_grad_()]
    crops = ops.indirect_grid_sample(
        maps, grid, indices, filter=filter, padding=padding, align_corners=align_corners
    )
    expected = expected_crops(maps, grid, indices, filter, padding, align_corners)
    assert crops.dtype == maps.dtype
    assert_near(crops, expected, maps.dtype)
    incoming = torch.randn_like(crops)
    wanted = torch.autograd.grad(expected, inputs, incoming.double())
    for ours, theirs in zip(torch.autograd.grad(crops, inputs, incoming), wanted, strict=True):
        assert_near(ours, theirs, maps.dtype)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection", "cutoff"])
@pytest.mark.parametrize("filter", FILTERS)
def test_every_option_agrees_with_torch(device, filter, padding):
    for dtype in TOLERANCES:
        for align_corners in (False, True):
            for channels, view in [(1, "contiguous"), (3, "channels last"), (37, "contiguous")]:
                maps, grid, indices = random_inputs(channels, dtype)
                check_values_and_gradients(
                    VIEWS[view](maps), grid, indices, filter, padding, align_corners
                )


@pytest.mark.parametrize("view", VIEWS)
def test_inputs_may_have_any_strides(device, view):
    for filter in FILTERS:
        for channels in (2, 4, 5, 38):
            for dtype in (torch.float32, torch.float16, torch.float64):
                maps, grid, indices = random_inputs(channels, dtype)
                check_values_and_gradients(VIEWS[view](maps), grid, indices, filter, "zeros", False)
            maps = VIEWS[view](torch.randint(256, maps.shape, dtype=torch.uint8))
            crops = ops.indirect_grid_sample(
                maps, grid, indices, filter=filter, dtype=torch.float32
            )
            expected = expected_crops(maps, grid, indices, filter, "zeros", False)
            assert_near(crops, expected, torch.float32)


def test_the_operators_that_stand_in_for_nvidias(device):
    maps, grid, indices = random_inputs(dtype=torch.float32)
    crops = ops.indirect_grid_sample_forward(maps, grid, indices, "bilinear")
    incoming = torch.randn_like(crops)
    gradients = ops.indirect_grid_sample_backward(incoming, maps, grid, indices, "bilinear")
    inputs = [maps.requires_grad_(), grid.requires_grad_()]
    expected = expected_crops(maps, grid, indices, "bilinear", "cutoff", True)
    assert_near(crops, expected, torch.float32)
    wanted = torch.autograd.grad(expected, inputs, incoming.double())
    for ours, theirs in zip(gradients, wanted, strict=True):
        assert_near(ours, theirs, torch.float32)


def test_counts_become_indices(device):
    for counts in ([2, 0, 1], [0, 0], [], torch.randint(9, (3000,)).tolist()):
        expected = torch.tensor(
            [i for i, n in enumerate(counts) for _ in range(n)], dtype=torch.int64
        )
        for dtype in (torch.int32, torch.int64):
            given = torch.tensor(counts, dtype=dtype)
            assert_close(ops.region_counts_to_indices(given, len(expected)), expected)


def test_no_regions_give_an_empty_result_and_a_zero_gradient(device):
    maps, grid, indices = random_inputs()
    crops = ops.indirect_grid_sample(maps.requires_grad_(), grid[:0], indices[:0])
    assert crops.shape == (0, 5, 6, 11)
    crops.sum().backward()
    assert not maps.grad.any()


def test_deterministic_mode_repeats_its_bits(device):
    maps = torch.randn(1, 8, 4, 4, requires_grad=True)
    grid = torch.rand(300, 16, 16, 2) * 2 - 1
    indices = torch.zeros(300, dtype=torch.int64)
    crops = ops.indirect_grid_sample(maps, grid, indices)
    incoming = torch.randn_like(crops)
    torch.use_deterministic_algorithms(True)
    try:
        runs = [torch.autograd.grad(crops, maps, incoming, retain_graph=True)[0] for _ in range(5)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(run.equal(runs[0]) for run in runs)
    expected = expected_crops(maps, grid, indices, "bilinear", "zeros", False)
    assert_near(runs[0], torch.autograd.grad(expected, maps, incoming.double())[0], torch.float32)
