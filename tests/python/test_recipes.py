"""Each recipe against what it replaces. `pytest -s` prints the figures of docs/recipes.md."""

import math
import os
import runpy
import sys

import gridsnip
import numpy as np
import pytest
from servers import ROOT

cv2 = pytest.importorskip("cv2")
torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")

RECIPES = ROOT / "examples/recipes"
DEMO = ROOT / "examples/demo"


def recipe(name, function):
    return runpy.run_path(RECIPES / f"{name}.py")[function]


@pytest.fixture
def client(address):
    with gridsnip.Client(address) as client:
        yield client


@pytest.fixture(scope="module")
def operators():
    torch.ops.load_library(os.environ["GRIDSNIP_TORCH_LIBRARY"])


def differences(name, ours, theirs):
    assert ours.shape == theirs.shape
    errors = np.abs(np.asarray(ours) - np.asarray(theirs))
    print(f"\n{name}: mean {errors.mean():.2g}, largest {errors.max():.2g}")
    return errors


def line_by_opencv(page, quad, width):
    """PaddleOCR's steps: straighten at the line's own size, turn, resize, normalise."""
    edges = np.linalg.norm(quad - np.roll(quad, -1, axis=0), axis=1)
    w, h = int(edges[0::2].max()), int(edges[1::2].max())
    matrix = cv2.getPerspectiveTransform(quad, np.float32([[0, 0], [w, 0], [w, h], [0, h]]))
    line = cv2.warpPerspective(
        page, matrix, (w, h), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    if h / w >= 1.5:
        line, w, h = np.rot90(line), h, w
    line = cv2.resize(line, (min(width, math.ceil(48 * w / h)), 48))
    return line.transpose(2, 0, 1) / 127.5 - 1


@pytest.mark.parametrize("name, mean, largest", [("demo page", 2.5, 90), ("blurred", 0.5, 12)])
def test_text_lines(client, name, mean, largest):
    page = cv2.imread(str(DEMO / "page.png"))
    if name == "blurred":
        page = cv2.GaussianBlur(page, None, 2)
    quads = np.loadtxt(DEMO / "quads.txt", np.float32, delimiter=",", skiprows=1, usecols=range(8))
    tall, outside = [60, 10, 90, 12, 86, 130, 56, 128], [-9, -4, 120, 2, 118, 50, -11, 44]
    quads = np.float32([*quads, tall, outside]).reshape(-1, 4, 2)
    crops = recipe("text_lines", "text_lines")(
        client, page if name == "blurred" else DEMO / "page.png", quads
    )
    expected = [line_by_opencv(page, quad, 320) for quad in quads]
    assert crops.output.shape == (len(quads), 3, 48, 320) and crops.output.dtype == np.float32
    assert crops.widths == [line.shape[2] for line in expected]
    assert not any(line[..., w:].any() for line, w in zip(crops.output, crops.widths, strict=True))
    errors = differences(name, np.dstack(crops.unpadded()) * 127.5, np.dstack(expected) * 127.5)
    assert errors.mean() < mean and errors.max() < largest


def test_text_lines_without_area(client, image):
    text_lines = recipe("text_lines", "text_lines")
    assert text_lines(client, image, []).output.shape == (0, 3, 48, 320)
    assert text_lines(client, image, np.ones((1, 4, 2))).degenerate == [0]


def test_faces(client, random):
    frames = [random.integers(256, size=(h, 400, 3), dtype=np.uint8) for h in (300, 200, 250)]
    matrices = [[], [], []]
    for frame in (0, 0, 0, 2, 2):
        centre = random.uniform(20, 230, 2)
        matrix = cv2.getRotationMatrix2D(centre, random.uniform(-30, 30), random.uniform(0.5, 2))
        matrix[:, 2] += 56 - centre
        matrices[frame].append(matrix)
    faces = [cv2.warpAffine(frames[i], each, (112, 112)) for i in range(3) for each in matrices[i]]
    expected = cv2.dnn.blobFromImages(faces, 1 / 127.5, (112, 112), (127.5,) * 3, swapRB=True)
    ours = recipe("faces", "aligned_faces")(client, frames, matrices)
    assert differences("faces", ours * 127.5, expected * 127.5).max() < 0.52


def check_both_ways(name, on_server, in_process, expected, inputs):
    assert differences(name, on_server, expected.detach()).max() < 1e-4
    torch.testing.assert_close(in_process, expected, rtol=0, atol=1e-4)
    incoming = torch.randn_like(expected)
    ours, theirs = (torch.autograd.grad(each, inputs, incoming) for each in (in_process, expected))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)


def test_multiscale_roi_align(client, operators):
    torch.manual_seed(0)
    strides = [4, 8, 16, 32]
    levels = [torch.randn(3, 8, 512 // s, 640 // s, requires_grad=True) for s in strides]
    start, sides = torch.rand(200, 2) * 550 - 50, 2 ** (torch.rand(200, 2) * 11 - 1)
    # Empty, and exactly on the border of two levels.
    sides[:2], start[1] = torch.tensor([[0, 0], [224, 224]]), 16
    boxes = list(torch.cat([start, start + sides], 1).split([120, 0, 80]))
    pool = torchvision.ops.MultiScaleRoIAlign(list("abcd"), 7, sampling_ratio=2)
    check_both_ways(
        "RoIAlign",
        recipe("multiscale_roi_align", "pool_on_server")(client, levels, boxes, strides),
        recipe("multiscale_roi_align", "pool_in_process")(levels, boxes, strides),
        pool(dict(zip("abcd", levels, strict=True)), boxes, [(512, 640)] * 3),
        levels,
    )


def test_ocr_features(client, operators):
    torch.manual_seed(0)
    features, counts = torch.randn(3, 16, 48, 64, requires_grad=True), torch.tensor([25, 0, 15])
    word = torch.tensor([[0, 0], [90, 0], [90, 20], [0, 20]])
    quads = word + torch.rand(40, 1, 2) * 240 - 30 + torch.randn(40, 4, 2) * 4
    u, v = ((torch.arange(n) + 0.5) / n for n in (32, 8))
    u, v = u[:, None], v[:, None, None]
    a, b, c, d = quads[:, :, None, None].unbind(1)
    blend = a.lerp(b, u).lerp(d.lerp(c, u), v)
    grid = 2 * (blend / 4) / torch.tensor([64, 48]) - 1
    inside = (grid.abs() <= 1).all(-1)[:, None]
    assert inside.any() and not inside.all()
    maps = features.repeat_interleave(counts, 0)
    check_both_ways(
        "OCR features",
        recipe("ocr_features", "crop_on_server")(client, features, quads, counts),
        recipe("ocr_features", "crop_in_process")(features, quads, counts),
        torch.nn.functional.grid_sample(maps, grid, "bilinear", "border", True) * inside,
        [features],
    )


@pytest.mark.parametrize(
    "name, shape",
    [
        ("text_lines", "3, 48, 320)"),
        ("faces", "(3, 3, 112, 112)"),
        ("multiscale_roi_align", "(3, 16, 7, 7)"),
        ("ocr_features", "(3, 128, 8, 32)"),
    ],
)
def test_each_runs_as_a_program(address, monkeypatch, capsys, name, shape):
    monkeypatch.setattr(sys, "argv", [name, "--server", address])
    runpy.run_path(str(RECIPES / f"{name}.py"), run_name="__main__")
    assert shape in capsys.readouterr().out
