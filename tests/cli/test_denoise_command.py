"""Images as people save them, through qtrend denoise."""

import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageCms, PngImagePlugin

import qtrend as qt

LAM = 0.5
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def denoise(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, output, *others, status=0, lam=LAM):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        result = command(source, "-o", output, "--lam", lam, *others, name="denoise")
        assert result.status == status, result.err
        if status:
            assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
            assert result.err.count("\n") == 1
        return result.err

    return run


def pixels(shape, dtype="u1"):
    top = 2 if dtype == "?" else 250 if dtype == "u1" else 30_000
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


def expected(y, **options):
    fitted = qt.denoise(y, lam=LAM, **options).fitted
    assert (fitted != y).any()
    return (fitted if y.dtype.kind == "f" else fitted.round()).astype(y.dtype)


def assert_same(actual, wanted):
    np.testing.assert_array_equal(actual, wanted, strict=True)


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("samples", [1, 2, 3, 4])
def test_png_keeps_its_depth_and_alpha_and_hidden_colours_do_not_bleed(denoise, dtype, samples):
    y, colours = pixels((12, 9, samples), dtype), 1 if samples < 3 else 3
    y[:, :3, colours:] = 0
    imagecodecs.imwrite("in.PNG", y.squeeze(), codec="png")
    denoise("in.PNG", "out.Png")
    seen = y[..., colours:].all(-1)
    y[seen, :colours] = expected(y[..., :colours], weights=seen, channel_axis=-1)[seen]
    assert_same(imagecodecs.imread("out.Png", codec="png"), y.squeeze())


def test_png_keeps_its_metadata(denoise):
    text, exif = PngImagePlugin.PngInfo(), PIL.Image.Exif()
    text.add_itxt("Title", "Zürich ☃", zip=True)
    exif[274] = 6
    image = PIL.Image.fromarray(pixels((12, 9, 3)))
    image.save("in.png", dpi=(300, 150), icc_profile=PROFILE, pnginfo=text, exif=exif)
    denoise("in.png", "out.png")
    with PIL.Image.open("in.png") as before, PIL.Image.open("out.png") as after:
        assert after.info == before.info
        assert after.info.keys() == {"dpi", "icc_profile", "Title", "exif"}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_palette_is_fitted_as_its_colours(denoise, suffix):
    image = PIL.Image.fromarray(pixels((12, 9, 3))).quantize(13)
    image.save("in" + suffix)
    assert "palette becomes full colour" in denoise("in" + suffix, "out" + suffix)
    with PIL.Image.open("out" + suffix) as out:
        assert_same(np.array(out), expected(np.array(image.convert("RGB")), channel_axis=-1))


def test_a_transparent_palette_colour_becomes_alpha(denoise):
    image = PIL.Image.fromarray(pixels((12, 9, 3))).quantize(5)
    image.save("in.png", transparency=2)
    denoise("in.png", "out.png")
    assert_same(imagecodecs.imread("out.png")[..., 3] == 0, np.array(image) == 2)


@pytest.mark.parametrize(
    ("suffix", "options"), [(".png", {}), (".tif", {}), (".tif", {"compression": "group4"})]
)
def test_one_bit_stays_one_bit(denoise, suffix, options):
    y = pixels((12, 19), "?")
    PIL.Image.fromarray(y).save("in" + suffix, **options)
    denoise("in" + suffix, "out" + suffix)
    with PIL.Image.open("out" + suffix) as out:
        assert_same(np.array(out), expected(y))


