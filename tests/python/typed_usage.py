"""Checked by mypy, not run: the types that users of the package see."""

from typing import Any

import gridsnip
from numpy.typing import NDArray
from typing_extensions import assert_type


async def results_follow_their_place(client: gridsnip.Client, other: gridsnip.AsyncClient) -> None:
    assert_type(client.sample("page.png", boxes=[[0, 0, 4, 4]]).output, NDArray[Any])
    room = client.shared_array(4096)
    assert_type(client.sample(b"", boxes=[], result=room).unpadded(), list[NDArray[Any]])
    rows = await other.ragged_to_dense([1], [0, 1], 2, result=gridsnip.RESIDENT)
    assert_type(rows.output, gridsnip.Resident)
    # Strict mode reports an ignore that is not needed.
    client.sample(room, boxes=[], filter="linear")  # type: ignore[arg-type]
