"""Each form of source and region. A box on whole pixels must give that slice of the image."""

import io

import gridsnip
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

BOX = [[5, 2, 25, 12]]
INSIDE = np.s_[None, 2:12, 5:25]


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "png")
    return file.getvalue()


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda image: image[::-1, :, ::-1].copy()[::-1, :, ::-1],
        lambda image: image.repeat(2, axis=1)[:, ::2],
        lambda image: image.astype(">u2"),
        lambda image: image.astype(ml_dtypes.bfloat16),
        lambda image: image.tolist(),
        lambda image: (image,),
        lambda image: image[None],
        Image.fromarray,
        png,
        lambda image: bytearray(png(image)),
        lambda image: memoryview(png(image)),
    ],
)
def test_forms_of_a_source(client, image, form):
    assert_array_equal(np.asarray(client.sample(form(image), boxes=BOX), float), image[INSIDE])


def test_paths(client, image, tmp_path, monkeypatch):
    path = tmp_path / "my page é.PNG"
    path.write_bytes(png(image))
    monkeypatch.setenv("HOME", str(tmp_path))
    for source in [path, str(path), f"~/{path.name}"]:
        assert_array_equal(client.sample(source, boxes=BOX).output, image[INSIDE])
    assert_array_equal(client.sample(path, boxes=BOX, color="bgr"), image[INSIDE][..., ::-1])
    with pytest.raises(FileNotFoundError, match="missing.png"):
        client.sample(tmp_path / "missing.png", boxes=BOX)


@pytest.mark.parametrize(
    "mode, seen", [("P", "RGB"), ("CMYK", "RGB"), ("1", "L"), ("RGBA", "RGBA")]
)
def test_pillow_images_give_their_colours(client, image, mode, seen):
    picture = Image.fromarray(image).convert(mode)
    assert_array_equal(
        client.sample(picture, boxes=BOX), np.atleast_3d(picture.convert(seen))[INSIDE]
    )


@pytest.mark.parametrize("name", ["float32", "bfloat16", "uint8"])
def test_torch_tensors(client, image, name):
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(image).permute(2, 0, 1).to(getattr(torch, name))
    tensor.requires_grad_(tensor.is_floating_point())
    boxes = list(torch.tensor(BOX).float().requires_grad_())
    crops = client.sample(tensor, boxes=boxes, mean=torch.ones(3), dtype=torch.float64)
    assert crops.output.dtype == np.float64
    assert_array_equal(crops.output, image[INSIDE].transpose(0, 3, 1, 2) - 1.0)


def test_ways_to_name_the_sources(client, image):
    other = 255 - image[:20]
    sources, boxes = [image, png(image), Image.fromarray(other)], np.array(BOX * 3)
    expected = np.concatenate([image[INSIDE], image[INSIDE], other[INSIDE]])
    assert_array_equal(client.sample(sources, boxes=boxes, counts=[2, 0, 1]), expected)
    assert_array_equal(client.sample(sources, boxes=boxes, indices=[2, 1, 0]), expected[::-1])
    crops = client.sample(sources, boxes=[boxes[:2], [], BOX])
    assert_array_equal(crops, expected)
    assert crops.source_sizes == [(30, 40), (30, 40), (20, 40)]


@pytest.mark.parametrize(
    "regions",
    [
        {"rotated_boxes": [[15, 7, 20, 10, 0]]},
        {"quads": np.array([[[5, 2], [25, 2], [25, 12], [5, 12]]], np.int16)},
        {"matrices": [np.array([[1, 0, -5], [0, 1, -2.0]])], "size": (10, 20)},
        {"boxes": np.multiply(BOX, 4), "scales": 0.25},
        {"boxes": BOX, "sizes": [[10, 20]]},
        {"boxes": BOX, "height": np.int64(10)},
        {"grid": [np.dstack(np.meshgrid(np.r_[5.5:25] / 20 - 1, np.r_[2.5:12] / 15 - 1))]},
    ],
)
def test_kinds_of_region(client, image, regions):
    assert_array_equal(client.sample(image, **regions), image[INSIDE])


@pytest.mark.parametrize("kind", ["boxes", "rotated_boxes", "quads", "matrices", "grid", "points"])
def test_no_regions(client, image, kind):
    size = None if kind in ("grid", "points") else (4, 4)
    assert len(client.sample(image, **{kind: []}, size=size).output) == 0
    assert len(client.sample([image, image], **{kind: [[], []]}, size=size).output) == 0


def test_layouts(client, image):
    with pytest.raises(ValueError, match=r"sources\[0\] has shape \(3, 40, 3\).*`layout`"):
        client.sample(image[:3], boxes=BOX)
    assert_array_equal(client.sample(image[:3], boxes=[[0, 0, 40, 3]], layout="nhwc"), [image[:3]])
    grey = image[..., 0]
    assert_array_equal(client.sample([grey, grey[None]], boxes=[BOX, []]), [grey[INSIDE]])


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"boxes": BOX, "paddding": "zeros"}, TypeError, "no option 'paddding'"),
        ({"boxes": BOX, "filter": "linear"}, ValueError, "'linear'; expected one of bilinear"),
        ({}, TypeError, "exactly one of boxes"),
        ({"boxes": BOX, "points": [[0, 0]]}, TypeError, "exactly one of boxes"),
        ({"boxes": BOX, "size": 48}, ValueError, r"expected \(height, width\)"),
        ({"boxes": BOX, "size": (4.5, 4)}, ValueError, "size holds 4.5"),
        ({"boxes": BOX, "size": (4, 4), "height": 4}, ValueError, "size and height"),
        ({"boxes": BOX, "max_width": 4}, ValueError, "max_width needs height"),
        ({"boxes": BOX, "samples": "many"}, ValueError, "samples cannot be 'many'"),
        ({"boxes": BOX, "scales": [1, 2]}, ValueError, "2 scales for 1 sources"),
        ({"boxes": BOX, "indices": [0.5]}, ValueError, "indices holds 0.5"),
        ({"boxes": [BOX], "counts": [1]}, ValueError, "takes no counts"),
        ({"boxes": [["a"] * 4]}, TypeError, "boxes has type <U1"),
        ({"boxes": BOX, "result": np.empty(999)}, ValueError, "shared_array"),
        ({"boxes": BOX, "indices": [7]}, gridsnip.InvalidArgument, r"indices\[0\].*7"),
        ({"boxes": BOX, "size": (30000, 30000)}, gridsnip.ResourceExhausted, "--max-"),
    ],
)
def test_mistakes_are_named(client, image, options, error, message):
    with pytest.raises(error, match=message):
        client.sample(image, **options)


def test_an_image_that_was_not_read(client):
    with pytest.raises(TypeError, match=r"sources\[0\] is None"):
        client.sample(None, boxes=BOX)
