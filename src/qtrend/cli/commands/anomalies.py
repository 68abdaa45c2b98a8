"""qtrend anomalies."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, report
from qtrend.cli.commands import decompose
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files

_PARTS = {"_expected": "expected", "_score": "scores", "_anomaly": "flags"}


@click.command()
@table_options.series
@decompose.period
@click.option("--strictness", default=1.0, show_default=True, help="Above 1 flags fewer rows.")
@table_options.table_file("--events", help="A table of the events: start, end, size and score.")
@options.plot
@table_options.files
def anomalies(files: "Files", events: Path | None, plot: Path | None, **options: Any) -> None:
    """Flag the unusual rows and events in columns of FILE (- for standard input).

    The output is the input's rows with three new columns for each y, named like load_expected,
    load_score and load_anomaly.
    """
    from qtrend.cli.tables.extracts import stacked
    from qtrend.cli.tables.series import SeriesTable

    series = SeriesTable(files, options, decompose.lengths(options["period"]))
    series.plan_columns(list(_PARTS))
    results = series.fit(qt.anomalies, **options)
    series.write(
        {end: {n: getattr(r, part) for n, r in results.items()} for end, part in _PARTS.items()}
    )
    tables = {name: result.events() for name, result in results.items()}
    if events is not None:
        keys = list(map(series.identity, tables))
        files.write(events, stacked(keys, list(tables.values())), series.table)

    total = sum(map(len, tables.values()))
    periods = {result.fit.description for result in results.values()}
    found = periods.pop() if len(periods) == 1 else "periods that differ"
    series.say_what_was_fitted(found, report.count(total, "event"))
    if total:
        rows = (
            series.identity(name) | {key: _cell(key, value) for key, value in event.items()}
            for name, table in tables.items()
            for event in table.drop(columns="peak").to_dict("records")
        )
        report.say_table(rows, total)
    series.plot(plot, results)
    series.finish()


def _cell(key: str, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.12g}" if key in ("start", "end") else f"{value:.4g}"
