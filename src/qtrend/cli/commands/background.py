"""qtrend background."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options
from qtrend.cli.images import options as image_options

if TYPE_CHECKING:
    from qtrend.cli.images.image import Image


@click.command()
@click.option(
    "--window", required=True, type=float, help="The foot width of the widest spot, in pixels."
)
@click.option("--peaks", type=click.Choice(["up", "down"]), default="up", show_default=True)
@click.option(
    "--offset",
    type=float,
    help="The level of the corrected background.  [default: 0, or white under dark spots]",
)
@click.option("--baseline", type=options.FILE, help="An image of the background itself.")
@image_options.channel_axis
@image_options.plot
@image_options.files
def background(
    file: Path,
    output: Path | None,
    offset: float | None,
    baseline: Path | None,
    channel_axis: list[int] | None,
    plot: Path | None,
    **given: Any,
) -> None:
    """Remove the uneven background from FILE, a PNG, a TIFF, a JPEG or a .npy array.

    Each page and channel is fitted alone. A PNG or TIFF keeps its depth and metadata, so integers
    are clipped to their range. A .npy holds the exact difference.
    """
    from qtrend.cli.images import channels, process
    from qtrend.cli.images.files import open_image

    if not (output or baseline or plot):
        raise click.UsageError("there is nothing to write; give -o OUT, --baseline or --plot")
    first: list[qt.Background] = []

    def job(_part: "Image", y: Any) -> list[Any]:
        result = qt.background(y, channel_axis=-1, **given)
        first[:] = first or [result]
        return [result.corrected + (offset or 0.0), result.baseline]

    with open_image(file) as stored:
        image = channels.work_along(channels.mark_channels(stored, channel_axis))
        if offset is None:
            dtype = image.pages.dtype
            is_unsigned = output and output.suffix.lower() != ".npy" and dtype.kind == "u"
            offset = 256**dtype.itemsize - 1 if is_unsigned and given["peaks"] == "down" else 0
        process.process(image, [output, baseline], job)
    facts = f"window {given['window']:g}", f"peaks {given['peaks']}", f"background at {offset:g}"
    process.summarise(image, *facts)
    if plot:
        process.save_rows(plot, [first[0].plot], 3)
