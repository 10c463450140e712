"""Messages to bytes and back, with large payloads kept out of protobuf, which copies them twice."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from types import SimpleNamespace
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from numpy.typing import NDArray

# A message of the schema. Generated modules would each work with a few versions of protobuf only,
# and clash with any that the user has generated, so the classes are made at run time.
Message = Any
Payload = bytes | memoryview

_SCHEMA = resources.files("gridsnip").joinpath("schema.binpb").read_bytes()
_CLASSES = message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(_SCHEMA).file)

# Below this many bytes, protobuf's copies cost less than walking a message in Python.
_LARGE = 128 << 10
_PAYLOAD_FIELDS = ("data", "encoded_image")
# Wire types. The only other one in proto3 is a length and as many bytes.
_VARINT = 0
_FIXED_BYTES = {1: 8, 5: 4}


@functools.cache
def _keep_freed_pages() -> None:
    # glibc returns freed memory to the kernel beyond twice the largest block that it has seen
    # freed, up to 32 MiB. A request and grpcio's copy of it pass that mark, so each call would
    # fault in all of its pages again. This block is never touched.
    np.empty(31 << 20, np.uint8)


def new(name: str, **fields: object) -> Message:
    return _CLASSES[f"gridsnip.v1.{name}"](**fields)


@functools.cache
def choices(enum: Any) -> dict[str, int]:
    """An enum's numbers by their short names, as "nearest" for FILTER_NEAREST."""
    unspecified, *values = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in values}


def serialize(message: Message, payloads: list[tuple[Message, str, Payload]]) -> bytes:
    """Each payload is given with the part of `message`, and the field there, that it fills."""
    large = sum(len(payload) for _, _, payload in payloads) >= _LARGE
    for index, (part, field, payload) in enumerate(payloads):
        setattr(part, field, b"%d" % index if large else bytes(payload))
    wire: bytes = message.SerializeToString()
    if not large:
        return wire
    _keep_freed_pages()
    return b"".join(_replace(wire, message.DESCRIPTOR, lambda key: payloads[int(key)][2]))


@dataclass
class Parsed:
    """A message, whose payloads are read through `take`."""

    message: Message
    _payloads: list[Payload]

    def take(self, tensor: Message, alignment: int) -> NDArray[np.uint8]:
        """A tensor's bytes, writable and aligned. Each may be taken once."""
        data = tensor.data
        payload = self._payloads[int(data)] if self._payloads and data else data
        array = np.frombuffer(payload, np.uint8)
        return array.copy() if len(array) < _LARGE else _adopt(array, alignment)


def _adopt(payload: NDArray[np.uint8], alignment: int) -> NDArray[np.uint8]:
    # gRPC gives `bytes` that nothing else refers to, so they can be written, as NumPy writes those
    # of a pickle.
    start = payload.ctypes.data
    aligned = start - start % alignment
    if aligned != start:
        # Over the tags and lengths of the tensor and its data, which take at least 8 bytes.
        ctypes.memmove(aligned, start, len(payload))
    interface = {**payload.__array_interface__, "data": (aligned, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=payload))


def parse(name: str, wire: bytes) -> Parsed:
    message = new(name)
    payloads: list[Payload] = []

    def set_aside(payload: Payload) -> bytes:
        payloads.append(payload)
        return b"%d" % (len(payloads) - 1)

    if len(wire) >= _LARGE:
        _keep_freed_pages()
        wire = b"".join(_replace(memoryview(wire), message.DESCRIPTOR, set_aside))
    message.ParseFromString(wire)
    return Parsed(message, payloads)


def _replace(wire: Payload, schema: Any, change: Callable[[Payload], Payload]) -> list[Payload]:
    """The pieces of a serialised message in which each payload has gone through `change`."""
    pieces: list[Payload] = []
    position = kept_from = 0
    while position < len(wire):
        tag, after_tag = _read_varint(wire, position)
        if tag & 7 in _FIXED_BYTES:
            position = after_tag + _FIXED_BYTES[tag & 7]
            continue
        value, position = _read_varint(wire, after_tag)
        if tag & 7 == _VARINT:
            continue
        body = wire[position : position + value]
        position += value
        field = schema.fields_by_number.get(tag >> 3)
        if field and field.message_type:
            inner = _replace(body, field.message_type, change)
        elif field and field.name in _PAYLOAD_FIELDS:
            inner = [change(body)]
        else:
            continue
        pieces += [wire[kept_from:after_tag], _varint(sum(map(len, inner))), *inner]
        kept_from = position
    return [*pieces, wire[kept_from:]]


def _read_varint(wire: Payload, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = wire[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
