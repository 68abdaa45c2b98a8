"""What a command says about its fits: a summary on standard error, and pictures."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qtrend import ConvergenceError
from qtrend.cli.output import whole_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qtrend import Fit

Draw = Callable[["Axes"], "Axes"]

MENDABLE = click.ClickException, ValueError, ImportError, ConvergenceError, OSError, MemoryError
"""The errors that are no fault of the program."""

_MOST_LINES = 50
_MOST_PANELS = 48


def say(*lines: str) -> None:
    for line in lines:
        click.echo(line, err=True)


def explain(error: Exception) -> str:
    """One line for an error that is `MENDABLE`."""
    text = error.format_message() if isinstance(error, click.ClickException) else str(error)
    if isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        text = "out of memory; fit fewer rows or fewer quantile levels at a time"
    return " ".join(text.split())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def suffix(tau: float, lam: float | None = None) -> str:
    """What follows the name of y in that of a fit's column."""
    return f"_q{tau:.12g}" + ("" if lam is None else f"_lam{lam:.12g}")


def say_table(rows: Iterable[Mapping[str, str]], total: int) -> None:
    """The first few of `total` rows, in columns under their keys."""
    shown = list(islice(rows, _MOST_LINES))
    lines = [list(shown[0]), *(row.values() for row in shown)]
    widths = [max(map(len, column)) + 1 for column in zip(*lines, strict=True)]
    say(*(" ".join(map(str.rjust, line, widths)) for line in lines))
    if total > len(shown):
        say(f"and {total - len(shown):,} more")


def fit_cells(fit: "Fit", **own: str) -> dict[str, str]:
    """A row for `say_table`."""
    return {
        "tau": f"{fit.tau:.6g}",
        "lam": f"{fit.lam:.5g}",
        **own,
        "gap": f"{fit.duality_gap:.1e}",
    }


def save_selections(path: Path, results: Mapping[str, Any]) -> None:
    """The criterion that chose lam, for each result by name."""
    named = len(results) > 1
    panels = [
        (result.selection.plot, {"xlabel": f"{name}:" * named})
        for name, result in results.items()
        if result.selection is not None
    ]
    if not panels:
        raise ValueError(f"lam was set without a search, so there is no {path.name}; try --lam bic")
    save_panels(path, panels)


def save_picture(path: Path, draw: Draw, **labels: str) -> None:
    """`labels` are an xlabel and a ylabel, in the user's words."""
    save_panels(path, [(draw, labels)])


def save_panels(path: Path, panels: Sequence[tuple[Draw, Mapping[str, str]]]) -> None:
    """A grid of pictures, each with its labels."""
    from matplotlib.figure import Figure

    if len(panels) > _MOST_PANELS:
        say(f"{path.name} shows the first {_MOST_PANELS} of {len(panels):,} series.")
        panels = panels[:_MOST_PANELS]
    across = 1 if len(panels) <= 4 else 2 if len(panels) <= 12 else 3
    down = -(-len(panels) // across)
    size = (2 + 8 * across, 1.7 + 2.8 * down)
    figure = Figure(figsize=size, layout="constrained")
    for number, (draw, labels) in enumerate(panels, 1):
        ax = draw(figure.add_subplot(down, across, number))
        for which, text in labels.items():  # The plot has set any unit.
            label = (ax.xaxis if which == "xlabel" else ax.yaxis).label
            label.set(text=f"{text} {label.get_text()}".strip(), parse_math=False)
    with warnings.catch_warnings(), whole_file(path) as file:
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130 if across == 1 else 80)
