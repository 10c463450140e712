import os
import sys
from pathlib import Path

import pytest
import torch

LIBRARY = Path(os.environ["GRIDSNIP_TORCH_LIBRARY"]).resolve()
torch.ops.load_library(LIBRARY)
# The module gridsnip_torch lies beside it.
sys.path.append(str(LIBRARY.parent))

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
