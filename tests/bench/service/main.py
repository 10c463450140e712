"""Times the service beside its peers. docs/benchmarks.md gives the method."""

import argparse
import json
import re
import secrets
import signal
import sys
import time
from pathlib import Path

from bench import CORES, Bench
from callers import caller_comparisons
from comparisons import comparisons


def amount(seconds, by):
    if seconds is None:
        return ""
    return f"{1 / seconds:,.0f} /s" if by == "rate" else f"{seconds * 1000:,.3f} ms"


def line_of(row):
    amounts = "".join(f"{amount(row[key], row['by']):>13}" for key in ("seconds", "peer_seconds"))
    ratio = f"{row['ratio']:7.2f}  {row['peer']}" if row["peer"] else ""
    details = json.loads(json.dumps(row["details"]), parse_float=lambda x: float(f"{float(x):.3g}"))
    shown = ", ".join(f"{key} {value}" for key, value in details.items())
    return f"{row['workload']:36}{row['interface']:8}{amounts}{ratio}{f'  ({shown})' * bool(shown)}"


def parse_flags():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="the folder that has bin and lib")
    add("--out", type=Path, required=True, help="the JSON file; it keeps the operators' rows")
    add("--triton", type=Path, help="where nvidia-pytriton is installed; without it, no Triton")
    add("--devices", nargs="+", choices=["cuda", "cpu"], default=["auto"], help="default: the best")
    add("--only", type=re.compile, default="", help='a regex for "WORKLOAD: INTERFACE: PEER"')
    add("--seconds", type=float, default=3, help="of each run, after its warm-up")
    add("--server-flags", default="", help="as in --server-flags='--jpeg-decoder cuda'")
    add("--seed", type=int, default=secrets.randbelow(10**6))
    return parser.parse_args()


def main():
    flags = parse_flags()
    # The servers are stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))
    every = [*comparisons(), *caller_comparisons()]
    titled = {f"{row.workload}: {row.interface}: {row.peer}": row for row in every}
    chosen = {title: row for title, row in titled.items() if flags.only.search(title)}
    if not flags.triton and any(row.peer == "Triton" for row in chosen.values()):
        print("Triton is left out, as --triton was not given")
        chosen = {title: row for title, row in chosen.items() if row.peer != "Triton"}
    if not chosen:
        print(f"No row of the service matches {flags.only.pattern}")
        return

    earlier = json.loads(flags.out.read_text()) if flags.out.exists() else []
    interfaces = {row.interface for row in titled.values()}
    rows = [row for row in earlier if row["interface"] not in interfaces]
    failed, start = [], time.monotonic()
    for device in flags.devices:
        with Bench(flags, device) as bench:
            print(f"\nThe service on {bench.device()}, {CORES} cores, seed {flags.seed}")
            print(f"{'':44}{'ours':>13}{'peer':>13}  ratio  peer", flush=True)
            for title, comparison in chosen.items():
                row = {"workload": comparison.workload, "device": bench.device()}
                row |= {"interface": comparison.interface, "seconds": None, "peer": comparison.peer}
                row |= {"peer_seconds": None, "ratio": None}
                try:
                    rows.append(row | comparison.measure(bench))
                    print(line_of(rows[-1]), flush=True)
                except Exception as error:
                    failed.append(f"{title} ({device})")
                    print(f"{title} failed: {type(error).__name__}: {error}", flush=True)
                flags.out.write_text(json.dumps(rows, indent=1) + "\n")
    print(f"Took {time.monotonic() - start:.0f} s")
    if failed:
        raise SystemExit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
