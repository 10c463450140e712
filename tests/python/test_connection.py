"""Retries, headers, timeouts, and a server that is not there."""

import asyncio
import os
import pickle
import socket
import threading

import gridsnip
import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from servers import eventually, relay, scripted_server

BOX = [[0, 0, 9, 6]]


def test_no_server(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(gridsnip.Unavailable, match=f"gridsnip-server --listen {address}"):
            connect(address).info()


def test_a_url_is_not_an_address():
    with pytest.raises(ValueError, match="expected HOST:PORT"):
        gridsnip.Client("http://127.0.0.1:1")


def test_a_large_request_is_retried_five_times(connect, address):
    attempts = []

    def refuse(method, request, context):
        attempts.append(method)
        if len(attempts) != 5:
            context.set_trailing_metadata([("grpc-retry-pushback-ms", "1")])
            context.abort(grpc.StatusCode.UNAVAILABLE, "full")

    with relay(address, refuse) as relayed:
        client, page = connect(relayed), np.ones((1000, 1000), np.uint8)
        assert client.sample(page, boxes=BOX).output.sum() == 54
        with pytest.raises(gridsnip.Unavailable, match="^full$") as caught:
            client.sample(page, boxes=BOX)
    assert len(attempts) == 10
    assert pickle.loads(pickle.dumps(caught.value)).args == ("full",)


@pytest.mark.parametrize(
    "code", [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN]
)
def test_a_reply_that_breaks_off_is_asked_for_twice_more(connect, address, image, code):
    attempts = []

    def break_off(method, request, context):
        # After the headers gRPC itself tries no more, unless the status overtakes them.
        if "grpc-previous-rpc-attempts" not in dict(context.invocation_metadata()):
            attempts.append(method)
        if len(attempts) != 3:
            context.send_initial_metadata([])
            context.abort(code, "reset")

    with relay(address, break_off) as relayed:
        client = connect(relayed)
        assert_array_equal(client.sample(image, boxes=BOX, size=(6, 9)).output[0], image[:6, :9])
        with pytest.raises(gridsnip.Error, match="reset"):
            client.sample(image, boxes=BOX)
    assert len(attempts) == 6


def test_headers(connect, address, image):
    calls = []

    def record(method, request, context):
        calls.append((method, len(request), dict(context.invocation_metadata())))

    with relay(address, record) as relayed:
        client = connect(relayed)
        client.sample(image, boxes=BOX)
        client.sample(client.upload(image), boxes=BOX)
        eventually(lambda: len(calls) == 4)
        connect(relayed).info(own_replica=True)
    assert [method for method, _, _ in calls] == ["Sample", "Copy", "Sample", "Release", "GetInfo"]
    assert all(headers["gridsnip-request-bytes"] == str(size) for _, size, headers in calls)
    free, *own, other = (headers.get("gridsnip-affinity") for _, _, headers in calls)
    assert free is None and len(set(own)) == 1 and len({free, own[0], other}) == 3


def test_timeout(connect):
    ended = threading.Event()
    with scripted_server(lambda *call: ended.wait() and b"") as address:
        try:
            with pytest.raises(gridsnip.DeadlineExceeded):
                connect(address).with_timeout(0.05).info()
        finally:
            ended.set()


def test_other_statuses_keep_their_name(connect):
    def fail(method, request, context):
        context.abort(grpc.StatusCode.INTERNAL, "broken")

    with scripted_server(fail) as address, pytest.raises(gridsnip.Error, match="INTERNAL: broken"):
        connect(address).info()


def test_an_async_client_outlives_its_loop(address, image):
    client = gridsnip.AsyncClient(address)
    for _ in range(2):
        assert_array_equal(asyncio.run(client.sample(image, boxes=BOX)), image[None, :6, :9])


def test_a_client_refuses_to_serve_another_process(address, monkeypatch):
    client = gridsnip.Client(address)
    # A real fork is not safe once the other tests have started gRPC's threads.
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(gridsnip.Error, match="one in each process"):
        client.info()
