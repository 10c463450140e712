"""Decodes and crops in the caller's own processes, with OpenCV."""

import ctypes
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

from opencv_crops import OpenCvCrops

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def crop_locally(problem):
    crops, scenario = OpenCvCrops(), problem.scenario
    job = crops.prepare(problem.source), problem.regions
    return crops.crop([job], scenario.crop, scenario.normalise)[0]


def time_loop(problem, seconds, barrier=None):
    # So that the loop reuses its memory, without page faults.
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    crop_locally(problem)
    if barrier:
        barrier.wait()
    cpu_start, marks = time.thread_time(), [time.perf_counter()]
    while marks[-1] - marks[0] < seconds:
        crop_locally(problem)
        marks.append(time.perf_counter())
    latencies = [end - start for start, end in zip(marks, marks[1:], strict=False)]
    return {
        "requests_per_second": len(latencies) / (marks[-1] - marks[0]),
        "p50_seconds": statistics.median(latencies),
        "cpu_seconds_per_request": (time.thread_time() - cpu_start) / len(latencies),
    }


def time_loops(problem, seconds, processes):
    """Processes rather than threads, which would queue for the GIL."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        barrier = manager.Barrier(processes, timeout=60)
        loops = [pool.submit(time_loop, problem, seconds, barrier) for _ in range(processes)]
        return {"requests_per_second": sum(loop.result()["requests_per_second"] for loop in loops)}
