"""The measure of error that the risk bounds are stated in."""

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core.columns import as_floats, is_pandas


def huber_error(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The mean of ``min(|e|, e**2)`` over the errors e, which is eq. (4) of the paper.

    It is the mean squared error while every error is under 1, and grows only linearly beyond.

    Parameters
    ----------
    estimate, truth
        Arrays of one shape, in any number of dimensions. A missing value in either gives NaN.

    Examples
    --------
    >>> huber_error([0.5, 0.0, 10.0, 1.0], [0, 0, 0, 1])
    2.5625
    """
    first, second = np.asanyarray(estimate), np.asanyarray(truth)
    if first.shape != second.shape or first.size == 0:
        raise ValueError(
            f"estimate has shape {first.shape} and truth {second.shape}; "
            "give one true value for each estimate, and at least one"
        )
    if all(is_pandas(each, "Series", "DataFrame") for each in (estimate, truth)):
        labels = zip(estimate.axes, truth.axes, strict=True)  # type: ignore[union-attr]
        if not all(mine.equals(theirs) for mine, theirs in labels):
            raise ValueError(
                "estimate and truth have different labels; align them, or pass "
                "truth.to_numpy() to pair them by position"
            )
    error = np.abs(as_floats("estimate", first.ravel()) - as_floats("truth", second.ravel()))
    return float(np.mean(error * np.minimum(error, 1.0)))
