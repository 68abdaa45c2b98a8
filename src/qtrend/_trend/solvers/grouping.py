"""Which rows to merge and which knots to try, judged from the latest curve and its dual."""

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import inlined, kernel

_SHELLS = 64
_SAMPLE = 15


@kernel
def label_rows(
    site: Ints,
    target: Floats,
    values: Floats,
    breaks: Ints,
    in_focus: Flags,
    alone: Flags,
    near: float,
    far: float,
    ties_alone: int,
    labels: Ints,
) -> Ints:
    """Group the rows between two breaks whose residuals agree in sign and within a factor of 2.

    A group is one hinge, and is exact as long as its rows keep one sign. The shells thin out
    towards the curve, so the rows that matter stand alone without any threshold. Residuals beyond
    `far` share a shell. Those within `near` are ties: the first few stand alone, and the rest form
    runs of doubling length, or one run if `ties_alone` is 0. Out of focus, a shell spans a factor
    of 16. Fills `labels` and returns each group's first site.
    """
    first_sites = np.empty(len(site), np.int64)
    latest = np.full(2 * _SHELLS, -1)
    number = np.empty(1)
    bits = number.view(np.int64)
    inverse_far = 1.0 / far
    groups = block_first = ties = tie_group = shift = 0
    block, end = -1, 0
    for i in range(len(site)):
        here = site[i]
        while here >= end:
            block += 1
            end = breaks[block + 1] if block + 1 < len(breaks) else len(values)
            block_first, ties, shift = groups, 0, 0 if in_focus[block] else 2
        residual = target[i] - values[np.uint64(here)]
        first_sites[np.uint64(groups)] = here
        if alone[i]:
            group = groups
        elif abs(residual) <= near:
            if ties <= ties_alone or (ties_alone > 0 and ties & (ties - 1) == 0):
                tie_group = groups
            ties += 1
            group = tie_group
        else:
            number[0] = residual * inverse_far
            shell = min(max(1023 - ((bits[0] >> 52) & 2047), 0) >> shift, _SHELLS - 1)
            slot = np.uint64(2 * shell - (bits[0] >> 63))
            group = latest[slot] if latest[slot] >= block_first else groups
            latest[slot] = group
        labels[i] = group
        groups += group == groups
    return first_sites[:groups].copy()


@kernel
def block_quantiles(site: Ints, y: Floats, breaks: Ints, tau: float) -> Ints:
    """For a rough first curve: in each block of sites, the quantile of a few evenly spaced rows."""
    sample, chosen = np.empty(_SAMPLE, np.int64), np.empty(len(breaks), np.int64)
    first = 0
    for block in range(len(breaks)):
        last = len(site)
        if block + 1 < len(breaks):
            last = first + breaks[block + 1] - breaks[block]
            while site[last] < breaks[block + 1]:
                last += 1
        count = min(last - first, _SAMPLE)
        for k in range(count):
            row = first + (2 * k + 1) * (last - first) // (2 * count)
            while k > 0 and y[sample[k - 1]] > y[row]:
                sample[k] = sample[k - 1]
                k -= 1
            sample[k] = row
        # Never the extreme row, which may be an outlier.
        rank = min(max(int(tau * count), min(1, count - 1)), max(count - 2, count // 2))
        chosen[block], first = sample[rank], last
    return chosen


@kernel
def subdivide(starts: Ints, sites: int, parts: int, shortest: float) -> Ints:
    """Cut each stage into `parts` blocks, or fewer if they would be under `shortest` sites."""
    breaks, count = np.empty(min(parts * len(starts), sites), np.int64), 0
    for stage in range(len(starts)):
        length = (starts[stage + 1] if stage + 1 < len(starts) else sites) - starts[stage]
        pieces = max(min(parts, int(length / max(shortest, 1.0))), 1)
        for piece in range(pieces):
            breaks[count] = starts[stage] + piece * length // pieces
            count += 1
    return breaks[:count]


@inlined
def _slack(dual: float, lo: float, hi: float) -> float:
    return min(hi - dual, dual - lo)


@kernel
def choose_knots(
    starts: Ints,
    jumps: Floats,
    dual: Floats,
    lo: float,
    hi: float,
    margins: Floats,
    tolerance: float,
    longest: int,
    pinned: Flags,
    pin: bool,
) -> Ints:
    """The next candidate knots, from the dual of a jump at every site.

    An old candidate stays if its dual is within its stage's margin of a limit and its slack differs
    enough from the last one kept. Where the dual passes a limit, its peak joins with a ladder of
    neighbours. With `pin`, peaks and knots stay for good, so that the rounds cannot cycle.
    """
    chosen = pinned.copy()
    last_site = len(dual) - 1
    kept, kept_slack = 0, np.inf
    for stage in range(len(starts)):
        start, margin = starts[stage], margins[stage]
        end = starts[stage + 1] if stage + 1 < len(starts) else len(dual)
        slack = _slack(dual[start], lo, hi)
        active = slack <= 1e3 * tolerance
        pinned[start] |= pin and active
        distinct = slack >= 2.0 * kept_slack or kept_slack >= 2.0 * slack
        wanted = active or margin == np.inf or (slack < margin and distinct)
        if stage == 0 or wanted or pinned[start] or end - kept > longest:
            chosen[start] = True
            kept, kept_slack = start, slack
        least, peak, first, last = margin, -1, -1, -1
        for here in range(start + 1, end):
            slack = _slack(dual[np.uint64(here)], lo, hi)
            if slack < least:
                least, peak = slack, here
            if slack < -tolerance:
                last = here
                first = here if first < 0 else first
        if first >= 0:
            chosen[peak] = True
            pinned[peak] |= pin
            step = max((last - first + 2) // 4, 1)
            if end <= last_site and jumps[stage] * jumps[stage + 1] > 0.0 and first <= start + 2:
                # Two knots are standing in for one between them, at about their centre of mass.
                share = jumps[stage + 1] / (jumps[stage] + jumps[stage + 1])
                peak, step = start + int(share * (end - start) + 0.5), step // 8 + 1
                chosen[peak] = True
            while step < end - start:
                chosen[max(peak - step, start)] = chosen[min(peak + step, end, last_site)] = True
                step *= 4
        elif start + 1 < peak < end - 1 and margin < np.inf:
            chosen[peak] = True
    count, candidates = 0, np.empty(len(chosen) + 1, np.int64)
    for here in range(len(chosen)):
        candidates[count] = here
        count += chosen[here]
    return candidates[:count].copy()
