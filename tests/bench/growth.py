"""What ten times the regions, sources or voxels costs in time and in memory."""

import ctypes
import os
from pathlib import Path

import torch
from rulebook_workloads import rulebook
from sparse_workloads import sparse
from sweep_inputs import Inputs
from sweep_shapes import Shape

FACTOR = 10


def regions(setting, count):
    return Inputs(setting, Shape(regions_each=count, room=64)).our_call()


def sources(setting, count):
    return Inputs(setting, Shape(sources=count, regions_each=20, room=4)).our_call(apart=True)


def voxels(make, **choices):
    return lambda setting, count: make(setting, count=count, **choices).ours


# What makes our call, and the smaller count.
GROWTH_WORKLOADS = {
    "growth, regions": (regions, 10_000),
    "growth, sources": (sources, 200),
    "growth, voxels, sparse": (voxels(sparse, channels=(32, 32)), 30_000),
    "growth, voxels, submanifold rulebook": (voxels(rulebook), 30_000),
    "growth, voxels, strided rulebook": (voxels(rulebook, strided=True), 30_000),
}


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def peak_bytes(function, on_gpu):
    """What a call needs besides its inputs."""
    function()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - before
    # Freed memory stays in the process from here on, so the size afterwards is the peak.
    ctypes.CDLL(None).malloc_trim(0)
    before = resident_bytes()
    function()
    return resident_bytes() - before


def grown(make, count, setting, clocks):
    """For each interface, the larger call's time beside ten times the smaller's."""
    counts = [count, FACTOR * count]
    calls = [make(setting, count) for count in counts]
    peaks = [peak_bytes(call, setting.on_gpu) for call in calls]
    for interface, clock in clocks.items():
        small, large = map(clock, calls)
        details = {"counts": counts, "peak_bytes": peaks, "time_growth": large / small}
        details["memory_growth"] = peaks[1] / max(peaks[0], 1)
        yield interface, large, {"linear growth": FACTOR * small}, details
