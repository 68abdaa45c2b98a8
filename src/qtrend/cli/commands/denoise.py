"""qtrend denoise."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qtrend as qt
from qtrend.cli import options, parameters, report
from qtrend.cli.images import options as image_options

if TYPE_CHECKING:
    from qtrend.cli.images.image import Image

_MOST_DRAWN = 4


@click.command()
@options.tau()
@options.lam
@options.bound
@click.option(
    "--weights",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An image of weights; 0 marks a missing pixel.",
)
@click.option(
    "--spacing",
    metavar="SIDES",
    callback=parameters.numbers,
    help="A cell's side along each smoothed axis, such as 3,1,1.  [default: 1]",
)
@image_options.channel_axis
@click.option("--cart", is_flag=True, help="Fit boxes by dyadic CART, each channel alone.")
@image_options.plot
@options.plot_selection
@image_options.files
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
    """Remove noise and specks from FILE, a PNG, a TIFF, a JPEG or a .npy array.

    A PNG or TIFF keeps its depth, colours, pages and metadata. A .npy holds the fit unrounded.
    Several levels give names like out_q0.05.png. A stack is one volume; --channel-axis 0 fits it
    page by page.
    """
    import numpy as np

    from qtrend.cli.images import channels, process
    from qtrend.cli.images.files import open_image

    given = {name: value for name, value in given.items() if value is not None}
    if not (output or plot):
        raise click.UsageError("there is nothing to write; give -o OUT, --plot PICTURE or both")
    if cart and given.keys() & {"bound", "spacing"}:
        raise click.UsageError("dyadic CART has no --bound or --spacing; leave them or --cart out")
    if plot_selection and ("bound" in given or not isinstance(given["lam"], str)):
        raise click.UsageError("--plot-selection needs a rule; give --lam auto")
    outputs = _name_outputs(output, given["tau"])
    if len(outputs) > 1:  # These names are new, and so not yet checked.
        inputs = [*click.get_current_context().params["sources"], weights]
        parameters.require_distinct(inputs, [*outputs.values(), plot, plot_selection])
    masses = None
    if weights:
        with open_image(weights) as stored:
            masses = stored.pixels
    results: list[Any] = []

    def job(part: "Image", y: Any) -> list[Any]:
        own = _fit(
            y, None if masses is None else channels.gather_weights(part, masses), cart, given
        )
        if results:
            part.notes.append("the table and pictures are of its first pages")
        else:
            results.extend(own)
            if not cart:  # All the pages share the lam of the first ones.
                given["lam"] = [fit.lam for fit in own[0].values()]
        layers = ([fits[tau].fitted.reshape(*y.shape[:-1], -1) for fits in own] for tau in outputs)
        return [np.concatenate(each, -1) for each in layers]

    with open_image(file) as stored:
        image = channels.mark_channels(stored, channel_axis)
        is_whole = "bound" in given or (
            masses is not None and masses.ndim > len(image.smoothed_axes)
        )
        process.process(image, list(outputs.values()), job, is_whole=is_whole, fills=True)
    _summarise(image, results, cart)
    if plot:
        process.save_rows(plot, [fits.plot for fits in results[:_MOST_DRAWN]], 1 + len(results[0]))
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


def _summarise(image: "Image", results: list[Any], cart: bool) -> None:
    from qtrend.cli.images import process

    facts = ["dyadic CART" if cart else "total variation"]
    if results[0].selection is not None:
        facts.append(f"lam chosen by {results[0].selection.rule}")
    process.summarise(image, *facts)
    if across := [str(k) for k in image.smoothed_axes[:-2] if image.pages.shape[k] > 1]:
        report.say(
            "Smoothed across pages, which removes whatever is on one page only; to fit each page "
            f"alone, give --channel-axis {','.join(across)}."
        )
    fits = [fit for each in results for fit in each.values()]
    measure = "boxes" if cart else "roughness"
    rows = (report.fit_cells(fit, **{measure: f"{fit.roughness:.8g}"}) for fit in fits)
    report.say_table(rows, len(fits))
