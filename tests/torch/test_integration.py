"""How the operators live among torch's: errors, streams, graphs and shape inference."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

ops = torch.ops.gridsnip


def inputs():
    return torch.randn(2, 6, 16, 16), torch.rand(3, 4, 5, 2) * 2 - 1, torch.tensor([1, 0, 1])


def test_bad_values_are_named(device):
    maps, grid, _ = inputs()
    boxes = torch.tensor([[0, 0, 4, 4], [0, float("nan"), 4, 4]])
    calls = {
        "index|indices": lambda: ops.indirect_grid_sample(maps, grid, torch.tensor([0, 2, 1])),
        "region 1": lambda: ops.crop([maps[0]], boxes, "boxes", (2, 2)),
        "counts": lambda: ops.region_counts_to_indices(torch.tensor([2, 0, 1]), 4),
        "ind": lambda: ops.roi_align(maps, torch.tensor([[-1.0, 0, 0, 4, 4]]), 2),
    }
    for words, call in calls.items():
        with pytest.raises(ValueError, match=words):
            call()
            ops.check_errors()


def test_bad_arguments_are_named(device):
    maps, grid, indices = inputs()
    calls = {
        r"expected \[B,C,H,W\]": lambda: ops.indirect_grid_sample(maps[0], grid, indices),
        r"\[3,4,5,1\]": lambda: ops.indirect_grid_sample(maps, grid[..., :1], indices),
        "indices has 2": lambda: ops.indirect_grid_sample(maps, grid, indices[:2]),
        "integers": lambda: ops.indirect_grid_sample(maps, grid, indices.float()),
        "bilinear, nearest": lambda: ops.indirect_grid_sample_forward(maps, grid, indices, "area"),
        r"images\[1\]": lambda: ops.crop([maps, maps[:, :3]], grid, "grid", indices=indices),
        "empty list": lambda: ops.roi_align(maps, [], 2),
        r"boxes\[0\].*\[L,4\]": lambda: ops.roi_align(maps, [torch.zeros(1, 5)], 2),
        "grad_output": lambda: ops.indirect_grid_sample_backward(maps, maps, grid, indices),
    }
    for words, call in calls.items():
        with pytest.raises(ValueError, match=words):
            call()


def test_forward_mode_is_refused_rather_than_zero():
    maps, grid, indices = inputs()
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda maps: ops.indirect_grid_sample(maps, grid, indices), (maps,), (maps,))


def test_shapes_are_inferred(device):
    maps, grid, indices = inputs()
    rois = torch.tensor([[0, 1, 1, 9, 9.0]])
    for function, arguments in [
        (ops.indirect_grid_sample, (maps, grid, indices)),
        (lambda maps, rois: ops.roi_align(maps, rois, (2, 3)), (maps, rois)),
        (lambda maps, rois: ops.crop([maps[0]], rois[:, 1:], "boxes", (2, 3)), (maps, rois)),
        (lambda counts: ops.region_counts_to_indices(counts, 2), (indices,)),
    ]:
        real = function(*arguments)
        meta = function(*[tensor.to("meta") for tensor in arguments])
        assert (meta.shape, meta.dtype, meta.stride()) == (real.shape, real.dtype, real.stride())


def test_a_traced_function_has_the_same_values_and_gradients():
    def loss(maps, grid, indices):
        return ops.indirect_grid_sample(maps, grid, indices, filter="bicubic").square().sum()

    traced = torch.compile(loss, backend="aot_eager", fullgraph=True, dynamic=True)
    maps, grid, indices = inputs()
    leaves = [maps.requires_grad_(), grid.requires_grad_()]
    assert_close(*[torch.autograd.grad(run(maps, grid, indices), leaves) for run in (traced, loss)])


def test_a_bad_index_on_the_gpu_fails_the_next_call(gpu):
    maps, grid, indices = inputs()
    crops = ops.indirect_grid_sample(maps, grid, torch.tensor([1, 10**12, 1]))
    assert not crops[1].any()
    with pytest.raises(ValueError, match=r"earlier.*region 1"):
        ops.indirect_grid_sample(maps, grid, indices)
    assert_close(ops.indirect_grid_sample(maps, grid, indices)[::2], crops[::2])


def test_calls_follow_the_current_stream_and_do_not_wait(gpu):
    maps, grid, indices = inputs()
    expected = ops.indirect_grid_sample(maps + 1, grid, indices)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        ops.indirect_grid_sample(maps + 1, grid, indices)
        torch.cuda._sleep(2_000_000_000)
        crops = ops.indirect_grid_sample(maps.add_(1), grid, indices)
        assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    assert_close(crops, expected)


@pytest.mark.parametrize("count", [600, 20_000], ids=["pageable", "pinned"])
def test_uploaded_tables_do_not_wait(gpu, count):
    image = torch.randn(3, 8, 8)
    boxes = torch.tensor([[0, 0, 8, 8.0]]).repeat(count, 1)
    sizes = torch.tensor([[8, 8]], device="cpu").repeat(count, 1)
    for cycles in (1, 2_000_000_000):
        torch.cuda.synchronize()
        crops = None
        torch.cuda._sleep(cycles)
        crops = ops.crop([image], boxes, "boxes", sizes=sizes)
    assert not torch.cuda.current_stream().query()
    assert_close(crops, image.expand_as(crops))


def test_modes_and_the_profiler_see_the_call():
    seen = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments, keywords):
            seen.append(operator.name())
            return operator(*arguments, **keywords)

    given = inputs()
    with Recorder():
        ops.indirect_grid_sample(*given)
    assert seen == ["gridsnip::_sample"]
    with torch.autograd.profiler.profile() as profile:
        ops.indirect_grid_sample(*given)
    assert "gridsnip::_sample" in [event.name for event in profile.function_events]


def test_calls_can_be_captured_in_a_graph(gpu):
    maps, grid, indices = inputs()
    ops.indirect_grid_sample(maps, grid, indices)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        crops = ops.indirect_grid_sample(maps, grid, indices)
    indices.zero_()
    graph.replay()
    assert_close(crops, ops.indirect_grid_sample(maps, grid, indices))


def test_a_strided_input_is_not_copied(gpu):
    _, grid, indices = inputs()
    maps = torch.randn(2, 512, 512, 6).permute(0, 3, 1, 2)
    for view in (maps, maps[..., ::2]):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        ops.indirect_grid_sample(view, grid, indices)
        assert torch.cuda.max_memory_allocated() - before < 10_000
