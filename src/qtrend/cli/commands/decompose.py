"""qtrend decompose."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files
    from qtrend.cli.tables.series import Name, SeriesTable

    Results = dict[Name, qt.Decompositions]

_PARTS = {"": "fitted", "_trend": "trend", "_seasonal": "seasonal", "_residual": "residuals"}
_NEEDS = {
    "forecast": "horizon",
    "horizon": "forecast",
    "level": "interval",
    "simultaneous": "interval",
}


def _period(text: str) -> Any:
    try:
        number = float(text)
    except ValueError:
        return text.strip()
    return int(number) if number.is_integer() else number


def _periods(_context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    parts = [_period(part) for text in texts for part in text.split(",")]
    return "auto" if parts in ([], ["auto"]) else [] if parts == ["none"] else parts


def _lams(_context: click.Context, _parameter: click.Parameter, text: str) -> Any:
    try:
        if "=" not in text:
            return text if text == "auto" else float(text)
        pairs = (part.rsplit("=", 1) for part in text.split(","))
        return {_period(name): float(value) for name, value in pairs}
    except ValueError:
        raise click.BadParameter(
            f"{text!r}; give auto, a number, or as in trend=500,1D=2"
        ) from None


def lengths(periods: Any) -> list[Any]:
    """Those of --period, which ask for times if any is a duration."""
    return [] if periods == "auto" else periods


period = click.option(
    "--period",
    multiple=True,
    metavar="PERIODS",
    callback=_periods,
    help="Such as 12, year or 1D,7D; or none.  [default: auto, which looks for them]",
)


@click.command()
@table_options.series
@period
@click.option("--covariates", multiple=True, metavar="COLUMNS", help="Each adds a term of its own.")
@options.tau()
@table_options.order(2)
@click.option(
    "--lam",
    default="auto",
    show_default=True,
    metavar="L",
    callback=_lams,
    help="The price of roughness: for every term, or for some, as in trend=500,1D=2.",
)
@options.transform
@click.option("--interval", is_flag=True, help="Add a confidence interval for the trend.")
@click.option("--level", type=float, help="The interval's confidence.  [default: 0.95]")
@click.option("--simultaneous", is_flag=True, help="Make the interval hold the whole trend.")
@table_options.table_file("--forecast", help="A table of the quantiles of the next observations.")
@options.horizon
@options.save
@options.plot
@table_options.files
def decompose(files: "Files", plot: Path | None, save: Path | None, **options: Any) -> None:
    """Split columns of FILE (- for standard input) into a trend, seasons and the rest.

    The output is the input's rows with four new columns for each y and level, named like co2_q0.5
    (the fit), co2_q0.5_trend, co2_q0.5_seasonal and co2_q0.5_residual.
    """
    from qtrend.cli import work
    from qtrend.cli.tables import extracts
    from qtrend.cli.tables.fit_columns import by_level, given
    from qtrend.cli.tables.seasons import SeasonTable

    asked = {key: options.pop(key) for key in (*_NEEDS, "interval")}
    asked = {key: value for key, value in asked.items() if value is not None and value is not False}
    for key, needed in _NEEDS.items():
        if key in asked and needed not in asked:
            raise click.UsageError(f"--{key} needs --{needed}; give both")
    if "forecast" in asked and options["covariates"]:
        raise click.UsageError("--forecast knows no future covariates; --save, then qtrend predict")
    series = SeasonTable(files, options, [*lengths(options["period"]), asked.get("horizon")])
    if save is not None and len(series.names) > 1:
        raise click.UsageError("--save is for one series; give one --y and no --by")
    series.plan_columns([report.suffix(tau) + end for tau in options["tau"] for end in _PARTS])
    results: Results = series.fit(series.decompose, **options)

    def parts(fits: qt.Decompositions) -> dict[str, Any]:
        blocks = {end: getattr(fits, part) for end, part in _PARTS.items()}
        if "interval" in asked:
            limits = fits.trend_interval(**given(asked, "level", "simultaneous"))
            blocks |= dict(zip(("_trend_lower", "_trend_upper"), limits, strict=True))
        return by_level(fits, {end: each.to_numpy() for end, each in blocks.items()})

    added = work.run(lambda: {name: parts(fits) for name, fits in results.items()})
    tables = work.run(lambda: extracts.Extracts(series, asked).tables(results))
    series.write(
        {end: {n: own[end] for n, own in added.items()} for end in next(iter(added.values()))}
    )
    for path, columns in tables.items():
        files.write(path, columns, series.table)
    _summarise(series, results)
    if plot is not None:
        _plot(plot, series, results, "interval" in asked)
    if save is not None:
        ((name, fits),) = results.items()
        fits.x_name, fits.y_name = series.saved_x_name, name.y
        fits.save(save)
    series.finish()


def _summarise(series: "SeriesTable", results: "Results") -> None:
    periods = {fits.description for fits in results.values()}
    series.say_what_was_fitted(periods.pop() if len(periods) == 1 else "periods that differ")

    def rows() -> Iterator[dict[str, str]]:
        for name, fits in results.items():
            for fit in fits.values():
                for term in fit.terms.values():
                    yield series.identity(name) | {
                        "tau": f"{fit.tau:.6g}",
                        "term": str(term.name),
                        "lam": f"{term.lam:.5g}",
                        "knots": str(len(term.knots)),
                        "range": f"{term.fitted.max() - term.fitted.min():.4g}",
                        "gap": f"{fit.duality_gap:.1e}",
                    }

    report.say_table(rows(), sum(len(f.terms) for fits in results.values() for f in fits.values()))


def _plot(path: Path, series: "SeriesTable", results: "Results", interval: bool) -> None:
    def draw(fits: qt.Decompositions, term: Any, ax: Any) -> Any:
        return fits.plot(ax, terms=[term], interval=interval)[0]

    panels = [
        (
            partial(draw, fits, term),
            {"ylabel": series.title(name)} | ({"xlabel": series.x_name} if term == "trend" else {}),
        )
        for name, fits in results.items()
        for term in next(iter(fits.values())).terms
    ]
    report.save_panels(path, panels)
