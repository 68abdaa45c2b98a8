"""qtrend predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.tables.files import Files


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--x",
    multiple=True,
    metavar="COLUMNS",
    help="The model's x or predictors, in its order.  [default: by their saved names]",
)
@click.option("--y", metavar="COLUMN", help="The values to judge.  [default: by the saved name]")
@click.option("--by", metavar="COLUMN", help="The labels that choose among a model's series.")
@click.option("--fence", type=float, help="How far outside the band an outlier is, in its widths.")
@table_options.files
def predict(files: "Files", model: Path, fence: float | None, **columns: Any) -> None:
    """Apply MODEL, written by --save, to the rows of FILE (- for standard input).

    The output is the input's rows with a new column for each level, named like bmi_q0.05. If the
    file has y and the model has several levels, bmi_level is the level at which each row lies (its
    centile, divided by 100), and bmi_outlier flags those far outside the band.
    """
    from qtrend.cli.tables.new_rows import NewRows

    loaded = qt.load(model)
    rows = NewRows(files, loaded, **columns)
    if fence is not None and not any(part.is_judged for part in rows.parts):
        raise ValueError("--fence needs a model of several levels, and a file with its y")
    outliers = 0
    for part in rows.parts:
        fit, curves = part.fit, part.fit.predict(part.x, **part.covariates)
        levels = list(fit) if isinstance(fit, qt.Fits) else [fit.tau]
        rows.add(part, list(map(report.suffix, levels)), curves)
        if part.is_judged:
            flags = fit.outliers(y=part.y, x=part.x, fence=fence, **part.covariates)
            rows.add(part, ["_level"], fit.cdf(part.y, part.x, **part.covariates))
            rows.add(part, ["_outlier"], flags)
            outliers += int(flags.sum())
    rows.write()
    if any(part.is_judged for part in rows.parts):
        report.say(report.count(outliers, "outlier"))
    rows.finish()
