import asyncio
import inspect
import subprocess
import tempfile
from contextlib import ExitStack

import gridsnip
import numpy as np
import pytest
from servers import real_server


class Awaited:
    """An AsyncClient that is called like a Client, so that each test covers both."""

    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    def with_timeout(self, seconds):
        return Awaited(self._client.with_timeout(seconds), self._loop)

    def __getattr__(self, name):
        method = getattr(self._client, name)
        assert inspect.iscoroutinefunction(method)
        return lambda *args, **kwargs: self._loop.run_until_complete(method(*args, **kwargs))


@pytest.fixture(scope="session")
def address():
    # pytest's own folders can be too deep for a socket's path.
    with tempfile.TemporaryDirectory() as folder:
        with real_server("--shared-memory-socket", f"{folder}/shared") as address:
            yield address


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """A folder with NAME.crt and NAME.key: `ca` signs `server` and `client`, but not `stranger`."""
    folder = tmp_path_factory.mktemp("pem")
    leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, signing in [("ca", ""), ("stranger", ""), ("server", leaf), ("client", leaf)]:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 "
            f"-keyout {name}.key -out {name}.crt {signing}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request):
    with ExitStack() as stack:
        loop = asyncio.new_event_loop()
        stack.callback(loop.close)

        def connect(address, **options):
            if request.param == "blocking":
                client = gridsnip.Client(address, **options)
            else:
                client = Awaited(gridsnip.AsyncClient(address, **options), loop)
            stack.callback(client.close)
            return client

        yield connect


@pytest.fixture
def client(connect, address):
    return connect(address)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def image(random):
    return random.integers(256, size=(30, 40, 3), dtype=np.uint8)
