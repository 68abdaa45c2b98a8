"""qtrend denoise."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    from qtrend.cli import images, report, work
    from qtrend.cli.images import channels

    given = {name: value for name, value in given.items() if value is not None}
    if not (output or plot):
        raise click.UsageError("there is nothing to write; give -o OUT, --plot PICTURE or both")
    if cart and given.keys() & {"bound", "spacing"}:
        raise click.UsageError("dyadic CART has no --bound or --spacing; leave them or --cart out")
    if plot_selection and ("bound" in given or not isinstance(given["lam"], str)):
        raise click.UsageError("--plot-selection needs a rule; give --lam auto")
    outputs = _name_outputs(output, given["tau"])
    parameters.require_distinct(file, weights, *outputs.values(), plot, plot_selection)

    image = channels.mark_channels(images.read_image(file), channel_axis)
    save = images.plan_output(file, image, output) if output else None
    y = channels.gather_values(image)
    masses = channels.gather_weights(image, images.read_image(weights).pixels) if weights else None
    results = work.run(partial(_by_cart if cart else _by_variation, y, masses, given))

    for tau, path in outputs.items():
        assert save is not None
        save(path, channels.scatter(image, _fitted(results, tau, cart)))
    _summarise(y.shape, image.pixels.dtype.name, image.notes, results, cart)
    if plot:
        report.save_picture(plot, partial(_draw, results[:_MOST_DRAWN]))
    if plot_selection:
        if results[0].selection is None:
            raise ValueError(
                "lam was set without a search, so --plot-selection has nothing to draw"
            )
        report.save_picture(plot_selection, results[0].selection.plot)


def _name_outputs(output: Path | None, taus: list[float]) -> dict[float, Path]:
    if output is None:
        return {}
    marks = {tau: f"_q{tau:.12g}" * (len(taus) > 1) for tau in taus}
    return {tau: output.with_stem(output.stem + mark) for tau, mark in marks.items()}


def _by_variation(y: Any, weights: Any, given: dict[str, Any]) -> list[Any]:
    return [qt.denoise(y, weights=weights, channel_axis=-1, **given)]


def _by_cart(y: Any, weights: Any, given: dict[str, Any]) -> list[Any]:
    return [
        qt.dyadic_cart(y[..., k], weights=None if weights is None else weights[..., k], **given)
        for k in range(y.shape[-1])
    ]


def _fitted(results: list[Any], tau: float, cart: bool) -> Any:
    import numpy as np

    return np.stack([fits[tau].fitted for fits in results], -1) if cart else results[0][tau].fitted


def _summarise(
    shape: tuple[int, ...], kind: str, notes: list[str], results: list[Any], cart: bool
) -> None:
    facts = [" × ".join(map(str, shape[:-1])), f"{shape[-1]} channel{'s' * (shape[-1] > 1)}", kind]
    facts.append("dyadic CART" if cart else "total variation")
    if results[0].selection is not None:
        facts.append(f"lam chosen by {results[0].selection.rule}")
    lines = [f"Of this file: {'; '.join(notes)}."] if notes else []
    lines.append(", ".join(facts))
    lines.append(f"{'tau':>8} {'lam':>11} {'boxes' if cart else 'roughness':>11} {'gap':>9}")
    lines += [
        f"{fit.tau:>8.6g} {fit.lam:>11.5g} {fit.roughness:>11.6g} {fit.duality_gap:>9.1e}"
        for fits in results
        for fit in fits.values()
    ]
    click.echo("\n".join(lines), err=True)


def _draw(results: list[Any], ax: "Axes") -> "Axes":
    """A row of panels for each result, in place of `ax`."""
    figure: Any = ax.figure
    ax.remove()
    rows, columns = len(results), 1 + len(results[0])
    figure.set_size_inches(min(5.0 * columns, 20.0), min(4.5 * rows, 13.0))
    for fits, panels in zip(results, figure.subplots(rows, columns, squeeze=False), strict=True):
        first: Axes = fits.plot(panels)[0]
    return first
