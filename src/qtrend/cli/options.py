"""Options that several commands share, as decorators."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from qtrend.cli import parameters

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def tau(default: str = "0.5", help: str = "Quantile levels, such as 0.05,0.5,0.95.") -> Decorator:
    """Gives a list."""
    return click.option(
        "--tau",
        default=default,
        show_default=True,
        metavar="LEVELS",
        callback=parameters.numbers,
        help=help,
    )


def picture(flag: str, help: str) -> Decorator:
    return click.option(flag, type=FILE, callback=parameters.picture_path, help=help)


def read_limits(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        low, high = (
            None if end.strip().lower() in ("", "none") else float(end) for end in text.split(",")
        )
    except ValueError:
        raise click.BadParameter(f"{text!r}; give two ends, as in 0,100 or 0, or ,100") from None
    return low, high


lam = click.option(
    "--lam",
    default="auto",
    show_default=True,
    metavar="L",
    callback=parameters.numbers_or_word,
    help="The price of roughness, or one per level; or a rule: auto, bic, cv.",
)
bound = click.option(
    "--bound",
    metavar="B",
    callback=parameters.numbers,
    help="The most roughness allowed, or one per level, in place of --lam.",
)
transform = click.option(
    "--transform",
    type=click.Choice(["log", "log1p", "sqrt"]),
    help="Fit on this scale of y. Results are in the units of y.",
)
horizon = click.option(
    "--horizon",
    metavar="LENGTH",
    callback=lambda _context, _parameter, text: int(text) if text and text.isdecimal() else text,
    help="How far to forecast: a number of steps, or a duration such as 2h.",
)
save = click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=lambda _context, _parameter, path: parameters.in_a_folder(path),
    help="A model file (JSON) for qtrend predict and qtrend.load.",
)
plot = picture("--plot", "A picture of the data and the fit: .png, .svg, .pdf or .jpg.")
plot_selection = picture("--plot-selection", "A picture of the criterion that chose lam.")
