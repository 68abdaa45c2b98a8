"""despike beside a median filter and astroscrappy."""

import sys
from functools import partial

import numpy as np
import skimage.data
from measure import ROOT, best_time, header, row, show
from scipy import ndimage

import qtrend as qt

sys.path.insert(0, str(ROOT / "tests" / "support"))
from spiked import spectra, spiked, stars


def ours(y, is_image, _poisson):
    return qt.despike(y, axis=None if is_image else 1).cleaned


def median_filter(y, is_image, _poisson):
    return ndimage.median_filter(y, (3, 3) if is_image else (1, 5))


def astroscrappy(y, _is_image, poisson):
    """Told the true noise. It takes y for counts, so normal noise is scaled up to drown theirs."""
    from astroscrappy import detect_cosmics

    scale = 1.0 if poisson else 1e4
    noise = 0.0 if poisson else scale
    mask, cleaned = detect_cosmics(scale * y, readnoise=noise, satlevel=np.inf)
    return np.where(mask, cleaned / scale, y)


METHODS = {"`despike`": ours, "Median filter": median_filter, "`astroscrappy`": astroscrappy}


def cases():
    rng = np.random.default_rng(2)
    for label, truth, is_image, poisson in [
        ("Gaussian peaks", spectra(rng, 400), False, False),
        ("Lorentzian peaks", spectra(rng, 400, shape="lorentz"), False, False),
        ("Gaussian peaks, Poisson noise", spectra(rng, 400), False, True),
        ("Stars", stars(rng, 640), True, False),
        ("Stars, Poisson noise", stars(rng, 640), True, True),
    ]:
        yield label, spiked(rng, truth, is_image, poisson), is_image, poisson


def accuracy(_largest):
    found = "Found beside peaks", "Found on peaks", "Found in all"
    header("Data", "Method", *found, "Others changed", "Worst loss of height")
    for label, case, is_image, poisson in cases():
        is_tip = case.truth == ndimage.maximum_filter(case.truth, (5 if is_image else 1, 5))
        is_tip &= case.is_on_peak & ~ndimage.maximum_filter(case.mask, 5)
        for name, method in list(METHODS.items())[: 2 + is_image]:
            cleaned = method(case.y, is_image, poisson)
            is_changed = cleaned != case.y
            is_found = np.abs(cleaned - case.truth) < np.abs(case.y - case.truth) / 2
            places = ~case.is_on_peak, case.is_on_peak, True
            shares = [f"{is_found[case.mask & each].mean():.1%}" for each in places]
            loss = ((case.y - cleaned) / case.y)[is_tip].max()
            row(label, name, *shares, f"{is_changed[~case.mask].mean():.3%}", f"{loss:.0%}")


def photographs(_largest):
    header("Photograph", "Changed when clean", "With 5% salt and pepper", "Median filter")
    rng = np.random.default_rng(0)
    for name in "camera", "coins", "text", "chelsea":
        photo = getattr(skimage.data, name)()
        draws = rng.random(photo.shape)
        y = np.where(draws < 0.05, 255 * (draws < 0.025), photo).astype(np.uint8)
        repairs = qt.despike(y).cleaned, ndimage.median_filter(y, 3, axes=(0, 1))
        errors = [np.mean((each - photo.astype(float)) ** 2) for each in repairs]
        decibels = [f"{10 * np.log10(255**2 / error):.1f} dB" for error in errors]
        row(f"`{name}`", f"{qt.despike(photo).mask.mean():.3%}", *decibels)


def speed(largest):
    header("Data", *METHODS)
    rng = np.random.default_rng(0)
    for label, truth, is_image in [
        ("1,000 spectra of 1,000", spectra(rng, 1000), False),
        ("Stars, 512²", stars(rng, 512), True),
        ("Stars, 1,024²", stars(rng, 1024), True),
    ]:
        if truth.size <= largest:
            y = spiked(rng, truth, is_image, poisson=True).y.astype(float)
            calls = [partial(method, y, is_image, True) for method in METHODS.values()]
            times = [show(best_time(call)[0]) for call in calls[: 2 + is_image]]
            row(label, *times, *[""] * (not is_image))


SECTIONS = accuracy, photographs, speed
