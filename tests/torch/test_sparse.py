"""Sparse convolutions and their rulebooks against dense convolutions in float64."""

import math
import random
from dataclasses import dataclass

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

ops = torch.ops.gridsnip

REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
CHANNELS = [(1, 1), (4, 16), (5, 3), (16, 32), (64, 64), (33, 70), (128, 24)]
BATCHES = 2


@dataclass
class Layer:
    voxels: torch.Tensor
    submanifold: bool
    shape: list
    kernel: list
    window: dict

    def rulebook(self):
        return ops.build_rulebook(
            self.voxels, self.kernel, self.submanifold, self.shape, **self.window
        )

    def convolve(self, features, filters, bias=None):
        convolve = getattr(functional, f"conv{len(self.shape)}d")
        weight = filters.movedim((-1, -2), (0, 1))
        dense = densified(features, self.voxels, self.shape)
        return convolve(dense, exact(weight), exact(bias), **self.window)


def exact(tensor):
    return None if tensor is None else tensor.to("cpu", torch.float64)


def densified(features, voxels, shape):
    dense = exact(features).new_zeros(BATCHES, *shape, features.shape[1])
    dense[tuple(voxels.cpu().T)] = exact(features)
    return dense.movedim(-1, 1)


def picked(dense, voxels):
    return dense.movedim(1, -1)[tuple(voxels.cpu().T)]


def random_layer(seed, submanifold):
    choose = random.Random(seed).choice
    each = range(2 + seed % 2)
    kernel = [choose([1, 3, 3, 5] if submanifold else [1, 2, 3, 3]) for _ in each]
    dilation = [choose([1, 1, 2]) for _ in each]
    window = {
        "stride": [1 if submanifold else choose([1, 2, 3]) for _ in each],
        "padding": [
            kernel[d] // 2 * dilation[d] if submanifold else choose([0, 1, 2]) for d in each
        ],
        "dilation": dilation,
    }
    shape = [choose(range(5, 24 if len(each) == 2 else 10)) for _ in each]
    voxels = (torch.rand(BATCHES, *shape) < choose([0.1, 0.3, 0.9])).nonzero().int()
    return Layer(voxels[torch.randperm(len(voxels))], submanifold, shape, kernel, window)


def operands(rows, kernel, channels, dtype=torch.float32):
    filters = torch.randn(*kernel, *channels) / math.sqrt(math.prod(kernel) * channels[0])
    return [
        x.to(dtype) for x in (torch.randn(rows, channels[0]), filters, torch.randn(channels[1]))
    ]


def shuffled_pairs(neighbours):
    pairs = torch.full((len(neighbours), 2, neighbours.shape[1] + 3), -1, dtype=torch.int32)
    for tap, inputs in enumerate(neighbours):
        outputs = (inputs >= 0).nonzero()[:, 0]
        outputs = outputs[torch.randperm(len(outputs))]
        pairs[tap, :, : len(outputs)] = torch.stack([inputs[outputs], outputs])
    return pairs, (neighbours >= 0).sum(1, dtype=torch.int32)


def assert_rounded(actual, expected, dtype):
    """Sums are formed in at least float32, and rounded once."""
    assert actual.dtype == dtype
    atol = 1e-12 if dtype == torch.float64 else 2e-5
    assert_close(exact(actual), expected, rtol=torch.finfo(dtype).eps, atol=atol)


