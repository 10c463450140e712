"""Times the libtorch operators beside their peers. docs/benchmarks.md gives the method."""

import argparse
import json
import re
import secrets
import sys
import traceback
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
from ragged_workloads import RAGGED_WORKLOADS
from rulebook_workloads import RULEBOOK_WORKLOADS
from sparse_workloads import SPARSE_WORKLOADS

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
    **{
        f"{name}{suffix}, Cropper": partial(MAIN_WORKLOADS[name], form=form, by_cropper=True)
        for form, suffix in [("plain", ""), ("skewed", ", skewed"), ("tiny", ", tiny")]
        for name in ("text-lines", "faces")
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
    **RAGGED_WORKLOADS,
    **SPARSE_WORKLOADS,
    **RULEBOOK_WORKLOADS,
}


def flattened(result):
    parts = result if isinstance(result, list) else [result]
    return torch.cat([part.flatten().float() for part in parts])


def answers_of(case):
    for name, peer in case.peers.items():
        yield name, case.converters[name](peer()) if name in case.converters else peer()
    for name, (answer, _) in case.measured.items():
        yield name, answer


def check_answers(case):
    ours = flattened(case.ours())
    torch.ops.gridsnip.check_errors()
    for name, answer in answers_of(case):
        error = float((flattened(answer) - ours).abs().mean() / ours.abs().mean())
        if name not in case.inexact and not error <= case.tolerance:
            raise ValueError(f"{name} differs from gridsnip by {error:.2g} on average")


def rows_of(workload, case, device, clocks):
    check_answers(case)
    for interface, clock in clocks.items():
        seconds = clock(case.ours)
        peers = {name: clock(peer) for name, peer in case.peers.items()}
        peers |= {name: taken for name, (_, taken) in case.measured.items()}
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


def line_of(row):
    times = f"{row['seconds'] * 1e6:10,.1f}{row['peer_seconds'] * 1e6:13,.1f}"
    return f"{row['workload']:46}{row['interface']:10}{times}{row['ratio']:7.2f}  {row['peer']}"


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
    sys.path.append(str(flags.libraries))
    gpu_library = flags.libraries / "libgpu_peers.so"
    devices = flags.devices or [
        "cpu",
        *["cuda"] * (gpu_library.exists() and torch.cuda.is_available()),
    ]
    gpu_peers = GpuPeers(gpu_library) if "cuda" in devices else None
    timing.keep_freed_memory()
    cv2.setNumThreads(1)
    torch.manual_seed(flags.seed)
    print(f"Seed {flags.seed}, torch {torch.__version__}, OpenCV {cv2.__version__}")

    rows, failed = [], []
    for device, description, threads, clocks in tables(devices):
        torch.set_num_threads(threads)
        print(
            f"\n{description}\n{'':46}{'interface':10}{'ours, µs':>10}{'peer, µs':>13}  ratio  peer"
        )
        for workload in filter(re.compile(flags.only).search, WORKLOADS):
            setting = Setting(device, np.random.default_rng(flags.seed), gpu_peers)
            try:
                for row in rows_of(workload, WORKLOADS[workload](setting), description, clocks):
                    rows.append(row)
                    print(line_of(row), flush=True)
            except Exception:
                failed.append(f"{workload} ({device})")
                print(f"{workload:46}failed\n{traceback.format_exc(limit=-3)}", flush=True)
            # As it goes, so that a run that is cut short keeps its rows.
            flags.out.write_text(json.dumps(rows, indent=1) + "\n")
    if failed:
        raise SystemExit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
