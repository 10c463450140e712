"""Fake results, where the C++ inference alone will not do.

Only Python can make symbols for sizes that depend on values. And without a Python fake, PyTorch
refuses to trace a call on a GPU that has some arguments on the host.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor


def _sample(
    infer: Callable[..., list[Tensor]],
    images: list[Tensor],
    regions: Tensor,
    kind: str,
    size: Sequence[int] = (),
    *,
    with_sizes: bool,
    **options: Any,
) -> list[Tensor]:
    is_even = kind in ("grid", "points") or len(size) == 2
    plain: dict[str, Any] = {"with_sizes": False, "packed": False}
    if not is_even:
        plain |= dict.fromkeys(["sizes", "max_width", "padded_width"])
    (crops,) = infer(images, regions, kind, size if is_even else [1, 1], **options | plain)
    shape: list[int | torch.SymInt] = list(crops.shape)
    if options.get("packed") and kind != "points":
        shape = [crops.numel() if is_even else _unknown()]
    elif not is_even:
        row = 2 if (options.get("output_layout") or options.get("layout", "nchw")) == "nchw" else 1
        shape[row] = size[0] if size else _unknown()
        shape[row + 1] = options.get("padded_width") or _unknown()
    results = [crops.new_empty(shape)]
    if with_sizes:
        results.append(torch.empty(regions.shape[0], 2, dtype=torch.int64, device="cpu"))
    return results


def _build_rulebook(
    infer: Callable[..., tuple[Tensor, Tensor, list[int]]],
    coordinates: Tensor,
    kernel_size: Sequence[int],
    submanifold: bool = False,
    *options: Sequence[int],
) -> tuple[Tensor, Tensor, list[int]]:
    if submanifold:
        return infer(coordinates, kernel_size, True, *options)
    no_voxels = coordinates.new_empty(0, *coordinates.shape[1:])
    neighbours, voxels, shape = infer(no_voxels, kernel_size, False, *options)
    count = _unknown()
    return (
        neighbours.new_empty(len(neighbours), count),
        voxels.new_empty(count, voxels.size(1)),
        shape,
    )


def _as_inferred(infer: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return infer(*arguments, **options)


def _unknown() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size()


def register_shapes() -> None:
    """Wraps the C++ inference, which remains the source of types and of all other sizes."""
    meta = torch.DispatchKeySet(torch.DispatchKey.Meta)
    fakes: dict[str, Callable[..., Any]] = {
        "gridsnip::_sample": _sample,
        "gridsnip::build_rulebook": _build_rulebook,
        "gridsnip::_sample_backward": _as_inferred,
        "gridsnip::ragged_to_dense": _as_inferred,
        "gridsnip::fused_indice_conv": _as_inferred,
    }
    for name, fake in fakes.items():
        infer = partial(torch.library.get_kernel(name, "Meta").call_boxed, meta)
        torch.library.register_fake(name, partial(fake, infer), allow_override=True)
