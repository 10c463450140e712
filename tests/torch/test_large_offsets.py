"""Rows that lie more than 2^31 elements into a tensor. Most pages are never touched."""

import torch


def test_ragged_values(device):
    items, width = 2**21 + 3, 1024
    values = torch.empty(items, width, dtype=torch.uint8, device=device)
    values[-2:] = torch.randint(256, (2, width), dtype=torch.uint8)
    splits = torch.tensor([0, items - 2, items], device=device)
    dense = torch.ops.gridsnip.ragged_to_dense(values, splits, 2, 0)
    assert torch.equal(dense[1], values[-2:])


def test_ragged_output(device):
    values = torch.arange(1, 4, dtype=torch.uint8, device=device)
    splits = torch.tensor([0, 0, 0, 3], device=device)
    dense = torch.ops.gridsnip.ragged_to_dense(values, splits, 2**30 + 5, 0)
    assert dense[2, :5].tolist() == [1, 2, 3, 0, 0]


def test_sparse_features(device):
    rows, channels = 2**25 + 2, 64
    features = torch.empty(rows, channels, dtype=torch.float16, device=device)
    features[-1] = torch.arange(channels)
    filters = torch.eye(channels, dtype=torch.float16, device=device)[None, None]
    neighbours = torch.tensor([[rows - 1]], dtype=torch.int32, device=device)
    assert torch.equal(torch.ops.gridsnip.sparse_conv(features, filters, neighbours), features[-1:])
