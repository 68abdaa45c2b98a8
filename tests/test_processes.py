"""What only a fresh process shows: imports, the compile cache, memory and Ctrl-C."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from problems import wave

import qtrend as qt

COMMAND = [sys.executable, "-m", "qtrend", "fit"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, or opens a terminal")


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_heavy_libraries_load_on_first_use():
    loaded = "print([m for m in ('numba', 'pandas', 'matplotlib') if m in sys.modules])"
    code = f"import sys, qtrend.cli; {loaded}; qtrend.trend_filter([1, 5, 2]).fitted; {loaded}"
    assert python(code).stdout.splitlines() == ["[]", "['numba']"]


def test_the_first_run_says_it_compiles_and_the_second_does_not(tmp_path):
    example = (Path(__file__).parents[1] / "examples" / "sensor.csv").read_text()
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
