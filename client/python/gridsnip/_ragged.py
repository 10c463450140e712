"""Ragged rows as one dense array."""

import numpy as np

from ._arrays import Array
from ._exchange import Exchange, TensorLike, as_tensor, set_values
from ._replies import DenseRows, Stats
from ._resident import Out, Place
from ._session import Session
from ._steps import Steps


def ragged_to_dense(
    session: Session,
    /,
    values: TensorLike,
    row_splits: TensorLike,
    columns: int,
    default: TensorLike | None = None,
    *,
    result: Place[Out] | Array | None = None,
) -> Steps[DenseRows[Out]]:
    """Cuts or fills rows of different lengths to `columns` items. docs/ragged.md defines it."""
    exchange = Exchange(session, "RaggedToDense", result)
    request = exchange.request
    items = as_tensor("values", values)
    exchange.put(request.values, "values", items)
    exchange.put(request.row_splits, "row_splits", row_splits, np.int64)
    exchange.put(request.default_value, "default", default, items.dtype)
    set_values(request, "columns", columns)
    reply = yield from exchange.send()
    return DenseRows(
        exchange.take(reply.output), exchange.take(reply.lengths), Stats._read(reply.stats)
    )
