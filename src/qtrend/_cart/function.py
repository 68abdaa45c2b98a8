"""Quantile dyadic CART."""

import math
from typing import Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._cart.default_lam import choose_lam
from qtrend._cart.dyadic import Halvings, Partition, best_partition
from qtrend._cart.dyadic_losses import measure_boxes
from qtrend._cart.fit import CartFit, CartFits
from qtrend._core.lattice import Cells, read_cells
from qtrend._core.losses import check_loss
from qtrend._core.problem import Solution
from qtrend._core.request import Request, SeveralTaus, Taus

MAX_CELLS, MAX_BOXES = 2**25, 2**27


class _Options(TypedDict, total=False):
    lam: ArrayLike | Literal["auto", "cv"]
    weights: ArrayLike | None
    channel_axis: int | Literal["auto"] | None


@overload
def dyadic_cart(y: ArrayLike, *, tau: float = ..., **options: Unpack[_Options]) -> CartFit: ...
@overload
def dyadic_cart(y: ArrayLike, *, tau: SeveralTaus, **options: Unpack[_Options]) -> CartFits: ...
def dyadic_cart(
    y: ArrayLike,
    *,
    tau: Taus = 0.5,
    lam: ArrayLike | Literal["auto", "cv"] = "auto",
    weights: ArrayLike | None = None,
    channel_axis: int | Literal["auto"] | None = "auto",
) -> CartFit | CartFits:
    """Cut an array into boxes by repeated halving, and fit each box by its quantile.

    Minimises ``loss + lam * boxes`` exactly, over all partitions made by halving a box along any
    one axis at a time. The first half of an odd side is the longer.

    Parameters
    ----------
    y
        An array of any shape, with at most 2²⁵ cells and 2²⁷ dyadic boxes; a side of n cells has
        2n-1 intervals. Missing values are left out of the fit and filled in by it.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them, each fitted alone.
    lam
        The price of a box, in the units of y times weight, or one for each tau. ``"auto"``, or
        ``"cv"``, takes the price at which half of the cells best predict the others.
    weights
        One per cell. A weight of 2 counts the cell twice, and 0 leaves it out.
    channel_axis
        The axis that holds colours, as for `denoise`. No box spans two; they share `lam`.

    Returns
    -------
    A `CartFit`, or `CartFits` if `tau` is a sequence.

    Examples
    --------
    >>> dyadic_cart([[1, 1, 5, 5], [1, 2, 5, 5], [1, 1, 5, 4]], lam=1).boxes
       start_0  stop_0  start_1  stop_1  level
    0        0       3        0       2    1.0
    1        0       3        2       4    5.0
    """
    request = Request.read(tau, lam, rules=("auto", "cv"))
    cells = read_cells(y, weights, channel_axis, most=MAX_CELLS)
    if (boxes := math.prod(2 * side - 1 for side in cells.y.shape)) > MAX_BOXES:
        raise ValueError(
            f"y has shape {cells.y.shape}, which has {boxes:,} dyadic boxes, and the limit is "
            f"{MAX_BOXES:,}; fit it in parts, or use denoise"
        )
    fits = [_fit(cells, request.levels[k].tau, request.levels[k].lam) for k in request.members]
    return CartFits(fits) if request.is_collection else fits[0]


def _fit(cells: Cells, tau: float, lam: float | None) -> CartFit:
    y, weights, axis, selection = cells.y, cells.weights, cells.channel_axis, None
    channels = [(y, weights)]
    if axis is not None:
        channels = [(y.take([k], axis), weights.take([k], axis)) for k in range(y.shape[axis])]
    axes = [Halvings.of(side) for side in channels[0][0].shape]
    if lam is None:
        choices = [choose_lam(*each, tau, axes) for each in channels if each[1].any()]
        selection = sorted(choices, key=lambda each: each.lam)[len(choices) // 2]
        lam = selection.lam
    parts = [best_partition(axes, *measure_boxes(*each, tau, axes), lam) for each in channels]
    shifts = [k * (np.arange(y.ndim) == axis) for k in range(len(parts))]
    partition = Partition(
        shape=y.shape,
        start=np.vstack([part.start + shift for part, shift in zip(parts, shifts, strict=True)]),
        stop=np.vstack([part.stop + shift for part, shift in zip(parts, shifts, strict=True)]),
        level=np.concatenate([part.level for part in parts]),
    )
    fitted, used, boxes = partition.paint(), weights > 0.0, len(partition.level)
    loss = check_loss(y[used], weights[used], tau, fitted[used])
    found = Solution(
        tau=tau,
        lam=lam,
        loss=loss,
        roughness=boxes,
        freedom=boxes,
        solver="dynamic programming",
        steps=1,
    )
    return CartFit(cells, found, fitted, partition, selection)
