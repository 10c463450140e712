"""Programs that the tests start on loopback."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PROGRAMS = Path(os.environ.get("GRIDSNIP_PROGRAMS", ROOT / "build/bin")).absolute()


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def output(*command, **options):
    """Of a command that must succeed."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def page(address, path):
    """Empty while nothing answers there, or the answer is an error."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://{address}{path}", timeout=10) as reply:
            return reply.read().decode()
    except OSError:
        return ""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def make_certificates(folder):
    """Laid out as a Kubernetes secret: `tls` is signed by `ca`, and serves every party."""
    leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, signing in [("ca", ""), ("tls", leaf)]:
        command = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key "
            f"-out {name}.crt -addext subjectAltName=DNS:gridsnip,IP:127.0.0.1 {signing}"
        )
        output(*command.split(), cwd=folder)
