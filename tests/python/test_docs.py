import re

import pytest
from servers import ROOT


@pytest.mark.parametrize("page", ["python.md", "recipes.md"])
def test_the_code_prints_what_its_comments_say(address, capsys, monkeypatch, page):
    if page == "recipes.md":
        pytest.importorskip("torch")
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT / "examples/recipes")
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    exec(compile(code.replace("127.0.0.1:50051", address), page, "exec"), {})
    expected = re.findall(r"print\(.*\)  # (.*)", code)
    assert expected and capsys.readouterr().out.splitlines() == expected
