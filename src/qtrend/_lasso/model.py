"""A fitted plane without its data, and its saved form."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qtrend._core import saving
from qtrend._core.arrays import Floats, Ints
from qtrend._core.matrix import is_sparse

_MOST_COLUMNS = 10**8
"""A saved model lists only the columns in use, so its size does not limit their number."""


@dataclass(frozen=True)
class LinearModel:
    names: list[Any] | None
    count: int
    """Of the columns of X."""
    used: Ints
    values: Floats
    intercept: float
    standardized: bool

    def coef(self) -> Floats:
        coef = np.zeros(self.count)
        coef[self.used] = self.values
        return coef

    def predict(self, X: Any) -> Floats:
        used = X if len(self.used) == X.shape[1] else X[:, self.used]
        total = used @ self.values if is_sparse(used) else np.einsum("ij,j", used, self.values)
        return np.asarray(total + self.intercept)

    def shared_fields(self) -> saving.Fields:
        """Those that all the levels of a fit have in common."""
        names = self.names and list(map(saving.label_field, self.names))
        return {"names": names, "column_count": self.count, "standardized": self.standardized}

    def own_fields(self) -> saving.Fields:
        return {"intercept": self.intercept, "columns": self.used, "coef": self.values}

    @classmethod
    def read(cls, shared: saving.Record, own: saving.Record) -> "LinearModel":
        count = shared.integer("column_count", 1, _MOST_COLUMNS)
        names = shared.labels("names") if shared.has("names") else None
        shared.require("names", names is None or len(set(names)) == len(names) == count, "one each")
        used = own.indices("columns", count)
        own.require("columns", (np.diff(used) > 0).all(), "rising")
        values, intercept = own.floats("coef", len(used)), own.number("intercept")
        return cls(names, count, used, values, intercept, shared.flag("standardized"))