@pytest.mark.parametrize(
    ("shape", "dtype", "channel_axis", "options"),
    [
        ((12, 9), "u2", None, {"compression": "lzw", "predictor": True}),
        ((12, 9), "i2", None, {"byteorder": ">", "bigtiff": True}),
        ((12, 9), "u1", None, {"photometric": "miniswhite", "compression": "packbits"}),
        ((12, 9), "u2", None, {"bitspersample": 12}),
        ((20, 18), "f4", None, {"compression": "zlib", "predictor": True, "tile": (16, 16)}),
        ((12, 9, 3), "u2", -1, {"photometric": "rgb", "iccprofile": PROFILE}),
        ((3, 12, 9), "f8", 0, {"photometric": "rgb", "planarconfig": "separate"}),
        ((12, 9, 4), "u1", -1, {"photometric": "separated"}),
        ((12, 9, 6), "u2", -1, {"photometric": "minisblack", "planarconfig": "contig"}),
        ((5, 12, 9), "u2", None, {}),
        ((5, 12, 9), "u2", None, {"metadata": None, "compression": "zstd"}),
        ((5, 12, 9, 3), "u1", -1, {"description": "a scan"}),
        ((5, 2, 12, 9), "u2", 1, {"ome": True, "metadata": {"axes": "ZCYX"}}),
        ((5, 12, 9), "f4", None, {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}),
    ],
)
def test_tiff_is_kept_as_it_is(denoise, shape, dtype, channel_axis, options):
    y = pixels(shape, dtype) % 4000 if "bitspersample" in options else pixels(shape, dtype)
    tifffile.imwrite("in.TIF", y, resolution=(300, 72.5), resolutionunit="centimeter", **options)
    denoise("in.TIF", "out.tiff")
    with tifffile.TiffFile("in.TIF") as before, tifffile.TiffFile("out.tiff") as after:
        assert_same(after.asarray(), expected(y, channel_axis=channel_axis))
        assert after.series[0].axes == before.series[0].axes
        for name in (
            *("photometric", "compression", "predictor", "planarconfig", "description"),
            *("description1", "resolution", "resolutionunit", "iccprofile", "software"),
        ):
            assert getattr(after.pages[0], name) == getattr(before.pages[0], name), name


def test_a_stack_with_one_page_for_all_planes_keeps_its_shape(denoise):
    y = pixels((2, 5, 12, 9), "u2")
    tifffile.imwrite("in.tif", y, truncate=True)
    denoise("in.tif", "out.tif")
    assert_same(tifffile.imread("out.tif"), expected(y))


def test_an_ome_description_does_not_send_readers_back_to_the_input(denoise):
    y, uuid = pixels((5, 12, 9)), "urn:uuid:00000000-0000-0000-0000-000000000001"
    tifffile.imwrite("in.ome.tif", y, metadata={"axes": "ZYX", "UUID": uuid})
    named = f'PlaneCount="5"><UUID FileName="in.ome.tif">{uuid}</UUID></TiffData>'
    description = tifffile.tiffcomment("in.ome.tif").replace('PlaneCount="5"/>', named)
    assert "in.ome.tif" in description
    tifffile.tiffcomment("in.ome.tif", description)
    denoise("in.ome.tif", "out.ome.tif")
    with tifffile.TiffFile("out.ome.tif") as after:
        assert "in.ome.tif" not in after.ome_metadata
        assert after.series[0].axes == "ZYX"
        assert_same(after.asarray(), expected(y))


def test_an_imagej_hyperstack_keeps_its_calibration_and_luts(denoise):
    y, luts = pixels((2, 4, 2, 12, 9), "u2"), list(pixels((2, 3, 256)))
    metadata = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "LUTs": luts, "Info": "µm"}
    tifffile.imwrite("in.tif", y, imagej=True, metadata=metadata, byteorder=">")
    denoise("in.tif", "out.tif", "--channel-axis", "0", "--spacing", "2,1,1")
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        np.testing.assert_equal(after.imagej_metadata, before.imagej_metadata)
        starts = [page.dataoffsets[0] for page in after.pages]
        assert np.diff(starts).tolist() == [12 * 9 * 2] * 15
        for frame, fitted in zip(y, after.asarray(), strict=True):
            assert_same(fitted, expected(frame, channel_axis=1, spacing=[2, 1, 1]))


def test_an_imagej_lut_is_only_a_way_of_showing_intensities(denoise):
    y, colormap = pixels((12, 9)), pixels((3, 256), "u2")
    tifffile.imwrite("in.tif", y, imagej=True, colormap=colormap)
    denoise("in.tif", "out.tif")
    with tifffile.TiffFile("out.tif") as after:
        assert_same(after.asarray(), expected(y))
        assert_same(after.pages[0].colormap, colormap)


def test_pages_saved_one_by_one_are_a_stack_and_keep_their_own_tags(denoise):
    y = pixels((5, 12, 9))
    with tifffile.TiffWriter("in.tif") as writer:
        for number, page in enumerate(y):
            writer.write(page, description=f"frame {number}", extratags=[(65000, 4, 1, 7)])
        writer.write(y[0, ::5, ::5], subfiletype=1)
    notes = denoise("in.tif", "out.tif")
    assert "reduced-size copies are left out; not copied: 65000" in notes
    with tifffile.TiffFile("out.tif") as after:
        assert_same(np.stack([page.asarray() for page in after.pages]), expected(y))
        assert after.pages[3].description == "frame 3"


