"""The methods that the paper compares with, against CVXPY and R."""

import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import qtrend as qt
from qtrend.reproduce.methods import grid
from qtrend.reproduce.rivals.mean_trend import mean_trend_path
from qtrend.reproduce.rivals.smoothing_spline import smoothing_spline_path


def check_loss(residuals, tau):
    return np.maximum(tau * residuals, (tau - 1) * residuals).sum()


def spline_objective(y, tau, lam, fitted):
    x = np.arange(len(y))
    bend = CubicSpline(x, fitted, bc_type="natural")(x, 2)
    integral = np.sum(bend[1:] ** 2 + bend[1:] * bend[:-1] + bend[:-1] ** 2) / 3
    return check_loss(y - fitted, tau) + lam * integral


@pytest.mark.parametrize("bold_rounds", [0, 12])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scenario", [1, 2, 4])
def test_mean_trends_match_cvxpy(scenario, order, bold_rounds, monkeypatch):
    monkeypatch.setattr("qtrend.reproduce.rivals.mean_trend._BOLD_ROUNDS", bold_rounds)
    y, _ = qt.datasets.scenario(scenario, 200, rng=1)
    lams = [3e4, 300.0, 290.0, 10.0, 0.3, 40.0]
    for lam, fitted in zip(lams, mean_trend_path(y, order, lams), strict=True):
        theta = cp.Variable(len(y))
        objective = cp.sum_squares(y - theta) / 2 + lam * cp.norm1(cp.diff(theta, order))
        cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL, tol_gap_rel=1e-11, tol_gap_abs=1e-11)
        np.testing.assert_allclose(fitted, theta.value, atol=1e-4)


@pytest.mark.parametrize("order", [1, 2])
def test_a_long_mean_trend_with_a_huge_outlier_has_a_feasible_dual(order):
    y, _ = qt.datasets.scenario(5, 10_000, rng=2)
    y[7000] = 1e7
    lams = grid("TF2", 30)
    for lam, fitted in zip(lams, mean_trend_path(y, order, lams), strict=True):
        dual = y - fitted
        for _ in range(order):
            dual = -np.cumsum(dual)
        jumps = np.diff(fitted, order)
        knots = np.abs(jumps) > 1e-6
        assert np.abs(dual).max() <= lam * 1.001
        np.testing.assert_allclose(dual[:-order][knots], lam * np.sign(jumps[knots]), rtol=1e-3)


@pytest.mark.parametrize(("scenario", "tau"), [(1, 0.5), (5, 0.5), (6, 0.9), (6, 0.1)])
def test_smoothing_splines_match_cvxpy(scenario, tau):
    y, _ = qt.datasets.scenario(scenario, 150, rng=3)
    lams = np.logspace(1, 7, 61)
    for lam, fitted in list(zip(lams, smoothing_spline_path(y, tau, lams), strict=True))[::12]:
        f, bend = cp.Variable(len(y)), cp.Variable(len(y))
        before, after = bend[:-1], bend[1:]
        integral = cp.sum_squares(before + after) / 4 + cp.sum_squares(before - after) / 12
        loss = cp.sum(cp.maximum(tau * (y - f), (tau - 1) * (y - f)))
        joined = cp.diff(f, 2) * np.sqrt(lam) == (bend[:-2] + 4 * bend[1:-1] + bend[2:]) / 6
        best = cp.Problem(cp.Minimize(loss + integral), [joined]).solve(cp.CLARABEL)
        assert spline_objective(y, tau, lam, fitted) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("tau", [0.5, 0.9])
def test_the_smoothing_spline_is_that_of_fields(tau):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    (y, _), lam = qt.datasets.scenario(4, 300, rng=4), 3e4
    # qsreg minimises twice the check loss, rounded off within sc, plus (n·lam/sc)·∫f″².
    script = f"""
        if (!requireNamespace("fields", quietly = TRUE)) quit(status = 77)
        y <- scan("stdin", quiet = TRUE); n <- length(y); sc <- 1e-5 * sd(y)
        fit <- fields::qsreg(
            1:n, y, lam = 2 * {lam} * sc / n, alpha = {tau}, sc = sc, maxit = 5000, tol = 1e-10)
        cat(sprintf("%.17g", fit$fitted.values))
    """
    text = " ".join(map(str, y))
    done = subprocess.run(["Rscript", "-e", script], input=text, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("R's fields package is not installed")
    assert done.returncode == 0, done.stderr
    theirs, (ours,) = np.array(done.stdout.split(), float), smoothing_spline_path(y, tau, [lam])
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert spline_objective(y, tau, lam, ours) <= spline_objective(y, tau, lam, theirs)
