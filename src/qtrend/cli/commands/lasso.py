"""qtrend lasso."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files


@click.command()
@click.option("--y", required=True, metavar="COLUMN", help="The response: a name or number.")
@click.option(
    "--x",
    multiple=True,
    metavar="COLUMNS",
    help="The predictors, as in a,b or 2..9.  [default: every other column of numbers]",
)
@click.option("--exclude", multiple=True, metavar="COLUMNS", help="Columns that are no predictors.")
@table_options.weights
@options.tau()
@options.lam
@options.bound
@click.option("--intercept/--no-intercept", default=True, help="Fit a constant (the default).")
@click.option(
    "--standardize/--no-standardize",
    default=None,
    help="Price each coefficient by its column's spread.  [default: yes, unless lam is given]",
)
@click.option("--drop-incomplete", is_flag=True, help="Leave out rows with a missing predictor.")
@table_options.table_file("--summary", help="With --lam 0: standard errors and 95% intervals.")
@options.save
@table_options.path
@table_options.table_file("--fitted", help="A table of the input's rows with their fitted values.")
@options.picture("--plot", "A picture of the coefficients, or of their path.")
@options.plot_selection
@table_options.files
def lasso(
    files: "Files",
    fitted: Path | None,
    summary: Path | None,
    save: Path | None,
    plot: Path | None,
    plot_selection: Path | None,
    **options: Any,
) -> None:
    """Fit a sparse linear model of a quantile to a column of FILE (- for standard input).

    The output has a row for each coefficient and a column for each level.
    """
    from qtrend.cli import work
    from qtrend.cli.tables.regression import RegressionTable
    from qtrend.cli.tables.table import Column

    is_path = table_options.wants_path(options)
    if plot_selection and options["lam"] == "auto":
        raise click.UsageError("--lam auto searches no criterion to plot; give --lam bic or cv")
    if summary and (is_path or isinstance(options["lam"], str) or any(options["lam"])):
        raise click.UsageError("--summary needs a fit without a penalty; give --lam 0")
    if save and is_path:
        raise click.UsageError("a path takes no --save; give one lam")
    data = RegressionTable(files, options)
    estimator: Any = qt.lasso_path if is_path else qt.lasso
    result = work.run(lambda: estimator(data.X, data.y, weights=data.weights, **options))
    fits = [fit for each in (result if is_path else [result]) for fit in each.values()]
    named = {data.y_name + report.suffix(f.tau, f.lam if is_path else None): f for f in fits}
    table = work.run(result.summary).reset_index() if summary else None
    data.write(named, options["intercept"], fitted)
    if table is not None:
        columns = [Column(name, cells.to_numpy()) for name, cells in table.items()]
        files.write(summary, columns, data.table)
    if save:
        result.y_name = data.y_name
        result.save(save)

    data.say_what_was_fitted()
    if isinstance(rule := options.get("lam"), str) and options["bound"] is None:
        report.say(f"lam chosen by {rule}")
    if fits[0].standardized:
        report.say("Each coefficient is priced by its column's standard deviation.")
    rows = (report.fit_cells(fit, nonzero=str((fit.coef != 0).sum())) for fit in fits)
    report.say_table(rows, len(fits))
    if plot:
        report.save_picture(plot, result.plot)
    if plot_selection:
        report.save_selections(plot_selection, named)