def test_lossy_compression_is_not_applied_twice(denoise):
    tifffile.imwrite("in.tif", pixels((16, 16, 3)), compression="jpeg")
    assert "JPEG compression becomes deflate" in denoise("in.tif", "out.tif")
    assert_same(tifffile.imread("out.tif"), expected(tifffile.imread("in.tif"), channel_axis=-1))


def test_nan_is_filled_in_but_declared_no_data_is_kept(denoise):
    y = pixels((12, 9), "f4")
    y[3, 3], y[:, 0] = np.nan, -9999
    tifffile.imwrite("in.tif", y, extratags=[(42113, "s", 0, "-9999")])
    assert "1 missing values are filled in" in denoise("in.tif", "out.tif")
    wanted = np.where(y == -9999, y, expected(y, weights=y != -9999))
    assert_same(tifffile.imread("out.tif"), wanted)
    assert not np.isnan(wanted).any()


def test_npy_holds_the_exact_fit_for_each_level_with_the_options_given(denoise):
    y, weights = np.asfortranarray(pixels((12, 9, 3), ">i4")), pixels((12, 9)) % 3
    np.save("in.npy", y)
    PIL.Image.fromarray(weights).save("weights.png")
    notes = denoise("in.npy", "out.npy", "--tau", "0.8,0.3", "--weights", "weights.png")
    assert "last axis is taken for colour" in notes
    for tau in 0.8, 0.3:
        fit = qt.denoise(y, tau=tau, lam=LAM, weights=weights, channel_axis=-1)
        assert_same(np.load(f"out_q{tau}.npy"), fit.fitted)
    denoise("in.npy", "out.npy", "--channel-axis", "none", "--bound", "1e5", lam="auto")
    assert_same(np.load("out.npy"), qt.denoise(y, bound=1e5, channel_axis=None).fitted)


def test_formats_convert_where_the_pixels_fit(denoise):
    y = pixels((12, 9, 4), "u2") + 1
    imagecodecs.imwrite("in.png", y)
    assert "metadata is not carried" in denoise("in.png", "out.tif")
    denoise("out.tif", "back.png", lam=0)
    y[..., :3] = expected(y[..., :3], channel_axis=-1)
    assert_same(imagecodecs.imread("back.png"), y)


@pytest.mark.parametrize("cart", [False, True])
def test_the_default_lam_with_pictures(denoise, cart):
    y = pixels((24, 20, 3)) // 8 + np.uint8(100) * (np.arange(20) > 9)[:, None]
    imagecodecs.imwrite("in.png", y)
    pictures = "--plot", "both.png", "--plot-selection", "lam.svg"
    assert "lam chosen by" in denoise(
        "in.png", "out.npy", *pictures, *["--cart"] * cart, lam="auto"
    )
    if cart:
        wanted = np.dstack([qt.dyadic_cart(y[..., k]).fitted for k in range(3)])
    else:
        wanted = qt.denoise(y, channel_axis=-1).fitted
    assert_same(np.load("out.npy"), wanted)
    assert imagecodecs.imread("both.png").std() > 10


@pytest.mark.parametrize("kind", ["png", "npy", "pages", "imagej", "compressed"])
def test_a_file_cut_short_is_refused(denoise, tmp_path, kind):
    y, path = pixels((6, 30, 30)), tmp_path / f"in.{kind if len(kind) == 3 else 'tif'}"
    frames = [PIL.Image.fromarray(page) for page in y]
    {
        "png": lambda: frames[0].save(path),
        "npy": lambda: np.save(path, y),
        "pages": lambda: frames[0].save(path, save_all=True, append_images=frames[1:]),
        "imagej": lambda: tifffile.imwrite(path, y, imagej=True),
        "compressed": lambda: tifffile.imwrite(path, y, compression="lzw"),
    }[kind]()
    whole = path.read_bytes()
    for share in 0, 0.005, 0.1, 0.34, 0.5, 0.8, 0.97:
        path.write_bytes(whole[: int(share * len(whole))])
        assert path.name in denoise(path, "out.npy", status=1)


