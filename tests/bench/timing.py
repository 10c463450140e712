"""Median times of a function, in seconds."""

import ctypes
import functools
import statistics
import time

import torch

LEAST_RUNS = 3
MOST_RUNS = 200
# Times between a GPU's events hardly vary.
MOST_KERNEL_RUNS = 25
SECONDS_EACH = 0.25
GPU_CYCLES_PER_SECOND = 2e9


def keep_freed_memory():
    """Page faults on a fresh result would cost either side as much as its work."""
    m_trim_threshold, m_mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(m_trim_threshold, -1)
    ctypes.CDLL(None).mallopt(m_mmap_max, 0)


def median_of(measure, most_runs=MOST_RUNS):
    times = []
    deadline = time.perf_counter() + SECONDS_EACH
    while len(times) < LEAST_RUNS or (time.perf_counter() < deadline and len(times) < most_runs):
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
    # A peer of many launches needs longer to queue them.
    wait = max(0.002, 2 * wall_time(function))

    def measure():
        torch.cuda._sleep(int(wait * GPU_CYCLES_PER_SECOND))
        flush_gpu_cache()
        start.record()
        function()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000

    return median_of(measure, MOST_KERNEL_RUNS)
