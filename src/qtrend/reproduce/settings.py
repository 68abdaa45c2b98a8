"""The size of a run, and its random numbers."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The defaults are the paper's protocol.

    Attributes
    ----------
    seed
        Fixes every draw.
    replicates
        The draws for each cell of the tables and each point of the rates.
    lams
        The length of each method's grid in the tables.
    sizes
        The values of n in the tables.
    rate_sizes
        How many of each rate's sizes to use, from the smallest.
    """

    seed: int = 0
    replicates: int = 100
    lams: int = 300
    sizes: tuple[int, ...] = (10_000, 5000, 1000)
    rate_sizes: int = 6

    def __post_init__(self) -> None:
        limits = [("seed", self.seed, 0), ("replicates", self.replicates, 2)]
        limits += [("lams", self.lams, 2), ("rate_sizes", self.rate_sizes, 2)]
        limits += [("a size", n, 100) for n in self.sizes or (0,)]
        for name, value, least in limits:
            if not isinstance(value, int) or value < least:
                raise ValueError(f"{name} is {value!r}; give an int from {least}")

    @classmethod
    def quick(cls, seed: int = 0) -> "Settings":
        """Every table and figure, with wider errors."""
        return cls(seed=seed, replicates=10, lams=60, rate_sizes=4)

    def rng(self, *key: int) -> np.random.Generator:
        """A stream that depends on `key` and the seed alone, whichever worker asks for it."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
