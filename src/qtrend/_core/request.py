"""The arguments tau, lam and bound, which every estimator reads and serves in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from qtrend._core import options
from qtrend._core.arrays import Floats

Rule = Literal["auto", "bic", "cv"]
SeveralTaus = Sequence[float] | Floats
Taus = float | SeveralTaus


class Penalty(TypedDict, total=False):
    """Keywords that most estimators share, for their overloads."""

    lam: ArrayLike | Rule
    bound: ArrayLike | None
    weights: ArrayLike | None


@dataclass(frozen=True)
class Level:
    """One quantile level. With neither a lam nor a bound, a rule chooses."""

    tau: float
    lam: float | None = None
    bound: float | None = None


@dataclass(frozen=True)
class Request:
    levels: list[Level]
    """In order of tau."""
    members: list[int]
    """Where each of the caller's levels stands among them."""
    is_collection: bool
    rule: str | None

    @classmethod
    def read(
        cls, tau: Any, lam: Any = "auto", bound: Any = None, rules: Sequence[str] = get_args(Rule)
    ) -> "Request":
        is_plain = isinstance(tau, float) and isinstance(lam, float | int) and bound is None
        if is_plain and 0.0 < tau < 1.0 and lam >= 0.0:  # Arrays would be a tenth of a short call.
            return cls([Level(float(tau), float(lam))], [0], False, None)
        given = options.read_taus(tau)
        taus = given.tolist()
        rising = sorted(range(len(taus)), key=taus.__getitem__)
        rule = lam if isinstance(lam, str) else None
        if rule is not None and rule not in rules:
            choices = ", ".join(map(repr, rules))
            raise ValueError(f"lam is {lam!r}; give a number or one of {choices}")
        if bound is not None and rule != "auto":
            raise ValueError(f"lam is {lam!r} and bound is {bound!r}; give one of them")
        lams = bounds = [None] * len(given)
        if bound is not None:
            rule, bounds = None, options.read_per_tau("bound", bound, given).tolist()
        elif rule is None:
            lams = options.read_per_tau("lam", lam, given).tolist()
        levels = [Level(taus[k], lams[k], bounds[k]) for k in rising]
        members = sorted(range(len(taus)), key=rising.__getitem__)
        return cls(levels, members, np.ndim(tau) > 0, rule)

    @property
    def taus(self) -> list[float]:
        return [level.tau for level in self.levels]

    def bound(self, member: int) -> float | None:
        return self.levels[member].bound
