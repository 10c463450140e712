"""A model for Triton's Python backend: OpenCV on the CPU, or PyTorch on the GPU.

Arrays pass through DLPack, as the backend's own conversions garble those of NumPy 2.
"""

import json
from pathlib import Path

import numpy as np
import triton_python_backend_utils as triton
from opencv_crops import OpenCvCrops
from scenarios import SCENARIOS


class TritonPythonModel:
    def initialize(self, arguments):
        parameters = json.loads(arguments["model_config"])["parameters"]
        device = parameters["device"]["string_value"]
        if device == "cpu":
            self.crops = OpenCvCrops()
        else:
            # Slow to import, and each instance is a process.
            from torch_crops import TorchCrops

            self.crops = TorchCrops(device)
        # Triton has no resident tensors, so these sources are part of the model.
        self.resident = {
            file.stem: self.crops.prepare(np.load(file))
            for file in Path(arguments["model_repository"]).glob("*.npy")
        }

    def execute(self, requests):
        # A batch has inputs of one shape, which makes it one scenario's.
        name = requests[0].request_id()
        jobs = []
        for request in requests:
            inputs = {tensor.name(): np.from_dlpack(tensor)[0] for tensor in request.inputs()}
            pixels = inputs.pop("pixels", None)
            source = self.resident[name] if pixels is None else self.crops.prepare(pixels)
            jobs.append((source, *inputs.values()))
        results = self.crops.crop(jobs, SCENARIOS[name].crop, SCENARIOS[name].normalise)
        outputs = [
            triton.Tensor.from_dlpack("crops", crops.reshape(1, -1).view(np.uint8))
            for crops in results
        ]
        return [triton.InferenceResponse([output]) for output in outputs]
