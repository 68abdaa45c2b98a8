"""The quantile sequence estimator on any convex set."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._convex.constraints import read_constraints
from qtrend._convex.fit import SequenceFit, SequenceFits
from qtrend._convex.solver import ConvexProgram
from qtrend._core import progress
from qtrend._core.lattice import read_cells
from qtrend._core.losses import check_loss
from qtrend._core.problem import Solution
from qtrend._core.request import Request, SeveralTaus, Taus


@overload
def quantile_sequence(
    y: ArrayLike, *, constraints: Any, tau: float = ..., weights: ArrayLike | None = ...
) -> SequenceFit: ...
@overload
def quantile_sequence(
    y: ArrayLike, *, constraints: Any, tau: SeveralTaus, weights: ArrayLike | None = ...
) -> SequenceFits: ...
def quantile_sequence(
    y: ArrayLike, *, constraints: Any, tau: Taus = 0.5, weights: ArrayLike | None = None
) -> SequenceFit | SequenceFits:
    """Fit one value theta for each of y, with the least check loss that a convex set allows.

    Parameters
    ----------
    y
        An array of any shape. A missing value gets whatever the set allows.
    constraints
        A `scipy.optimize.LinearConstraint` or `Bounds` on the flattened theta; a function from
        theta to a list of CVXPY constraints, which needs the ``cvxpy`` extra; or a list of these.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them, each fitted alone.
    weights
        One for each value. A weight of 0 marks it as missing.

    Returns
    -------
    A `SequenceFit`, or `SequenceFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning, and if the set is empty.
    ConvergenceError
        If the solver finds no optimum, or its answer to linear constraints fails the check.

    Examples
    --------
    >>> from scipy.optimize import LinearConstraint
    >>> rising = LinearConstraint(np.diff(np.eye(5), axis=0), lb=0)
    >>> quantile_sequence([1, 2, 90, 4, 4], constraints=rising).fitted
    array([1., 2., 4., 4., 4.])
    """
    request, cells = Request.read(tau), read_cells(y, weights)
    polyhedron, functions = read_constraints(constraints, cells.y.size)
    program, fits = ConvexProgram(cells.y, cells.weights, polyhedron, functions), []
    values, weight = np.nan_to_num(cells.y.ravel()), cells.weights.ravel()
    for level in (request.taus[member] for member in request.members):
        progress.report(progress.FITTING)
        theta, gap = program.solve(level)
        loss = check_loss(values, weight, level, theta)
        solver = "CVXPY" if functions else "HiGHS"
        found = Solution(
            tau=level, lam=0, loss=loss, roughness=0, gap=gap, freedom=0, solver=solver
        )
        fits.append(SequenceFit(cells, found, theta))
    return SequenceFits(fits) if request.is_collection else fits[0]
