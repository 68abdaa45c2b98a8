from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import qtrend as qt
from qtrend.cli.commands.reproduce import reproduce
from qtrend.reproduce import Settings, rates, run, tables

TINY = Settings(replicates=6, lams=4, sizes=(1000,), rate_sizes=2)
CHEAP = ["PQTF1", "TF1"]


@pytest.fixture(autouse=True)
def quick_pictures(monkeypatch, request):
    """Drawing costs more than these small runs, so only the command's test draws."""
    if "figure" not in request.node.name:
        monkeypatch.setattr("qtrend.reproduce.Report.save", lambda *_: None)


def test_the_numbers_depend_on_the_seed_but_not_on_workers_or_other_parts(tmp_path):
    alone = run(tmp_path / "a", TINY, only=CHEAP, workers=1).tables
    shared = run(tmp_path / "b", TINY, only=CHEAP, workers=2).tables
    pd.testing.assert_frame_equal(alone, shared, check_exact=True)
    part = run(tmp_path / "c", TINY, only="TF1", workers=1).tables
    assert part.error.tolist() == alone.error[alone.method == "TF1"].tolist()
    other = run(tmp_path / "d", replace(TINY, seed=1), only="TF1", workers=1).tables
    assert not set(other.error) & set(part.error)


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "a", TINY, only="TF2", workers=1, progress=interrupt)
    seen = []
    resumed = run(tmp_path / "a", TINY, only="TF2", workers=1, progress=lambda *n: seen.append(n))
    assert seen == [(done, 10) for done in range(4, 11)]
    whole = run(tmp_path / "b", TINY, only="TF2", workers=1)
    pd.testing.assert_frame_equal(resumed.tables, whole.tables, check_exact=True)


def test_other_settings_and_damaged_files_are_refused(tmp_path):
    run(tmp_path, TINY, only="TF1", workers=1)
    with pytest.raises(ValueError, match=r'"lams": 4.*"lams": 5.*another folder'):
        run(tmp_path, replace(TINY, lams=5), only="TF1", workers=1)
    damaged = next(tmp_path.glob("cache/*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.raises(ValueError, match=f"{damaged.name} is damaged"):
        run(tmp_path, TINY, only="TF1", workers=1)


def test_a_cell_is_the_error_of_the_public_fit_at_one_lam_for_all_draws(tmp_path):
    found = run(tmp_path, TINY, only="PQTF2", workers=1).tables.query("scenario == 6 & tau == 0.1")
    draws = [qt.datasets.scenario(6, 1000, tau=0.1, rng=TINY.rng(0, 6, 1000, k)) for k in range(6)]
    errors = {
        lam: [
            10 * np.mean((qt.trend_filter(y, tau=0.1, lam=lam).fitted - t) ** 2) for y, t in draws
        ]
        for lam in np.logspace(4.5, 1, 4)
    }
    best = found.lam.iloc[0]  # Large values tie, since each gives a straight line.
    assert np.mean(errors[best]) == pytest.approx(min(map(np.mean, errors.values())))
    assert found.error.iloc[0] == pytest.approx(np.mean(errors[best]), rel=1e-6)
    assert found.standard_error.iloc[0] == pytest.approx(pd.Series(errors[best]).sem(), rel=1e-6)
    assert found.printed.tolist() == [0.46, 0.46]


def test_each_table_takes_the_lam_that_is_best_for_its_own_error():
    errors = np.array([[[1.0, 0.9], [2.0, 0.1]], [[1.2, 0.7], [3.0, 0.2]]])
    found = tables.summarise({tables.Cell("TF1", 2, 0.5, 5000): errors})
    assert found.error.tolist() == pytest.approx([11.0, 1.5])
    assert found.printed.tolist() == [25215.87, 2.45]
    assert found.edge.tolist() == ["highest", "lowest"]


def test_slope_intervals_cover_a_known_slope_95_times_in_100(rng):
    rate, settings = rates.Rate(1, 1), Settings()
    truth = np.array(rate.sizes(settings))[:, None] ** -0.7
    covered = []
    for _ in range(300):
        slopes = rates.summarise({rate: truth * rng.lognormal(size=(10, 6, 1))}, settings)[1]
        covered.append(abs(slopes.slope[0] + 0.7) < slopes.margin[0])
    assert 0.92 < np.mean(covered) < 0.98


def test_the_command_writes_every_table_and_figure(tmp_path, monkeypatch):
    small = replace(TINY, replicates=3, lams=12)
    monkeypatch.setattr(Settings, "quick", lambda seed: small)
    result = CliRunner().invoke(reproduce, ["--quick", "--workers", "1", "-o", str(tmp_path)])
    assert result.exit_code == 0
    assert result.stdout == (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "46 of 46 jobs" in result.stderr
    assert len(pd.read_csv(tmp_path / "tables.csv").dropna(subset="printed")) == 2 * 31
    assert len(pd.read_csv(tmp_path / "slopes.csv")) == 15
    errors = pd.read_csv(tmp_path / "rates.csv")
    assert errors.error[errors.theorem < 5].max() < 0.2
    for name in "scenarios.png", "rates.png":
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--only", "TF3"], "choose from"), (["--workers", 0], "1 or"), (["--seed", -1], "seed is")],
)
def test_bad_options_are_refused_before_anything_is_written(command, tmp_path, arguments, message):
    result = command(*arguments, "-o", tmp_path / "out", name="reproduce")
    assert result.status == 1
    assert message in result.err
    assert not (tmp_path / "out").exists()
