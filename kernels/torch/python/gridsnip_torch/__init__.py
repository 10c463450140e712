"""Importing this registers torch.ops.gridsnip. Cropper is a quicker way to call its crop."""

from pathlib import Path

import torch

# libtorch has no stable C++ interface, so under another version loading could crash.
_built_for = Path(__file__).with_name("torch_version.txt").read_text().strip()
if torch.__version__.split(".")[:2] != _built_for.split(".")[:2]:
    raise ImportError(
        f"gridsnip_torch was built for PyTorch {_built_for}, but this is {torch.__version__}. "
        "Install it again with pip's --force-reinstall --no-deps --no-cache-dir."
    )

from ._cropper import Cropper  # noqa: E402
from ._shapes import register_shapes  # noqa: E402

register_shapes()

__all__ = ["Cropper"]
