"""Median times of a function, in seconds."""

import functools
import statistics
import time

import torch

LEAST_RUNS = 3
MOST_RUNS = 200
SECONDS_EACH = 0.25


def median_of(measure):
    times = []
    deadline = time.perf_counter() + SECONDS_EACH
    while len(times) < LEAST_RUNS or (time.perf_counter() < deadline and len(times) < MOST_RUNS):
        times.append(measure())
    return statistics.median(times)


def wall_time(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@functools.cache
def cache_filler():
    return torch.zeros(torch.cuda.get_device_properties(0).L2_cache_size, device="cuda")


def flush_gpu_cache():
    # By reading, which leaves nothing that the timed kernel would have to write back.
    cache_filler().sum()


def on_cpu(function):
    # The heap takes several calls to reach its size.
    deadline = time.perf_counter() + 2 * SECONDS_EACH
    for _ in range(10):
        if time.perf_counter() < deadline:
            function()
    return median_of(lambda: wall_time(function))


def gpu_call(function):
    """From the call until the result is complete, as the caller sees it."""

    def measure():
        flush_gpu_cache()
        torch.cuda.synchronize()
        return wall_time(lambda: (function(), torch.cuda.synchronize()))

    return median_of(measure)


def gpu_kernels(function):
    """The GPU's own time. It is kept waiting until the host has queued everything."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def measure():
        torch.cuda._sleep(4_000_000)
        flush_gpu_cache()
        start.record()
        function()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000

    return median_of(measure)
