"""qtrend baseline."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters, report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files


def _stretches(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    pairs = [each.split("..") for text in texts for each in text.split(",")]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise click.BadParameter(
            f"{','.join(texts)!r}; give stretches of x, as in 200..250,900..950"
        )
    return [[parameters.number_or_text(context, parameter, end) for end in pair] for pair in pairs]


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
    "--tau",
    default=0.05,
    show_default=True,
    help="With --no-centre, the share of points beyond the curve.",
)
@table_options.order(3)
@click.option(
    "--centre/--no-centre",
    default=True,
    help="Centre flat regions on zero (the default), or fit the quantile curve at --tau.",
)
@click.option(
    "--anchors",
    multiple=True,
    metavar="START..END",
    callback=_stretches,
    help="Stretches of x that are known to be background, such as 200..250,900..950.",
)
@click.option("--ratio", is_flag=True, help="Add corrected over baseline, which is dF/F.")
@table_options.table_file("--peak-table", help="A table of each peak's extent, height and area.")
@options.plot
@table_options.files
def baseline(
    files: "Files", ratio: bool, peak_table: Path | None, plot: Path | None, **options: Any
) -> None:
    """Remove the baseline under the peaks in columns of FILE (- for standard input).

    The output is the input's rows with two new columns for each y, named like count_baseline and
    count_corrected.
    """
    from qtrend.cli.tables.extracts import stacked
    from qtrend.cli.tables.series import SeriesTable

    parts = ["baseline", "corrected"] + ["ratio"] * ratio
    series = SeriesTable(files, options, [options["window"]])
    series.plan_columns([f"_{part}" for part in parts])
    results = series.fit(qt.baseline, **options)
    series.write({f"_{p}": {name: getattr(r, p) for name, r in results.items()} for p in parts})
    if peak_table:
        keys, tables = list(map(series.identity, results)), [r.peaks() for r in results.values()]
        files.write(peak_table, stacked(keys, tables), series.table)
    description = next(iter(results.values())).fit.description
    facts = [description, f"peaks {options['peaks']}"]
    if len(results) == 1:
        facts.append(f"noise {next(iter(results.values())).noise:.3g}")
    if jumps := sum(len(each.jumps) for each in results.values()):
        facts.append(report.count(jumps, "jump"))
    series.say_what_was_fitted(*facts)
    series.plot(plot, results)
    series.finish()
