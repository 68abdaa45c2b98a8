"""Updates of a quadratic cost Σₖ dₖ(sₖ + Σ_{j<k} lₖⱼsⱼ)², with no square root.

It is stored as one triangle with d on the diagonal, and no d is ever found by subtraction.
"""

from qtrend._core.arrays import Floats
from qtrend._core.compiled import Size, at, inlined, vector_inlined

EMPTY = 1e-120
"""The weight of a direction that no row has reached yet."""
_NEGLIGIBLE = 1e-34


@inlined
def rotate(triangle: Floats, row: Floats, weight: float, k: int) -> float:
    """Move a row's last entry, the k-th, into the cost. Returns the weight of what is left."""
    lead = row[k]
    total = triangle[k, k] + weight * lead * lead
    inverse = 1.0 / total
    kept, taken = triangle[k, k] * inverse, weight * lead * inverse
    triangle[k, k] = total
    for j in range(k):
        old, new = triangle[k, j], row[j]
        triangle[k, j] = kept * old + taken * new
        row[j] = new - lead * old
    left: float = weight * kept
    return left


@inlined
def absorb(triangle: Floats, row: Floats, weight: float, count: int, sparse: bool) -> None:
    """Add weight·(row·s)² to the cost, for a row of `count` entries, by Givens rotations."""
    for k in range(count - 1, -1, -1):
        lead = row[k]
        if not (lead == 0.0 or (sparse and weight * lead * lead <= _NEGLIGIBLE * triangle[k, k])):
            weight = rotate(triangle, row, weight, k)


@vector_inlined
def absorb_block(order: Size, triangle: Floats, block: Floats, count: int) -> None:
    """Add `count` rows at once, by Gram-Schmidt, with one division a column and not one an entry.

    `block` holds them as columns, with their weights last, and has room for `order` more.
    """
    r, weights = len(order), block[len(order)]
    for k in range(r - 1, -1, -1):
        lead, held, total = block[k], triangle[k, k], triangle[k, k]
        for i in range(at(count)):
            total += weights[i] * lead[i] * lead[i]
        triangle[k, k], weights[count] = total, held
        for j in range(k):
            entries, share = block[j], held * triangle[k, j]
            for i in range(at(count)):
                share += weights[i] * lead[i] * entries[i]
            share /= total
            for i in range(at(count)):
                entries[i] -= share * lead[i]
            # What the triangle's old row leaves goes on as one more row.
            entries[count], triangle[k, j] = triangle[k, j] - share, share
        count += 1


@inlined
def eliminate_jump(triangle: Floats, gain: Floats, weight: float, column: int, width: int) -> float:
    """Minimise over a jump in `column`. The best jump is -gain·s; returns its stiffness."""
    for j in range(width):
        gain[j] = 0.0
    for k in range(column, width):
        lead = 1.0 if k == column else triangle[k, column]
        gained = triangle[k, k] * lead * lead
        if abs(lead) < _NEGLIGIBLE:
            continue
        total = weight + gained
        inverse = 1.0 / total
        kept, taken = weight * inverse, triangle[k, k] * lead * inverse
        triangle[k, k] *= kept
        weight = total
        for j in range(k):
            old, new = gain[j], triangle[k, j]
            gain[j] = kept * old + taken * new
            if k > column:
                triangle[k, j] = new - lead * old
        gain[k] = taken
    return weight


@inlined
def shear(triangle: Floats, k: int, step: float, width: int) -> None:
    """Substitute sₖ + step·sₖ₊₁ for sₖ, and rotate the cost back to a triangle."""
    for i in range(k + 2, width):
        triangle[i, k + 1] += step * triangle[i, k]
    lower, upper = triangle[k, k], triangle[k + 1, k + 1]
    lead = 1.0 + step * triangle[k + 1, k]
    total = upper * lead * lead + lower * step * step
    inverse = 1.0 / total
    kept, taken = upper * lead * inverse, lower * step * inverse
    for j in range(k):
        first, second = triangle[k, j], triangle[k + 1, j]
        triangle[k, j] = lead * first - step * second
        triangle[k + 1, j] = kept * second + taken * first
    triangle[k + 1, k] = kept * triangle[k + 1, k] + taken
    triangle[k, k], triangle[k + 1, k + 1] = lower * (upper * inverse), total
