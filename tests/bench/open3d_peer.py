"""Open3D's ragged_to_dense, timed in a process of its own.

Its operators load only into PyTorch 2.13, which is that of the tests and not that of the peers.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import timing
import torch

PYTHON = Path(__file__).parents[2] / ".env/build/bin/python"


def measure_ragged_to_dense(*arguments):
    """Its result, and its median time on as many threads as torch has here."""
    library = Path(importlib.util.find_spec("open3d").origin).with_name("open3d_torch_ops.so")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call.pt")
        torch.save(arguments, file)
        subprocess.run([PYTHON, __file__, library, file, str(torch.get_num_threads())], check=True)
        return torch.load(file)


def main(library, file, threads):
    # TBB, which Open3D runs on, takes a thread for each processor that the process may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])
    torch.set_num_threads(int(threads))
    torch.ops.load_library(library)
    timing.keep_freed_memory()
    operator, arguments = torch.ops.open3d.ragged_to_dense.default, torch.load(file)
    seconds = timing.on_cpu(lambda: operator(*arguments))
    torch.save((operator(*arguments), seconds), file)


if __name__ == "__main__":
    main(*sys.argv[1:])
