"""The columns that `qtrend fit` adds to its input. `asked` holds the options that were given."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from qtrend.cli import report
from qtrend.cli.tables.series import Name

Results = Mapping[Name, Any]


def given(asked: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """For the keys that are absent, the Python function keeps its own default."""
    return {key: asked[key] for key in keys if key in asked}


def added_columns(results: Results, asked: Mapping[str, Any]) -> dict[str, dict[Name, Any]]:
    """For each new column's suffix, the values of each series."""
    added = defaultdict[str, dict[Name, Any]](dict)
    for name, fits in results.items():
        blocks = {"": fits.fitted} | interval_blocks(fits, asked)
        blocks |= {"_residual": fits.residuals} if "residuals" in asked else {}
        for suffix, values in by_level(fits, blocks).items():
            added[suffix][name] = values
        if "outliers" in asked:
            added["_outlier"][name] = fits.outliers(**given(asked, "fence"))
    return added


def interval_blocks(
    fits: Any, asked: Mapping[str, Any], x: Any = None, derivative: int = 0
) -> dict[str, Any]:
    if "interval" not in asked:
        return {}
    lower, upper = fits.interval(x, derivative=derivative, **given(asked, "level", "simultaneous"))
    return {"_lower": lower, "_upper": upper}


def by_level(fits: Any, blocks: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of each block, under their level's suffix and the block's ending."""
    return {
        report.suffix(tau) + ending: values[:, column]
        for ending, values in blocks.items()
        for column, tau in enumerate(fits)
    }
