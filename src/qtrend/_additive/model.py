"""An additive model without its data: all that predicting needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qtrend._additive.table import read_new_rows
from qtrend._additive.terms import Spec, Sum
from qtrend._core.arrays import Floats
from qtrend._core.transform import Transform


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """`sums` rise in tau. Each method answers for the `members` asked for, on a last axis."""

    specs: list[Spec]
    sums: list[Sum]
    transform: Transform
    is_named: bool
    least_width: float
    """See `Band`."""

    def at(self, columns: Sequence[Floats], members: list[int]) -> Floats:
        """Each level alone, in the units of y."""
        return self.transform.inverse(np.stack([self.sums[k].at(columns) for k in members], -1))

    def predict(self, X: Any, members: list[int], taus: Floats | None) -> Any:
        """With `taus` None there is one member, and no last axis. Several never cross."""
        columns, container = read_new_rows(X, self.specs, self.is_named)
        values = self.at(columns, members)
        return container.wrap(values[:, 0] if taus is None else uncrossed(values, taus), taus)

    def coefficients(self, member: int) -> tuple[list[Any], Floats]:
        """The slopes of linear terms, and each category less the first, with their names."""
        names, values = [], []
        for spec, curve in zip(self.specs, self.sums[member].curves, strict=True):
            if spec.kind == "linear":
                names.append(spec.name)
                values.append(curve.slope)
            elif spec.kind == "categorical":
                effects = curve.raw(np.arange(float(len(spec.levels))))
                names += [f"{spec.name}[{level}]" for level in spec.levels[1:]]
                values += (effects[1:] - effects[0]).tolist()
        return names, np.array(values, np.float64)


def uncrossed(values: Floats, taus: Floats) -> Floats:
    """Each level takes the value of its rank."""
    return np.sort(values, axis=-1)[..., taus.argsort().argsort()]
