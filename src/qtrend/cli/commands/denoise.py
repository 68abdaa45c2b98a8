"""qtrend denoise."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters, report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from qtrend.cli.images.image import Image

_MOST_DRAWN = 4


def _axes(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Any:
    if text is None or text.lower() == "none":
        return None if text is None else []
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r}; give axis numbers, such as 0 or -1, or none") from None


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    callback=lambda _context, _parameter, path: parameters.in_a_folder(path),
    help="A .png, .tif or .npy to write. Several levels give names like out_q0.05.png.",
)
@options.tau()
@options.lam
@options.bound
@click.option("--weights", type=options.FILE, help="An image of weights; 0 marks a missing pixel.")
@click.option(
    "--spacing",
    metavar="SIDES",
    callback=parameters.numbers,
    help="A cell's side along each smoothed axis, such as 3,1,1.  [default: 1]",
)
@click.option(
    "--channel-axis",
    metavar="AXES",
    callback=_axes,
    help="Axes not to smooth along, beside the file's colours: 0 fits a stack page by page.",
)
@click.option("--cart", is_flag=True, help="Fit boxes by dyadic CART, each channel alone.")
@options.picture("--plot", "A picture of before and after: .png, .svg, .pdf or .jpg.")
@options.plot_selection
def denoise(
    file: Path,
    output: Path | None,
    weights: Path | None,
    channel_axis: list[int] | None,
    cart: bool,
    plot: Path | None,
    plot_selection: Path | None,
    **given: Any,
) -> None:
    """Remove noise and specks from FILE, a PNG, a TIFF or a .npy array.

    A PNG or TIFF keeps its depth, colours, pages and metadata. A .npy holds the fit unrounded.
    """
    import numpy as np

    from qtrend.cli import images, work
    from qtrend.cli.images import channels

    given = {name: value for name, value in given.items() if value is not None}
    if not (output or plot):
        raise click.UsageError("there is nothing to write; give -o OUT, --plot PICTURE or both")
    if cart and given.keys() & {"bound", "spacing"}:
        raise click.UsageError("dyadic CART has no --bound or --spacing; leave them or --cart out")
    if plot_selection and ("bound" in given or not isinstance(given["lam"], str)):
        raise click.UsageError("--plot-selection needs a rule; give --lam auto")
    outputs = _name_outputs(output, given["tau"])
    parameters.require_distinct([file, weights], [*outputs.values(), plot, plot_selection])

    image = channels.mark_channels(images.read_image(file), channel_axis)
    if output:
        images.check_output(output, image)
    y = channels.gather_values(image)
    masses = channels.gather_weights(image, images.read_image(weights).pixels) if weights else None
    results = work.run(partial(_fit, y, masses, cart, given))

    for tau, path in outputs.items():
        layers = [fits[tau].fitted.reshape(*y.shape[:-1], -1) for fits in results]
        images.write_fit(path, image, channels.scatter(image, np.concatenate(layers, -1)))
    _summarise(image, y.shape, results, cart)
    if plot:
        report.save_picture(plot, partial(_draw, results[:_MOST_DRAWN]))
    if plot_selection:
        report.save_selections(plot_selection, {f"channel {k}": r for k, r in enumerate(results)})


def _name_outputs(output: Path | None, taus: list[float]) -> dict[float, Path]:
    if output is None:
        return {}
    marks = {tau: report.suffix(tau) * (len(taus) > 1) for tau in taus}
    return {tau: output.with_stem(output.stem + mark) for tau, mark in marks.items()}


def _fit(y: Any, weights: Any, cart: bool, given: dict[str, Any]) -> list[Any]:
    """One result for all channels, or with `cart` one for each."""
    if not cart:
        return [qt.denoise(y, weights=weights, channel_axis=-1, **given)]
    given = given | {"channel_axis": None}
    return [
        qt.dyadic_cart(y[..., k], weights=None if weights is None else weights[..., k], **given)
        for k in range(y.shape[-1])
    ]


def _summarise(image: "Image", shape: tuple[int, ...], results: list[Any], cart: bool) -> None:
    if image.notes:
        report.say(f"Of this file: {'; '.join(image.notes)}.")
    facts = [" × ".join(map(str, shape[:-1])), report.count(shape[-1], "channel")]
    facts += [image.pixels.dtype.name, "dyadic CART" if cart else "total variation"]
    if results[0].selection is not None:
        facts.append(f"lam chosen by {results[0].selection.rule}")
    report.say(", ".join(facts))
    fits = [fit for each in results for fit in each.values()]
    measure = "boxes" if cart else "roughness"
    rows = (report.fit_cells(fit, **{measure: f"{fit.roughness:.8g}"}) for fit in fits)
    report.say_table(rows, len(fits))


def _draw(results: list[Any], ax: "Axes") -> "Axes":
    """A row of panels for each result, in place of `ax`."""
    figure: Any = ax.figure
    ax.remove()
    rows, columns = len(results), 1 + len(results[0])
    figure.set_size_inches(min(5.0 * columns, 20.0), min(4.5 * rows, 13.0))
    for fits, panels in zip(results, figure.subplots(rows, columns, squeeze=False), strict=True):
        first: Axes = fits.plot(panels)[0]
    return first
