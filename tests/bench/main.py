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
from growth import GROWTH_WORKLOADS, grown
from image_workloads import faces, text_lines
from ragged_workloads import RAGGED_WORKLOADS
from rulebook_workloads import RULEBOOK_WORKLOADS
from simd import TARGETS, Simd
from sparse_workloads import SPARSE_WORKLOADS
from sweep import sweep_workloads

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
        error = float((flattened(answer) - ours).abs().mean() / ours.abs().mean().clamp_min(1e-30))
        if name not in case.inexact and not error <= case.tolerance:
            raise ValueError(f"{name} differs from gridsnip by {error:.2g} on average")


def compared(make, setting, clocks):
    """Each interface, our time, the peers' times and any details."""
    case = make(setting)
    check_answers(case)
    for interface, clock in clocks.items():
        seconds = clock(case.ours)
        peers = {name: clock(peer) for name, peer in case.peers.items()}
        peers |= {name: taken for name, (_, taken) in case.measured.items()}
        yield interface, seconds, peers, None


def measurements(flags):
    cases = WORKLOADS | sweep_workloads(flags.seed, flags.shapes, flags.work)
    every = {name: partial(compared, make) for name, make in cases.items()}
    every |= {name: partial(grown, *growth) for name, growth in GROWTH_WORKLOADS.items()}
    return {name: measure for name, measure in every.items() if re.search(flags.only, name)}


def row_of(workload, device, interface, seconds, peers, details):
    peer = min(peers, key=peers.get)
    row = {"workload": workload, "device": device, "interface": interface, "seconds": seconds}
    row |= {"peer": peer, "peer_seconds": peers[peer], "ratio": peers[peer] / seconds}
    return row | ({"details": details} if details else {})


def line_of(row):
    times = f"{row['seconds'] * 1e6:10,.1f}{row['peer_seconds'] * 1e6:13,.1f}"
    line = f"{row['workload']:45} {row['interface']:10}{times}{row['ratio']:7.2f}  {row['peer']}"
    growth = " (time {time_growth:.1f}x, memory {memory_growth:.1f}x)"
    return line + (growth.format(**row["details"]) if "details" in row else "")


def tables(devices, simd, targets):
    """The device, its description, the threads and the clocks of each table."""
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    threads = torch.get_num_threads()
    if "cuda" in devices:
        clocks = {"kernel": timing.gpu_kernels, "torch": timing.gpu_call}
        yield "cuda", f"cuda ({torch.cuda.get_device_name()})", threads, clocks
    timed = []
    for target in map(simd.limit_to, targets) if "cpu" in devices else []:
        if target in timed:
            continue
        # All threads only with the first target.
        for count in [1] if timed else sorted({1, threads}):
            description = f"cpu ({processor}), {target}, threads: {count}"
            yield "cpu", description, count, {"torch": timing.on_cpu}
        timed.append(target)


def parse_flags():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--libraries", type=Path, required=True, help="the build's lib folder")
    add("--out", type=Path, required=True, help="the JSON file to write")
    add("--devices", nargs="+", choices=["cuda", "cpu"], help="default: all")
    add("--simd", nargs="+", choices=TARGETS, default=["AVX-512", "AVX2"], help="for our kernels")
    add("--only", default="", help="a regular expression for workloads")
    add("--seed", type=int, default=secrets.randbelow(10**6))
    add("--shapes", type=int, default=40, help="how many the sweep draws")
    add("--work", type=float, default=3e7, help="the most values that one of them samples or holds")
    return parser.parse_args()


def main():
    flags = parse_flags()
    library = flags.libraries / "libgridsnip_torch.so"
    torch.ops.load_library(library)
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
    for device, description, threads, clocks in tables(devices, Simd(library), flags.simd):
        torch.set_num_threads(threads)
        print(
            f"\n{description}\n{'':46}{'interface':10}{'ours, µs':>10}{'peer, µs':>13}  ratio  peer"
        )
        for workload, measure in measurements(flags).items():
            setting = Setting(device, np.random.default_rng(flags.seed), gpu_peers)
            try:
                for measured in measure(setting, clocks):
                    rows.append(row_of(workload, description, *measured))
                    print(line_of(rows[-1]), flush=True)
            except Exception:
                failed.append(f"{workload} ({device})")
                print(f"{workload:45} failed\n{traceback.format_exc(limit=-3)}", flush=True)
            # As it goes, so that a run that is cut short keeps its rows.
            flags.out.write_text(json.dumps(rows, indent=1) + "\n")
    if failed:
        raise SystemExit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