def test_a_huge_declared_size_is_refused_before_decoding(denoise, tmp_path):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 10**5, 10**5, 8, 0, 0, 0, 0))
    (tmp_path / "in.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header)
    tifffile.imwrite("in.tif", pixels((4, 5)), metadata=None, compression="zlib")
    with tifffile.TiffFile("in.tif", mode="r+") as file:
        for name in "ImageWidth", "ImageLength", "RowsPerStrip":
            file.pages[0].tags[name].overwrite(10**5)
    with open("in.npy", "wb") as file:
        layout = {"descr": "u1", "fortran_order": False, "shape": (10**5, 10**5)}
        np.lib.format.write_array_header_1_0(file, layout)
    for name in "in.png", "in.tif", "in.npy":
        assert "the limit is 67,108,864" in denoise(name, "out.npy", status=1)


def test_refusals_name_the_cause_and_write_nothing(denoise, tmp_path):
    frames = [PIL.Image.fromarray(page) for page in pixels((2, 8, 8))]
    frames[0].save("in.png")
    frames[0].save("jpeg.png", "JPEG")
    frames[0].save("moving.png", save_all=True, append_images=frames[1:])
    frames[0].save("mixed.tif", save_all=True, append_images=[frames[1].crop((0, 0, 7, 5))])
    np.save("objects.npy", np.array([{}]))
    np.save("complex.npy", np.ones((3, 3), complex))
    np.save("float.npy", np.ones((3, 3)))
    (tmp_path / "link.png").symlink_to("in.png")
    for status, message, *arguments in [
        (1, "it is not a PNG", "jpeg.png", "out.png"),
        (1, "it is animated", "moving.png", "out.png"),
        (1, "pages differ in size", "mixed.tif", "out.tif"),
        (1, "holds object values", "objects.npy", "out.npy"),
        (1, "complex128", "complex.npy", "out.npy"),
        (1, "cannot hold float64", "float.npy", "out.png"),
        (1, "No such file", "absent.tif", "out.tif"),
        (1, "write a .png", "in.png", "out.jpg"),
        (1, "give an array of shape (8, 8)", "in.png", "out.png", "--weights", "float.npy"),
        (1, "give one of its axes", "in.png", "out.png", "--channel-axis", "2"),
        (2, "named twice", "in.png", "link.png"),
        (2, "named twice", "in.png", "out.png", "--plot", "in.png"),
        (2, "does not exist", "in.png", "nowhere/out.png"),
        (2, "no --bound or --spacing", "in.png", "out.png", "--cart", "--spacing", "2"),
    ]:
        assert message in denoise(*arguments, status=status)


@pytest.mark.parametrize(
    ("dtype", "text", "mark"),
    [
        ("i2", "32767", 32767),
        ("i2", "9999", 9999),
        ("i2", "-9999.0", -9999),
        ("f4", "-3.4e38", -3.4e38),
        ("f4", "3.40282e+38", np.finfo("f4").max),
        ("f4", "-999.9", -999.9),
    ],
)
def test_every_no_data_value_is_left_alone(denoise, dtype, text, mark):
    y = np.zeros((9, 9), dtype)
    y[4, 4], y[2, 2] = mark, 50
    tifffile.imwrite("in.tif", y, extratags=[(42113, "s", 0, text)])
    denoise("in.tif", "out.npy")
    y[2, 2] = 0
    assert np.array_equal(np.load("out.npy"), y)


@pytest.mark.parametrize("bits", [2, 4])
def test_few_shades_keep_their_brightness(denoise, bits):
    tifffile.imwrite("in.tif", np.full((8, 8), 2**bits - 1, "u1"), bitspersample=bits)
    denoise("in.tif", "out.tif")
    assert (tifffile.imread("out.tif") == 255).all()


def test_premultiplied_colours_are_fitted_straight(denoise):
    y = np.tile(np.uint8([200, 100, 50, 255]), (8, 8, 1))
    y[4, 4] = 40, 20, 10, 51
    tifffile.imwrite("in.tif", y, photometric="rgb", extrasamples=["assocalpha"])
    denoise("in.tif", "out.tif")
    denoise("in.tif", "out.png")
    assert np.array_equal(tifffile.imread("out.tif"), y)
    assert np.array(PIL.Image.open("out.png"))[4, 4].tolist() == [200, 100, 50, 51]


def test_damage_that_decoders_pass_over_is_refused(denoise, tmp_path):
    PIL.Image.fromarray(pixels((8, 8))).save("in.png", transparency=3)
    data = bytearray((tmp_path / "in.png").read_bytes())
    data[data.find(b"tRNS") + 5] ^= 1
    (tmp_path / "in.png").write_bytes(data)
    assert "checksum" in denoise("in.png", "out.png", status=1)
    tifffile.imwrite("in.tif", pixels((8, 8)) // 99, compression="zlib")
    with tifffile.TiffFile("in.tif", mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(1)
    assert "too short" in denoise("in.tif", "out.tif", status=1)
