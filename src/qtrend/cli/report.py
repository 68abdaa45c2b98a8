"""What a command says about its fits: a summary on standard error, and pictures."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from qtrend.cli.output import whole_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qtrend import TrendFit


def summarise(fits: Sequence["TrendFit"], weights: np.ndarray | None, notes: Sequence[str]) -> None:
    lines = [f"Read with: {'; '.join(notes)}."] if notes else []
    first = fits[0]
    used = ~np.isnan(first.residuals) & (True if weights is None else weights > 0)
    left_out = int((~used).sum())
    facts = [f"{len(used):,} rows" + f" ({left_out:,} left out and filled in)" * (left_out > 0)]
    facts.append(first.description)
    if first.x_unit is not None:
        facts.append(f"x in steps of {first.x_unit}")
    if first.selection is not None:
        facts.append(f"lam chosen by {first.selection.rule}")
    lines += [
        ", ".join(facts),
        f"{'tau':>8} {'lam':>11} {'knots':>8} {'below':>7} {'on':>7} {'gap':>9}",
    ]
    for fit in fits:
        residuals = fit.residuals[used]
        lines.append(
            f"{fit.tau:>8.6g} {fit.lam:>11.5g} {len(fit.knots):>8} {np.mean(residuals < 0):>7.1%} "
            f"{np.mean(residuals == 0):>7.1%} {fit.duality_gap:>9.1e}"
        )
    click.echo("\n".join(lines), err=True)


def save_picture(path: Path, draw: Callable[["Axes"], "Axes"], **labels: str) -> None:
    """`labels` are an xlabel and a ylabel, in the user's words."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    ax = draw(figure.add_subplot())
    for which, text in labels.items():  # The plot has set any unit, and turned mathtext off.
        label = (ax.xaxis if which == "xlabel" else ax.yaxis).label
        label.set_text(f"{text} {label.get_text()}".strip())
    with warnings.catch_warnings(), whole_file(path) as file:
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
