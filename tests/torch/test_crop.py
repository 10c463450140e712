"""Parametric regions against torchvision, and against grids made by hand."""

import pytest
import torch
from torch.nn.functional import grid_sample, interpolate
from torch.testing import assert_close

ops = torch.ops.gridsnip


def random_rois(count):
    corners = torch.rand(count, 2, dtype=torch.float64) * 50 - 8
    sides = torch.rand(count, 2, dtype=torch.float64) * 40 - 4
    sides[::7, 0] = 0
    return torch.cat([torch.randint(2, (count, 1)), corners, corners + sides], 1)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("sampling_ratio", [-1, 0, 1, 2, 3])
def test_roi_align_is_torchvisions(device, aligned, sampling_ratio):
    torchvision = pytest.importorskip("torchvision")
    settings = ((5, 7), 0.5, sampling_ratio, aligned)
    for channels in (2, 19, 70):
        maps = torch.randn(2, channels, 20, 23, dtype=torch.float64, requires_grad=True)
        rois = random_rois(60)
        expected = torchvision.ops.roi_align(maps, rois, *settings)
        incoming = torch.randn_like(expected)
        (wanted,) = torch.autograd.grad(expected, maps, incoming)
        for dtype, tolerance in [(torch.float64, 1e-10), (torch.float32, 1e-4)]:
            for memory_format in (torch.contiguous_format, torch.channels_last):
                given = maps.to(dtype, memory_format=memory_format)
                crops = ops.roi_align(given, rois.to(dtype), *settings)
                assert_close(crops.double(), expected, rtol=0, atol=tolerance)
                (gradient,) = torch.autograd.grad(crops, maps, incoming.to(dtype))
                assert_close(gradient, wanted, rtol=tolerance, atol=10 * tolerance)


def test_roi_align_takes_lists_and_gives_zeros_for_empty_boxes(device):
    maps = torch.arange(32.0).view(2, 1, 4, 4)
    boxes = [torch.tensor([[1.0, 1, 3, 3]]), torch.tensor([[0.0, 0, 2, 2], [2, 1, 2, 3]])]
    crops = ops.roi_align(maps, boxes, 2, aligned=True)
    assert_close(
        crops, torch.stack([maps[0, :, 1:3, 1:3], maps[1, :, :2, :2], 0 * maps[0, :, :2, :2]])
    )


def test_boxes_quads_and_matrices_over_images_of_different_sizes(device):
    images = [torch.randn(3, 20, 30, requires_grad=True), torch.randn(3, 9, 12, requires_grad=True)]
    expected = torch.stack([images[1][:, 2:6, 3:9], images[0][:, 10:14, 20:26]])
    incoming = torch.randn_like(expected)
    wanted = torch.autograd.grad(expected, images, incoming)
    boxes = torch.tensor([[3, 2, 9, 6], [20, 10, 26, 14]])
    regions = {
        "boxes": boxes,
        "rotated_boxes": torch.tensor([[6, 4, 6, 4, 0], [23, 12, 6, 4, 360]]),
        "quads": boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(2, 4, 2),
        "matrices": torch.tensor([[[1, 0, -3], [0, 1, -2]], [[1, 0, -20], [0, 1, -10]]]),
    }
    for kind, values in regions.items():
        for place in {device, "cpu"}:
            indices = torch.tensor([1, 0], device=place)
            crops = ops.crop(images, values.to(place), kind, (4, 6), indices=indices)
            assert_close(crops, expected)
            assert_close(torch.autograd.grad(crops, images, incoming), wanted)


