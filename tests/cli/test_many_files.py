"""Many files in one process."""

from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest

from qtrend.cli import qtrend
from qtrend.cli.tables import options

OPTIONS = "--y", "y", "--order", 1, "--lam", 1


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(*names):
    """Each file holds its own number."""
    for number, path in enumerate(map(Path, names)):
        path.parent.mkdir(exist_ok=True)
        pd.DataFrame({"y": np.full(5, number)}).to_csv(path, index=False)
    return names


def levels(folder):
    return {path.name: pd.read_csv(path)["y_q0.5"][0] for path in Path(folder).iterdir()}


def test_namesakes_get_outputs_of_their_own(command):
    names = save("a/s.txt", "b/s.txt", "b/t.csv.gz", "u.txt", "u.dat", "a/v.txt", "a_s.txt")
    assert command(*names, "./u.txt", *OPTIONS, "-o", "out/").status == 0
    wanted = "a_s.txt_1.csv b_s.csv t.csv.gz u.txt.csv u.dat.csv v.csv a_s.txt_7.csv"
    assert levels("out") == {name: k for k, name in enumerate(wanted.split())}


def test_a_bad_file_is_named_and_costs_no_other(command):
    save("a.txt", "z.txt")
    Path("bad.txt").write_text("y\n1\noops\n2\n")
    result = command("a.txt", "bad.txt", "gone.txt", "z.txt", *OPTIONS, "-o", "out/")
    assert result.status == 1
    assert "Failed: bad.txt: line 3" in result.err
    assert result.err.endswith("2 of 4 files failed: bad.txt, gone.txt\n")
    assert levels("out") == {"a.csv": 0, "z.csv": 1}


def test_side_outputs_are_named_after_each_input(command):
    sides = "--plot", "out/fit.svg", "--segments", "out/parts.csv.gz"
    assert command(*save("a.txt", "b.txt"), *OPTIONS, *sides, "-o", "out/").status == 0
    wanted = "a.csv b.csv fit_a.svg fit_b.svg parts_a.csv.gz parts_b.csv.gz"
    assert sorted(path.name for path in Path("out").iterdir()) == wanted.split()


@pytest.mark.parametrize(
    ("others", "message"),
    [
        (["-o", "."], "as an input and as an output"),
        (["-o", "out/", "--segments", "p.csv"], "as an input and as an output"),
        (["-o", "out/", "--segments", "out/p.csv"], "as two outputs"),
        (["-o", "all.csv"], "need a folder"),
        ([], "need a folder"),
        (["-", "-o", "out/"], "name a file"),
    ],
)
def test_a_clash_is_refused_before_anything_is_written(command, others, message):
    names = save("a.txt", "p_a.csv")
    result = command(*names, *OPTIONS, *others)
    assert (result.status, message in result.err) == (2, True)
    assert {str(path) for path in Path().rglob("*.*")} == set(names)


def test_an_argument_before_the_files_is_a_shared_input(command, monkeypatch):
    seen = []

    @click.command()
    @click.argument("model", type=click.Path(path_type=Path))
    @options.files
    def apply(files, model):
        seen.append(f"{model} {files.source} {files.output.name}")

    monkeypatch.setitem(qtrend.commands, "apply", apply)
    assert command("m.csv", "a.txt", "b.txt", "-o", "out/", name="apply").status == 0
    assert seen == ["m.csv a.txt a.csv", "m.csv b.txt b.csv"]
    assert "as an input" in command("m.csv", "m.txt", "-o", ".", name="apply").err


def test_an_image_is_sent_to_the_image_commands(command):
    result = command("cells.TIF", "--y", 1, "--window", 9, name="baseline")
    assert (result.status, "qtrend background" in result.err) == (1, True)
    assert "--plot" in command(*save("a.txt"), *OPTIONS, "-o", "a.png").err
