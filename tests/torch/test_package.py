"""The package itself, and the code in its manual."""

import importlib
import re
from pathlib import Path

import gridsnip_torch
import pytest
import torch

MANUAL = Path(__file__).parents[2] / "docs/torch.md"


def test_another_pytorch_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.1.0+cpu")
    with pytest.raises(ImportError, match=r"built for PyTorch .* this is 2\.1\.0.*reinstall"):
        importlib.reload(gridsnip_torch)


@pytest.mark.skipif(not MANUAL.exists(), reason="the manual is not in the GPU host's archive")
def test_the_manuals_code_prints_what_its_comments_say(capsys):
    torch.manual_seed(0)
    code = "".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S))
    exec(compile(code, MANUAL.name, "exec"), {})
    expected = re.findall(r"print\(.*\)  # (.*)", code)
    assert expected and capsys.readouterr().out.splitlines() == expected