@pytest.mark.parametrize("filter", ["bilinear", "bicubic"])
def test_the_whole_box_is_a_resize(device, filter):
    image = torch.randint(256, (21, 34, 3), dtype=torch.uint8)
    mean, std = [100, 110, 120], [50, 60, 70]
    crops = ops.crop(
        [image],
        torch.tensor([[0, 0, 34, 21]]),
        "boxes",
        (48, 20),
        layout="nhwc",
        output_layout="nchw",
        filter=filter,
        channel_order=[2, 1, 0],
        mean=mean,
        std=std,
    )
    resized = interpolate(image.permute(2, 0, 1)[None].flip(1).float(), (48, 20), mode=filter)
    expected = (resized - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(std).view(3, 1, 1)
    assert_close(crops, expected, rtol=0, atol=1e-4)


def test_ragged_crops_padded_and_packed(device):
    image = torch.randn(2, 30, 40)
    boxes = torch.tensor([[0, 0, 12, 4], [5, 6, 10, 10], [20, 3, 24, 12]])
    parts = [image[:, :4, :12], image[:, 6:10, 5:10], image[:, 3:12, 20:24].rot90(1, (1, 2))]
    padded, sizes = ops.crop_ragged([image], boxes, "boxes", [4], turn_ratio=1.5, pad=-1)
    assert sizes.tolist() == [[4, 12], [4, 5], [4, 9]]
    for crop, part in zip(padded, parts, strict=True):
        assert_close(crop, torch.nn.functional.pad(part, (0, 12 - part.shape[2]), value=-1))
    packed = ops.crop([image], boxes, "boxes", turn_ratio=1.5, packed=True)
    assert_close(packed, torch.cat([part.flatten() for part in parts]))


def test_points_by_counts(device):
    images = [torch.randn(4, 5, 6), torch.randn(4, 2, 2), torch.randn(4, 9, 3)]
    points = (torch.rand(10, 2) * 2 - 1).requires_grad_()
    values = ops.crop(images, points, "points", counts=torch.tensor([7, 0, 3]))
    expected = torch.cat(
        [
            grid_sample(image[None], part[None, None], align_corners=False)[0, :, 0].T
            for image, part in [(images[0], points[:7]), (images[2], points[7:])]
        ]
    )
    assert_close(values, expected)
    assert_close(
        torch.autograd.grad(values.sum(), points), torch.autograd.grad(expected.sum(), points)
    )


def test_each_image_has_its_own_scale(device):
    levels = [torch.randn(1, 2, 16, 16), torch.randn(1, 2, 8, 8)]
    boxes = torch.tensor([[8, 8, 16, 16], [16, 0, 32, 16]])
    crops = ops.crop(
        levels, boxes, "boxes", (2, 2), counts=torch.tensor([1, 1]), scales=[1 / 4, 1 / 8]
    )
    assert_close(crops, torch.cat([levels[0][..., 2:4, 2:4], levels[1][..., :2, 2:4]]))


@pytest.mark.parametrize("size", [(2, 2), (7, 7)])
def test_a_box_of_many_planes_has_the_same_bits_after_a_wide_one(device, size):
    maps = [torch.randn(1, 16, 64, 400)]
    boxes = torch.tensor([[1.3, 1.2, 390.1, 50.7], [10.3, 7.7, 15.9, 13.1]])
    both = ops.crop(maps, boxes, "boxes", size, samples=2)
    assert torch.equal(both[1:], ops.crop(maps, boxes[1:], "boxes", size, samples=2))


@pytest.mark.parametrize("size", [(2, 2), (4, 8)])
def test_a_view_whose_channels_overlap_its_columns(device, size):
    view = torch.randn(4000).as_strided((1, 16, 3, 64), (0, 1, 64, 1))
    boxes = torch.tensor([[30, 0, 32, 1.0], [11.5, 0.2, 14, 2.5]])
    crops = [
        ops.crop([maps], boxes, "boxes", size, samples=2, filter="bicubic")
        for maps in (view, view.contiguous())
    ]
    assert_close(*crops)


def test_boxes_of_many_planes_may_be_padded_very_wide(device):
    maps, boxes = [torch.randn(1, 16, 20, 30)], torch.tensor([[3.1, 2.2, 25.3, 17.4]])
    wide = ops.crop(maps, boxes, "boxes", (7, 7), samples=2, padded_width=65536)
    assert_close(wide[..., :7], ops.crop(maps, boxes, "boxes", (7, 7), samples=2))
    assert not wide[..., 7:].any()
