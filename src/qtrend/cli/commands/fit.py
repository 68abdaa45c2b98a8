"""qtrend fit."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters

if TYPE_CHECKING:
    from qtrend.cli.table import Column

_CHOOSING = ("lam", "bound", "cv_block", "cv_splits")


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--y", required=True, metavar="COLUMN", help="The values to fit.")
@click.option("--x", metavar="COLUMN", help="Positions or dates.  [default: the row number]")
@click.option("--weights", metavar="COLUMN", help="A weight of 2 counts a row twice.")
@options.tau()
@click.option(
    "--order", default=2, show_default=True, help="1 is piecewise constant, 2 linear, 3 quadratic."
)
@options.lam
@options.bound
@click.option("--monotone", type=click.Choice(["increasing", "decreasing"]))
@click.option("--curvature", type=click.Choice(["convex", "concave"]))
@click.option(
    "--noncrossing/--no-noncrossing",
    default=True,
    help="Fit the levels jointly (the default), or each alone.",
)
@click.option(
    "--cv-block",
    metavar="LENGTH",
    callback=parameters.number_or_text,
    help="With --lam cv: the held-out length in x, such as 50 or 10min.",
)
@click.option(
    "--cv-splits", metavar="COLUMN", help="With --lam cv: fold labels, each held out in turn."
)
@click.option(
    "--path", is_flag=True, help="Fit 30 lams, from one polynomial to near interpolation."
)
@click.option(
    "--lams", metavar="L,L,...", callback=parameters.numbers, help="Fit a path of these lams."
)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    callback=parameters.table_path,
    help="A .csv or .csv.gz to write.  [default: standard output]",
)
@options.plot
@options.plot_selection
@click.option(
    "--missing",
    multiple=True,
    metavar="TEXT",
    help="A cell that marks a missing value, such as -200.",
)
@click.option(
    "--decimal",
    type=click.Choice([".", ","]),
    help="The decimal mark, where the file leaves it open.",
)
@click.option("--date-format", metavar="FORMAT", help="The layout of x, such as '%d/%m/%Y %H:%M'.")
@click.option("--encoding", default="utf-8", show_default=True, callback=parameters.encoding)
def fit(
    file: Path,
    output: Path | None,
    plot: Path | None,
    plot_selection: Path | None,
    path: bool,
    lams: list[float] | None,
    **options: Any,
) -> None:
    """Fit quantile trends to a column of FILE, a CSV or CSV.gz (- for standard input).

    The output is the input's rows with one new column per level, named like price_q0.05.
    """
    from qtrend.cli import report, work
    from qtrend.cli.cells import Reading
    from qtrend.cli.table import read_table, write_table

    parameters.require_distinct(file, output, plot, plot_selection)
    path = path or lams is not None
    choosing = [options.pop(name) for name in _CHOOSING] if path else []
    if path and (plot or any(given not in (None, "auto") for given in choosing)):
        raise click.UsageError(
            "a path takes no --lam, --bound, --cv-* or --plot; give one or the other"
        )
    if plot_selection and (path or options["bound"] or not isinstance(options["lam"], str)):
        raise click.UsageError("--plot-selection needs a rule; give --lam auto, bic or cv")

    names = {key: options[key] for key in ("y", "x", "weights", "cv_splits") if options.get(key)}
    table = read_table(file, list(names.values()), options.pop("encoding"))
    columns = {key: table.column(name) for key, name in names.items()}
    reading = Reading(table.separator, *map(options.pop, ("decimal", "date_format", "missing")))
    readers = {
        "y": reading.numbers,
        "x": reading.positions,
        "weights": reading.complete_numbers,
        "cv_splits": _splits,
    }
    options |= {key: readers[key](column) for key, column in columns.items()}

    results: list[Any] = work.run(
        lambda: list(qt.trend_path(lams=lams, **options)) if path else [qt.trend_filter(**options)]
    )
    fits = [each for result in results for each in result.values()]
    y_name = columns["y"].name
    added = {
        f"{y_name}_q{each.tau:.12g}" + f"_lam{each.lam:.12g}" * path: each.fitted.tolist()
        for each in fits
    }
    if taken := added.keys() & set(table.header):
        raise ValueError(f"the file already has a column {min(taken)!r}; rename or delete it")
    write_table(output, table, added)
    report.summarise(fits, options["weights"], table.notes + reading.notes)
    if plot:
        x_name = columns["x"].name if "x" in columns else "row"
        report.save_picture(plot, results[0].plot, xlabel=x_name, ylabel=y_name)
    if plot_selection:
        report.save_picture(plot_selection, results[0].selection.plot)


def _splits(column: "Column") -> list[tuple[Any, Any]]:
    """Rows without a label are always trained on."""
    import numpy as np

    labels = np.array([cell.strip() for cell in column.cells])
    folds = np.unique(labels[labels != ""])
    if len(folds) > 100:
        raise ValueError(f"column {column.name!r} has {len(folds)} fold labels; use at most 100")
    return [(labels != label, labels == label) for label in folds]
