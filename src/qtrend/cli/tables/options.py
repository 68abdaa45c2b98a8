"""The options that the table commands share. Nothing heavy is imported until one runs."""

import functools
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from qtrend.cli import batch, parameters
from qtrend.cli.options import FILE, Command, Decorator


def table_file(*flags: str, help: str) -> Decorator:
    return click.option(*flags, type=FILE, callback=parameters.table_path, help=help)


def order(default: int) -> Decorator:
    meaning = "1 is piecewise constant, 2 linear, 3 quadratic."
    return click.option("--order", default=default, show_default=True, help=meaning)


weights = click.option("--weights", metavar="COLUMN", help="A weight of 2 counts a row twice.")

_SERIES: list[Decorator] = [
    click.option(
        "--y",
        required=True,
        multiple=True,
        metavar="COLUMNS",
        help="The values: a name or number, a list such as a,b or a range such as 2..9.",
    ),
    click.option(
        "--x",
        multiple=True,
        metavar="COLUMN",
        help="Positions or dates; or two columns, as in date,time.  [default: the row number]",
    ),
    click.option("--by", metavar="COLUMN", help="Fit the rows of each label separately."),
    weights,
]
_PATH: list[Decorator] = [
    click.option("--path", is_flag=True, help="Fit a sequence of lams, from large to small."),
    click.option(
        "--lams", metavar="L,L,...", callback=parameters.numbers, help="Fit a path of these lams."
    ),
]
_FILES: list[Decorator] = [
    batch.sources,
    batch.output(
        "A .csv, .tsv, .csv.gz, .xlsx or .parquet to write; for many files a folder, such as out/."
        "  [default: standard output]"
    ),
    click.option(
        "--keep-formulas",
        is_flag=True,
        help="In CSV and TSV, put no ' before text that a spreadsheet would run.",
    ),
    click.option(
        "--na",
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="A cell that marks a missing value, such as -200. Repeatable.",
    ),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, where the file leaves it open.",
    ),
    click.option(
        "--date-format",
        metavar="FORMAT",
        help="The layout of x, such as '%d/%m/%Y %H:%M'; or s or ms since 1970.",
    ),
    click.option("--sheet", help="A name or number.  [default: the first that has the columns]"),
    click.option(
        "--header",
        type=click.IntRange(0, 10**9),
        metavar="LINE",
        help="The line of the column names, or 0 for none.",
    ),
    click.option(
        "--lines",
        default="..",
        metavar="FIRST..LAST",
        callback=parameters.line_range,
        help="The lines that hold the data. Either end may be left out.",
    ),
    click.option(
        "--separator", callback=parameters.separator, help="One character, or tab or space."
    ),
    click.option("--encoding", default="utf-8", show_default=True, callback=parameters.encoding),
]


def _apply(decorators: list[Decorator], command: Command) -> Command:
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


series = functools.partial(_apply, _SERIES)
path = functools.partial(_apply, _PATH)


def files(command: Command) -> Command:
    """Adds FILE..., -o and the options of reading. The command is run with a `Files` for each."""

    def run_one(source: Path, output: Path | None, options: dict[str, Any]) -> None:
        from qtrend.cli.tables.files import Files
        from qtrend.cli.tables.table import Settings

        if output is None and Path("-") not in options.values():
            output = Path("-")
        settings = Settings(*(options.pop(each.name) for each in fields(Settings)))
        command(Files(source, output, settings, options.pop("keep_formulas")), **options)

    @functools.wraps(command)
    def run(sources: tuple[Path, ...], output: Path | None, **options: Any) -> None:
        batch.run(run_one, sources, output, options)

    return _apply(_FILES, run)


def wants_path(options: dict[str, Any]) -> bool:
    """Also removes the options that do not apply, and refuses those that contradict each other."""
    is_path = bool(options.pop("path")) or options["lams"] is not None
    by_rule = not is_path and options["bound"] is None and isinstance(options["lam"], str)
    if click.get_current_context().params["plot_selection"] and not by_rule:
        raise click.UsageError("--plot-selection needs a rule; give --lam auto, bic or cv")
    unused = ("lam", "bound", "cv_block", "cv_splits") if is_path else ("lams",)
    given = [options.pop(name, None) for name in unused]
    if any(each not in (None, "auto") for each in given):
        raise click.UsageError("a path takes no --lam, --bound or --cv-*; give one or the other")
    return is_path
