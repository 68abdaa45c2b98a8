"""Quantile total variation denoising on a lattice."""

from typing import Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.cell_fit import LatticeFit, LatticeFits
from qtrend._core.lattice import read_cells, read_spacing, require_few_faces
from qtrend._core.request import Penalty, Request, Rule, SeveralTaus, Taus
from qtrend._graph.choosing import solve_surfaces
from qtrend._graph.network import Network
from qtrend._graph.problem import GraphProblem
from qtrend._graph.tiles import sample_tiles


class ImageFit(LatticeFit):
    """A certified fit on a lattice, as returned by `denoise`."""

    def __repr__(self) -> str:
        return self._summary(f"shape={self._values.shape}", f"regions={self._freedom}")


class ImageFits(LatticeFits[ImageFit]):
    """The `ImageFit` for each tau, in the order given."""


class _Options(Penalty, total=False):
    spacing: ArrayLike
    channel_axis: int | Literal["auto"] | None


@overload
def denoise(y: ArrayLike, *, tau: float = ..., **options: Unpack[_Options]) -> ImageFit: ...
@overload
def denoise(y: ArrayLike, *, tau: SeveralTaus, **options: Unpack[_Options]) -> ImageFits: ...
def denoise(
    y: ArrayLike,
    *,
    tau: Taus = 0.5,
    lam: ArrayLike | Rule = "auto",
    bound: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    spacing: ArrayLike = 1,
    channel_axis: int | Literal["auto"] | None = "auto",
) -> ImageFit | ImageFits:
    """Fit a piecewise constant quantile to an image, a volume or any other array, exactly.

    Minimises ``loss + lam * roughness``, or the loss subject to ``roughness <= bound``. The loss is
    the weighted sum of ``max(tau * e, (tau - 1) * e)`` over the residuals e. The roughness is the
    sum of the absolute differences between cells that share a face, each times that face's area.

    Parameters
    ----------
    y
        An array of integers or floats, with up to 2**26 values. Missing values are filled in.
    tau
        The quantile level, strictly between 0 and 1, or a sequence of them. Fits that share a
        `lam`, given or chosen, never cross.
    lam
        The price of roughness, or one for each tau; larger is smoother. At the median of an image,
        a square speck goes if its side is under ``8 * lam`` pixels, however bright it is. Or a rule
        that chooses it: ``"auto"``, ``"bic"`` or ``"cv"``.
    bound
        The most roughness allowed, or one for each tau, in place of `lam`.
    weights
        One for each cell, with or without the channel axis. A weight of 0 marks a cell as missing.
    spacing
        The side of a cell, or one for each axis other than `channel_axis`.
    channel_axis
        The axis that holds colours. No edges run along it; the channels share `lam` or `bound`.
        ``"auto"`` takes a last axis of 3 or 4 after two longer ones, unless `spacing` has a value
        for it. None makes a volume.

    Returns
    -------
    An `ImageFit`, or `ImageFits` if `tau` is a sequence.

    Raises
    ------
    ValueError
        For input that has no meaning, or is too large.

    Examples
    --------
    >>> denoise([[1, 1, 5, 5], [1, 99, 5, 5], [1, 1, 5, 5]], lam=0.3).fitted
    array([[1., 1., 5., 5.],
           [1., 1., 5., 5.],
           [1., 1., 5., 5.]])
    """
    request = Request.read(tau, lam, bound)
    if channel_axis == "auto" and np.size(spacing) > 2 and np.size(spacing) == np.ndim(y):
        channel_axis = None
    cells = read_cells(y, weights, channel_axis)
    prices = read_spacing(spacing, cells.y.ndim - (cells.channel_axis is not None)).tolist()
    if cells.channel_axis is not None:
        prices.insert(cells.channel_axis, 0.0)
    require_few_faces(cells)
    network = Network.lattice(cells.y.shape, prices)
    problem = GraphProblem(network, cells.y.ravel(), cells.weights.ravel())
    tiles = sample_tiles(cells.y, cells.weights, prices) if request.rule == "auto" else None
    surfaces, selection = solve_surfaces(request, problem, tiles)
    fits = [
        ImageFit(cells, surfaces[k], surfaces[k].values, request.bound(k), selection)
        for k in request.members
    ]
    return ImageFits(fits) if request.is_collection else fits[0]
