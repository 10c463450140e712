"""What a workload is given, and what it hands back to be timed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from gpu_peers import GpuPeers

SKEWED_COUNTS = [0, 8, 12, 27, 54, 125, 362]


@dataclass
class Setting:
    device: str
    random: np.random.Generator
    gpu_peers: GpuPeers | None

    @property
    def on_gpu(self):
        return self.device == "cuda"

    def counts(self, form, sources, regions):
        """The regions of each source. A single thread gets one source of the plain form."""
        if form == "plain":
            return [regions] * (sources if self.on_gpu or torch.get_num_threads() > 1 else 1)
        return {"skewed": SKEWED_COUNTS, "tiny": [1]}[form]

    def tensor(self, array, dtype=torch.float32):
        return torch.as_tensor(array).to(self.device, dtype)


@dataclass
class Case:
    """Each function returns a tensor or a list of them."""

    ours: Callable
    peers: dict[str, Callable]
    # Peers that are known to compute something slightly different. They are timed all the same.
    inexact: tuple[str, ...] = ()
    # The mean difference over the mean size. On random pixels NPP is up to 2% off, and a shift of
    # half a pixel over 30%.
    tolerance: float = 0.03
    # For a peer that answers in another form: what turns that into ours, outside the timing.
    converters: dict[str, Callable] = field(default_factory=dict)
    # The result and the seconds of each peer that had to run in another process.
    measured: dict[str, tuple[torch.Tensor, float]] = field(default_factory=dict)


def tilted_frames(random, size, widths, heights, tilt):
    """Corners [N,4,2] of rectangles that lie at random inside a source of this size."""
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    x, y = np.moveaxis(square * np.stack([widths, heights], -1)[:, None], -1, 0)
    angles = random.uniform(-tilt, tilt, (len(widths), 1))
    cos, sin = np.cos(angles), np.sin(angles)
    corners = np.stack([x * cos - y * sin, x * sin + y * cos], -1)
    margin = corners.max(1, keepdims=True) + 4
    return corners + random.uniform(margin, np.array(size[::-1]) - margin)
