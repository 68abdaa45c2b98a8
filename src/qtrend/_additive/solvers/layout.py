"""The splines of all terms as one sparse matrix."""

import numpy as np

from qtrend._additive.solvers.basis import Basis, fill_rows
from qtrend._additive.solvers.sites import Indices, Sites
from qtrend._core.arrays import Floats, Ints

_MOST_DENSE, _MOST_CROSS = 5000, 50_000_000
"""The coefficients beside the first term's, and their product with all: seconds a step, 1 GB."""


def require_room(sites: list[Sites], counts: list[int], leader: int) -> None:
    """`counts` are each term's coefficients."""
    total = sum(counts)
    if (rest := total - counts[leader]) > _MOST_DENSE or rest * total > _MOST_CROSS:
        names = " and ".join(repr(sites[term].spec.name) for term in np.argsort(counts)[:-3:-1])
        raise ValueError(
            f"the terms need {total:,} coefficients, most of them for {names}, which is too many "
            "to solve together; raise lam, merge rare categories or drop a column"
        )


class Layout:
    """Term `leader` comes first, since its block of AᵀWA is never held as a dense matrix."""

    def __init__(self, bases: list[Basis], leader: int) -> None:
        self.bases, self.pieces = bases, [basis.piece_of_row() for basis in bases]
        self.rank = [leader, *range(leader), *range(leader + 1, len(bases))]
        self.spans, self.places = [slice(0)] * len(bases), [0] * len(bases)
        """Each term's coefficients, and its first entry in a row."""
        self.count = self.width = 0
        for term in self.rank:
            self.spans[term] = slice(self.count, self.count + bases[term].count)
            self.places[term] = self.width
            self.count += bases[term].count
            self.width += bases[term].sites.order
        require_room([b.sites for b in bases], [b.count for b in bases], leader)

    def entries(self, rows: Ints) -> tuple[Indices, Floats]:
        """The columns and values of these rows."""
        columns = np.empty((len(rows), self.width), np.uint32)
        values = np.empty(columns.shape)
        for term, basis in enumerate(self.bases):
            pieces, mixed = self.pieces[term][rows], basis.columns + self.spans[term].start
            offsets = basis.offsets(basis.sites.at_rows[rows], pieces)
            fill_rows(basis.taylor, mixed, pieces, offsets, columns, values, self.places[term])
        return columns, values
