"""The operators under opcheck, torch.compile and autocast."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

ops = torch.ops.gridsnip


def inputs():
    maps = torch.randn(2, 6, 16, 16, requires_grad=True)
    grid = (torch.rand(3, 4, 5, 2) * 2 - 1).requires_grad_()
    boxes = torch.tensor([[1, 1, 9, 5.0], [0, 0, 4, 4], [2, 2, 9, 9]])
    return maps, grid, boxes, torch.tensor([1, 0, 1])


def voxel_inputs():
    voxels = (torch.rand(2, 6, 6) < 0.4).nonzero().int()
    return voxels, torch.randn(len(voxels), 8), torch.randn(3, 3, 8, 8), torch.randn(8)


def test_sampling_passes_opcheck(device):
    maps, grid, boxes, indices = inputs()
    rois = torch.cat([indices[:, None], boxes], 1)
    incoming = torch.randn(3, 6, 4, 5)
    for operator, arguments, keywords in [
        (ops.crop.default, ([maps], boxes, "boxes", [2, 3]), {"indices": indices}),
        (ops.crop.default, ([maps[0].detach().byte()], boxes, "boxes", [2, 3]), {"mean": [1.0]}),
        (ops.crop.default, ([maps[0].detach()], grid[0, 0].detach(), "points"), {"packed": True}),
        (ops.indirect_grid_sample.default, (maps, grid, indices), {"filter": "bicubic"}),
        (ops.indirect_grid_sample_forward.default, (maps, grid, indices), {}),
        (
            ops.indirect_grid_sample_backward.default,
            (incoming, maps.detach(), grid.detach(), indices),
            {},
        ),
        (ops.roi_align.default, (maps, rois, [2, 3]), {}),
        (ops.roi_align.lists, (maps, [boxes, boxes[:2]], [2, 3]), {}),
        (ops.region_counts_to_indices.default, (indices, 2), {}),
    ]:
        torch.library.opcheck(operator, arguments, keywords)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"size": [4], "max_width": 6, "output_layout": "nhwc"},
        {"size": [4], "padded_width": 20},
        {"size": [4], "packed": True},
        {"size": [2, 3], "packed": True},
        {"size": [2, 3], "padded_width": 5},
        {"sizes": torch.tensor([[2, 5], [3, 1], [4, 4]])},
    ],
    ids=lambda options: "-".join(options),
)
def test_ragged_crops_pass_opcheck(device, options):
    maps, _, boxes, indices = inputs()
    keywords = {"indices": indices, **options}
    torch.library.opcheck(ops.crop_ragged.default, ([maps], boxes, "boxes"), keywords)


def test_a_regular_rulebook_passes_opcheck(device):
    voxels, *_ = voxel_inputs()
    torch.library.opcheck(ops.build_rulebook.default, (voxels, [3], False, [6, 6], [2]))


def test_the_default_compiler_gives_the_same_values_and_gradients(device):
    def loss(maps, grid, boxes, indices):
        patches = ops.indirect_grid_sample(maps.sin(), grid, indices)
        pooled = ops.roi_align(maps * 2, [boxes, boxes], 2)
        return patches.square().sum() + pooled.cos().sum()

    given = inputs()
    results = [run(*given) for run in (torch.compile(loss, fullgraph=True), loss)]
    assert_close(*results)
    assert_close(*[torch.autograd.grad(result, given[:2]) for result in results])


@pytest.mark.parametrize("fullgraph", [False, True])
def test_sizes_that_follow_values_are_not_frozen(device, fullgraph):
    def network(maps, boxes, voxels, features, filters):
        lines, sizes = ops.crop_ragged([maps[0] + 1], boxes, "boxes", [4])
        neighbours, _, _ = ops.build_rulebook(voxels, 3, False, [6, 6], 2)
        return lines * 2, sizes, ops.sparse_conv(features, filters, neighbours) * 2

    torch.compiler.reset()
    compiled = torch.compile(network, backend="aot_eager", fullgraph=fullgraph)
    maps, _, boxes, _ = inputs()
    for stretch in (1, 3):
        given = maps, boxes * torch.tensor([1, 1, stretch, 1]), *voxel_inputs()[:3]
        assert_close(compiled(*given), network(*given))


def test_autocast_keeps_coordinates_exact(device):
    # In 16 bits, neither 4097 nor its grid coordinate can be told from its neighbours.
    image = torch.zeros(1, 1, 1, 8192, dtype=torch.bfloat16)
    image[..., 4097] = 1
    box = torch.tensor([[4097, 0, 4098, 1.0]])
    grid = torch.tensor([[[[4097.5 / 4096 - 1, 0]]]])
    with torch.autocast(device, torch.bfloat16):
        for crop in [
            ops.crop([image], box, "boxes", (1, 1)),
            ops.indirect_grid_sample(image, grid, torch.tensor([0])),
            ops.roi_align(image, [box], 1, aligned=True),
        ]:
            assert (crop.item(), crop.dtype) == (1, torch.bfloat16)


def test_autocast_promotes_images_of_different_types(device):
    maps, _, boxes, indices = inputs()
    levels = [maps[0].bfloat16(), maps[1]]
    expected = ops.crop([levels[0].float(), levels[1]], boxes, "boxes", (2, 3), indices=indices)
    with pytest.raises(ValueError, match="the same as images"):
        ops.crop(levels, boxes, "boxes", (2, 3), indices=indices)
    with torch.autocast(device, torch.bfloat16):
        actual = ops.crop(levels, boxes, "boxes", (2, 3), indices=indices)
        with torch.no_grad():
            assert_close(ops.crop(levels, boxes, "boxes", (2, 3), indices=indices), expected)
    assert_close(actual, expected)
    gradients = [torch.autograd.grad(x.sum(), maps, retain_graph=True) for x in (actual, expected)]
    assert_close(*gradients)


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16])
def test_autocast_narrows_convolutions(device, narrow):
    voxels, *reals = voxel_inputs()
    neighbours, _, _ = ops.build_rulebook(voxels, 3, True)
    pairs, counts = torch.zeros(9, 2, 1, dtype=torch.int32), torch.ones(9, dtype=torch.int32)
    splits = torch.tensor([0, 1, 3])

    def network(features, filters, bias):
        first = ops.sparse_conv(features, filters, neighbours, bias)
        second = ops.fused_indice_conv(first, filters, bias, pairs, counts, 3, False, False)
        return ops.ragged_to_dense(second, splits, 2, bias)

    expected = network(*[tensor.to(narrow) for tensor in reals])
    torch.compiler.reset()
    with torch.autocast(device, narrow):
        for run in (network, torch.compile(network, backend="aot_eager", fullgraph=True)):
            assert_close(run(*reals), expected, rtol=0, atol=0)
        assert network(*[tensor.double() for tensor in reals]).dtype == torch.float64


def test_arguments_on_the_host_trace_beside_data_on_a_gpu():
    with FakeTensorMode():
        values, filters, maps, incoming, grid = (
            torch.empty(shape, device="cuda")
            for shape in [(3, 8), (3, 3, 8, 8), (2, 6, 9, 9), (3, 6, 4, 5), (3, 4, 5, 2)]
        )
        splits, pairs = (torch.empty(n, dtype=torch.int32, device="cuda") for n in [3, (9, 2, 1)])
        indices, counts = (torch.empty(n, dtype=torch.int32) for n in [3, 9])
        results = [
            ops.ragged_to_dense(values, splits, 2, torch.empty(1)),
            ops.fused_indice_conv(values, filters, None, pairs, counts, 3, False, False),
            *ops.indirect_grid_sample_backward(incoming, maps, grid, indices),
        ]
    assert {result.device.type for result in results} == {"cuda"}
