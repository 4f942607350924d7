import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm.datasets import default_tickers, load_sachs, load_stocks, stock_directory
from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.table import capacity
from adefgm.table.capacity import check_size
from adefgm.table.checking import check_table, code_notes, screen_table


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["a", "b", "c"])


def test_odd_but_usable_columns_become_floats(table):
    table["flag"] = table["a"] > 0
    table["count"] = pd.array([None, *range(19)], dtype="Int64")
    table[7] = [str(number**2) for number in range(20)]
    checked = check_table(table)
    assert list(checked.columns) == ["a", "b", "c", "flag", "count", "7"]
    assert set(checked.drop(columns="flag").dtypes) == {np.dtype(float)}
    assert checked["flag"].tolist() == table["flag"].tolist()
    assert checked.iloc[3, 4:].tolist() == [2, 9]
    assert checked.isna().sum().sum() == 1


def test_only_rows_without_any_value_are_dropped(table):
    table.index += 100
    table.iloc[0] = table.iloc[1, 0] = np.nan
    assert list(check_table(table).index) == list(range(101, 120))


def test_an_array_gets_names_and_is_not_shared(table):
    array = table.to_numpy().copy()
    checked = check_table(array)
    assert list(checked.columns) == ["x0", "x1", "x2"]
    assert not np.shares_memory(checked.to_numpy(), array)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(b=[*t.b[1:], "word"]), "'b' holds text"),
        (lambda t: t.assign(b=t.b.where(t.index != 2, np.inf)), "Infinite.*'b'"),
        (lambda t: t.assign(b=1.0, c=t.a), "there are 1.*'c': it repeats 'a'.*'b': it is constant"),
        (lambda t: t.assign(b=[[1, 2]] * 20), "'b' holds lists"),
        (lambda t: t.assign(b=[{"x": 1}, *t.b[1:]]), "'b' holds lists or records"),
        (lambda t: t.assign(b=t.b * 1j), "'b' holds complex"),
        (lambda t: t[["a"]].assign(b=pd.Timestamp("2020")), "'b': it holds dates"),
        (lambda t: t.set_axis(["a", "b", "a"], axis=1), "named 'a'"),
        (lambda t: pd.concat([t.a[:10], t.b[10:]], axis=1), "hardly ever have values in the same row"),
        (lambda t: t.head(7), "at least 8 rows"),
        (lambda t: t[["a"]], "at least 2 columns"),
        (lambda t: t.corr(), "correlation or covariance matrix"),
        (lambda t: t.T.corr().where(np.tri(20, dtype=bool)), "correlation or covariance matrix"),
        (lambda t: t.a.to_numpy(), "not a table"),
        (lambda t: np.broadcast_to(0.0, (900_000, 4_000)), "limit of 25,000,000 cells"),
    ],
)
def test_unusable_tables_are_named(table, spoil, message):
    with pytest.raises(DataError, match=message):
        check_table(spoil(table))


def test_unusable_columns_are_left_out_with_their_reasons(table):
    checked, left_out = screen_table(table.assign(flat=1.0, blank=np.nan, few=table.b.head(3), twin=table.a))
    pd.testing.assert_frame_equal(checked, table)
    assert left_out == {
        "flat": "it is constant",
        "blank": "it is empty",
        "few": "it has fewer than 8 values",
        "twin": "it repeats 'a'",
    }


def test_a_likely_missing_code_in_a_frame_is_pointed_out(table):
    assert code_notes(check_table(table)) == []
    table.loc[:3, "b"] = 999
    (note,) = code_notes(check_table(table))
    assert note.startswith("999 lies far from the other values of 'b'")
    assert code_notes(screen_table(table, {"b": "numeric"})[0]) == []


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": 10**9, "memory.current": 9 * 10**8, "memory.stat": "anon 1\ninactive_file 200000000"},
        {
            "memory/memory.limit_in_bytes": 10**9,
            "memory/memory.usage_in_bytes": 9 * 10**8,
            "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200000000",
        },
    ],
)
def test_a_containers_memory_counts_and_not_its_hosts(files, tmp_path, monkeypatch):
    (tmp_path / "memory").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(capacity, "_CONTROL_GROUP", tmp_path)
    capacity.check_memory(1_000, 100)
    with pytest.raises(DataError, match=r"0\.30 GB is free"):
        capacity.check_memory(100_000, 50)


def test_the_limits_admit_what_people_bring():
    for shape in [(1_000, 2_000), (71, 4_089), (200_000, 50)]:
        assert check_size(*shape) is None
    with pytest.raises(DataError, match="5,000 columns"):
        check_size(10, 5_001)


def test_bundled_stocks_are_log_returns_over_inclusive_dates():
    prices = pd.read_csv(ROOT / "data/sp500_prices.csv.gz", index_col=0)["JPM"]
    stocks = load_stocks(["JPM", "C"], "2009-03-03", "2009-03-31")
    assert [f"{day:%F}" for day in stocks.table.index[[0, -1]]] == ["2009-03-03", "2009-03-31"]
    assert stocks.table.iloc[0, 0] == pytest.approx(np.log(prices["2009-03-03"] / prices["2009-03-02"]))
    assert stocks.groups == {"JPM": "Financials", "C": "Financials"}
    assert load_stocks().table.shape == (1183, 431)
    with pytest.raises(DataError, match="'TSLA'"):
        load_stocks(["JPM", "TSLA"])


def test_the_default_stocks_span_the_sectors():
    counts = stock_directory().loc[default_tickers(), "sector"].value_counts()
    assert sorted(counts) == [6] + [10] * 9
    assert "JPM" in default_tickers()


def test_sachs_links_join_its_columns():
    sachs = load_sachs()
    assert len(sachs.true_edges) == 18
    assert {end for edge in sachs.true_edges for end in edge} == set(sachs.table.columns)


def test_a_category_may_be_named_self():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    table["self"] = np.where(table["a"] > 0, "yes", "no")
    assert adefgm.fit(table).shock({"a": 1.0}).effects().index[0] == "self"
