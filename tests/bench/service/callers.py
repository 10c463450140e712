"""The rows of the Python client, of the command, and of ten times the clients."""

import importlib
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from comparisons import Comparison, compared
from processes import run

HERE = Path(__file__).resolve().parent
GROWTH_FACTOR = 10


def latency(function, seconds):
    function()
    marks = [time.perf_counter()]
    while len(marks) <= 3 or marks[-1] - marks[0] < seconds:
        function()
        marks.append(time.perf_counter())
    return {"p50_seconds": statistics.median(np.diff(marks).tolist())}


def python_package(bench):
    """The checkout's own, with the build's schema, so that a host without a network can run it."""
    if "gridsnip" not in sys.modules:
        package = bench.folder / "packages/gridsnip"
        shutil.copytree(HERE.parents[2] / "client/python/gridsnip", package, dirs_exist_ok=True)
        shutil.copy(bench.flags.build / "lib/bench_protocols.binpb", package / "schema.binpb")
        sys.path.insert(0, str(package.parent))
    return importlib.import_module("gridsnip")


def python_client(name, bench):
    problem = bench.problem(name)
    source = problem.source.tobytes() if problem.scenario.jpeg else problem.source
    with python_package(bench).Client(bench.ours().address) as client:
        sample = partial(client.sample, source, quads=problem.regions, size=problem.scenario.crop)
        bench.check("The Python client", problem, sample().output.transpose(0, 3, 1, 2))
        ours = latency(sample, bench.flags.seconds)
    return compared(ours, bench.one_loop(name), "latency")


def command(name, bench):
    """Whole processes, from an image file to a .npy file."""
    problem = bench.problem(name)
    (height, width), jpeg = problem.scenario.crop, problem.scenario.jpeg
    image = bench.folder / ("image.jpg" if jpeg else "image.png")
    quads, out = bench.folder / "quads.npy", bench.folder / "crops.npy"
    (problem.source if jpeg else cv2.imencode(".png", problem.source[..., ::-1])[1]).tofile(image)
    np.save(quads, problem.regions)

    def timed(title, *line):
        out.unlink(missing_ok=True)
        taken = latency(partial(run, line), bench.flags.seconds)
        bench.check(title, problem, np.load(out).transpose(0, 3, 1, 2))
        return taken

    flags = ["--quads", quads, "--size", f"{height}x{width}", "--out", out]
    flags += ["--server", bench.ours().address]
    ours = timed("The command", bench.program("gridsnip"), "sample", image, *flags)
    script = sys.executable, HERE / "opencv_script.py"
    return compared(ours, timed("The script", *script, image, quads, height, width, out), "latency")


def under_load(bench, name, clients):
    """A new server's median latency, and the most that its resident memory grew by."""
    with bench.start_ours() as server, ThreadPoolExecutor() as pool:
        idle = peak = server.resident_bytes()
        loading = pool.submit(bench.load, server, name, clients=clients)
        while not loading.done():
            peak = max(peak, server.resident_bytes())
            time.sleep(0.01)
        return loading.result()["p50_seconds"], peak - idle


def growth(name, clients, bench):
    counts = [clients, GROWTH_FACTOR * clients]
    (few, many), peaks = zip(*(under_load(bench, name, count) for count in counts), strict=True)
    details = {"counts": counts, "peak_bytes": peaks, "time_growth": many / few}
    details["memory_growth"] = peaks[1] / max(peaks[0], 1)
    linear = {"p50_seconds": GROWTH_FACTOR * few}
    return compared({"p50_seconds": many}, linear, "latency", **details)


def caller_comparisons():
    for name in ("small", "pages", "pages-jpeg"):
        yield Comparison(name, "python", "OpenCV, one loop", partial(python_client, name))
    for name in ("small", "pages-jpeg"):
        yield Comparison(name, "command", "OpenCV script", partial(command, name))
    for name, clients in {"small": 16, "pages": 4}.items():
        measure = partial(growth, name, clients)
        yield Comparison(f"growth, clients, {name}", "unary", "linear growth", measure)
