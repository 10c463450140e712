"""One request and its reply, with each tensor in its place: inline, resident or shared."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _errors, _wire
from ._arrays import Array
from ._resident import Place, Resident
from ._session import Session
from ._steps import Call, Steps, answer
from ._wire import Message

TensorLike = ArrayLike | Resident

_MOST_RECOVERIES = 3


def as_tensor(name: str, value: object, plain_type: DTypeLike | None = None) -> Array | Resident:
    return value if isinstance(value, Resident) else _arrays.as_array(name, value, plain_type)


def set_choice(message: Message, field: str, value: object, name: str = "") -> None:
    """Sets an enum by a short name, unless that is None."""
    if value is None:
        return
    choices = _wire.choices(message.DESCRIPTOR.fields_by_name[field].enum_type)
    if value not in choices:
        raise ValueError(f"{name or field} is {value!r}; expected one of {', '.join(choices)}")
    setattr(message, field, choices[value])


def set_values(message: Message, field: str, value: object, name: str = "") -> None:
    """Sets a number, or a repeated field from one number or several, of any library."""
    if value is None:
        return
    numbers = _arrays.as_array(name or field, value)
    try:
        if hasattr(current := getattr(message, field), "extend"):
            current.extend(numbers.ravel().tolist())
        else:
            setattr(message, field, numbers.tolist())
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name or field} cannot be {value!r}: {error}") from None


class Exchange:
    def __init__(self, session: Session, method: str, result: object = None) -> None:
        self.request = _wire.new(f"{method}Request")
        self._session = session
        self._method = method
        self._payloads: list[tuple[Message, str, _wire.Payload]] = []
        self._residents: list[tuple[str, Message, Resident]] = []
        # Shared arrays, which must outlast the call.
        self._shared: list[Array] = []
        self.own_replica = result is not None
        if isinstance(result, Place):
            self.request.result.resident = True
        elif result is not None:
            self._set_room(_arrays.as_array("result", result))

    def put(
        self, tensor: Message, name: str, value: object, plain_type: DTypeLike | None = None
    ) -> None:
        """Makes `tensor`, a part of the request, hold `value` unless that is None."""
        if value is None:
            return
        content = as_tensor(name, value, plain_type)
        self.describe(tensor, name, content)
        if isinstance(content, Resident):
            self._residents.append((name, tensor, content))
            self.own_replica = True
        elif not self._share(tensor.shared, content):
            self.put_inline(tensor, content)

    def describe(self, tensor: Message, name: str, content: Array | Resident) -> None:
        tensor.type = _arrays.element_type(name, content.dtype)
        tensor.shape.extend(content.shape)

    def put_inline(self, tensor: Message, array: Array) -> None:
        self.put_bytes(tensor, "data", array.ravel().view(np.uint8).data)

    def put_bytes(self, message: Message, field: str, payload: _wire.Payload) -> None:
        self._payloads.append((message, field, payload))

    def send(self) -> Steps[Message]:
        """Gives the reply, uploading again the resident tensors that the server has lost."""
        for _ in range(_MOST_RECOVERIES):
            try:
                return (yield from self._send_once())
            except _errors.NotFound:
                for _, tensor, resident in self._residents:
                    yield from resident._recover(tensor.handle)
                if all(tensor.handle == each._handle for _, tensor, each in self._residents):
                    raise
        return (yield from self._send_once())

    def repeatable_call(self) -> Call | None:
        """The call as it was sent, if it holds all of its own data."""
        return None if self._residents or self._shared else self._call

    def take(self, tensor: Message, layout: str | None = None) -> Any:
        """A tensor of the reply, as an array or a Resident."""
        dtype, shape = _arrays.DTYPES[tensor.type], tuple(tensor.shape)
        storage = tensor.WhichOneof("storage")
        if storage == "handle":
            resident = self._session.add_resident(tensor)
            resident.layout = layout
            return resident
        if storage == "shared":
            start = tensor.shared.offset - self.request.result.shared.offset
            return np.ndarray(shape, dtype, self._room, start)
        return self._reply.take(tensor, dtype.itemsize).view(dtype).reshape(shape)

    def _send_once(self) -> Steps[Message]:
        for name, tensor, resident in self._residents:
            if not resident._finalizer.alive:
                raise ValueError(f"{name} is a resident tensor that was released")
            tensor.handle = resident._handle
        wire = _wire.serialize(self.request, self._payloads)
        self._call = Call(self._method, wire, self.own_replica)
        self._reply = _wire.parse(f"{self._method}Response", (yield from answer(self._call)))
        return self._reply.message

    def _share(self, place: Message, array: Array) -> bool:
        found = self._session.locate(array)
        if found:
            place.buffer, place.offset = found[0].name, found[1]
            self._shared.append(array)
            self.own_replica = True
        return bool(found)

    def _set_room(self, room: Array) -> None:
        if not self._share(self.request.result.shared, room):
            raise ValueError(
                "result must be gridsnip.RESIDENT, or a contiguous part of an array from this "
                "client's shared_array"
            )
        self.request.result.shared_bytes = room.nbytes
        self._room = room.ravel().view(np.uint8)
