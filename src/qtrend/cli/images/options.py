"""The options that the image commands share. Nothing heavy is imported until one runs."""

import functools
from pathlib import Path
from typing import Any

import click

from qtrend.cli import batch, options, parameters
from qtrend.cli.options import Command

channel_axis = click.option(
    "--channel-axis",
    metavar="AXES",
    callback=parameters.axes,
    help="Axes not to smooth along, beside the file's colours; or none.",
)
plot = options.picture("--plot", "A picture of before and after: .png, .svg, .pdf or .jpg.")


def files(command: Command) -> Command:
    """Adds FILE... and -o. The command is run with each source and its output."""

    @functools.wraps(command)
    def run(sources: tuple[Path, ...], output: Path | None, **options: Any) -> None:
        batch.run(lambda source, to, own: command(source, to, **own), sources, output, options)

    help = "A .png, .tif or .npy to write; for many files a folder, such as out/."
    return batch.sources(batch.output(help)(run))
