"""The Python, C++ and CMake of the docs, and their figure."""

import os
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import gridsnip
import pytest
from manual import blocks, check_python, pages_with
from servers import ROOT

# By test_docs_commands.py and tests/torch/test_package.py.
RUN_ELSEWHERE = "docs/command.md", "docs/torch.md"

# What the C++ examples take as given.
CONTEXT = """
#include <ATen/core/Tensor.h>

#include "gridsnip/client/batch_norm.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/torch.h"

namespace page {
using gridsnip::Tensor;
extern gridsnip::Client client;
extern gridsnip::SampleRequest request;
void callback(absl::StatusOr<gridsnip::SampleReply>);
extern gridsnip::RegionKind kind;
extern gridsnip::Shape shape;
extern gridsnip::NeighbourTable table;
extern Tensor boxes, quads, incoming, features, filters, coordinates, fine, w_down, w_up;
extern Tensor gamma, beta, mean, variance;
extern absl::Cord file;
extern at::Tensor image, grid;
extern struct Camera { void ReadFrame(void*); } camera;
}
"""


@pytest.mark.parametrize("page", [p for p in pages_with("python") if p not in RUN_ELSEWHERE])
def test_the_python_prints_what_its_comments_say(address, capsys, monkeypatch, page):
    if "import torch" in (ROOT / page).read_text():
        pytest.importorskip("torch")
    if library := os.environ.get("GRIDSNIP_TORCH_LIBRARY"):
        monkeypatch.syspath_prepend(Path(library).resolve().parent)
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT / "examples/recipes")
    check_python(page, address, capsys)


def test_the_cpp_compiles(tmp_path):
    pytest.importorskip("torch")
    source = CONTEXT
    examples = [(page, code) for page in pages_with("cpp") for code in blocks(page, "cpp")]
    for number, (page, code) in enumerate(examples):
        named = f'\n#line 1 "{page}"\n{code}'
        if not code.startswith("#include"):
            named = f"namespace page {{ absl::Status Example{number}() {{{named} return {{}}; }}}}"
        source += f"{named}\n"
    (tmp_path / "gridsnip").symlink_to(ROOT)
    packages = Path(sys.base_prefix) / "include"
    command = ["g++", "-std=c++23", "-fsyntax-only", "-I", tmp_path, "-isystem", packages]
    assert examples
    subprocess.run([*command, "-xc++", "-"], input=source, text=True, check=True)


def test_the_cmake_is_that_of_the_project_which_the_install_test_builds():
    project = (ROOT / "tests/install/project/CMakeLists.txt").read_text()
    examples = [code for page in pages_with("cmake") for code in blocks(page, "cmake")]
    assert examples
    for code in examples:
        assert textwrap.indent(code, "  ") in project


def test_the_figure_shows_where_the_server_samples(address):
    draw = runpy.run_path(ROOT / "docs/draw_coordinates.py")["figure"]
    with gridsnip.Client(address) as client:
        assert draw(client) == (ROOT / "docs/coordinates.svg").read_text(encoding="utf-8")
