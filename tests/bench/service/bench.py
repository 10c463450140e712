"""The servers and the measurements of one device. Each is made once, when first asked for."""

import contextlib
import dataclasses
import functools
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import grpc
import numpy as np
from local_loop import crop_locally, time_loop, time_loops
from processes import KEEP_FREED_MEMORY, PATIENCE_SECONDS, run, serving
from protocols import ANY_SIZE, SERVICE, load_messages, sample_request
from scenarios import SCENARIOS, draw_problem
from triton_peer import TRITON_METHODS, serving_triton, triton_request

CORES = len(os.sched_getaffinity(0))
ECHO_METHODS = {"unary": "/echo.EchoService/Echo", "stream": "/echo.EchoService/EchoStream"}
OWN_METHODS = {"unary": f"/{SERVICE}/Sample", "stream": f"/{SERVICE}/SampleStream"}


def once(method):
    """Remembers failures too, so that a server that cannot start is not tried for every row."""

    @functools.wraps(method)
    def remembered(self, *arguments, **keywords):
        key = method, arguments, *keywords.items()
        if key not in self.outcomes:
            try:
                self.outcomes[key] = method(self, *arguments, **keywords)
            except Exception as error:
                self.outcomes[key] = error
        if isinstance(self.outcomes[key], Exception):
            raise self.outcomes[key]
        return self.outcomes[key]

    return remembered


def call(server, method, request, response_type):
    with grpc.insecure_channel(server.address, ANY_SIZE) as channel:
        reply = channel.unary_unary(method)(request.SerializeToString(), PATIENCE_SECONDS)
    return response_type.FromString(reply)


