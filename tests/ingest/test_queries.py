"""Rows from and to the libraries that speak Arrow's stream protocol."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from plain import as_dict

import feedline as fl


def test_a_query_runs_once():
    connection, calls = duckdb.connect(), []
    connection.create_function(
        "seen", lambda n: not calls.append(n), ["BIGINT"], "BOOLEAN", side_effects=True
    )
    data = fl.read(connection.sql("select n from range(10) t(n) where seen(n)"))
    assert data["n"].tolist() == calls == list(range(10))


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_is_a_list_of_paths(tmp_path, series):
    (tmp_path / "a").write_text("1 1:1\n")
    assert len(fl.read(series([str(tmp_path / "a")] * 2))) == 2


@pytest.mark.parametrize("rows", [0, 3])
def test_other_libraries_read_a_dataset(tmp_path, rows):
    columns = {"n": [1, 2, 3], "ids": [[4], [], [5, 6]], "text": ["a", "b", "c"]}
    data = fl.Dataset.from_arrays(columns).save(tmp_path)[:rows]
    assert pl.DataFrame(data).to_dict(as_series=False) == as_dict(data)
    assert pa.table(data).to_pydict() == as_dict(data)
    assert duckdb.sql("from data").fetchall() == list(zip(*as_dict(data).values(), strict=True))
