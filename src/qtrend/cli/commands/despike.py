"""qtrend despike."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters, report
from qtrend.cli.tables import options as table_options

if TYPE_CHECKING:
    from qtrend.cli.images.image import Image
    from qtrend.cli.tables.files import Files


@click.command()
@click.option("--y", multiple=True, metavar="COLUMNS", help="Of a table: the values, as for fit.")
@click.option("--x", multiple=True, metavar="COLUMN", help="Of a table: what orders the rows.")
@click.option("--by", metavar="COLUMN", help="Of a table: treat the rows of each label separately.")
@click.option(
    "--axis",
    metavar="AXES",
    callback=parameters.axes,
    help="Of an array: the axis of each spectrum, or the two of each image.  [default: each page]",
)
@click.option("--width", default=2, show_default=True, help="The most cells across a spike.")
@click.option("--strictness", default=1.0, help="Above 1 flags fewer cells, below 1 more.")
@options.picture("--plot", "A picture of what was filled in: .png, .svg, .pdf or .jpg.")
@table_options.files
def despike(files: "Files", axis: list[int] | None, plot: Path | None, **given: Any) -> None:
    """Fill in the spikes and hot pixels of FILE, a table or an image, and change nothing else.

    A table gains two columns for each y, named like count_cleaned and count_spike. An image (PNG,
    TIFF, JPEG or .npy) is written to a .png, .tif or .npy, in its own type.
    """
    columns = {name: given.pop(name) for name in ("y", "x", "by")}
    if parameters.is_image(files.source):
        if any(columns.values()):
            raise ValueError(f"{files.source.name} is an image; leave out --y, --x and --by")
        output = None if files.output == Path("-") else files.output
        _despike_image(files.source, output, axis, plot, given)
    elif axis or not columns["y"]:
        raise ValueError(f"{files.source.name} is read as a table; give --y, and no --axis")
    else:
        _despike_table(files, columns, plot, given)


def _despike_table(
    files: "Files", columns: dict[str, Any], plot: Path | None, given: dict[str, Any]
) -> None:
    import numpy as np

    from qtrend.cli import work
    from qtrend.cli.tables.files import say_how_read
    from qtrend.cli.tables.series import SeriesTable

    series = SeriesTable(files, columns | {"weights": None})
    series.plan_columns(["_cleaned", "_spike"])
    results, cleaned, masks = {}, {}, {}

    def repair() -> None:
        for name in series.names:
            rows = series.groups[name.label]
            y = series.y[name.y][rows]
            x = np.arange(len(y)) if series.x is None else series.x[rows]
            order = x.argsort(kind="stable")
            cleaned[name], masks[name] = y.copy(), np.zeros(len(y), bool)
            if not np.isnan(y).all():
                results[name] = result = qt.despike(_along(x[order], y[order], plot), **given)
                cleaned[name][order], masks[name][order] = result.cleaned, result.mask

    work.run(repair)
    if not results:
        raise ValueError("--y holds no values; give a column of numbers")
    series.write({"_cleaned": cleaned, "_spike": masks})
    say_how_read(series.table)
    filled = report.count(sum(mask.sum() for mask in masks.values()), "value")
    report.say(f"{report.count(len(series.table), 'row')}, {filled} filled in")
    series.plot(plot, results)


def _along(x: Any, y: Any, plot: Path | None) -> Any:
    """Only a picture needs x, and so pandas, which takes longer to import than the job to run."""
    if plot is None:
        return y
    import pandas as pd

    return pd.Series(y, x)


def _despike_image(
    source: Path,
    output: Path | None,
    axis: list[int] | None,
    plot: Path | None,
    given: dict[str, Any],
) -> None:
    import numpy as np

    from qtrend.cli.images import channels, process
    from qtrend.cli.images.files import open_image

    if not (output or plot):
        raise click.UsageError("there is nothing to write; give -o OUT, --plot PICTURE or both")
    first: list[qt.Despiked] = []
    counts = []

    def job(_part: "Image", y: Any) -> list[Any]:
        result = qt.despike(y, axis=tuple(range(y.ndim - 1)), **given)
        first[:] = first or [result]
        counts.append(int(result.mask.sum()))
        return [np.where(result.mask, result.cleaned, np.nan)]

    with open_image(source) as stored:
        # An array's last axis of 3 or 4 is colour, unless it is asked for.
        is_last = not {-1, len(stored.axes) - 1}.isdisjoint(axis or ())
        image = channels.work_along(channels.mark_channels(stored, [] if is_last else None), axis)
        process.process(image, [output], job, keeps_type=True)
    across = ["across pages"] * (image.smoothed_axes[0] < image.pages.lead)
    process.summarise(image, *across, f"{report.count(sum(counts), 'value')} filled in")
    if plot:
        report.save_picture(plot, first[0].plot)
