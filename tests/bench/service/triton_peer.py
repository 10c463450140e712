"""Triton Inference Server from the nvidia-pytriton package.

The model runs in Triton's own Python backend. PyTriton's proxy would add a hop to each request.
"""

import contextlib
import os
import socket
import sys
import sysconfig
from pathlib import Path

import numpy as np
from processes import KEEP_FREED_MEMORY, serving

TRITON_METHODS = {
    "unary": "/inference.GRPCInferenceService/ModelInfer",
    "stream": "/inference.GRPCInferenceService/ModelStreamInfer",
}
DATATYPES = {"uint8": "UINT8", "float32": "FP32", "float64": "FP64"}
CONFIG = """
backend: "python"
max_batch_size: 64
dynamic_batching {}
input {name: "pixels" data_type: TYPE_UINT8 dims: [-1, -1, 3] optional: true}
input {name: "quads" data_type: TYPE_FP32 dims: [-1, 4, 2] optional: true}
input {name: "matrices" data_type: TYPE_FP64 dims: [-1, 2, 3] optional: true}
output {name: "crops" data_type: TYPE_UINT8 dims: [-1]}
instance_group {kind: KIND_CPU count: INSTANCES}
parameters {key: "device" value {string_value: "DEVICE"}}
"""


@contextlib.contextmanager
def serving_triton(package, folder, device, instances, resident_sources):
    package = package.resolve()
    root = package / "pytriton/tritonserver"
    # The backend looks beside itself for the program that embeds this version of Python.
    backend = folder / "backends/python"
    backend.mkdir(parents=True)
    stubs = root / "python_backend_stubs" / sysconfig.get_python_version()
    for file in [*(root / "backends/python").iterdir(), *stubs.iterdir()]:
        (backend / file.name).symlink_to(file)
    model = folder / "models/crops"
    (model / "1").mkdir(parents=True)
    # That program ignores PYTHONPATH, and takes the first Python on PATH for its home.
    (model / "1/model.py").write_text(
        f"import sys\nsys.path[:0] = {sys.path!r}\nfrom triton_model import TritonPythonModel\n"
    )
    (model / "config.pbtxt").write_text(
        CONFIG.replace("INSTANCES", str(instances)).replace("DEVICE", device)
    )
    for name, pixels in resident_sources.items():
        np.save(model / name, pixels)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    libraries = [
        str(package / "nvidia_pytriton.libs"),
        sysconfig.get_config_var("LIBDIR"),
        os.getenv("LD_LIBRARY_PATH"),
    ]
    environment = KEEP_FREED_MEMORY | {
        "LD_LIBRARY_PATH": ":".join(filter(None, libraries)),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    prefix = f"gridsnip-bench-{os.getpid()}-"
    command = [
        root / "bin/tritonserver",
        f"--model-repository={model.parent}",
        f"--backend-directory={backend.parent}",
        f"--backend-config=python,shm-region-prefix-name={prefix}",
        "--backend-config=python,shm-default-byte-size=134217728",
        "--disable-auto-complete-config",
        "--grpc-address=127.0.0.1",
        f"--grpc-port={port}",
        "--grpc-infer-allocation-pool-size=64",
        *(f"--allow-{what}=false" for what in ("http", "metrics")),
    ]
    try:
        with serving(
            command,
            r"Started GRPCInferenceService at ([\d.]+:\d+)\D",
            environment,
            slow_to_warm=True,
        ) as server:
            yield server
    finally:
        for left_behind in Path("/dev/shm").glob(f"{prefix}*"):
            left_behind.unlink()


def triton_request(messages, name, problem):
    arrays = {problem.scenario.kind: problem.regions}
    if problem.scenario.inputs == "inline":
        arrays["pixels"] = problem.source
    return messages["inference.ModelInferRequest"](
        model_name="crops",
        id=name,
        inputs=[
            {"name": input, "datatype": DATATYPES[array.dtype.name], "shape": (1, *array.shape)}
            for input, array in arrays.items()
        ],
        raw_input_contents=[array.tobytes() for array in arrays.values()],
    )