@pytest.mark.parametrize("submanifold", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_outputs_are_the_cells_that_an_input_reaches(device, seed, submanifold):
    layer = random_layer(seed, submanifold)
    neighbours, voxels, shape = layer.rulebook()
    reached = layer.convolve(torch.ones(len(layer.voxels), 1), torch.ones(*layer.kernel, 1, 1))
    assert shape == list(reached.shape[2:])
    expected = layer.voxels.cpu() if submanifold else reached[:, 0].nonzero().int()
    assert_close(voxels.cpu(), expected)
    assert_close(exact((neighbours >= 0).sum(0)), picked(reached, voxels)[:, 0])


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("submanifold", [False, True])
@pytest.mark.parametrize("seed", range(2 * len(CHANNELS)))
def test_equals_a_dense_convolution(device, seed, submanifold, dtype):
    layer = random_layer(seed, submanifold)
    neighbours, voxels, _ = layer.rulebook()
    features, filters, bias = operands(len(layer.voxels), layer.kernel, CHANNELS[seed // 2], dtype)
    bias, relu = bias if seed % 3 else None, seed % 5 == 0
    expected = picked(layer.convolve(features, filters, bias), voxels)
    result = ops.sparse_conv(features, filters, neighbours, bias, relu)
    assert_rounded(result, expected.relu() if relu else expected, dtype)

    as_mmcv = *shuffled_pairs(neighbours), len(voxels), 0, int(submanifold)
    assert torch.equal(ops.fused_indice_conv(features, filters, bias, *as_mmcv, relu), result)


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("seed", range(len(CHANNELS)))
def test_an_inverse_equals_a_transposed_convolution(device, seed, dtype):
    layer = random_layer(seed, submanifold=False)
    neighbours, voxels, shape = layer.rulebook()
    features, filters, bias = operands(len(voxels), layer.kernel, CHANNELS[seed], dtype)
    transposed = getattr(functional, f"conv_transpose{len(shape)}d")(
        densified(features, voxels, shape),
        exact(filters).movedim((-2, -1), (0, 1)),
        exact(bias),
        output_padding=[stride - 1 for stride in layer.window["stride"]],
        **layer.window,
    )
    outputs = len(layer.voxels)
    result = ops.sparse_conv(features, filters, neighbours, bias, inverse=True, outputs=outputs)
    assert_rounded(result, picked(transposed, layer.voxels), dtype)

    pairs, counts = shuffled_pairs(neighbours)
    as_mmcv = pairs, counts.cpu(), outputs, 1, 0
    assert torch.equal(ops.fused_indice_conv(features, filters, bias, *as_mmcv), result)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_strided_and_offset_inputs(device, dtype):
    def strided(tensor):
        return torch.stack([tensor, tensor], -1)[..., 0]

    def offset(tensor):
        return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view_as(tensor)

    layer = random_layer(1, submanifold=True)
    neighbours, voxels, _ = layer.rulebook()
    features, filters, bias = operands(len(voxels), layer.kernel, (32, 32), dtype)
    expected = picked(layer.convolve(features, filters, bias), voxels)
    for view in (strided, offset):
        layer.voxels = view(layer.voxels)
        assert torch.equal(layer.rulebook()[0], neighbours)
        result = ops.sparse_conv(*map(view, (features, filters, neighbours, bias)))
        assert_rounded(result, expected, dtype)
        tensors = map(view, (features, filters, bias, *shuffled_pairs(neighbours)))
        assert_rounded(ops.fused_indice_conv(*tensors, len(voxels), 0, 1), expected, dtype)


def ints(values):
    return torch.tensor(values, dtype=torch.int32)


def test_a_submanifold_keeps_its_bias(device):
    neighbours, _, shape = ops.build_rulebook(ints([[0, -4, 9, 2]]), 3, True)
    operands = torch.ones(1, 1), torch.full((3, 3, 3, 1, 1), 2.0), torch.tensor([5.0])
    assert ops.fused_indice_conv(*operands, *shuffled_pairs(neighbours), 1, 0, 1).tolist() == [[7]]
    assert shape == []


@pytest.mark.parametrize("cells", [[], [[0, 7, 153, 142]]])
def test_no_outputs(device, cells):
    voxels = ints(cells).view(-1, 4)
    neighbours, outputs, shape = ops.build_rulebook(voxels, 3, False, (8, 200, 200), 2, (0, 1, 1))
    assert (outputs.shape, shape) == ((0, 4), [3, 100, 100])
    features, filters, bias = operands(len(voxels), (3, 3, 3), (4, 4))
    none = ops.sparse_conv(features, filters, neighbours, bias)
    assert none.shape == (0, 4)
    back = ops.sparse_conv(none, filters, neighbours, bias, inverse=True, outputs=len(voxels))
    assert_close(back, bias.expand(len(voxels), 4))


def test_the_last_cell_of_a_huge_volume(device):
    voxels = ints([[23, 40, 1599, 1407]])
    _, outputs, _ = ops.build_rulebook(voxels, 3, False, (41, 1600, 1408), 2, 1)
    assert outputs.tolist() == [[23, 20, 799, 703]]


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("affine", [False, True])
def test_a_folded_batch_norm_gives_the_same_layer(device, dtype, affine):
    _, filters, bias = operands(0, (3, 3), (4, 6), dtype)
    weight, shift, mean = torch.randn(3, 6, dtype=torch.float64)
    bias, weight, shift = (bias, weight, shift) if affine else (None, None, None)
    # The first would be 0 in float16.
    variance = torch.tensor([1e-8, 0.1, 1, 2, 3, 1e5], dtype=torch.float64)
    folded = ops.fold_batch_norm(filters, bias, weight, shift, mean, variance, 1e-8)

    def normalised(rows):
        rows = rows + exact(bias) if affine else rows
        return functional.batch_norm(rows, *map(exact, (mean, variance, weight, shift)), eps=1e-8)

    # A layer is affine, so an input of zeros and each input with a single 1 define it.
    rows = exact(filters).view(-1, 6)
    at_zero = normalised(0 * rows[:1])[0]
    expected = (normalised(rows) - at_zero).view_as(filters), at_zero
    for actual, wanted in zip(folded, expected, strict=True):
        assert actual.dtype == dtype
        assert_close(exact(actual), wanted, rtol=max(torch.finfo(dtype).eps, 1e-6), atol=1e-6)


def test_bad_values_are_named(device):
    features, filters = torch.ones(2, 4), torch.ones(1, 1, 4, 4)

    def by_pairs(pairs, count):
        return ops.fused_indice_conv(features, filters, None, ints([pairs]), ints([count]), 2, 0, 0)

    calls = [
        ("neighbours", lambda: ops.sparse_conv(features, filters, ints([[0, 2]]))),
        ("neighbours", lambda: ops.sparse_conv(features, filters, ints([[-2, 0]]))),
        ("twice", lambda: ops.sparse_conv(features, filters, ints([[1, 1]]), None, 0, 1, 2)),
        (r"counts\[0\]", lambda: by_pairs([[0, 1], [0, 1]], 3)),
        ("pair", lambda: by_pairs([[0, 2**31 - 1], [0, 1]], 2)),
        ("pair", lambda: by_pairs([[0, 1], [0, -1]], 2)),
        ("twice", lambda: by_pairs([[0, 1], [1, 1]], 2)),
        ("repeats", lambda: ops.build_rulebook(ints([[0, 1, 1], [0, 1, 1]]), 3, True)),
        ("spatial_shape", lambda: ops.build_rulebook(ints([[0, 1, 5]]), 3, False, (5, 5))),
        ("batch", lambda: ops.build_rulebook(ints([[-1, 1, 1]]), 3, True)),
    ]
    for words, call in calls:
        with pytest.raises(ValueError, match=words):
            call()
            ops.check_errors()


def test_bad_arguments_are_named(device):
    voxels = ints([[0, 1, 1]])
    book, _, _ = ops.build_rulebook(voxels, 3, True)
    pairs, counts = shuffled_pairs(book)
    features, filters, bias = given = operands(1, (3, 3), (4, 6))
    calls = {
        "filters is Half.*expected Float": lambda: ops.sparse_conv(features, filters.half(), book),
        "filters is Float on meta": lambda: ops.sparse_conv(features, filters.to("meta"), book),
        "expected float16": lambda: ops.sparse_conv(features.int(), filters.int(), book),
        r"\[k...,3,Cout\]": lambda: ops.sparse_conv(features[:, :3], filters, book),
        "bias has shape": lambda: ops.sparse_conv(features, filters, book, bias[:2]),
        "bias is Double": lambda: ops.sparse_conv(features, filters, book, bias.double()),
        "neighbours is Long": lambda: ops.sparse_conv(features, filters, book.long()),
        r"expected \[9,M\]": lambda: ops.sparse_conv(features, filters, book[:3]),
        "outputs is missing": lambda: ops.sparse_conv(features, filters, book, inverse=True),
        "indice_num is Long": lambda: ops.fused_indice_conv(*given, pairs, counts.long(), 1, 0, 0),
        "submanifold": lambda: ops.fused_indice_conv(*given, pairs, counts, 2, 0, 1),
        "coordinates is Long": lambda: ops.build_rulebook(voxels.long(), 3, True),
        "odd": lambda: ops.build_rulebook(voxels, 2, True),
        "spatial_shape is missing": lambda: ops.build_rulebook(voxels, 3),
        "mean has shape": lambda: ops.fold_batch_norm(filters, None, None, None, bias[:1], bias),
    }
    for words, call in calls.items():
        with pytest.raises(ValueError, match=words):
            call()
