"""The real server as a child process, and a scripted one for what the real one cannot show."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("GRIDSNIP_SERVER", ROOT / "build/bin/gridsnip-server")


@contextmanager
def real_server(*flags, listen="127.0.0.1:0"):
    """Gives its address."""
    command = [BINARY, "--device", "cpu", "--listen", listen, *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            output = ""
            while not (ready := re.search(r"listening on (\S+)", output)):
                line = process.stdout.readline()
                assert line, f"the server exited:\n{output}"
                output += line
            yield ready[1]
        finally:
            process.terminate()
            process.communicate()


@contextmanager
def scripted_server(answer, credentials=None):
    """Answers with `answer(method, request bytes, context)`. Gives its address."""

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            method = details.method.rpartition("/")[2]
            return grpc.unary_unary_rpc_method_handler(lambda *call: answer(method, *call))

    server = grpc.server(ThreadPoolExecutor(16), [Handler()])
    if credentials:
        port = server.add_secure_port("127.0.0.1:0", credentials)
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


@contextmanager
def relay(address, before):
    """Passes calls on to `address`, each after `before(method, request bytes, context)`."""
    with grpc.insecure_channel(address) as channel:

        def answer(method, request, context):
            before(method, request, context)
            try:
                return channel.unary_unary(f"/gridsnip.v1.GridsnipService/{method}")(request)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())

        with scripted_server(answer) as own_address:
            yield own_address


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
