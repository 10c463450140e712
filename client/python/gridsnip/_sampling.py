"""Sample and its gradients."""

import numpy as np
from typing_extensions import Unpack

from . import _wire
from ._arrays import Array
from ._exchange import Exchange, TensorLike
from ._options import Layout, SampleOptions, put_options
from ._regions import put_regions
from ._replies import Crops, Gradients, Stats
from ._resident import Out, Place
from ._session import Session
from ._sources import Sources, as_stored, put_sources, read_sources
from ._steps import Steps


def sample(
    session: Session,
    /,
    sources: Sources,
    *,
    result: Place[Out] | Array | None = None,
    **options: Unpack[SampleOptions],
) -> Steps[Crops[Out]]:
    """Cuts regions out of one source or a list of them. `SampleOptions` lists the keywords.

    A source is an array, a tensor, a Pillow image, a Resident, or a JPEG or PNG as bytes or a path.
    """
    exchange = Exchange(session, "Sample", result)
    put_options(exchange, exchange.request, options)
    put_regions(exchange, exchange.request, options)
    images = yield from read_sources(sources, options)
    put_sources(exchange, exchange.request, as_stored(images, exchange.request.options))
    reply = yield from exchange.send()
    layouts = _wire.choices(reply.DESCRIPTOR.fields_by_name["layout"].enum_type)
    layout: Layout = "nchw" if reply.layout == layouts["nchw"] else "nhwc"
    return Crops(
        output=exchange.take(reply.output, layout),
        layout=layout,
        channels=reply.channels,
        heights=reply.heights[:],
        widths=reply.widths[:],
        offsets=reply.offsets[:],
        degenerate=reply.degenerate[:],
        source_sizes=[(source.size.height, source.size.width) for source in reply.sources],
        stats=Stats._read(reply.stats),
    )


def sample_backward(
    session: Session,
    /,
    sources: Sources,
    output_gradient: TensorLike,
    *,
    source_gradients: bool = True,
    region_gradient: bool = False,
    repeatable: bool = False,
    result: Place[Out] | Array | None = None,
    **options: Unpack[SampleOptions],
) -> Steps[Gradients[Out]]:
    """The gradients of the `sample` call with these sources and options, given its output's."""
    exchange = Exchange(session, "SampleBackward", result)
    request = exchange.request
    request.options.sources = source_gradients
    request.options.regions = region_gradient
    request.options.repeatable = repeatable
    put_options(exchange, request.forward, options)
    put_regions(exchange, request.forward, options)
    exchange.put(request.output_gradient, "output_gradient", output_gradient, np.float64)
    images = yield from read_sources(sources, options)
    put_sources(exchange, request.forward, images, pixels=region_gradient)
    reply = yield from exchange.send()
    return Gradients(
        sources=[exchange.take(gradient) for gradient in reply.source_gradients],
        regions=exchange.take(reply.region_gradient) if region_gradient else None,
        degenerate=reply.degenerate[:],
        stats=Stats._read(reply.stats),
    )
