"""qtrend fit."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters, report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files
    from qtrend.cli.tables.series import Name, SeriesTable


_NEEDS = {
    "fence": "outliers",
    "strictness": "changepoints",
    "forecast": "horizon",
    "horizon": "forecast",
    **dict.fromkeys(("level", "simultaneous"), "interval"),
    **dict.fromkeys(("grid_step", "grid_start", "grid_end", "derivative"), "predict"),
}
_TABLES = "segments", "changepoints", "predict", "forecast"
_ASKED = {*_NEEDS, *_TABLES, "residuals", "outliers", "interval", "save"}
_DRAWN = "interval", "level", "simultaneous", "strictness", "fence", "horizon"


@click.command()
@table_options.series
@options.tau()
@table_options.order(2)
@options.lam
@options.bound
@click.option("--monotone", type=click.Choice(["increasing", "decreasing"]))
@click.option("--curvature", type=click.Choice(["convex", "concave"]))
@click.option(
    "--noncrossing/--no-noncrossing",
    default=True,
    help="Fit the levels jointly (the default), or each alone.",
)
@options.transform
@click.option(
    "--limits",
    metavar="LOW,HIGH",
    callback=options.read_limits,
    help="The range that y can take. Either end may be left out, as in 0,",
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
@table_options.path
@click.option("--residuals", is_flag=True, help="Add y minus each curve.")
@click.option("--interval", is_flag=True, help="Add a confidence interval for each curve.")
@click.option("--level", type=float, help="The interval's confidence.  [default: 0.95]")
@click.option("--simultaneous", is_flag=True, help="Make the interval hold the whole curve.")
@click.option("--outliers", is_flag=True, help="Add a flag for rows far outside the band of --tau.")
@click.option("--fence", type=float, help="How far outside, in widths of the band.")
@table_options.table_file("--segments", help="A table of the polynomial pieces.")
@table_options.table_file("--changepoints", help="A table of where and how the data really change.")
@click.option("--strictness", type=float, help="Above 1 finds fewer change points, below 1 more.")
@table_options.table_file("--predict", help="A table of the curves on an even grid.")
@click.option("--grid-step", metavar="STEP", help="Such as 0.5 or 10min.  [default: 200 points]")
@click.option("--grid-start", metavar="X", help="[default: the least x]")
@click.option("--grid-end", metavar="X", help="[default: the greatest x]")
@click.option("--derivative", type=click.IntRange(0), help="Predict 1, the slope, or a higher one.")
@table_options.table_file("--forecast", help="A table of the quantiles of the next observations.")
@options.horizon
@options.save
@options.plot
@options.plot_selection
@table_options.files
def fit(files: "Files", plot: Path | None, plot_selection: Path | None, **options: Any) -> None:
    """Fit quantile trends to columns of FILE: text, a workbook or Parquet (- for standard input).

    The output is the input's rows with one new column per level, named like price_q0.05.
    """
    from qtrend.cli import work
    from qtrend.cli.tables.fit_columns import added_columns, given
    from qtrend.cli.tables.series import SeriesTable

    asked = {key: value for key in _ASKED if (value := options.pop(key)) is not None}
    asked = {key: value for key, value in asked.items() if value is not False}
    is_path = table_options.wants_path(options)
    _check(asked, options["tau"], is_path, plot)
    lengths = [options.get("cv_block"), *map(asked.get, ("grid_step", "horizon"))]
    series = SeriesTable(files, options, lengths)
    if is_path:
        _fit_path(series, options)
        return

    series.plan_columns([report.suffix(tau) for tau in options["tau"]])
    extracts = None
    if not asked.keys().isdisjoint(_TABLES):  # Only these need pandas, which is slow to import.
        from qtrend.cli.tables.extracts import Extracts

        extracts = Extracts(series, asked)
    results = series.fit(qt.trend_filter_many, **options)
    added = work.run(lambda: added_columns(results, asked))
    tables = work.run(lambda: extracts.tables(results)) if extracts else {}
    series.write(added)
    for path, columns in tables.items():
        files.write(path, columns, series.table)
    changes = "changepoints" in asked or None
    series.plot(plot, results, changes=changes, **given(asked, *_DRAWN))
    if "save" in asked:
        _save(asked["save"], series)
    _summarise(series, list(results.items()))
    if "outliers" in asked:
        report.say(report.count(sum(each.sum() for each in added["_outlier"].values()), "outlier"))
    if plot_selection:
        report.save_selections(plot_selection, {series.title(n): r for n, r in results.items()})
    series.finish()


def _check(asked: dict[str, Any], taus: list[float], is_path: bool, plot: Path | None) -> None:
    for key, needed in _NEEDS.items():
        if key in asked and needed not in asked:
            raise click.UsageError(f"--{key.replace('_', '-')} needs --{needed}; give both")
    if is_path and (asked or plot):
        raise click.UsageError(f"a path takes no --{min(asked, default='plot')}; give one lam")
    if "outliers" in asked and len(taus) < 2:
        raise click.UsageError("--outliers needs a band; give two levels, as in --tau 0.25,0.75")


def _save(path: Path, series: "SeriesTable") -> None:
    """With the names by which `qtrend predict` finds the columns."""
    many = series.many
    for name, fits in many.items():
        fits.x_name, fits.y_name = series.saved_x_name, name.y
    many.by_name = series.by and series.table.title(series.by)
    (many if series.by or len(series.y) > 1 else many[series.names[0]]).save(path)


def _fit_path(series: "SeriesTable", options: dict[str, Any]) -> None:
    from qtrend.cli import work

    name, *others = series.names
    if others:
        raise click.UsageError("a path is of one series; give one --y and no --by")
    series.plan_columns([])
    y, x, weights = map(series.in_use, (series.y[name.y], series.x, series.weights))
    path: Any = work.run(lambda: qt.trend_path(y, x=x, weights=weights, **options))
    fits = [each for result in path for each in result.values()]
    series.write({report.suffix(f.tau, f.lam): {name: f.fitted} for f in fits})
    _summarise(series, [(name, result) for result in path])


def _summarise(series: "SeriesTable", results: "list[tuple[Name, qt.QuantileFits]]") -> None:
    first = results[0][1]
    facts = [first.description]
    if first.x_unit is not None and all(fits.x_unit == first.x_unit for _, fits in results):
        facts.append(f"x in steps of {first.x_unit}")
    if first.selection is not None:
        facts.append(f"lam chosen by {first.selection.rule}")
    series.say_what_was_fitted(*facts)

    def rows() -> Iterator[dict[str, str]]:
        for name, fits in results:
            for each in fits.values():
                residuals = each.residuals[series.used(name)]
                yield series.identity(name) | report.fit_cells(
                    each,
                    knots=str(len(each.knots)),
                    below=f"{(residuals < 0).mean():.1%}",
                    on=f"{(residuals == 0).mean():.1%}",
                )

    report.say_table(rows(), len(results) * len(first))
