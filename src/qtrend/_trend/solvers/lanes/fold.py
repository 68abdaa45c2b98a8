"""A chain folded in two, so that one problem fills a pair of lanes and takes half the steps.

The recursion runs from both ends to the crease. The right half has the sites from there on. The
left half first passes over order-1 of those and back, with rigid jumps and no rows, so that both
halves begin with the same state; then it runs down to the first site. Where one half has fewer
rows or sites than the other, rows of no weight fill it up.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qtrend._core.arrays import Floats, Ints
from qtrend._core.compiled import Size, at, bare_kernel, stack_square
from qtrend._trend.solvers.lanes.ends import FORCE, MASS, TARGET, VALUE
from qtrend._trend.solvers.lanes.iteration import DUAL
from qtrend._trend.solvers.program import Chain
from qtrend._trend.solvers.spline import fill_basis

_RIGID, _WEIGHTLESS = 1e50, 1e-50
"""The limit on the dual of a jump that must be 0, and of a row that is not there."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The arrays have a row for the left half, and one for the right."""

    crease: int
    sites: Ints
    """The site of each stage, and order-1 more. Those outside the chain only give steps in x."""
    rows: Ints
    """The chain's row at each place, or -1."""
    first_rows: Ints | None
    """Where each stage's places begin, unless it has exactly one."""

    @staticmethod
    def of(chain: Chain, order: int) -> "Fold":
        plain = _plain(chain.sites, order)
        if chain.sites == len(chain.y):
            return plain
        firsts = chain.site.searchsorted(np.arange(chain.sites + 1))
        counts = np.where(plain.rows < 0, 0, np.diff(firsts)[plain.rows])
        places = np.maximum(counts.max(0), 1)
        first_rows, stage = np.append(0, places.cumsum()), np.arange(len(places)).repeat(places)
        rank = np.arange(len(stage)) - first_rows[stage]
        rows = np.where(rank < counts[:, stage], firsts[plain.rows][:, stage] + rank, -1)
        return Fold(plain.crease, plain.sites, np.ascontiguousarray(rows), first_rows)


@lru_cache(4)
def _plain(count: int, order: int) -> Fold:
    crease = (count - 2 * order + 3) // 2
    stage = np.arange(count - crease + order - 1)
    sites = crease + np.array([order - 2 - np.abs(stage - (order - 2)), stage])
    rows = sites[:, : count - crease].copy()
    rows[0, : 2 * order - 3] = -1
    return Fold(crease, sites, rows, None)


@bare_kernel
def pack(
    order: Size,
    sites: Ints,
    rows: Ints,
    chain: tuple[Floats, Ints, Floats, Floats],
    start: Floats,
    lam: float,
    into: tuple[Floats, Floats, Floats, Floats],
    pair: int,
) -> None:
    """Fill a pair of lanes with the chain's x, site, y and weight, and a first curve by site.

    They go `into` the hinges, what is given of them, and the stages; and each half's x, in turn.
    """
    (x, site, y, weight), (hinges, given, stages, nodes) = chain, into
    r, places, length = len(order), rows.shape[1], sites.shape[1]
    for half in range(2):
        lane = 2 * pair + half
        for i in range(places):
            row = at(max(rows[half, i], 0))
            given[i, TARGET, lane], hinges[i, FORCE, lane] = y[row], start[at(site[row])]
            given[i, MASS, lane] = _WEIGHTLESS if rows[half, i] < 0 else weight[row]
        for j in range(length):
            here = sites[half, j]
            nodes[half * length + j] = x[at(here)] if here >= 0 else x[0] + here * (x[1] - x[0])
        for j in range(len(stages)):
            given[places + j, TARGET, lane] = hinges[places + j, FORCE, lane] = 0.0
            given[places + j, MASS, lane] = _RIGID if j < (1 if half else r - 2) else lam
            before = at(half * length + j - 1)
            for k in range(r - 1):
                step = nodes[before + at(k + 1)] - nodes[before] if j else 0.0
                stages[j, stages.shape[1] + 1 - r + k, lane] = step


@bare_kernel
def unpack(
    order: Size,
    crease: int,
    rows: Ints,
    nodes: Floats,
    solved: tuple[Floats, Floats, Floats, Floats],
    pair: int,
    duals: Floats,
    starts: Ints,
    pieces: Floats,
) -> int:
    """Fill in each row's dual per weight, and each piece's start, state, costate, jump and dual.

    `solved` holds the hinges, what is given of them, and the stages' states and costates. `nodes`
    is as `pack` left it, with the chain's x after. Returns the number of pieces.
    """
    hinges, given, states, moments = solved
    r, places, left, right = len(order), rows.shape[1], 2 * pair, 2 * pair + 1
    for half in range(2):
        for i in range(places):
            if rows[half, i] >= 0:
                duals[at(rows[half, i])] = (
                    hinges[i, DUAL, left + half] / given[i, MASS, left + half]
                )
    count, table, chain = 0, stack_square(order), 2 * (len(states) + r - 1)
    for start in range(len(starts)):
        stage, lane, sign = start - crease, right, 1.0
        if start <= crease:
            stage, lane, sign = r - 2 + crease - start, left, -1.0 if start else 0.0
        jump = sign * hinges[at(places + stage), VALUE, lane]
        if start and jump == 0.0:
            continue
        starts[count], pieces[count, 2 * r] = start, jump
        pieces[count, 2 * r + 1] = sign * hinges[at(places + stage), DUAL, lane]
        for k in range(r):
            pieces[count, k] = states[start - crease, k, right] if start >= crease else 0.0
            pieces[count, r + k] = moments[start - crease, r + k, right] if start >= crease else 0.0
        if start < crease:
            # The moments beyond a site are less those before it, since all of them add to 0.
            before = stage + r - 1 if start else stage
            for is_state in range(2):
                ends = (stage - 1, chain + start) if is_state else (chain + start, before)
                fill_basis(table, r, r - 1, nodes, ends[0], ends[1])
                for k in range(r):
                    for level in range(k + 1):
                        if is_state:
                            pieces[count, level] += table[level, k] * states[stage - 1, k, left]
                        else:
                            pieces[count, r + k] -= (
                                table[level, k] * moments[before, r + level, left]
                            )
        count += 1
    return count
