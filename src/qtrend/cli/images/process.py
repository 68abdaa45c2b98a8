"""A command's job on an image: part by part into its outputs, and then a summary."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qtrend._core.arrays import Floats
from qtrend.cli import parameters, report, work
from qtrend.cli.images import channels
from qtrend.cli.images.files import open_output
from qtrend.cli.images.image import Image, Pixels

Job = Callable[[Image, Pixels], Sequence[Floats]]
"""From a part and its values, with all channels on a last axis, to those of each output.

NaN leaves a pixel as it is.
"""


def process(
    image: Image,
    outputs: Sequence[Path | None],
    job: Job,
    *,
    is_whole: bool = False,
    keeps_type: bool = False,
    fills: bool = False,
) -> None:
    """Memory holds one part at a time, unless the job needs the image whole."""
    counts: Counter[str] = Counter()
    for path in filter(None, outputs):
        if parameters.is_image(path) and path.suffix.lower() not in parameters.WRITTEN_IMAGES:
            raise ValueError(f"{path.name} would lose detail; write a .png, .tif or .npy")
    with ExitStack() as stack:
        writers = {
            k: stack.enter_context(open_output(path, image, keeps_type))
            for k, path in enumerate(outputs)
            if path is not None
        }
        for part in [image] if is_whole else image.parts():
            y, hidden = channels.gather_values(part), int(part.hidden().sum())
            counts["transparent or no-data values are left as they are"] += hidden
            missing = int(np.isnan(y).sum())
            counts[f"missing values are {'filled in' if fills else 'left out'}"] += missing - hidden
            is_blank = missing == y.size and part is not image
            results = [y] * len(outputs) if is_blank else work.run(partial(job, part, y))
            for k, write in writers.items():
                clipped = write(part, channels.scatter(part, results[k]))
                counts[f"values are clipped to the range of {image.pages.dtype.name}"] += clipped
    image.notes.extend(f"{count:,} {what}" for what, count in counts.items() if count)


def summarise(image: Image, *facts: str) -> None:
    if image.notes:
        report.say(f"Of this file: {'; '.join(dict.fromkeys(image.notes))}.")
    shape, lead = image.pages.shape, image.pages.lead
    size = " × ".join(str(shape[k]) for k in image.smoothed_axes)
    layers = np.prod([shape[k] for k in image.channel_axes if k >= lead], dtype=int)
    pages = np.prod([shape[k] for k in image.channel_axes if k < lead], dtype=int)
    if image.alpha:
        samples = shape[image.axes.index("S")]
        layers = layers // samples * (samples - len(image.alpha))
    apart = [f"{pages:,} pages apart"] * int(pages > 1) + [report.count(int(layers), "channel")]
    report.say(", ".join([size, *apart, image.pages.dtype.name, *facts]))


def save_rows(path: Path, draws: Sequence[Callable[[Any], Any]], columns: int) -> None:
    """A row of panels for each of `draws`."""

    def draw(ax: Any) -> Any:
        figure, rows = ax.figure, len(draws)
        ax.remove()
        figure.set_size_inches(min(5.0 * columns, 20.0), min(4.5 * rows, 13.0))
        grid = figure.subplots(rows, columns, squeeze=False)
        for each, panels in zip(draws, grid, strict=True):
            each(panels)
        return grid[0, 0]

    report.save_picture(path, draw)
