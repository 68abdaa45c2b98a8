"""qtrend despike and background, and what all the image commands share."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile

import qtrend as qt


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        name, *arguments = line.split()
        result = command(*arguments, name=name)
        assert result.status == status, result.err
        return result.err

    return run


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("qtrend.cli.images.image._PART_VALUES", 2000)


def hot(shape, dtype="u2"):
    y = np.random.default_rng(0).normal(100, 3, shape)
    y.flat[::397] = 250
    return y.astype(dtype)


def load(name):
    return np.load(name) if name.endswith(".npy") else tifffile.imread(name)


def test_a_table_is_repaired_in_the_order_of_x_and_by_label(run, rng):
    x = np.tile(np.arange(100.0), 2)
    table = pd.DataFrame({"x": x, "y": rng.normal(10 * x), "probe": np.repeat(["a", "b"], 100)})
    table.loc[130, "y"], table.loc[7, "y"] = 900, np.nan
    table.sample(frac=1, random_state=0).to_csv("in.csv")
    err = run("despike in.csv --x x --y y --by probe -o out.csv --plot p.png")
    out = pd.read_csv("out.csv", index_col=0).sort_index()
    assert "200 rows, 1 value filled in" in err
    assert out.index[out["y_spike"]].tolist() == [130]
    assert out["y_cleaned"][130] == pytest.approx(300, abs=3)
    np.testing.assert_array_equal(out["y_cleaned"].drop(130), out["y"].drop(130))


@pytest.mark.parametrize("target", ["out.tif", "out.npy"])
@pytest.mark.parametrize(
    ("source", "shape", "options"),
    [
        ("in.npy", (3, 3, 24, 30), {}),
        ("in.npy", (5, 24, 20, 3), {}),
        ("in.tif", (7, 24, 30), {"compression": "zlib"}),
        ("in.tif", (7, 24, 30), {"imagej": True, "truncate": True, "byteorder": ">"}),
        ("in.tif", (5, 2, 24, 30), {"ome": True}),
    ],
)
def test_a_stack_in_parts_is_that_of_python(run, small_parts, source, shape, options, target):
    y = hot(shape)
    np.save(source, y) if source == "in.npy" else tifffile.imwrite(source, y, **options)
    run(f"despike {source} -o {target} --plot p.png")
    assert (load(target) != y).any()
    np.testing.assert_array_equal(load(target).astype("u2", casting="equiv"), qt.despike(y))


def test_memory_and_the_size_limit_are_those_of_a_part(run, small_parts, monkeypatch):
    monkeypatch.setattr("qtrend.cli.images.image.MAX_VALUES", 50_000)
    tifffile.imwrite("short.tif", hot((2, 100, 100)))
    tifffile.imwrite("long.tif", y := np.ones((90, 100, 100)))
    run("despike short.tif -o out.tif")
    tracemalloc.start()
    try:
        run("despike long.tif -o out.tif")
        assert tracemalloc.get_traced_memory()[1] < y.nbytes / 2
    finally:
        tracemalloc.stop()
    assert "--channel-axis 0" in run("denoise long.tif -o out.tif", status=1)


def test_denoise_says_when_it_smooths_across_pages(run, small_parts):
    tifffile.imwrite("in.tif", y := hot((7, 24, 30)))
    assert "Smoothed across pages" in run("denoise in.tif -o out.npy --lam 0.5")
    err = run("denoise in.tif -o out.npy --channel-axis 0 --tau 0.3,0.5")
    assert "across" not in err
    assert "7 pages apart" in err
    for tau, fit in qt.denoise(np.moveaxis(y[:2], 0, -1), tau=[0.3, 0.5], channel_axis=-1).items():
        whole = qt.denoise(y, tau=tau, lam=fit.lam, channel_axis=0)
        np.testing.assert_array_equal(np.load(f"out_q{tau}.npy"), whole.fitted)


def test_pixels_that_are_not_flagged_are_written_back_exactly(run):
    np.save("wide.npy", wide := 2**60 + 2**40 * hot((30, 30), "i8") + 1)
    gappy = hot((30, 30), "f4")
    gappy[4, 4] = np.nan
    tifffile.imwrite("gappy.tif", gappy)
    glass = np.dstack([hot((30, 30, 3), "u1"), np.full((30, 30), 251, "u1")])
    tifffile.imwrite("glass.tif", glass, extrasamples=["assocalpha"])
    run("despike wide.npy gappy.tif glass.tif -o out/")
    for name, y, spikes in ("wide.npy", wide, 3), ("gappy.tif", gappy, 3), ("glass.tif", glass, 7):
        assert ((load(f"out/{name}") != y) & ~np.isnan(y)).sum() == spikes
    assert np.isnan(load("out/gappy.tif")[4, 4])


def test_an_array_of_spectra_goes_along_its_axis(run):
    np.save("in.npy", y := hot((6, 200), "f8") + 500 * np.arange(6)[:, None] ** 2)
    run("despike in.npy -o out.npy --axis -1 --width 3")
    np.testing.assert_array_equal(np.load("out.npy"), qt.despike(y, axis=-1, width=3))


def test_a_jpeg_comes_out_upright(run):
    exif = PIL.Image.Exif()
    exif[274] = 6  # Shown a quarter turn clockwise.
    ramp = np.add.outer(4 * np.arange(20), np.arange(30)).astype("u1")
    PIL.Image.fromarray(np.dstack([ramp] * 3)).save("in.JPG", exif=exif)
    assert "upright" in run("despike in.JPG -o out/")
    with PIL.Image.open("in.JPG") as before, PIL.Image.open("out/in.png") as after:
        np.testing.assert_array_equal(after, np.rot90(before, -1))
    Path("cut.jpg").write_bytes(Path("in.JPG").read_bytes()[:-30])
    assert "cut short" in run("denoise cut.jpg -o out.png", status=1)


def test_background_fits_each_page_alone(run, small_parts):
    y = (hot((3, 40, 50)) + np.arange(50) * np.arange(3)[:, None, None]).astype("u2")
    tifffile.imwrite("in.tif", y, photometric="minisblack")
    run("background in.tif --window 9 -o out.npy --baseline base.tif --plot p.png")
    fit = qt.background(y, window=9)
    np.testing.assert_allclose(np.load("out.npy"), fit.corrected, atol=1e-6)
    np.testing.assert_allclose(load("base.tif"), fit.baseline, atol=0.501)
    assert "clipped" in run("background in.tif --window 9 -o out.tif")
    np.testing.assert_allclose(load("out.tif"), fit.corrected.clip(0), atol=0.501)
    assert "clipped" not in run("background in.tif --window 9 -o out.tif --offset 100")


def test_dark_spots_end_on_white(run):
    page = np.tile(np.arange(120, 200, dtype="u1"), (60, 1))
    page[30:33, 40:43] -= 100
    PIL.Image.fromarray(page).save("in.png")
    run("background in.png --window 11 --peaks down -o out.png")
    with PIL.Image.open("out.png") as out:
        np.testing.assert_allclose(out, np.where(page < 100, 155, 255), atol=3)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("despike in.npy", 2, "nothing to write"),
        ("despike in.npy -o out.npy --y 1", 1, "is an image"),
        ("despike in.npy -o out.npy --axis 2", 1, "--axis is 2"),
        ("despike in.npy -o out.csv", 1, "no known kind"),
        ("despike in.csv", 1, "give --y"),
        ("background in.csv --window 5 -o out.png", 1, "qtrend baseline"),
        ("background in.npy --window 5 -o out.npy --baseline in.npy", 2, "named twice"),
    ],
)
def test_refusals(run, line, status, message):
    np.save("in.npy", hot((20, 20)))
    assert message in run(line, status)
    assert [path.name for path in Path().iterdir()] == ["in.npy"]
