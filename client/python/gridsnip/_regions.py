"""Regions in the forms that people hold them in."""

from typing import Any

import numpy as np

from . import _arrays
from ._exchange import Exchange, as_tensor, set_choice
from ._options import SampleOptions
from ._wire import Message

# The shape of no regions of each kind, which an empty list stands for.
_NO_REGIONS = {
    "boxes": (0, 4),
    "rotated_boxes": (0, 5),
    "quads": (0, 4, 2),
    "matrices": (0, 2, 3),
    "grid": (0, 1, 1, 2),
    "points": (0, 2),
}


def put_regions(exchange: Exchange, request: Message, options: SampleOptions) -> None:
    kinds = [kind for kind in _NO_REGIONS if options.get(kind) is not None]
    if len(kinds) != 1:
        raise TypeError(f"give exactly one of {', '.join(_NO_REGIONS)}")
    kind = kinds[0]
    given: Any = options.get(kind)
    counts: object = options.get("counts")
    if _is_list_for_each_source(kind, given):
        if counts is not None or options.get("indices") is not None:
            raise ValueError(f"{kind} is a list for each source, so it takes no counts or indices")
        counts = [len(each) for each in given]
        parts = [_arrays.as_array(kind, each) for each in given if len(each)]
        given = np.concatenate(parts) if parts else []
    regions = as_tensor(kind, given)
    if regions.shape == (0,):
        regions = np.empty(_NO_REGIONS[kind])
    set_choice(request, "region_kind", kind)
    exchange.put(request.regions, kind, regions)
    exchange.put(request.counts, "counts", counts, np.int64)
    exchange.put(request.indices, "indices", options.get("indices"), np.int64)


def _is_list_for_each_source(kind: str, regions: Any) -> bool:
    if not isinstance(regions, list | tuple) or not regions:
        return False
    arrays = (_arrays.as_array(kind, each) for each in regions)
    first = next((array for array in arrays if array.size), None)
    return first is None or first.ndim == len(_NO_REGIONS[kind])
