"""ragged_to_dense against a loop over the rows, and against Open3D's own cases."""

import itertools
import json
import os
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

ops = torch.ops.gridsnip

INTEGERS = [getattr(torch, f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)]
REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def random_splits(rows, longest):
    lengths = (torch.rand(rows) ** 3 * longest).long()
    return torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])


def by_rows(values, splits, columns, default):
    dense = default.cpu().expand(len(splits) - 1, columns, *values.shape[1:]).clone()
    for row, (begin, end) in enumerate(itertools.pairwise(splits.tolist())):
        kept = values[begin:end][:columns]
        dense[row, : len(kept)] = kept.cpu()
    return dense


def assert_same(actual, expected):
    assert_close(actual.cpu(), expected.cpu(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *REALS], ids=str)
@pytest.mark.parametrize("item", [(), (3,), (4,), (2, 33)], ids=str)
def test_rows_are_cut_and_filled(device, dtype, item):
    def numbers(*shape):
        return torch.randint(2 if dtype == torch.bool else 100, shape).to(dtype)

    splits = random_splits(70, 20)
    values = numbers(int(splits[-1]), *item)
    for columns, default in [(1, numbers()), (7, numbers(*item)), (32, numbers(1).cpu())]:
        expected = by_rows(values, splits, columns, default)
        assert_same(ops.ragged_to_dense(values, splits, columns, default), expected)


@pytest.mark.skipif("GRIDSNIP_TEST_DATA" not in os.environ, reason="no GRIDSNIP_TEST_DATA")
def test_open3d_cases(device):
    file = Path(os.environ["GRIDSNIP_TEST_DATA"], "open3d_ragged/cases.json")
    cases = json.loads(file.read_text())
    assert cases
    for case in cases:
        for dtype in case["dtypes"]:
            values, default, expected = (
                torch.tensor(case[key]["data"], dtype=getattr(torch, dtype)).view(
                    case[key]["shape"]
                )
                for key in ("values", "default_value", "output")
            )
            splits = torch.tensor(case["row_splits"])
            assert_same(
                ops.ragged_to_dense(values, splits, case["out_col_size"], default), expected
            )


def test_strided_and_offset_inputs(device):
    splits = random_splits(40, 12)
    count = int(splits[-1])
    default = torch.randn(8)[::2]
    narrow = splits.int().repeat_interleave(2)[::2]
    for values in (torch.randn(4, count).T, torch.randn(4 * count + 1)[1:].view(-1, 4)):
        expected = by_rows(values, splits, 5, default)
        assert_same(ops.ragged_to_dense(values, narrow, 5, default), expected)


def test_empty_inputs_and_outputs(device):
    nothing = torch.zeros(0, 2)
    assert ops.ragged_to_dense(nothing, torch.tensor([0, 0]), 1, 7).tolist() == [[[7, 7]]]
    assert ops.ragged_to_dense(nothing, torch.tensor([0]), 3, 7).shape == (0, 3, 2)
    assert ops.ragged_to_dense(torch.ones(3), torch.tensor([0, 3]), 0, 7).shape == (1, 0)
    assert ops.ragged_to_dense(torch.ones(3, 0), torch.tensor([0, 3]), 2, 7).shape == (1, 2, 0)


def filled_with(number, dtype):
    return ops.ragged_to_dense(torch.empty(0, 2, dtype=dtype), torch.tensor([0, 0]), 1, number)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_an_integer_default_is_exact_or_refused(device, dtype):
    least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    for number in (least, most, 3.0, True):
        assert filled_with(number, dtype).tolist() == [[[number] * 2]]
    outside = [number for number in (least - 1, most + 1) if -(2**63) <= number < 2**64]
    for number in (*outside, 0.5, 2.0**64, float("nan"), float("inf"), 1j):
        with pytest.raises(ValueError, match="default_value is .* can hold"):
            filled_with(number, dtype)


@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_a_real_default_is_rounded(device, dtype):
    for number in (0.1, -3, torch.finfo(dtype).min, float("-inf"), float("nan")):
        assert_same(filled_with(number, dtype), torch.full((1, 1, 2), number, dtype=dtype))


def test_a_default_that_overflows_is_refused(device):
    for number, dtype in [(1e5, torch.float16), (-1e39, torch.float32), (2, torch.bool)]:
        with pytest.raises(ValueError, match="can hold"):
            filled_with(number, dtype)


@pytest.mark.parametrize("columns", [0, 2])
@pytest.mark.parametrize("splits", [[], [0], [1, 3], [0, 3, 2, 3], [0, 2], [0, 10**15], [0, -5, 3]])
def test_bad_splits_are_named(device, splits, columns):
    with pytest.raises(ValueError, match="row_splits"):
        ops.ragged_to_dense(torch.ones(3), torch.tensor(splits, dtype=torch.int64), columns, 0)
        ops.check_errors()


def test_bad_arguments_are_named(device):
    values, splits = torch.ones(3, 2), torch.tensor([0, 3])
    calls = {
        "row_splits is Float": (values, splits.float(), 2, 0),
        "row_splits is Long on meta": (values, splits.to("meta"), 2, 0),
        r"row_splits has shape \[1,2\]": (values, splits[None], 2, 0),
        r"values has shape \[\]": (values[0, 0], splits, 2, 0),
        "ComplexFloat": (values.cfloat(), splits, 2, 0),
        "is -1": (values, splits, -1, 0),
        "default_value is Long.*expected Float": (values, splits, 2, torch.tensor(0)),
        r"default has shape \[3\]": (values, splits, 2, torch.zeros(3)),
    }
    for words, arguments in calls.items():
        with pytest.raises(ValueError, match=words):
            ops.ragged_to_dense(*arguments)


def test_a_bad_row_on_the_gpu_is_filled_and_reported_later(gpu):
    dense = ops.ragged_to_dense(torch.ones(3), torch.tensor([0, 1, 10**12]), 2, -1)
    assert dense.tolist() == [[1, -1], [-1, -1]]
    with pytest.raises(ValueError, match="earlier.*row 1"):
        ops.check_errors()
