"""The package as users get it: built, installed elsewhere, read-only, and without its extras."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import qtrend as qt

ROOT = Path(__file__).parents[1]
# Root ignores permissions unless it gives up the right to.
OBEDIENT = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


@pytest.mark.skipif(
    sys.platform != "linux", reason="relies on Linux's permissions and cache folder"
)
def test_a_read_only_wheel_runs_the_readme_example_and_keeps_its_compiled_code(tmp_path):
    site = tmp_path / "site"
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target"]
    subprocess.run([sys.executable, *install, site, ROOT], check=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)

    def run(*arguments):
        command = [*OBEDIENT * (os.geteuid() == 0), *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    example = re.search(r"bin/qtrend (fit .*)", (ROOT / "README.md").read_text("utf-8"))[1]
    arguments = site / "bin" / "qtrend", *shlex.split(example)
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    try:
        assert "Permission denied" in run("touch", site / "qtrend" / "new").stderr
        first, second = run(*arguments), run(*arguments)
    finally:
        subprocess.run(["chmod", "-R", "u+w", site], check=True)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    assert "Compiling" in first.stderr
    assert "Compiling" not in second.stderr
    assert list((tmp_path / "cache").rglob("*.kernel"))
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "cache"], check=True)
    assert "Compiling" not in run(*arguments).stderr
    assert len((tmp_path / "trend.csv").read_text().splitlines()) == 1441
    assert (tmp_path / "trend.png").read_bytes().startswith(b"\x89PNG")
    assert (site / "qtrend" / "py.typed").exists()


@pytest.fixture
def without(monkeypatch):
    """Make libraries absent, and have the named modules of ours import afresh."""

    def hide(libraries, *ours):
        for name in [*libraries, *sys.modules]:
            if name.partition(".")[0] in libraries:
                monkeypatch.setitem(sys.modules, name, None)
        for name in ours:
            monkeypatch.delitem(sys.modules, name, raising=False)

    return hide


def names_the_extra(extra):
    return rf"needs qtrend's '{extra}' extra; install it with pip install .*'\.\[{extra}\]'"


@pytest.mark.parametrize("extra", ["sklearn", "xarray"])
def test_a_module_names_its_missing_extra(without, extra):
    without([extra], f"qtrend.{extra}")
    with pytest.raises(ImportError, match=names_the_extra(extra)):
        import_module(f"qtrend.{extra}")


def test_quantile_sequence_names_its_missing_extra(without):
    without(["cvxpy"])
    with pytest.raises(ImportError, match=names_the_extra("cvxpy")):
        qt.quantile_sequence([1, 2], constraints=lambda theta: [theta >= 0])


@pytest.mark.parametrize(
    ("name", "arguments", "extra"),
    [
        ("denoise", "in.png -o out.npy", "images"),
        ("denoise", "in.npy -o out.tif", "images"),
        ("fit", "in.xlsx --y y", "tables"),
        ("fit", "in.parquet --y y", "tables"),
        ("fit", "in.csv --y y -o out.xlsx", "tables"),
        ("fit", "in.csv --y y -o out.parquet", "tables"),
    ],
)
def test_a_command_names_its_missing_extra(
    command, without, tmp_path, monkeypatch, name, arguments, extra
):
    import pandas as pd

    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"y": [1.0, 5.0, 2.0]})
    table.to_csv("in.csv")
    table.to_excel("in.xlsx")
    table.to_parquet("in.parquet")
    np.save("in.npy", np.eye(3))
    libraries = {
        "images": ["imagecodecs", "tifffile"],
        "tables": ["openpyxl", "python_calamine", "pyarrow"],
    }
    without(libraries[extra], "qtrend.cli.images.png", "qtrend.cli.images.tiff")
    result = command(*arguments.split(), name=name)
    assert result.status == 1
    assert re.search(names_the_extra(extra), result.err)
    assert not list(tmp_path.glob("out.*"))
