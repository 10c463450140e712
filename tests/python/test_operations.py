"""Each option and result reaches its place. The arithmetic has its own tests, in C++."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("side", [8, 208, 209, 1300])
def test_payloads_of_any_size(client, random, side):
    sources = [random.random((side, side + extra), np.float32) for extra in (0, 1)]
    boxes = [[0, 0, side, side], [1, 0, side + 1, side]]
    output = client.sample(sources, boxes=boxes, counts=[1, 1], scales=1, fill=1).output
    assert_array_equal(output[..., 0], [sources[0], sources[1][:, 1:]])
    assert output.flags.writeable and output.flags.aligned


@pytest.mark.parametrize("rank", range(1, 9))
def test_large_results_at_any_offset_leave_their_neighbours_alone(client, random, rank):
    # Each further dimension moves the elements by one byte in the reply.
    values = random.random((20000, *[1] * rank))
    rows = client.ragged_to_dense(values, np.arange(20001), 1)
    assert_array_equal(rows.output[:, 0], values)
    assert_array_equal(rows.lengths, np.ones(20000))
    assert all(each.flags.writeable and each.flags.aligned for each in (rows.output, rows.lengths))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("packed", [False, True])
def test_crops_of_different_sizes(client, image, layout, packed):
    boxes = [[0, 0, 7, 3], [10, 10, 12, 19]]
    crops = client.sample(image, boxes=boxes, packed=packed, output_layout=layout)
    assert (crops.layout, crops.heights, crops.widths) == (layout, [3, 9], [7, 2])
    assert crops.output.ndim == (1 if packed else 4)
    for crop, pixels in zip(crops.unpadded(), [image[:3, :7], image[10:19, 10:12]], strict=True):
        assert_array_equal(crop, pixels if layout == "nhwc" else pixels.transpose(2, 0, 1))


def test_fill_pad_and_degenerate_regions(client, image):
    flat = [[[0, 0], [4, 0], [8, 0], [2, 0]]]
    crops = client.sample(
        image, quads=flat, size=(1, 2), padded_width=3, fill=7, pad=-1, dtype="bfloat16"
    )
    assert crops.output.dtype == ml_dtypes.bfloat16
    assert crops.output[0, 0, :, 0].tolist() == [7, 7, -1]
    assert crops.degenerate == [0]
    assert crops.stats.device == client.info().device and crops.stats.batch_size == 1


def test_automatic_samples_average_the_pixels(client, image):
    crops = client.sample(image, boxes=[[0, 0, 40, 30]], size=(3, 4), samples="auto", dtype=float)
    assert_allclose(crops.output[0], image.reshape(3, 10, 4, 10, 3).mean((1, 3)), atol=1e-3)


@pytest.mark.parametrize("filter, padding", [("bicubic", "reflection"), ("bilinear", "zeros")])
def test_grids_and_gradients_match_torch(client, random, torch, filter, padding):
    maps = torch.tensor(random.random((2, 5, 60, 70)), requires_grad=True)
    grid = torch.tensor(random.uniform(-1.2, 1.2, (3, 4, 6, 2)), requires_grad=True)
    incoming = torch.tensor(random.random((3, 5, 4, 6)))
    expected = torch.nn.functional.grid_sample(maps[[1, 0, 1]], grid, filter, padding, True)
    expected.backward(incoming)
    options = dict(grid=grid, indices=[1, 0, 1], filter=filter, padding=padding)
    options.update(layout="nchw", align_corners=True)
    assert_allclose(client.sample(maps, **options).output, expected.detach(), atol=1e-9)

    gradients = client.sample_backward(maps, incoming, repeatable=True, **options)
    assert_allclose(gradients.sources[0], maps.grad, atol=1e-9)
    assert gradients.regions is None
    gradients = client.sample_backward(
        maps, incoming, source_gradients=False, region_gradient=True, **options
    )
    assert_allclose(gradients.regions, grid.grad, atol=1e-9)
    assert gradients.sources == []


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "bfloat16"])
def test_ragged_rows(client, dtype):
    rows = client.ragged_to_dense(np.array([1, 0, 1, 0]).astype(dtype), [0, 3, 3, 4], 2, default=1)
    assert rows.output.dtype == dtype
    assert rows.output.tolist() == [[1, 0], [1, 1], [0, 1]]
    assert rows.lengths.tolist() == [2, 0, 1]


def test_a_default_that_the_values_cannot_hold(client):
    with pytest.raises(ValueError, match="default holds -1, which uint8 cannot"):
        client.ragged_to_dense(np.ones(2, np.uint8), [0, 2], 3, default=-1)


def test_sparse_convolution_matches_a_dense_one(client, random, torch):
    coordinates = np.argwhere(random.random((2, 9, 8)) < 0.3)
    features = random.normal(size=(len(coordinates), 4))
    filters, bias = random.normal(size=(3, 3, 4, 4)), random.normal(size=4)

    def dense(convolve, values, at, shape, axes, **options):
        volume = np.zeros((2, *shape, 4))
        volume[tuple(at.T)] = values
        arguments = volume.transpose(0, 3, 1, 2), filters.transpose(axes), bias
        return convolve(*map(torch.tensor, arguments), **options).permute(0, 2, 3, 1).numpy()

    forward = torch.conv2d, features, coordinates, (9, 8), (3, 2, 0, 1)
    same = client.sparse_conv(
        features, filters, bias, coordinates=coordinates, submanifold=True, dilation=2, relu=True
    )
    expected = dense(*forward, padding=2, dilation=2)[tuple(coordinates.T)]
    assert_allclose(same.output, expected.clip(0), atol=1e-12)
    assert_array_equal(same.coordinates, coordinates)

    book = client.build_rulebook(coordinates, 3, spatial_shape=(9, 8), stride=2, padding=1)
    down = client.sparse_conv(features, filters, bias, neighbours=book.neighbours).output
    assert book.spatial_shape == (5, 4)
    assert_allclose(down, dense(*forward, stride=2, padding=1)[tuple(book.coordinates.T)])

    up = client.sparse_conv(
        down, filters, bias, neighbours=book.neighbours, inverse=True, outputs=len(features)
    )
    backward = torch.conv_transpose2d, down, book.coordinates, (5, 4), (2, 3, 0, 1)
    assert_allclose(
        up.output, dense(*backward, stride=2, padding=1, output_padding=1)[tuple(coordinates.T)]
    )


def test_index_pairs_from_plain_lists(client):
    arguments = [[1], [2]], [[[[10]]]], [0.5]
    result = client.sparse_conv(*arguments, pairs=[[[1, -1], [2, -1]]], pair_counts=[1], outputs=3)
    assert result.output.tolist() == [[0.5], [0.5], [20.5]]
    with pytest.raises(TypeError, match="need coordinates"):
        client.sparse_conv(*arguments, neighbours=[[0]], stride=2)
    with pytest.raises(TypeError, match="exactly one"):
        client.sparse_conv(*arguments, neighbours=[[0]], coordinates=[[0, 0, 0]])
