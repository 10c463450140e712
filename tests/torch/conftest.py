import importlib
import os
import sys
from pathlib import Path

import pytest
import torch

# A build has the package beside its library. Otherwise the one that pip installed is tested.
if library := os.environ.get("GRIDSNIP_TORCH_LIBRARY"):
    sys.path.insert(0, str(Path(library).resolve().parent))
importlib.import_module("gridsnip_torch")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    torch.manual_seed(0)
    with torch.device(request.param):
        yield request.param
    torch.ops.gridsnip.check_errors()


@pytest.fixture(params=[pytest.param("cuda", marks=needs_gpu)])
def gpu(request):
    torch.manual_seed(0)
    with torch.device(request.param):
        yield
    torch.ops.gridsnip.check_errors()
