"""qtrend additive."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qtrend.cli.tables.files import Files
    from qtrend.cli.tables.table import Column

_GRID = 101


def _number_or_text(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _by_column(flag: str, metavar: str, read: Callable[[str], Any], help: str) -> options.Decorator:
    """Gives pairs of columns and a value. A value for all has no columns."""

    def callback(_context: click.Context, _parameter: click.Parameter, texts: Any) -> Any:
        try:
            return [(text.rpartition("=")[0], read(text.rpartition("=")[2])) for text in texts]
        except ValueError:
            raise click.BadParameter(f"{' '.join(texts)!r}; give {metavar}") from None

    return click.option(flag, multiple=True, metavar=metavar, callback=callback, help=help)


def _columns(flag: str, help: str) -> options.Decorator:
    return click.option(flag, multiple=True, metavar="COLUMNS", help=help)


@click.command()
@click.option("--y", required=True, metavar="COLUMN", help="The response: a name or number.")
@_columns("--x", "The covariates, as in a,b or 2..9.  [default: every other column]")
@_columns("--exclude", "Columns that are no covariates.")
@_columns("--linear", "Columns whose terms are straight lines.")
@_columns("--categorical", "Columns of numbers that are labels.")
@_by_column("--periodic", "COLUMNS=PERIOD", _number_or_text, "As in hour=24 or time=1D.")
@_by_column("--monotone", "[COLUMNS=]WAY", str, "increasing or decreasing.")
@_by_column(
    "--order", "[COLUMNS=]1|2|3", int, "Constant, linear or quadratic pieces.  [default: 2]"
)
@_by_column(
    "--lam",
    "[COLUMNS=]L",
    lambda text: text if text == "auto" else [float(each) for each in text.split(",")],
    "The price of roughness, or one per level.  [default: auto]",
)
@options.tau()
@options.transform
@table_options.weights
@click.option("--drop-incomplete", is_flag=True, help="Leave out rows with a missing covariate.")
@table_options.table_file("--terms", help="A table of each term's curve.")
@click.option("--interval", is_flag=True, help="Add 95% limits to --terms and --plot.")
@table_options.table_file("--summary", help="A table of coefficients and their standard errors.")
@options.picture("--plot", "A picture with a panel for each term.")
@options.save
@table_options.files
def additive(
    files: "Files",
    terms: Path | None,
    interval: bool,
    summary: Path | None,
    plot: Path | None,
    save: Path | None,
    **options: Any,
) -> None:
    """Fit a quantile of a column of FILE (- for standard input) as a sum of curves in the others.

    The output is the input's rows with a new column for each level, named like ozone_q0.5. Options
    that take COLUMNS= can be repeated.
    """
    from qtrend.cli import work
    from qtrend.cli.tables.covariates import CovariateTable
    from qtrend.cli.tables.table import Column

    if interval and not (terms or plot):
        raise click.UsageError("--interval adds limits to --terms or --plot; give one of them")
    if not all(columns for columns, _ in options["periodic"]):
        raise click.UsageError("--periodic needs a column, as in --periodic hour=24")
    data = CovariateTable(files, options)
    table, names = data.table, [data.y_name + report.suffix(tau) for tau in options["tau"]]
    files.check(files.output, table, names)
    options["linear"] = data.names(options["linear"])
    for key in "periodic", "monotone", "order", "lam":
        pairs = options.pop(key)
        shared = [value for columns, value in pairs if not columns]
        own = {name: value for columns, value in pairs if columns for name in data.names([columns])}
        if own:
            can = data.X.select_dtypes(exclude="category").columns.difference(
                list(options.get("periodic", ())) if key == "monotone" else []
            )
            options[key] = {name: value for value in shared for name in can} | own
        elif shared:
            options[key] = shared[-1]
    fits = work.run(lambda: qt.additive(data.X, data.y, weights=data.weights, **options))
    fits.y_name = data.y_name

    added = [Column(name, values) for name, values in zip(names, fits.fitted.T, strict=True)]
    files.write(files.output, [*table.columns, *added], table)
    if terms:
        files.write(terms, work.run(lambda: _curves(fits, data.X, interval)), table)
    if summary:
        frame = work.run(fits.summary).reset_index()
        files.write(
            summary, [Column(name, cells.to_numpy()) for name, cells in frame.items()], table
        )
    if save:
        fits.save(save)
    data.say_what_was_fitted()
    rows = [_describe(fit, term) for fit in fits.values() for term in fit.terms.values()]
    report.say_table(rows, len(rows))
    if plot:
        panels = [(partial(_draw, fits, name, interval), dict[str, str]()) for name in data.X]
        report.save_panels(plot, panels)


def _curves(fits: "qt.AdditiveFits", X: Any, interval: bool) -> "list[Column]":
    """Each term at its categories, or at evenly spaced quantiles of its column."""
    import numpy as np

    from qtrend.cli.tables.table import Column

    cells: dict[str, list[Any]] = {"term": [], "x": []}
    for name, term in fits[fits.tau[0]].terms.items():
        column = X[name].dropna()
        x = term.levels or column.quantile(np.linspace(0, 1, _GRID), "nearest").unique()
        cells["term"] += [name] * len(x)
        cells["x"] += list(map(str, x))
        for tau, fit in fits.items():
            values = {"": fit.terms[name].predict(x)}
            if interval:
                values["_lower"], values["_upper"] = fit.terms[name].interval(x)
            for suffix, each in values.items():
                cells.setdefault(f"effect{report.suffix(tau)}{suffix}", []).extend(each.tolist())
    return [Column(name, values) for name, values in cells.items()]


def _describe(fit: "qt.AdditiveFit", term: "qt.Term") -> dict[str, str]:
    is_priced = term.name in fit.lam
    return {
        "tau": f"{fit.tau:.6g}",
        "term": str(term.name),
        "kind": term.kind,
        "lam": f"{term.lam:.5g}" if is_priced else "",
        "knots": str(len(term.knots)) if is_priced else "",
        "coef": f"{fit.coef[term.name]:.5g}" if term.kind == "linear" else "",
        "gap": f"{fit.duality_gap:.1e}",
    }


def _draw(fits: "qt.AdditiveFits", name: Any, interval: bool, ax: "Axes") -> "Axes":
    return fits.plot(ax, terms=[name], interval=interval)[0]
