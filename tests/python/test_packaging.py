import subprocess
import sys

import pytest
from servers import ROOT


def test_a_wheel_from_the_source_distribution_works_outside_the_checkout(address, tmp_path):
    pytest.importorskip("hatchling")

    def python(*arguments, cwd=tmp_path):
        return subprocess.check_output([sys.executable, *arguments], cwd=cwd, text=True)

    python("-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT / "client/python")
    (source,) = tmp_path.glob("*.tar.gz")
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"
    python("-m", "pip", "install", *offline, "--target", "site", source)
    job = f"gridsnip.Client({address!r}).sample([[1, 2], [3, 4]], boxes=[[0, 1, 2, 2]]).output"
    printed = python(
        "-c", f"import gridsnip; print(gridsnip.__file__, {job}.ravel())", cwd=tmp_path / "site"
    )
    assert printed == f"{tmp_path}/site/gridsnip/__init__.py [3. 4.]\n"
