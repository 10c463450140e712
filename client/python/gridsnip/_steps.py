"""An operation is a generator of steps. It does no I/O, so both clients can run it."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _errors

T = TypeVar("T")

_MOST_RESENDS = 2


@dataclass(frozen=True)
class Call:
    """A unary call, answered with the reply's bytes or an Error."""

    method: str
    request: bytes
    # Whether it must reach the replica that has this client's handles and shared arrays.
    own_replica: bool


# Any other step is a function that blocks. It is given the seconds that are left.
Step = Call | Callable[[float], object]
Steps = Generator[Step, Any, T]


def answer(call: Call) -> Steps[bytes]:
    """The reply's bytes, asked for again if they break off."""
    for _ in range(_MOST_RESENDS):
        try:
            return bytes((yield call))
        except _errors.Error as error:
            if not error._broke_off:
                raise
    return bytes((yield call))
