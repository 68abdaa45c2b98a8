from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qtrend as qt


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    return X.assign(y=2 * X.a - X.c + rng.normal(size=200))


@pytest.mark.parametrize("tau", [0.3, [0.9, 0.1]])
def test_a_loaded_fit_predicts_the_same_and_says_what_needs_rows(table, tmp_path, tau):
    fit = qt.lasso(table.drop(columns="y"), table.y, tau=tau)
    fit.save(tmp_path / "model.json")
    loaded = qt.load(tmp_path / "model.json")
    assert (type(loaded), loaded.objective, loaded.y_name) == (type(fit), fit.objective, "y")
    assert_array_equal(loaded.predict(table), fit.predict(table))
    with pytest.raises(ValueError, match="needs the rows"):
        _ = loaded.residuals


def test_a_file_of_format_1_still_opens():
    fits = qt.load(Path(__file__).parents[1] / "saved" / "lasso-1.json")
    new = pd.DataFrame({"b": [5], "a": [10]})
    assert_allclose(fits.predict(new), [[21, 23]])
    assert fits.cdf([22], new).tolist() == pytest.approx([0.5])


def test_the_command_saves_a_model_that_judges_new_rows(command, table, tmp_path):
    table.to_csv(tmp_path / "in.csv", index=False)
    table.assign(y=table.y + 50 * (table.index == 3)).to_csv(tmp_path / "new.csv", index=False)
    model = tmp_path / "model.json"
    command(tmp_path / "in.csv", "--y", "y", "--tau", "0.1,0.9", "--save", model, name="lasso")
    judged = command(model, tmp_path / "new.csv", name="predict").table
    assert np.flatnonzero(judged.y_outlier == "True").tolist() == [3]