class Bench(contextlib.ExitStack):
    def __init__(self, flags, device):
        super().__init__()
        self.flags, self.device_flag, self.outcomes = flags, device, {}
        self.messages = load_messages(flags.build)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def program(self, name):
        return self.flags.build / "bin" / name

    def start_ours(self, *flags):
        own = ["--listen", "127.0.0.1:0", "--device", self.device_flag]
        more = shlex.split(self.flags.server_flags)
        return serving([self.program("gridsnip-server"), *own, *more, *flags])

    @once
    def ours(self, *flags):
        socket = Path(tempfile.mkdtemp(dir=self.folder)) / "buffers"
        return self.enter_context(self.start_ours("--shared-memory-socket", socket, *flags))

    def call_ours(self, server, method, request):
        response_type = self.messages[f"gridsnip.v1.{method}Response"]
        return call(server, f"/{SERVICE}/{method}", request, response_type)

    def info(self, server):
        return self.call_ours(server, "GetInfo", self.messages["gridsnip.v1.GetInfoRequest"]())

    @once
    def device(self):
        """Such as "cuda:0 (NVIDIA H100)"."""
        return self.info(self.ours()).device

    def peer_device(self):
        return self.device().split()[0]

    def peer_processes(self):
        # On a GPU they take turns, and the clients need cores too.
        return CORES if self.peer_device() == "cpu" else max(1, CORES // 2)

    @once
    def problem(self, name, regions=None):
        scenario = SCENARIOS[name]
        scenario = dataclasses.replace(scenario, regions=regions or scenario.regions)
        return draw_problem(scenario, self.flags.seed)

    def crops_from(self, server, problem):
        response = self.call_ours(server, "Sample", sample_request(self.messages, problem))
        return problem.crops_in(response.output.data)

    def check(self, peer, problem, crops):
        """In gray levels. A shift of half a pixel is over 10 of them."""
        scenario, ours = problem.scenario, self.crops_from(self.ours(), problem)
        level = 1 / scenario.normalise[1] if scenario.normalise else 1
        error = np.abs(np.float32(crops) - ours).mean() / level
        # Two JPEG decoders round differently.
        if not error <= (2 if scenario.jpeg else 0.5):
            raise ValueError(f"{peer} differs from gridsnip by {error:.2g} levels on average")

    def timing_flags(self, server, share=1):
        seconds = self.flags.seconds * share
        return ["--seconds", seconds, "--warm-up", seconds / (1 if server.slow_to_warm else 4)]

    def load(self, server, name, share=1, **flags):
        """What gridsnip-load measures. It checks the replies itself."""
        result = self.folder / "load.json"
        result.unlink(missing_ok=True)
        flags = {"clients": SCENARIOS[name].clients, "seed": self.flags.seed} | flags
        if SCENARIOS[name].jpeg:
            # The file that OpenCV gets, as the time to decode depends on the content.
            flags["images"] = self.folder / "page.jpg"
            self.problem(name).source.tofile(flags["images"])
        run(
            [self.program("gridsnip-load"), "--server", server.address, "--scenario", name]
            + [*self.timing_flags(server, share), "--json", result]
            + [f"--{flag}={value}" for flag, value in flags.items()],
            KEEP_FREED_MEMORY,
        )
        return json.loads(result.read_text())["runs"][0]

    @once
    def load_ours(self, name, transport, **flags):
        return self.load(self.ours(), name, transport=transport, **flags)

    def replay(self, server, methods, transport, request, reply_bytes, clients):
        file = self.folder / "request"
        file.write_bytes(request.SerializeToString())
        command = [self.program("replay-client"), "--server", server.address, "--request", file]
        command += ["--method", methods[transport], "--reply-bytes", reply_bytes]
        command += ["--clients", clients, *self.timing_flags(server)]
        if methods is OWN_METHODS:
            command += ["--header", "gridsnip-request-bytes", request.ByteSize()]
        return json.loads(run(command + ["--stream"] * (transport == "stream"), KEEP_FREED_MEMORY))

    @once
    def replay_ours(self, name, transport, clients):
        """From the client that the echo and Triton get."""
        server, problem = self.ours(), self.problem(name)
        request = sample_request(self.messages, problem)
        if problem.scenario.inputs == "resident":
            pixels = request.sources[0].pixels
            upload = self.messages["gridsnip.v1.CopyRequest"](
                tensor=pixels, result={"resident": True}
            )
            pixels.CopyFrom(self.call_ours(server, "Copy", upload).tensor)
        reply_bytes = len(self.call_ours(server, "Sample", request).output.data)
        if transport == "stream":
            request = self.messages["gridsnip.v1.SampleStreamRequest"](request=request)
        return self.replay(server, OWN_METHODS, transport, request, reply_bytes, clients)

    @once
    def echo_server(self):
        return self.enter_context(serving([self.program("echo-server")]))

    @once
    def echo(self, name, transport, **flags):
        """With the clients and the bytes of that run of ours."""
        ours = self.load_ours(name, transport, **flags)
        up, down = round(ours["request_bytes"]), round(ours["reply_bytes"])
        request = self.messages["echo.EchoRequest"](payload=bytes(up), reply_bytes=down)
        server = self.echo_server()
        return self.replay(server, ECHO_METHODS, transport, request, down, ours["clients"])

    @once
    def python_server(self, processes):
        command = [sys.executable, Path(__file__).with_name("python_server.py")]
        command += ["--build", self.flags.build, "--device", self.peer_device()]
        command += ["--processes", processes]
        return self.enter_context(
            serving(command, environment=KEEP_FREED_MEMORY, slow_to_warm=True)
        )

    def python(self, name, transport, processes):
        server, problem = self.python_server(processes), self.problem(name)
        self.check("The Python server", problem, self.crops_from(server, problem))
        return self.load(server, name, transport=transport)

    @once
    def triton_server(self):
        resident = {
            name: self.problem(name).source
            for name, scenario in SCENARIOS.items()
            if scenario.inputs == "resident"
        }
        placing = self.peer_device(), self.peer_processes()
        return self.enter_context(
            serving_triton(self.flags.triton, self.folder / "triton", *placing, resident)
        )

    def triton(self, name, transport):
        server, problem = self.triton_server(), self.problem(name)
        request = triton_request(self.messages, name, problem)
        response_type = self.messages["inference.ModelInferResponse"]
        (data,) = call(server, TRITON_METHODS["unary"], request, response_type).raw_output_contents
        self.check("Triton", problem, problem.crops_in(data, self.peer_device() == "cpu"))
        clients = problem.scenario.clients
        return self.replay(server, TRITON_METHODS, transport, request, len(data), clients)

    def checked_locally(self, name, regions=None):
        problem = self.problem(name, regions)
        self.check("OpenCV", problem, problem.crops_in(crop_locally(problem), channels_last=True))
        return problem

    def all_cores(self, name):
        return time_loops(self.checked_locally(name), self.flags.seconds, CORES)

    @once
    def one_loop(self, name):
        return time_loop(self.checked_locally(name), self.flags.seconds)

    @once
    def by_regions(self, name, regions):
        """One client and one local loop, briefly."""
        ours = self.load(self.ours(), name, share=1 / 4, clients=1, regions=regions)
        return ours, time_loop(self.checked_locally(name, regions), self.flags.seconds / 4)
