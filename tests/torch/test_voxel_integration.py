"""How the ragged and sparse operators live among torch's: autograd, tracing, streams and graphs."""

import pytest
import torch
from torch.testing import assert_close

ops = torch.ops.gridsnip


def inputs():
    voxels = (torch.rand(2, 6, 6) < 0.4).nonzero().int()
    points = torch.randn(3 * len(voxels), 4)
    return points, torch.arange(len(voxels) + 1) * 3, voxels, torch.randn(3, 3, 8, 8)


def network(points, splits, voxels, filters):
    features = ops.ragged_to_dense(points, splits, 2, 0).flatten(1)
    neighbours, _, _ = ops.build_rulebook(voxels, 3, True)
    features = ops.sparse_conv(features, filters, neighbours, relu=True)
    return ops.sparse_conv(features, filters, neighbours, inverse=True, outputs=len(voxels))


def calls():
    """Each operator with its arguments, the first of which is real."""
    points, splits, voxels, filters = inputs()
    features, bias = torch.randn(len(voxels), 8), torch.rand(8)
    neighbours, _, _ = ops.build_rulebook(voxels, 3, True)
    pairs, counts = torch.zeros(9, 2, 1, dtype=torch.int32), torch.ones(9, dtype=torch.int32)
    return [
        (ops.ragged_to_dense.default, (points, splits, 4, torch.randn(4))),
        (ops.ragged_to_dense.Scalar, (points, splits, 4, -1)),
        (ops.sparse_conv.default, (features, filters, neighbours, bias)),
        (ops.sparse_conv.default, (features, filters, neighbours, None, True, True, 99)),
        (ops.fused_indice_conv.default, (features, filters, bias, pairs, counts, 5, False, False)),
    ]


def test_registrations_pass_opcheck(device):
    _, _, voxels, filters = inputs()
    statistics = torch.rand(8), torch.rand(8)
    for operator, arguments in [
        *calls(),
        (ops.build_rulebook.default, (voxels, [3], True, [6, 6])),
        (ops.fold_batch_norm.default, (filters.requires_grad_(), None, None, None, *statistics)),
    ]:
        torch.library.opcheck(operator, arguments)


def test_derivatives_are_refused_rather_than_zero(device):
    for operator, (first, *rest) in calls():
        result = operator(first.detach().requires_grad_(), *rest)
        with pytest.raises(RuntimeError, match="derivative for gridsnip::.* is not implemented"):
            result.sum().backward()
        with (
            torch.autograd.forward_ad.dual_level(),
            pytest.raises(RuntimeError, match="forward AD"),
        ):
            operator(torch.autograd.forward_ad.make_dual(first, first), *rest)


def test_a_traced_network_has_the_same_values():
    traced = torch.compile(network, backend="aot_eager", fullgraph=True, dynamic=True)
    for _ in range(2):
        given = inputs()
        assert_close(traced(*given), network(*given))


def test_a_regular_rulebook_has_no_inferred_size():
    with pytest.raises(RuntimeError, match="meta Tensors"):
        ops.build_rulebook(torch.empty(5, 3, dtype=torch.int32, device="meta"), 3, False, [6, 6])


def test_tensors_on_two_devices_are_refused(gpu):
    for operator, (first, *rest) in calls():
        with pytest.raises(ValueError, match="on cuda:0; expected .* on cpu"):
            operator(first.cpu(), *rest)


def test_calls_follow_the_current_stream_and_do_not_wait(gpu):
    points, *rest = inputs()
    others = calls()
    expected = network(points + 1, *rest)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # The first round loads kernels and allocates, either of which may wait.
        for cycles, step in [(1, 0), (2_000_000_000, 1)]:
            torch.cuda._sleep(cycles)
            result = network(points.add_(step), *rest)
            for operator, arguments in others:
                operator(*arguments)
        assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    assert torch.equal(result, expected)


def test_a_regular_rulebook_follows_the_current_stream(gpu):
    _, _, voxels, _ = inputs()
    expected = ops.build_rulebook(voxels + 1, 3, False, [8, 8], 2)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        result = ops.build_rulebook(voxels.add_(1), 3, False, [8, 8], 2)
    torch.cuda.synchronize()
    assert_close(result, expected)


def test_a_network_can_be_captured_in_a_graph(gpu):
    given = points, _, voxels, _ = inputs()
    network(*given)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = network(*given)
        with pytest.raises(RuntimeError, match="CUDA graph"):
            ops.build_rulebook(voxels, 3, False, [6, 6])
    points.normal_()
    voxels.copy_(voxels.flip(0))
    graph.replay()
    assert torch.equal(result, network(*given))
