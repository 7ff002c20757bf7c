"""A job that continues another holds out the same rows, or it would be judged on seen ones."""

import numpy as np
import pandas as pd
import pytest

from prunery.spec.preprocessing import Expectations
from tests.data.loaded import inputs, load

ROWS = 200
DAYS = pd.date_range("2024-01-01", periods=ROWS).strftime("%Y-%m-%d")


@pytest.mark.parametrize(
    "column", [{"date": DAYS}, {"split": ["train"] * 150 + ["validation"] * 50}]
)
def test_an_ignored_column_does_not_split(tmp_path, column):
    rng = np.random.default_rng(0)
    table = {"size": rng.normal(size=ROWS), "label": rng.choice(["a", "b"], ROWS)}
    pd.DataFrame(table | column).to_csv(tmp_path / "t.csv", index=False)

    first = load(tmp_path, "t.csv", ignore=list(column))
    fitted = Expectations(fitted=first.preprocessing)
    second = load(tmp_path, "t.csv", ignore=list(column), expects=fitted)
    np.testing.assert_array_equal(inputs(second.validation), inputs(first.validation))
