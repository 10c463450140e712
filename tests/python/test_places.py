"""Resident tensors and shared arrays."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gridsnip
import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from servers import ROOT, eventually, real_server, relay

BOX = [[0, 0, 9, 6]]


def counter(client, name):
    return client.info().counters[name]


def lose(resident):
    """Releases it behind its own back, which is how an expiry looks."""
    resident._releaser.add(resident._handle)


def test_one_call_feeds_the_next(client, image):
    page = client.upload(image)
    assert (page.shape, page.dtype) == (image.shape, np.uint8)
    corner = client.sample(page, boxes=[[0, 0, 3, 3]], result=gridsnip.RESIDENT).output
    assert_array_equal(client.fetch(corner), image[None, :3, :3])
    boxes = client.upload([[1, 1, 3, 2]])
    assert_array_equal(client.sample(corner, boxes=boxes), image[None, 1:2, 1:3])


def test_empty_results_in_each_place(client, image):
    kept = client.sample(image, boxes=[], size=(2, 2), result=gridsnip.RESIDENT).output
    assert client.fetch(kept).shape == (0, 2, 2, 3)
    room = client.shared_array(4096)[64:]
    assert client.sample(image, boxes=[], size=(2, 2), result=room).output.shape == (0, 2, 2, 3)


def test_a_file_is_uploaded_as_its_pixels(client):
    path = ROOT / "examples/demo/page.png"
    with client.upload(path, color="gray") as page:
        expected = client.sample(path, boxes=[[30, 30, 200, 90]], color="gray").output
        assert_array_equal(client.fetch(page)[None, 30:90, 30:200], expected)
    with pytest.raises(ValueError, match=r"sources\[0\] is a resident tensor that was released"):
        client.sample(page, boxes=BOX)


def test_every_way_to_release(connect, image):
    with real_server() as address:
        client, observer = connect(address), connect(address)
        dropped, released, kept = (client.upload(image) for _ in range(3))
        assert counter(observer, "resident_tensors") == 3
        del dropped
        eventually(lambda: counter(observer, "resident_tensors") == 2)
        released.release()
        eventually(lambda: counter(observer, "resident_tensors") == 1)
        client.close()
        eventually(lambda: counter(observer, "resident_tensors") == 0)
        program = f"import gridsnip; kept = gridsnip.Client({address!r}).upload([1])"
        subprocess.run([sys.executable, "-c", program], check=True)
        eventually(lambda: counter(observer, "resident_tensors") == 0)


def test_a_restart_is_survived_with_the_data_as_it_was_sent(connect, image, tmp_path):
    address, original = f"unix:{tmp_path}/s", image.copy()
    client = connect(address)
    with real_server(listen=address):
        page, boxes = client.upload(image), client.upload(BOX)
        forgotten = client.upload(image, keep_data=False)
        result = client.sample(page, boxes=BOX, result=gridsnip.RESIDENT).output
    image[:] = 0
    with real_server(listen=address):
        assert_array_equal(client.sample(page, boxes=boxes), original[None, :6, :9])
        for lost in (forgotten, result):
            with pytest.raises(gridsnip.NotFound):
                client.sample(lost, boxes=boxes)
        assert counter(client, "resident_tensors") == 2


@pytest.mark.parametrize("style", ["threads", "tasks"])
def test_concurrent_calls_upload_only_what_is_lost_and_only_once(image, style):
    uploads = []

    def count(method, request, context):
        if method == "Copy" and len(request) > image.nbytes:
            uploads.append(request)

    async def run(address):
        client = (gridsnip.Client if style == "threads" else gridsnip.AsyncClient)(address)

        def call(method, *args, **kwargs):
            if style == "tasks":
                return method(*args, **kwargs)
            return asyncio.wrap_future(pool.submit(method, *args, **kwargs))

        pages = [await call(client.upload, each) for each in (image, 255 - image)]
        lose(pages[1])
        eventually(lambda: counter(gridsnip.Client(address), "resident_tensors") == 1)
        calls = [call(client.sample, pages, boxes=[[], BOX]) for _ in range(12)]
        for crops in await asyncio.gather(*calls):
            assert_array_equal(crops, 255 - image[None, :6, :9])
        await call(client.close)

    with real_server() as real, relay(real, count) as address, ThreadPoolExecutor(12) as pool:
        asyncio.run(run(address))
    assert len(uploads) == 3


def test_a_recovery_outlasts_replies_that_break_off(connect, image):
    copies = []

    def break_off(method, request, context):
        if method == "Copy":
            copies.append(request)
            # After the upload: the first try of the probe, and that of the second upload.
            if len(copies) in (2, 4):
                context.send_initial_metadata([])
                context.abort(grpc.StatusCode.CANCELLED, "reset")

    with real_server() as real, relay(real, break_off) as address:
        client = connect(address)
        page = client.upload(image)
        lose(page)
        eventually(lambda: counter(client, "resident_tensors") == 0)
        assert_array_equal(client.sample(page, boxes=BOX), image[None, :6, :9])
    assert len(copies) == 5


def test_shared_arrays_travel_as_offsets(connect, address, random):
    sizes = []
    with relay(address, lambda method, request, context: sizes.append(len(request))) as relayed:
        client = connect(relayed)
        frames, room = client.shared_array((2, 200, 300), np.float32), client.shared_array(1 << 20)
        frames[:] = random.random(frames.shape)
        output = client.sample(frames[1], boxes=[[0, 0, 300, 100]], result=room[128:]).output
        assert_array_equal(output[0, ..., 0], frames[1, :100])
        assert output.ctypes.data == room[128:].ctypes.data
        assert_array_equal(client.fetch(client.upload(frames), result=room), frames)
        assert np.shares_memory(client.ragged_to_dense([1], [0, 1], 2, result=room).output, room)
        permuted = frames.reshape(200, 200, 3).transpose(2, 0, 1)
        assert_array_equal(client.sample(permuted, boxes=BOX), permuted[None, :, :6, :9])
        assert max(sizes) < 200
        assert_array_equal(
            client.sample(frames[0].T, boxes=BOX).output[0, ..., 0], frames[0, :9, :6].T
        )
        with pytest.raises(gridsnip.Error, match="64"):
            client.sample(frames[0], boxes=BOX, result=room[:64])


def test_a_shared_buffer_lasts_as_long_as_its_views(connect, tmp_path):
    flags = "--shared-memory-socket", f"{tmp_path}/s", "--shared-bytes", "2MiB"
    with real_server(*flags) as address:
        client = connect(address)
        output = client.ragged_to_dense([7], [0, 1], 2, result=client.shared_array(4096)).output
        assert output.tolist() == [[7, 0]] and counter(client, "shared_bytes_in_use") > 0
        del output
        eventually(lambda: counter(client, "shared_bytes_in_use") == 0)
        with pytest.raises(gridsnip.ResourceExhausted, match="--shared-bytes"):
            client.shared_array(4 << 20)


def test_a_server_that_shares_no_memory(connect):
    with real_server() as address, pytest.raises(gridsnip.Error, match="--shared-memory-socket"):
        connect(address).shared_array(64)
