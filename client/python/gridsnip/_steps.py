"""An operation is a generator of steps. It does no I/O, so both clients can run it."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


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
