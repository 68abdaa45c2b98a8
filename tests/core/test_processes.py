"""What only a fresh process shows: imports, the compile cache, memory and Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from problems import wave

import qtrend as qt
from qtrend._core import progress

COMMAND = [sys.executable, "-m", "qtrend", "fit"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or opens a terminal")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_heavy_libraries_load_on_first_use():
    loaded = "print([m for m in ('numba', 'pandas', 'matplotlib') if m in sys.modules])"
    code = f"import sys, qtrend.cli; {loaded}; qtrend.trend_filter([1, 5, 2]).fitted; {loaded}"
    assert python(code).stdout.splitlines() == ["[]", "['numba']"]


def test_a_search_frees_its_fits_without_waiting_for_the_collector():
    code = """
import gc, numpy as np, qtrend as qt
y = np.random.default_rng(0).normal(size=300)
for rule in "auto", "bic", "cv":
    qt.trend_filter(y, lam=rule)
    gc.collect()
    gc.disable()
    qt.trend_filter(y, lam=rule)
    print(gc.collect())
    gc.enable()
"""
    assert python(code).stdout.split() == ["0", "0", "0"]


def test_the_first_run_says_it_compiles_and_the_second_does_not(tmp_path):
    example = (Path(__file__).parents[2] / "examples" / "sensor.csv").read_text()
    first, second = (
        subprocess.run(
            [*COMMAND, "-", "--y", "reading"],
            input=example,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
            check=True,
        )
        for _ in range(2)
    )
    assert first.stderr.count("Compiling") == 1
    assert "Compiling" not in second.stderr
    assert first.stdout == second.stdout


@on_linux
@pytest.mark.parametrize(
    ("n", "tau", "lam", "most"),
    [
        (10**6, 0.5, 1.2e5, 250),
        (10**6, 0.5, 3.0, 250),
        (10**5, np.linspace(0.1, 0.9, 9).tolist(), 2000.0, 400),
    ],
)
def test_bytes_a_point(n, tau, lam, most):
    code = f"""
import re, numpy as np, qtrend as qt
def resident(kind):
    return int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
y = np.sin(np.arange({n}) * 19 / {n}) + np.random.default_rng(0).standard_cauchy({n})
qt.trend_filter(y[:3000], tau={tau}, lam=30)
before = resident("VmRSS")
qt.trend_filter(y, tau={tau}, lam={lam}).fitted
print(1024 * (resident("VmHWM") - before))
"""
    assert int(python(code).stdout) < most * n * np.size(tau)


@on_linux
def test_long_work_shows_a_bar_and_stops_on_ctrl_c(tmp_path):
    import pty

    np.savetxt(tmp_path / "long.csv", wave(300_000), header="y", comments="")
    screen, terminal = pty.openpty()
    arguments = [
        tmp_path / "long.csv",
        "--y",
        "y",
        "--order",
        "3",
        "--path",
        "-o",
        tmp_path / "out",
    ]
    with subprocess.Popen(
        [*COMMAND, *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while b", step " not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"qtrend: interrupted" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["long.csv"]


def test_a_listener_hears_the_stages_and_can_stop_a_fit():
    stages = []
    with qt.progress(stages.append):
        qt.trend_filter(wave(100))
    assert {"choosing lam", "fitting"} <= set(stages)
    with pytest.raises(ZeroDivisionError), qt.progress(lambda _: 1 / 0):
        qt.trend_filter(wave(100))


SMALL_KERNEL = """
import numpy as np, qtrend as qt
from qtrend._core.losses import check_loss
with qt.progress(print):
    print(check_loss(np.ones(2), np.ones(2), 0.5, np.zeros(2)))
"""


def test_any_fault_in_the_cache_is_a_miss(tmp_path):
    shutil.copytree(
        Path(qt.__file__).parent, tmp_path / "qtrend", ignore=lambda *_: ["__pycache__"]
    )

    def compiles(cache="cache"):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "-c", SMALL_KERNEL]
        said = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()
        assert said[-1] == "1.0"
        return "compiling" in said

    assert [compiles(), compiles()] == [True, False]
    (entry,) = (tmp_path / "cache").rglob("*.kernel")
    for length in 0, 100:
        entry.write_bytes(entry.read_bytes()[:length])
        assert compiles()
    with next((tmp_path / "qtrend").rglob("compiled.py")).open("a") as helper:
        helper.write("# An upgrade.\n")
    assert [compiles(), compiles()] == [True, False]
    assert len(list((tmp_path / "cache").rglob("*.kernel"))) == 1
    assert compiles("qtrend/__init__.py")  # No folder can be made there.


@on_linux
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_leaves_no_helper_and_no_draft(stop, tmp_path):
    code = """
import sys, time, click
from pathlib import Path
from qtrend._core import parallel
from qtrend import cli
from qtrend.cli import output
from qtrend.cli import work

@cli.qtrend.command()
def wait():
    def job():
        for _ in parallel.in_processes(time.sleep, [0, 600, 600], 2):
            print("started", flush=True)
    with output.whole_file(Path("out.csv")):
        work.run(job)

cli.main()
"""
    command = [sys.executable, "-c", code, "wait"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(stop)
        process.communicate(timeout=60)  # This ends only once no helper holds the pipe.
    assert process.returncode == 128 + stop
    assert not list(tmp_path.iterdir())


@on_linux
def test_output_to_dev_stdout_adds_to_a_log(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        arguments = ["-", "--y", "y", "--lam", "0", "-o", "/dev/stdout"]
        subprocess.run([*COMMAND, *arguments], input=b"y\n1\n2\n", stdout=file, check=True)
    assert log.read_text() == "earlier\ny,y_q0.5\n1,1.0\n2,2.0\n"


def test_after_qtrend_compile_a_fit_of_that_kind_compiles_nothing():
    subprocess.run([*COMMAND[:-1], "compile", "lasso"], check=True)
    code = """
import numpy as np, qtrend as qt
X = np.random.default_rng(1).normal(size=(9000, 30))
with qt.progress(print):
    qt.lasso(X, X[:, 0] + X[:, 1] ** 3, tau=0.3, lam=5)
"""
    assert "compiling" not in python(code).stdout


def test_a_prompt_hears_once_why_it_waits(monkeypatch, capsys):
    progress.explain_compiling.cache_clear()
    progress.report(progress.COMPILING)
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    progress.report(progress.COMPILING)
    progress.report(progress.COMPILING)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_other_code_compiles_as_before():
    qt.trend_filter(wave(100), order=3, lam=9)
    scope = {}
    exec("def middle(a, b, c): return max(min(a, b, 9), -abs(c)) * 2 + 1", scope)
    assert numba.njit(scope["middle"])(3, 4, 5) == 7
