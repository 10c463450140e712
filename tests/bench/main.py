"""Times the libtorch operators beside their peers. docs/benchmarks.md gives the method."""

import argparse
import ctypes
import json
import re
import secrets
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import timing
import torch
from case import Setting
from feature_workloads import ocr_features, ocr_gradient, roi_align, roi_gradient
from gpu_peers import GpuPeers
from image_workloads import faces, text_lines

MAIN_WORKLOADS = {
    "text-lines": text_lines,
    "faces": faces,
    "ocr-features": ocr_features,
    "roi-align": roi_align,
}
WORKLOADS = {
    **MAIN_WORKLOADS,
    **{
        f"{name}, {form}": partial(make, form=form)
        for form in ("skewed", "tiny")
        for name, make in MAIN_WORKLOADS.items()
    },
    "ocr-features, source gradient": ocr_gradient,
    "ocr-features, both gradients": partial(ocr_gradient, of_grids=True),
    "ocr-features, source gradient, channels last": partial(ocr_gradient, channels_last=True),
    "ocr-features, both gradients, channels last": partial(
        ocr_gradient, of_grids=True, channels_last=True
    ),
    "roi-align, gradient": roi_gradient,
    "roi-align, gradient, channels last": partial(roi_gradient, channels_last=True),
    **{
        f"{name}, {filter}": partial(MAIN_WORKLOADS[name], filter=filter)
        for filter in ("nearest", "bicubic")
        for name in ("text-lines", "ocr-features")
    },
    "ocr-features, channels last": partial(ocr_features, channels_last=True),
    "roi-align, channels last": partial(roi_align, channels_last=True),
    **{
        f"text-lines, interleaved {type}": partial(text_lines, raw=getattr(torch, type))
        for type in ("uint8", "uint16", "float32")
    },
    **{
        f"ocr-features, {type}": partial(ocr_features, dtype=getattr(torch, type))
        for type in ("float16", "bfloat16", "float64")
    },
}


def keep_freed_memory():
    """Page faults on a fresh result would cost either side as much as its work."""
    m_trim_threshold, m_mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(m_trim_threshold, -1)
    ctypes.CDLL(None).mallopt(m_mmap_max, 0)


def flattened(result):
    parts = result if isinstance(result, list) else [result]
    return torch.cat([part.flatten().float() for part in parts])


def check_answers(workload, case):
    """On random pixels NPP is up to 2% off, and a shift of half a pixel over 30%."""
    ours = flattened(case.ours())
    for name, peer in case.peers.items():
        error = float((flattened(peer()) - ours).abs().mean() / ours.abs().mean())
        if name not in case.inexact and not error < 0.03:
            raise SystemExit(f"{workload}: {name} differs from gridsnip by {error:.2%} on average")


def rows_of(workload, case, device, clocks):
    check_answers(workload, case)
    for interface, clock in clocks.items():
        seconds = clock(case.ours)
        peers = {name: clock(peer) for name, peer in case.peers.items()}
        peer = min(peers, key=peers.get)
        yield {
            "workload": workload,
            "device": device,
            "interface": interface,
            "seconds": seconds,
            "peer": peer,
            "peer_seconds": peers[peer],
            "ratio": peers[peer] / seconds,
        }


def tables(devices):
    """The device, its description, the threads and the clocks of each table."""
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    threads = torch.get_num_threads()
    if "cuda" in devices:
        clocks = {"kernel": timing.gpu_kernels, "torch": timing.gpu_call}
        yield "cuda", f"cuda ({torch.cuda.get_device_name()})", threads, clocks
    for count in sorted({1, threads}) if "cpu" in devices else []:
        yield "cpu", f"cpu ({processor}), threads: {count}", count, {"torch": timing.on_cpu}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", type=Path, required=True, help="the build's lib folder")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--devices", nargs="+", choices=["cuda", "cpu"], help="default: all")
    parser.add_argument("--only", default="", help="a regular expression for workloads")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    flags = parser.parse_args()

    torch.ops.load_library(flags.libraries / "libgridsnip_torch.so")
    gpu_library = flags.libraries / "libgpu_peers.so"
    devices = flags.devices or [
        "cpu",
        *["cuda"] * (gpu_library.exists() and torch.cuda.is_available()),
    ]
    gpu_peers = GpuPeers(gpu_library) if "cuda" in devices else None
    keep_freed_memory()
    cv2.setNumThreads(1)
    torch.manual_seed(flags.seed)
    print(f"Seed {flags.seed}, torch {torch.__version__}, OpenCV {cv2.__version__}")

    rows = []
    for device, description, threads, clocks in tables(devices):
        torch.set_num_threads(threads)
        print(
            f"\n{description}\n{'':46}{'interface':10}{'ours, µs':>10}{'peer, µs':>13}  ratio  peer"
        )
        for workload in filter(re.compile(flags.only).search, WORKLOADS):
            case = WORKLOADS[workload](
                Setting(device, np.random.default_rng(flags.seed), gpu_peers)
            )
            for row in rows_of(workload, case, description, clocks):
                rows.append(row)
                times = f"{row['seconds'] * 1e6:10,.1f}{row['peer_seconds'] * 1e6:13,.1f}"
                line = (
                    f"{workload:46}{row['interface']:10}{times}{row['ratio']:7.2f}  {row['peer']}"
                )
                print(line, flush=True)
    flags.out.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
