"""gridsnip_torch.Cropper against slices of its images, and against the operator."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from gridsnip_torch import Cropper
from torch.testing import assert_close

ops = torch.ops.gridsnip


def test_options_are_kept_and_tensors_are_not(device):
    cropper = Cropper("boxes", (2, 3), layout="nhwc", mean=[10], std=[2], output_layout="nchw")
    images = [torch.randint(256, (side, side, 3), dtype=torch.uint8) for side in (6, 9)]
    boxes = torch.tensor([[1, 2, 4, 4.0]] * 2)
    first, second = ((image[2:4, 1:4].permute(2, 0, 1) - 10.0) / 2 for image in images)
    assert_close(cropper(images, boxes, torch.tensor([1, 0])), torch.stack([second, first]))
    assert_close(cropper(images, boxes, counts=torch.tensor([0, 2])), torch.stack([second] * 2))
    assert_close(cropper(images[0], boxes[:1]), first[None])


def test_ragged_crops_equal_the_operators(device):
    images, boxes = [torch.randn(3, 9, 9)], torch.tensor([[0, 0, 4, 4.0], [1, 1, 8, 5]])
    sizes = torch.tensor([[2, 5], [3, 1]], device="cpu")
    for options, given in [({"size": [4], "pad": 7}, {}), ({"packed": True}, {"sizes": sizes})]:
        expected = ops.crop_ragged(images, boxes, "boxes", **options, **given)
        actual = Cropper("boxes", **options).ragged(images, boxes, **given)
        assert_close(actual, expected, rtol=0, atol=0)


def test_gradients_flow(device):
    image = torch.randn(2, 5, 5, requires_grad=True)
    Cropper("boxes", (2, 3))(image, torch.tensor([[1, 2, 4, 4.0]])).sum().backward()
    expected = torch.zeros(2, 5, 5)
    expected[:, 2:4, 1:4] = 1
    assert_close(image.grad, expected)


def test_shapes_are_inferred():
    with torch.device("meta"):
        crops = Cropper("boxes", (2, 3))(torch.empty(4, 9, 9), torch.empty(5, 4))
    assert (crops.shape, crops.is_meta) == ((5, 4, 2, 3), True)


def test_threads_can_share_one():
    cropper, box = Cropper("boxes", (64, 64)), torch.tensor([[0, 0, 64, 64.0]])
    images = torch.randn(200, 3, 64, 64)
    with ThreadPoolExecutor(4) as pool:
        assert_close(torch.cat(list(pool.map(lambda image: cropper(image, box), images))), images)


def test_mistakes_are_named():
    image, boxes = torch.ones(1, 4, 4), torch.ones(1, 4)
    for error, words, call in [
        (RuntimeError, "colour", lambda: Cropper("boxes", colour=1)),
        (RuntimeError, "mean", lambda: Cropper("boxes", mean="grey")),
        (TypeError, "indices is an argument of each call", lambda: Cropper("boxes", indices=boxes)),
        (TypeError, "images", lambda: Cropper("boxes")(image.numpy(), boxes)),
        (ValueError, 'kind is "box"', lambda: Cropper("box")(image, boxes)),
        (ValueError, "images is empty", lambda: Cropper("boxes")([], boxes)),
        (ValueError, r"expected \[N,4,2\]", lambda: Cropper("quads")(image, boxes)),
    ]:
        with pytest.raises(error, match=words):
            call()
