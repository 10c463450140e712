"""Ragged rows, cut or filled to one length."""

import numpy as np
import torch
from case import SKEWED_COUNTS, Case
from open3d_peer import measure_ragged_to_dense


def row_lengths(random, form, rows):
    """Also the number of columns."""
    if form == "skewed":
        return random.choice(SKEWED_COUNTS, rows // 8), 256
    if form == "tiny":
        return [12], 32
    return np.floor(48 * random.random(rows) ** 3), 32


def ragged(setting, form="plain", item=(64,), rows=40_000):
    lengths, columns = row_lengths(setting.random, form, rows)
    splits = setting.tensor(np.cumsum([0, *lengths]), torch.int64)
    values = torch.randn(int(splits[-1]), *item, device=setting.device)
    matrix = values.view(len(values), -1)
    ours = torch.ops.gridsnip.ragged_to_dense.Scalar
    theirs = torch.ops.aten._jagged_to_padded_dense_forward.default
    case = Case(
        lambda: ours(values, splits, columns, -1.0),
        {"torch": lambda: theirs(matrix, [splits], [columns], -1.0)},
        tolerance=0,
    )
    if not setting.on_gpu:
        default = torch.full(item, -1.0)
        case.measured["Open3D"] = measure_ragged_to_dense(values, splits, columns, default)
    return case


RAGGED_WORKLOADS = {
    "ragged": ragged,
    "ragged, skewed": lambda setting: ragged(setting, "skewed"),
    "ragged, tiny": lambda setting: ragged(setting, "tiny"),
    "ragged, 4 floats": lambda setting: ragged(setting, item=(4,)),
    "ragged, scalars": lambda setting: ragged(setting, item=(), rows=400_000),
}
