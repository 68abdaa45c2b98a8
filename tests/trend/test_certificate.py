"""The certificate must catch a solver that is wrong."""

from dataclasses import replace

import numpy as np
import pytest
from problems import usual_lam, wave
from scipy.optimize import Bounds

import qtrend as qt
from qtrend._convex import solver as convex
from qtrend._graph import trend_problem as graph_trend
from qtrend._lasso.solvers.sifting import Sifting
from qtrend._trend.solvers import choice as solvers
from qtrend._trend.solvers import polyline
from qtrend._trend.solvers.decimal_hinges import DecimalInteriorPoint
from qtrend._trend.solvers.reduced import Reduced


def only(monkeypatch, *names):
    monkeypatch.setattr(solvers, "SOLVERS", {name: solvers.SOLVERS[name] for name in names})


def shifted(pair):
    (spline,) = pair.splines
    states = spline.states + np.eye(1, spline.order) * 1e-3
    return replace(pair, splines=[replace(spline, states=states)])


def torn(pair):
    (spline,) = pair.splines
    return replace(pair, splines=[replace(spline, jumps=0.999 * spline.jumps)])


def unbalanced(pair):
    return replace(pair, group_duals=[np.clip(1.001 * pair.group_duals[0], -0.5, 0.5)])


def for_a_larger_lam(pair):
    return replace(pair, lams=0.999 * pair.lams)


@pytest.mark.parametrize("n", [300, 5000])
@pytest.mark.parametrize("spoil", [shifted, torn, unbalanced, for_a_larger_lam])
def test_a_spoilt_solution_is_refused(monkeypatch, spoil, n):
    only(monkeypatch, "interior point")
    honest = Reduced.solve_exactly
    monkeypatch.setattr(Reduced, "solve_exactly", lambda *given: spoil(honest(*given)))
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.trend_filter(wave(n), order=3, lam=usual_lam(n, 3))


@pytest.mark.parametrize("spoil", [shifted, torn, unbalanced, for_a_larger_lam])
def test_a_spoilt_polyline_is_solved_again_by_the_other_method(monkeypatch, spoil):
    right, honest = qt.trend_filter(wave(300), lam=10), polyline.Candidate
    monkeypatch.setattr(polyline, "Candidate", lambda *given: spoil(honest(*given)))
    again = qt.trend_filter(wave(300), lam=10)
    assert (right.solver, again.solver) == ("simplex", "interior point")
    assert again.objective == pytest.approx(right.objective, rel=1e-9)


def test_spoilt_steps_are_refused(monkeypatch):
    only(monkeypatch, "dynamic programming")
    honest = solvers.fit_steps
    monkeypatch.setattr(solvers, "fit_steps", lambda *given: honest(*given[:4], 4.0, 4.0))
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.trend_filter(wave(300), order=1, lam=3.0)


def test_a_spoilt_solution_in_decimals_is_refused(monkeypatch):
    def spoilt(method, target):
        honest(method, target)
        method.theta[7] *= 2

    only(monkeypatch, "extended precision")
    honest = DecimalInteriorPoint.minimise
    monkeypatch.setattr(DecimalInteriorPoint, "minimise", spoilt)
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.trend_filter(wave(20), lam=3.0)


def test_a_spoilt_plane_is_refused(monkeypatch, rng):
    def spoilt(*given):
        vertex, *rest = honest(*given)
        return replace(vertex, coef=1.001 * vertex.coef), *rest

    honest, X = Sifting._round, rng.normal(size=(50, 3))
    monkeypatch.setattr(Sifting, "_round", spoilt)
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.lasso(X, X[:, 0] + rng.normal(size=50), lam=1)


def test_a_spoilt_graph_trend_is_refused(monkeypatch):
    honest = graph_trend.approach
    spoilt = lambda *given: ((1.001 * moved, *rest) for moved, *rest in honest(*given))  # noqa: E731
    monkeypatch.setattr(graph_trend, "approach", spoilt)
    with pytest.raises(qt.ConvergenceError, match="duality gap"):
        qt.denoise_graph(wave(40), edges=[(k, k + 1) for k in range(39)], order=2, lam=1)


def test_a_spoilt_answer_from_highs_is_refused(monkeypatch):
    def spoilt(*given, **options):
        result = honest(*given, **options)
        result.eqlin.marginals *= 0.999
        return result

    honest = convex.linprog
    monkeypatch.setattr(convex, "linprog", spoilt)
    with pytest.raises(qt.ConvergenceError, match="certified"):
        qt.quantile_sequence(wave(40), constraints=Bounds(-0.5, 0.5))
