"""qtrend baseline."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files

_PARTS = ("baseline", "corrected")


@click.command()
@table_options.series
@click.option(
    "--window",
    required=True,
    metavar="WIDTH",
    callback=parameters.number_or_text,
    help="The foot width of the widest peak, in units of x or as a duration such as 10min.",
)
@click.option("--peaks", type=click.Choice(["up", "down"]), default="up", show_default=True)
@click.option(
    "--tau", default=0.05, show_default=True, help="The share of points beyond the fitted curve."
)
@table_options.order(3)
@click.option(
    "--centre/--no-centre",
    default=True,
    help="Centre flat regions on zero (the default), or keep the quantile curve.",
)
@options.plot
@table_options.files
def baseline(files: "Files", plot: Path | None, **options: Any) -> None:
    """Remove the baseline under the peaks in columns of FILE (- for standard input).

    The output is the input's rows with two new columns for each y, named like count_baseline and
    count_corrected.
    """
    from qtrend.cli.tables.series import SeriesTable

    series = SeriesTable(files, options, [options["window"]])
    series.plan_columns([f"_{part}" for part in _PARTS])
    results = series.fit(qt.baseline, **options)
    series.write({f"_{p}": {name: getattr(r, p) for name, r in results.items()} for p in _PARTS})
    description = next(iter(results.values())).fit.description
    series.say_what_was_fitted(description, f"peaks {options['peaks']}")
    series.plot(plot, results)
    series.finish()
