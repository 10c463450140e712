"""The Python baseline: an asyncio gRPC server that batches into PyTorch.

It speaks as much of gridsnip's protocol as the scenarios small, faces and pages use.
"""

import argparse
import asyncio
import gc
import multiprocessing
import os
import secrets
import socket
import time
from pathlib import Path

import grpc
import numpy as np
import torch
import uvloop
from protocols import ANY_SIZE, SERVICE, load_messages
from torch_crops import TorchCrops

DTYPES = {1: np.uint8, 5: np.float32, 6: np.float64}
# gRPC hands over one call at a time, so a batch waits for as long as they keep coming.
QUIET_SECONDS = 0.0005
LARGEST_BATCH = 32


def array_of(tensor):
    return np.frombuffer(tensor.data, DTYPES[tensor.type]).reshape(tensor.shape)


class Batcher:
    """Runs on the event loop: a second thread would spend its time waiting for the GIL."""

    def __init__(self, crops):
        self.crops = crops
        self.waiting = {}
        self.last_arrival = 0

    async def crop(self, job, size, normalise):
        """The job's crops, and the size of its batch."""
        key = size, normalise, job[1].shape[1:]
        future = asyncio.get_running_loop().create_future()
        if key not in self.waiting:
            asyncio.get_running_loop().call_soon(self.run_when_quiet, key)
        self.waiting.setdefault(key, []).append((job, future))
        self.last_arrival = time.perf_counter()
        return await future

    def run_when_quiet(self, key):
        # It polls, as the loop's timers count whole milliseconds.
        is_quiet = time.perf_counter() - self.last_arrival >= QUIET_SECONDS
        if not is_quiet and len(self.waiting[key]) < LARGEST_BATCH:
            asyncio.get_running_loop().call_soon(self.run_when_quiet, key)
            return
        jobs, futures = zip(*self.waiting.pop(key), strict=True)
        for future, crops in zip(futures, self.crops.crop(jobs, *key[:2]), strict=True):
            if not future.cancelled():
                future.set_result((crops, len(jobs)))


class Service:
    def __init__(self, flags):
        self.messages = load_messages(flags.build)
        self.device = flags.device
        self.crops = TorchCrops(flags.device)
        self.batcher = Batcher(self.crops)
        # A client stays with the process that has its connection, and so with its handles.
        self.resident = {}

    def new(self, name, **fields):
        return self.messages[f"gridsnip.v1.{name}"](**fields)

    async def fill(self, response, request):
        pixels, options = request.sources[0].pixels, request.options
        handle, size = pixels.handle, (options.size.height, options.size.width)
        source = self.resident[handle] if handle else self.crops.prepare(array_of(pixels))
        normalise = (options.mean[0], options.stddev[0]) if options.mean else None
        job = source, array_of(request.regions)
        crops, response.stats.batch_size = await self.batcher.crop(job, size, normalise)
        response.output.type, response.output.data = options.output_type, crops.tobytes()
        response.output.shape.extend(crops.shape)
        response.layout, response.channels = options.output_layout, crops.shape[1]
        response.heights.extend([size[0]] * len(crops))
        response.widths.extend([size[1]] * len(crops))

    async def sample(self, request, _):
        response = self.new("SampleResponse")
        await self.fill(response, request)
        return response

    async def sample_stream(self, _, context):
        while (message := await context.read()) is not grpc.aio.EOF:
            reply = self.new("SampleStreamResponse", id=message.id)
            await self.fill(reply.response, message.request)
            await context.write(reply)

    async def copy(self, request, _):
        tensor, handle = request.tensor, secrets.token_bytes(16)
        self.resident[handle] = self.crops.prepare(array_of(tensor))
        kept = {"type": tensor.type, "shape": tensor.shape, "handle": handle}
        return self.new("CopyResponse", tensor=kept)

    async def release(self, request, _):
        for handle in request.handles:
            self.resident.pop(handle, None)
        return self.new("ReleaseResponse")

    async def get_info(self, *_):
        return self.new("GetInfoResponse", device=self.device)

    def handler(self):
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        methods = {
            "Sample": (unary, self.sample),
            "SampleStream": (stream, self.sample_stream),
            "Copy": (unary, self.copy),
            "Release": (unary, self.release),
            "GetInfo": (unary, self.get_info),
        }
        handlers = {
            name: kind(
                method,
                self.messages[f"gridsnip.v1.{name}Request"].FromString,
                self.messages[f"gridsnip.v1.{name}Response"].SerializeToString,
            )
            for name, (kind, method) in methods.items()
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)


async def serve(flags, address, ready):
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // flags.processes))
    service = Service(flags)
    # Each process loads its kernels here, and not while it is timed.
    job = service.crops.prepare(np.zeros((2, 2, 3), np.uint8)), np.eye(2, 3)[None]
    for normalise in (None, (0, 1)):
        service.crops.crop([job, (job[0].clone(), job[1])], (2, 2), normalise)
    gc.freeze()
    server = grpc.aio.server(handlers=[service.handler()], options=ANY_SIZE)
    server.add_insecure_port(address)
    await server.start()
    if ready.wait() == 0:
        print(f"The Python server is listening on {address}", flush=True)
    await server.wait_for_termination()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--processes", type=int, default=1, help="they share one port")
    flags = parser.parse_args()

    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        # Forked before gRPC and CUDA start, which saves each process the import of PyTorch.
        fork = multiprocessing.get_context("fork")
        ready = fork.Barrier(flags.processes)
        for _ in range(flags.processes):
            fork.Process(target=lambda: uvloop.run(serve(flags, address, ready))).start()
        # A process ends only when it fails, and then takes the others with it.
        os.wait()
        for child in multiprocessing.active_children():
            child.kill()


if __name__ == "__main__":
    main()
