import numpy as np
import pandas as pd
import pytest
from problems import assert_certified
from saved_tables import read_csv

import qtrend as qt

BAND = [0.05, 0.5, 0.95]


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "y", "x"),
    [
        ("spod_day.csv.gz", "d", "time"),
        ("ecg_mitbih_100.csv.gz", "MLII", None),
        ("rain_sw_england.csv", "rain", "day"),
        ("nab_ec2_disk_write_bytes.csv", "value", "timestamp"),
        ("mcycle.csv", "accel", "times"),
        ("cgh_gbm31.csv", "GBM31", "POS.start"),
    ],
)
def test_files_fit_alike_from_python_and_the_command(data_file, command, name, y, x, order):
    path = data_file(name)
    dates = [x] if x in ("time", "timestamp") else None
    table = read_csv(path, parse_dates=dates)
    fit = qt.trend_filter(table[y], x=table.get(x), order=order, tau=0.9)
    assert_certified(fit, table[y])
    output = command(path, "--y", y, *(["--x", x] if x else []), "--order", order, "--tau", 0.9)
    np.testing.assert_array_equal(output.table[f"{y}_q0.9"], fit.fitted)


def test_three_low_quantiles_of_the_sensor_day(data_file):
    y = pd.read_csv(data_file("spod_day.csv.gz"))["c"].to_numpy()
    options = {"tau": [0.01, 0.05, 0.1], "order": 3, "lam": len(y) / 5}
    joint, separate = (qt.trend_filter(y, noncrossing=flag, **options) for flag in (True, False))
    assert separate.objective == pytest.approx(225.4, abs=0.05)
    assert separate.objective < joint.objective < separate.objective + 0.1
    assert joint.duality_gap < 1e-6
    assert (np.diff(joint.fitted) >= 0).all()


def test_the_default_does_not_chase_the_sensors_noise(data_file):
    y = pd.read_csv(data_file("spod_day.csv.gz"))["c"]
    assert all(20 < len(fit.knots) < 500 for fit in qt.trend_filter(y, tau=BAND).values())


def test_every_centile_follows_the_infant_peak(data_file):
    table = pd.read_csv(data_file("dutch_boys_bmi.csv"))
    fits = qt.trend_filter(
        table["bmi"], x=table["age"], tau=[0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]
    )
    birth, infant, child = fits.predict([0.05, 0.9, 4.5])
    assert (infant > birth + 2).all()
    assert (infant > child + 1).all()


def test_the_outer_temperature_curves_are_smooth_and_seasonal(data_file):
    y = pd.read_csv(data_file("melbourne_max_temp.csv"), index_col=0, parse_dates=True)["max_temp"]
    fits = qt.trend_filter(y, tau=BAND)
    assert all(19 <= len(fit.knots) < 80 for fit in fits.values())
    assert (fits.predict("1986-02-01") > fits.predict("1986-07-15") + 5).all()


def test_the_outer_centiles_stay_apart_where_the_ages_thin_out(data_file):
    table = pd.read_csv(data_file("dutch_boys_bmi.csv"))
    fits = qt.trend_filter(
        table["bmi"], x=table["age"], tau=[0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]
    )
    assert np.diff(fits.predict(table["age"].max())).min() > 0.9
