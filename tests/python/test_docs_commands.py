"""The shell commands of the docs, in each page's order, on files with the names that they use."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from manual import blocks, check_python, pages_with
from servers import BINARY, ROOT, real_server

Image = pytest.importorskip("PIL.Image")

# These build, install or deploy, or are run by CTest.
NOT_RUN = {"cmake", "cpack", "docker", "kubectl", "pip", "tar", "gpu_host.sh"}
NOT_RUN |= {"gridsnip-soak", "lidar-example", "operating_test"}


@pytest.fixture
def folder(monkeypatch, random, pem):
    # pytest's own folders can be too deep for a socket's path.
    with tempfile.TemporaryDirectory() as name:
        monkeypatch.chdir(name)
        write_inputs(random, pem)
        yield name


def write_inputs(random, pem):
    for name in ["build", "labels", "photos", "scans"]:
        Path(name).mkdir()
    Path("examples").symlink_to(ROOT / "examples")
    page = Image.open("examples/demo/page.png").convert("RGB")
    for name in ["a", "b", "photo", "photos/page", "scans/page"]:
        page.save(f"{name}.jpg")
    for name, original in {
        "labels/page.txt": "examples/demo/quads.txt",
        "tls.crt": pem / "server.crt",
        "tls.key": pem / "server.key",
        "ca.crt": pem / "ca.crt",
    }.items():
        shutil.copy(original, name)
    for name, text in {
        "boxes.csv": "x1,y1,x2,y2\n10,20,110,60\n",
        "faces.json": json.dumps([[[1, 0, -5], [0, 1, -5]]] * 3),
        "counts.txt": "2 1\n",
        "splits.txt": "0 1 4\n",
    }.items():
        Path(name).write_text(text)
    for name, shape in {
        "maps": (8, 6, 7),
        "grid": (2, 3, 5, 2),
        "d_crops": (2, 8, 3, 5),
        "points": (4, 3),
        "features": (2, 4),
        "w1": (3, 3, 3, 4, 16),
        "w2": (3, 3, 3, 16, 32),
    }.items():
        np.save(name, random.random(shape, np.float32))
    np.save("voxels", [[0, 1, 1, 1], [0, 1, 1, 2]])


def commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if words := shlex.split(line.removesuffix("&"), comments=True):
            yield Path(words[0]).name, words[1:]


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(name, words, address, folder):
    program = Path(BINARY).with_name(name)
    if name == "make":
        assert re.search(rf"^{words[0]}:", (ROOT / "Makefile").read_text(), re.M)
    elif name == "python":
        run(sys.executable, *words, "--server", address)
    elif optional := [word[1:] for word in words if word.startswith("[--")]:
        usage = run(program, "--help")
        assert [flag for flag in optional if flag not in usage] == []
    elif name == "gridsnip-server":
        # Free ports on loopback, and sockets of its own.
        words = [re.sub(r"^[\d.]+:\d+$", "127.0.0.1:0", word) for word in words]
        with real_server(*(word.replace("/run/gridsnip", folder) for word in words)):
            pass
    elif name == "gridsnip":
        run(program, *words, "--server", address)
    elif name == "gridsnip-load":
        words = shlex.split(re.sub(r"--server \S+", "", shlex.join(words)))
        brief = ["--seconds", "10ms"] if "--p99-limit" in words else ["--requests", "1"]
        run(program, *words, *brief, "--regions", "1", "--warm-up", "0", "--server", address)
    else:
        pytest.fail(f"the docs run {name}, which this test does not know")


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_succeed(address, folder, capsys, page):
    for name, words in commands(page):
        if name not in NOT_RUN:
            check(name, words, address, folder)
    # Its Python reads what its commands write.
    if page == "docs/command.md":
        check_python(page, address, capsys)
