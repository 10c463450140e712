"""Starts and stops the programs under test."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

PATIENCE_SECONDS = 60
# Page faults on fresh buffers would cost a peer as much as its copies do.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31)}


@dataclass
class Server:
    address: str
    start_seconds: float
    process: psutil.Process
    # PyTorch takes many requests to fill its pools of memory.
    slow_to_warm: bool

    def resident_bytes(self):
        return self.process.memory_info().rss


def run(command, environment=None):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        env=os.environ | (environment or {}),
        text=True,
        timeout=10 * PATIENCE_SECONDS,
    )
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {done.stderr[-1000:]}")
    return done.stdout


@contextlib.contextmanager
def serving(command, ready=r"is listening on (\S+)\s", environment=None, slow_to_warm=False):
    """A server, from when it prints its address. Its whole process group is killed afterwards."""
    with tempfile.NamedTemporaryFile() as file:
        log, start = Path(file.name), time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)),
            stdout=file,
            stderr=file,
            env=os.environ | (environment or {}),
            start_new_session=True,
        )
        try:
            while not (found := re.search(ready, log.read_text(errors="replace"))):
                ended = process.status() == psutil.STATUS_ZOMBIE
                if ended or time.perf_counter() - start > PATIENCE_SECONDS:
                    output = re.sub(r"([ -])\1+", r"\1", log.read_text(errors="replace"))[-4000:]
                    raise RuntimeError(f"{Path(command[0]).name} did not start: {output}")
                time.sleep(0.002)
            yield Server(found[1], time.perf_counter() - start, process, slow_to_warm)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
