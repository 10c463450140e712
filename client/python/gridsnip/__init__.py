"""The client of a gridsnip server.

client = gridsnip.Client("127.0.0.1:50051")
crops = client.sample("page.jpg", quads=quads, size=(48, 320)).output
"""

from ._client import AsyncClient, Client
from ._errors import (
    DeadlineExceeded,
    Error,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    Unavailable,
)
from ._options import SampleOptions
from ._replies import Convolved, Crops, DenseRows, Gradients, Info, Rulebook, Stats
from ._resident import RESIDENT, Resident

__all__ = [
    "RESIDENT",
    "AsyncClient",
    "Client",
    "Convolved",
    "Crops",
    "DeadlineExceeded",
    "DenseRows",
    "Error",
    "Gradients",
    "Info",
    "InvalidArgument",
    "NotFound",
    "Resident",
    "ResourceExhausted",
    "Rulebook",
    "SampleOptions",
    "Stats",
    "Unavailable",
]
