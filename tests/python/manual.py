"""The blocks of code in the README and the docs."""

import re

from servers import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def check_python(page, address, capsys):
    """Runs a page's Python, which must print what its comments say."""
    code = "".join(blocks(page, "python")).replace("Client()", f"Client({address!r})")
    exec(compile(code.replace("127.0.0.1:50051", address), page, "exec"), {})
    expected = re.findall(r"print\(.*\)  # (.*)", code)
    assert expected and capsys.readouterr().out.splitlines() == expected
