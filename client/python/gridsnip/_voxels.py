"""Sparse convolution and its rulebooks."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._exchange import Exchange, TensorLike, as_tensor, set_values
from ._replies import Convolved, Rulebook, Stats
from ._resident import Out, Place
from ._session import Session
from ._steps import Steps
from ._wire import Message


def build_rulebook(
    session: Session,
    /,
    coordinates: TensorLike,
    kernel_size: ArrayLike,
    *,
    submanifold: bool = False,
    spatial_shape: ArrayLike | None = None,
    stride: ArrayLike | None = None,
    padding: ArrayLike | None = None,
    dilation: ArrayLike | None = None,
    result: Place[Out] | Array | None = None,
) -> Steps[Rulebook[Out]]:
    """Finds which voxel feeds which, for any number of layers. docs/sparse.md defines it."""
    exchange = Exchange(session, "BuildRulebook", result)
    voxels = exchange.request.voxels
    voxels.options.submanifold = submanifold
    set_values(voxels.options, "kernel_size", kernel_size)
    _put_voxels(exchange, voxels, coordinates, (spatial_shape, stride, padding, dilation))
    reply = yield from exchange.send()
    return Rulebook(
        neighbours=exchange.take(reply.neighbours),
        coordinates=exchange.take(reply.output_voxels.coordinates),
        spatial_shape=tuple(reply.output_voxels.spatial_shape),
        stats=Stats._read(reply.stats),
    )


def sparse_conv(
    session: Session,
    /,
    features: TensorLike,
    filters: TensorLike,
    bias: TensorLike | None = None,
    *,
    relu: bool = False,
    coordinates: TensorLike | None = None,
    neighbours: TensorLike | None = None,
    pairs: TensorLike | None = None,
    pair_counts: TensorLike | None = None,
    outputs: int | None = None,
    inverse: bool = False,
    submanifold: bool = False,
    spatial_shape: ArrayLike | None = None,
    stride: ArrayLike | None = None,
    padding: ArrayLike | None = None,
    dilation: ArrayLike | None = None,
    result: Place[Out] | Array | None = None,
) -> Steps[Convolved[Out]]:
    """Convolves the features of voxels. docs/sparse.md defines it.

    The rulebook is one of: `coordinates`, with the window from `spatial_shape` on; `neighbours`
    from `build_rulebook`; and mmcv's `pairs` with `pair_counts`.
    """
    # The request has room for one rulebook, so the server would never learn of the rest.
    window = (spatial_shape, stride, padding, dilation)
    if sum(each is not None for each in (coordinates, neighbours, pairs)) != 1:
        raise TypeError("give exactly one of coordinates, neighbours, pairs")
    if coordinates is None and any(each is not None for each in window):
        raise TypeError("spatial_shape, stride, padding and dilation need coordinates")
    if pairs is None and pair_counts is not None:
        raise TypeError("pair_counts needs pairs")
    exchange = Exchange(session, "SparseConv", result)
    request = exchange.request
    inputs = as_tensor("features", features, np.float32)
    exchange.put(request.features, "features", inputs)
    exchange.put(request.filters, "filters", filters, inputs.dtype)
    exchange.put(request.bias, "bias", bias, inputs.dtype)
    _put_voxels(exchange, request.voxels, coordinates, window)
    exchange.put(request.neighbours, "neighbours", neighbours, np.int32)
    exchange.put(request.index_pairs.pairs, "pairs", pairs, np.int32)
    exchange.put(request.index_pairs.counts, "pair_counts", pair_counts, np.int32)
    request.relu, request.inverse, request.submanifold = relu, inverse, submanifold
    set_values(request, "outputs", outputs)
    reply = yield from exchange.send()
    return Convolved(
        output=exchange.take(reply.output),
        coordinates=None if coordinates is None else exchange.take(reply.output_voxels.coordinates),
        spatial_shape=tuple(reply.output_voxels.spatial_shape),
        stats=Stats._read(reply.stats),
    )


def _put_voxels(
    exchange: Exchange, voxels: Message, coordinates: object, window: tuple[object, ...]
) -> None:
    exchange.put(voxels.coordinates, "coordinates", coordinates, np.int32)
    for name, value in zip(("spatial_shape", "stride", "padding", "dilation"), window, strict=True):
        set_values(voxels.options, name, value)
