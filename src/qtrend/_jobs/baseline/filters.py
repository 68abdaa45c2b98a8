"""Running filters and runs, compiled so that the pilot's rounds need no Python."""

import numpy as np

from qtrend._core.arrays import Flags, Floats, Ints
from qtrend._core.compiled import at, kernel
from qtrend._core.weighted_select import weighted_select


@kernel
def median(values: Floats) -> float:
    return weighted_select(values.copy(), np.ones(len(values)), len(values) / 2.0)


@kernel
def white_noise(y: Floats) -> float:
    """The deviation of independent noise, from second differences, which hardly see the peaks."""
    bends = np.zeros(max(len(y) - 2, 1))
    for i in range(len(y) - 2):
        bends[i] = abs(y[i] - 2.0 * y[i + 1] + y[i + 2])
    return median(bends) / 1.652  # The median of |N(0, 6)|.


@kernel
def near_mean(sums: Floats, counts: Floats, reach: float) -> Floats:
    """The ratio of `sums` to `counts` around each place, under weights that fall exponentially."""
    size, decay = len(sums), reach / (1.0 + reach)
    means, totals = np.empty(size), np.empty(size)
    total = count = 0.0
    for j in range(size):
        total, count = decay * total + sums[j], decay * count + counts[j]
        means[j], totals[j] = total, count
    total = count = 0.0
    for j in range(size - 1, -1, -1):
        means[j] = (means[j] + decay * total) / (totals[j] + decay * count + 1e-300)
        total, count = decay * total + sums[j], decay * count + counts[j]
    return means


@kernel
def mean_of_three(values: Floats) -> Floats:
    means, last = np.empty(len(values)), len(values) - 1
    for i in range(len(values)):
        means[i] = (values[at(max(i - 1, 0))] + values[i] + values[at(min(i + 1, last))]) / 3.0
    return means


@kernel
def minima(group: Ints, values: Floats) -> Floats:
    """The least value in each of the rising groups. An empty group repeats the one before."""
    least = np.full(group[-1] + 1, np.inf)
    for i in range(len(values)):
        least[at(group[i])] = min(least[at(group[i])], values[i])
    for j in range(1, len(least)):
        if least[j] == np.inf:
            least[j] = least[j - 1]
    return least


@kernel
def opening(values: Floats, half: int, sign: float, overhang: int) -> Floats:
    """Without peaks under 2 * half + 1 wide; with a `sign` of -1, without such dips.

    A window's centre may lie `overhang` places beyond an end. At `half`, a rising end is kept.
    """
    size = len(values)
    floors, opened = np.full(size + 2 * overhang, np.inf), np.empty(size)
    for j in range(-overhang, size + overhang):
        least = np.inf
        for k in range(max(j - half, 0), min(j + half + 1, size)):
            least = min(least, sign * values[at(k)])
        floors[j + overhang] = least
    for j in range(size):
        most = -np.inf
        for k in range(max(j + overhang - half, 0), min(j + overhang + half + 1, len(floors))):
            most = max(most, floors[at(k)])
        opened[j] = sign * most
    return opened


@kernel
def seeded_runs(is_inside: Flags, is_seed: Flags) -> Flags:
    """The runs of `is_inside` that hold a seed."""
    marked, is_on = np.empty(len(is_seed), np.bool_), False
    for i in range(len(marked)):
        marked[i] = is_on = is_inside[i] & (is_on | is_seed[i])
    is_on = False
    for i in range(len(marked) - 1, -1, -1):
        marked[i] = is_on = is_inside[i] & (is_on | marked[i])
    return marked


@kernel
def without_spikes(y: Floats, both_ways: bool) -> Floats:
    """With the median of five in place of a value far below it, or if `both_ways` far above too."""
    repaired, last, noise = y.copy(), len(y) - 1, white_noise(y)
    for i in range(len(y) if len(y) > 4 else 0):
        before, after = y[at(abs(i - 1))], y[at(last - abs(last - i - 1))]
        first, final = y[at(abs(i - 2))], y[at(last - abs(last - i - 2))]
        # The median of five is y itself, clipped to the middle two of the other four.
        one = max(min(before, after), min(first, final))
        other = min(max(before, after), max(first, final))
        middle = min(max(y[i], min(one, other)), max(one, other))
        limit = 3.0 * noise + 2.0 * min(abs(before - first), abs(after - final))
        if middle - y[i] > limit or (both_ways and y[i] - middle > limit):
            repaired[i] = middle
    return repaired
