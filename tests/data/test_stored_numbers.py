"""Numbers that a file stores as numbers are read as they are, whatever mark its texts have."""

import pandas as pd
import pytest

from tests.data.loaded import inputs, load, whole

WRITERS = {
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "json": lambda table, path: table.to_json(path, orient="records"),
}


@pytest.mark.parametrize("stated", [{}, {"decimal": ","}])
@pytest.mark.parametrize("suffix", WRITERS)
def test_beside_a_column_typed_with_commas(tmp_path, suffix, stated):
    table = {"typed": ["1,5", "2,5", "3,5", "4,5"], "price": [1.234, 12.125, 3.001, 4.0]}
    WRITERS[suffix](pd.DataFrame(table), tmp_path / f"t.{suffix}")

    train = whole(
        tmp_path, f"t.{suffix}", kinds="values", label="price", screen=False, **stated
    ).train
    assert train.labels["output"].ravel() == pytest.approx(table["price"])


@pytest.mark.parametrize("suffix", WRITERS)
def test_typed_points_group_thousands_under_a_decimal_comma(tmp_path, suffix):
    table = {"size": [1.5, 2.5, 3.5, 4.5], "price": ["1.234", "12.125", "3.001", "850"]}
    WRITERS[suffix](pd.DataFrame(table), tmp_path / f"t.{suffix}")

    train = whole(
        tmp_path, f"t.{suffix}", kinds="values", label="price", screen=False, decimal=","
    ).train
    assert train.labels["output"].ravel().tolist() == [1234, 12125, 3001, 850]


def test_in_a_list_and_under_a_name_spelled_otherwise(tmp_path):
    table = pd.DataFrame({"x": [[0.5, 1.125]] * 4, "price": [1.234, 12.125, 3.001, 4.0]})
    table.to_parquet(tmp_path / "t.parquet")
    table.rename(columns={"price": "Price"}).to_parquet(tmp_path / "v.parquet")
    options = {"kinds": "values", "label": "price", "screen": False, "standardize": False}

    held = load(
        tmp_path, "t.parquet", validation={"path": "v.parquet"}, decimal=",", **options
    ).validation
    assert held.labels["output"].ravel() == pytest.approx(table["price"])
    assert inputs(held)[0].tolist() == [0.5, 1.125]


def test_beside_a_cell_that_says_it_is_missing(tmp_path):
    table = {
        "typed": ["1,5", "2,5", "3,5", "4,5"],
        "size": [1.234, "n/a", 3.001, 4.0],
        "y": [1, 2, 3, 4],
    }
    pd.DataFrame(table).to_excel(tmp_path / "t.xlsx", index=False)

    train = whole(
        tmp_path, "t.xlsx", kinds="values", label="y", screen=False, standardize=False
    ).train
    assert inputs(train)[0, :2] == pytest.approx([1.5, 1.234])
