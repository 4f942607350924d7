"""The file reader: each spelling of a table gives the clean table, a question or a message."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adefgm.datasets import File, Question, ReadOptions, load_stocks, read_files
from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.table import capacity

SHARED = ROOT.parent / "shared" / "data"
WORKBOOKS = Path(__file__).with_name("workbooks")  # PRICES, in formats that our libraries cannot write
PRICES = (1_000 * np.exp(load_stocks(["AAPL", "JPM", "XOM"]).table.head(30).cumsum())).round(2)
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)).round(4), columns=["a", "b", "c"])
CLEAN = PRICES.to_csv()
FIELDS = pd.concat(
    {"Open": PRICES + 1, "Close": PRICES + 2, "Adj Close": PRICES}, axis=1, names=["Price", "Ticker"]
)
LONG = FIELDS.stack().reset_index()


def read(content, groups=None, **options):
    file = File("table.csv", content.encode() if isinstance(content, str) else content)
    return read_files(file, ReadOptions(**options), groups and File("groups.csv", groups.encode()))


def dated(layout):
    return PRICES.to_csv(date_format=layout)


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, startrow=1, startcol=0)
    return buffer.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "tabs": PRICES.to_csv(sep="\t"),
    "spaces": PRICES.to_csv(sep=" "),
    "decimal commas": PRICES.to_csv(sep=";", decimal=","),
    "european thousands": PRICES.map(lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", ".")).to_csv(
        sep=";"
    ),
    "dollars": PRICES.map("${:,.2f}".format).to_csv(),
    "mark and line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "newest first": PRICES[::-1].to_csv(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "title and footer": f"Prices\nRows,30\n\n{CLEAN}Total,1,2,3\nSource: a bank\n",
    "units": CLEAN.replace("\n", "\n,USD,USD,USD\n", 1),
    "row numbers": PRICES.reset_index().to_csv(),
    "no name over the dates, as in R": CLEAN.removeprefix("date,"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month name": dated("%b %d, %Y"),
    "short month name": dated("%d-%b-%y"),
    "compact": dated("%Y%m%d"),
    "tokyo": dated("%Y-%m-%d 00:00:00+09:00"),
    "utc days in new york": PRICES.tz_localize("UTC").tz_convert("America/New_York").to_csv(),
    "serial": PRICES.set_axis((PRICES.index - pd.Timestamp("1899-12-30")).days).to_csv(),
    "field over ticker": FIELDS.to_csv(),
    "ticker over field": FIELDS.swaplevel(axis=1).to_csv(),
    "flattened": FIELDS.set_axis([f"{t}.{f}" for f, t in FIELDS.columns], axis=1).to_csv(),
    "long": LONG.to_csv(index=False),
    "long, one slip of case": LONG.to_csv(index=False).replace("JPM", "jpm", 1),
    "dates across": PRICES.T.to_csv(),
    "a date column each": pd.concat([PRICES[[t]].reset_index() for t in PRICES], axis=1).to_csv(index=False),
    "two files joined": PRICES[:9].to_csv() + PRICES[9:].to_csv(),
    "utf-16": CLEAN.encode("utf-16"),
    "year first": dated("%y/%m/%d"),
    "a second table": f"{CLEAN}\nYearly\n{CLEAN}",
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": PRICES.to_parquet(),
    "parquet, two levels": FIELDS.to_parquet(),
    "excel after notes": workbook(notes=pd.DataFrame({"note": ["hello"]}), data=PRICES),
    "excel, merged headings": workbook(data=FIELDS),
    "xls, after a hidden sheet and a title": (WORKBOOKS / "prices.xls").read_bytes(),
    "ods, padded to a million rows": (WORKBOOKS / "prices.ods").read_bytes(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_table(spelling):
    reading = read(SPELLINGS[spelling])
    assert reading.kind == "prices"
    pd.testing.assert_frame_equal(reading.values, PRICES, check_index_type=False, check_column_type=False)
    np.testing.assert_allclose(reading.dataset.table, np.log(PRICES / PRICES.shift()).iloc[1:], atol=1e-12)


def test_a_file_per_ticker_is_a_panel_named_after_the_files():
    files = [File(f"quotes_{t}.csv", FIELDS.xs(t, axis=1, level=1).to_csv().encode()) for t in PRICES]
    assert read_files(files).values.to_dict() == PRICES.to_dict()
    assert read_files(files, ReadOptions(value_column="open")).values.to_dict() == (PRICES + 1).to_dict()
    with pytest.raises(DataError, match="only one series"):
        _ = read_files(files[0]).dataset


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (NOISE.to_csv(), "abc"),
        ("# " + NOISE.to_csv(index=False, sep=" "), "abc"),
        (NOISE.to_csv(index=False, header=False), ["x0", "x1", "x2"]),
        (NOISE.set_axis(range(3), axis=1).to_csv(index=False), "012"),
        (NOISE.set_axis([7203, 6758, "NA"], axis=1).to_csv(index=False), ["7203", "6758", "NA"]),
        (NOISE.reset_index(names="sample").melt("sample").to_csv(index=False), "abc"),
        (pd.concat([NOISE, NOISE.sum().to_frame().T]).to_csv(index=False), "abc"),
        (
            NOISE.map(lambda x: f"({-100 * x:.2f}%)" if x < 0 else f"{100 * x:.2f}%").to_csv(index=False),
            "abc",
        ),
    ],
)
def test_observations_are_used_as_they_stand(text, names):
    dataset = read(text).dataset
    assert list(dataset.table.columns) == list(names)
    assert not dataset.is_returns
    np.testing.assert_allclose(dataset.table, NOISE)


def test_returns_are_not_differenced_again_and_the_user_can_overrule():
    returns = load_stocks(["JPM", "C"]).table.head(40)
    assert read(returns.to_csv()).kind == "returns"
    assert read((1 + load_stocks(["JPM", "KO"]).table).to_csv()).kind == "observations"
    np.testing.assert_allclose(read(CLEAN, kind="observations").dataset.table, PRICES)


@pytest.mark.parametrize(
    ("text", "option", "answer", "check"),
    [
        (
            "date,a,b\n01/02/2024,1,2\n01/03/2024,3,1\n",
            "date_order",
            "day-first",
            lambda v: v.index[0].month == 2,
        ),
        ('a,b\n"1,234",2\n"2,500",1\n', "decimal", "comma", lambda v: v.iloc[0, 0] == 1.234),
        ("a;b\n1.234;2\n950;1\n", "decimal", "comma", lambda v: v.iloc[0, 0] == 1234),
        (
            LONG.set_axis(["date", "Ticker", "u", "v", "w"], axis=1).to_csv(index=False),
            "value_column",
            "w",
            lambda v: v.iloc[0, 0] == PRICES.iloc[0, 0],
        ),
        (
            np.exp(load_stocks().table.iloc[:, :3].cumsum()).to_csv(index=False),
            "kind",
            "prices",
            lambda v: len(v) == 1183,
        ),
    ],
    ids=["dates", "commas", "points", "column", "undated prices"],
)
def test_an_ambiguity_is_a_question_that_an_option_answers(text, option, answer, check):
    with pytest.raises(Question) as asked:
        read(text)
    assert asked.value.option == option
    assert answer in asked.value.choices
    assert check(read(text, **{option: answer}).values)


def with_cell(value):
    return PRICES.astype(object).assign(JPM=lambda t: t.JPM.where(t.index != "2008-01-10", value)).to_csv()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell("about 5"), "'JPM' has the text 'about 5' in row 7"),
        (with_cell(0), r"'JPM' has the price 0 \(2008-01-10\)"),
        (with_cell(-3), "'JPM' has the price -3"),
        (with_cell(np.inf), "'JPM' has the price inf"),
        (NOISE.assign(b=NOISE.b.where(NOISE.index != 4, np.inf)).to_csv(), "Infinite.*'b'"),
        (CLEAN.replace("2008-01-10", "2008-01-09"), "2008-01-09 is there more than once"),
        (CLEAN.replace("2008-01-10", "2008-02-30"), "'2008-02-30' in row 7"),
        (CLEAN.replace("2008-01-10", ""), "nothing in row 7"),
        (dated("%b %d"), "have no year"),
        (dated("%d/%m/%Y").replace("15/01", "01/15"), "01/15/2008"),
        (pd.concat([LONG, LONG.head(1)]).to_csv(index=False), "'AAPL' has more than one row for 2008-01-03"),
        (CLEAN.replace("XOM", "JPM"), "named 'JPM'"),
        (CLEAN.replace("2008-01-10,", "2008-01-10,1,"), "Row 7 has more cells"),
        (NOISE.head(5).to_csv(), "at least 8 rows"),
        (PRICES.head(10).to_csv(), "could be prices"),
        (NOISE.T.corr().to_csv(), "correlation or covariance matrix"),
        (NOISE.corr().to_csv(), "correlation or covariance matrix"),
        ("", "empty"),
        ("a,b\n", "no rows of numbers"),
        (bytes(range(256)) * 9, "not text"),
        (b"PK\x03\x04 broken", "damaged"),
        (b"PAR1 broken", "damaged"),
        ("a,b\n" + "1,2\n" * 1_000_001, "limit of 1,000,000 rows"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_named(content, message):
    with pytest.raises(DataError, match=message):
        _ = read(content).dataset


def test_the_size_limit_holds_before_and_after_unpacking(monkeypatch):
    monkeypatch.setattr(capacity, "PRIVATE", capacity.PRIVATE._replace(megabytes=0))
    for content in (CLEAN, gzip.compress(CLEAN.encode())):
        with pytest.raises(DataError, match="larger than the limit"):
            read(content)


def test_what_is_left_out_is_named_with_its_reason():
    table = NOISE.assign(who=list("abcdefghijklmnopqrst"), flat=1, blank=np.nan, twin=NOISE.a, d=NOISE.a**2)
    dataset = read(table.to_csv(index=False), drop=["d"]).dataset
    assert list(dataset.table.columns) == ["a", "b", "c"]
    assert set(dataset.notes) == {
        "Left out 'who': it holds ids or free text.",
        "Left out 'flat': it is constant.",
        "Left out 'blank': it is empty.",
        "Left out 'twin': it repeats 'a'.",
        "Left out 'd': you asked to leave it out.",
    }


def test_the_most_variable_columns_are_kept_in_order():
    assert list(read((NOISE * [10, 1, 100]).to_csv(), most_variable=2).dataset.table.columns) == ["a", "c"]


def test_a_table_too_wide_to_fit_can_be_cut_down():
    text = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(9, 8_000))).add_prefix("gene").to_csv(index=False)
    )
    with pytest.raises(DataError, match="most variable"):
        _ = read(text).dataset
    assert read(text, most_variable=50).dataset.table.shape == (9, 50)


def test_tickers_named_like_price_fields_stay_tickers():
    prices = np.exp(load_stocks().table.iloc[:40, :20].cumsum())
    prices.columns = ["LOW", "OPEN", "NAV", *prices.columns[3:]]
    assert read(prices.to_csv()).values.shape == (40, 20)


def test_quarters_are_dates():
    quarters = pd.period_range("2020Q2", periods=20, freq="Q")
    assert list(read(NOISE.set_axis(quarters).to_csv()).values.index) == list(quarters.start_time)


@pytest.mark.parametrize("layout", ["%b %y", "%B-%y", "%d-%b-%y", "%d%b%y", "%b %d, %y", "%d.%m.%y"])
@pytest.mark.parametrize("start", ["1962", "1994"])
def test_years_of_two_digits_stay_in_their_century(layout, start):
    months = pd.date_range(start, periods=30, freq="7MS")
    values = read(PRICES.set_axis(months).to_csv(date_format=layout), date_order="day-first").values
    assert values.to_dict() == PRICES.set_axis(months).to_dict()


def test_tickers_get_the_companies_of_the_files_years():
    then = PRICES.set_axis(["S", "AMT", "JPM"], axis=1)
    assert "Sprint" in read(then.to_csv()).dataset.labels["S"]
    now = read(then.shift(16 * 364, freq="D").to_csv()).dataset
    assert now.groups == {"AMT": "Real Estate", "JPM": "Financials"}
    assert read(PRICES.set_axis(list("ABC"), axis=1).to_csv()).dataset.groups == {}


def test_a_long_file_brings_its_sectors():
    long = LONG.assign(sector=LONG["Ticker"].map({"AAPL": "Gadgets", "JPM": "Banks"}))
    assert read(long.to_csv(index=False)).dataset.groups == {"AAPL": "Gadgets", "JPM": "Banks"}


def test_an_unreadable_sheet_leads_to_the_others():
    content = workbook(notes=pd.DataFrame(index=[f"note {row}" for row in range(90)]), data=NOISE)
    with pytest.raises(Question) as asked:
        read(content)
    assert (asked.value.option, asked.value.choices) == ("sheet", ("data",))
    np.testing.assert_allclose(read(content, sheet="data").values, NOISE)


def test_a_late_listing_leaves_the_others_whole():
    dataset = read(PRICES.assign(JPM=PRICES.JPM[10:]).to_csv()).dataset
    assert dataset.table.count().tolist() == [29, 19, 29]
    assert any("JPM (2008-01-17)" in note for note in dataset.notes)


def test_prices_are_aligned_before_they_are_differenced():
    table = read(PRICES[["AAPL", "JPM"]].assign(JPM=PRICES.JPM.drop("2008-01-10")).to_csv()).dataset.table
    np.testing.assert_allclose(table.loc["2008-01-11"], np.log(PRICES.iloc[6, :2] / PRICES.iloc[4, :2]))


@pytest.mark.parametrize(
    ("factor", "words"), [(1 / 4, "falls 4-fold (2008-01-17): perhaps a split"), (100, "pence")]
)
def test_suspicious_jumps_are_pointed_out(factor, words):
    jumped = PRICES.assign(XOM=PRICES.XOM * np.where(np.arange(30) < 10, 1, factor))
    assert any(note.startswith("XOM") and words in note for note in read(jumped.to_csv()).dataset.notes)


def test_groups_have_one_spelling_and_unknown_ones_are_absent():
    for text in (
        "A,Health Care\nb,healthcare\nc,n/a\n",
        "Sector;Size;Name\nHealth Care;1;a\nHEALTH-CARE;1;b\n",
    ):
        assert read(NOISE.to_csv(), groups=text).dataset.groups == {"a": "Health Care", "b": "Health Care"}
    assert read(NOISE.to_csv()).dataset.groups == {}
    assert read(CLEAN).dataset.groups["JPM"] == "Financials"
    for text, message in (
        ("x,1\ny,2\n", "None of the data's columns"),
        ("a,one\na,two\n", "more than one group"),
    ):
        with pytest.raises(DataError, match=message):
            read(NOISE.to_csv(), groups=text)


ODD_CELLS = [
    "", "1", "-2.5", "1,234", "1e400", "1e200", "0", "5%", "NA", "x", '"', "Close", "Open", "date", "ticker",
    "Total", "variable", "2024-01-31", "01/02/2024", "99/99/99", "0001-01-01", "20240131", "45000",
]  # fmt: skip


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    base=st.sampled_from(["a", CLEAN, NOISE.to_csv(), FIELDS.to_csv(), LONG.to_csv(index=False)]),
    n_rows=st.integers(1, 40),
    edits=st.lists(st.tuples(st.integers(0, 40), st.integers(0, 5), st.sampled_from(ODD_CELLS)), max_size=8),
    options=st.fixed_dictionaries(
        {},
        optional={
            "header_row": st.integers(0, 4),
            "date_column": st.sampled_from(["none", "a", "JPM"]),
            "kind": st.just("prices"),
        },
    ),
)
def test_an_odd_file_gives_a_table_or_a_data_error(base, n_rows, edits, options):
    rows = [line.split(",") for line in base.splitlines()[:n_rows]]
    for row, column, cell in edits:
        rows[row % len(rows)][column : column + 1] = [cell]
    try:
        reading = read("\n".join(map(",".join, rows)), **options)
        assert reading.summary.startswith("Read")
        assert not np.isinf(reading.dataset.table.select_dtypes(float).to_numpy()).any()
    except DataError as error:
        assert str(error).endswith(".")


@pytest.mark.skipif(not SHARED.is_dir(), reason="The real exports are not part of the project.")
@pytest.mark.parametrize(
    ("pattern", "n_series", "day", "value"),
    [
        ("yahoo_*", 3, "2012-09-11", 660.59),
        ("yfinance_*", 5, "2021-01-04", 42.522),
        ("long_*", 4, "2010-01-04", 6.515213),
        ("nasdaq_*", 1, "2020-02-28", 273.36),
        ("investing_sp500*", 1, "2025-03-16", 5614.67),
        ("investing_nl*", 1, "2024-03-01", 44.58),
        ("semicolon_*", 1, "2000-09-27", 60.625),
        ("stooq_*", 1, "2025-05-28", 200.42),
    ],
)
def test_real_exports(pattern, n_series, day, value):
    reading = read_files(sorted((SHARED / "exports").glob(pattern)))
    assert (reading.kind, reading.values.shape) == ("prices", (80, n_series))
    assert reading.values.loc[day].iloc[0] == pytest.approx(value)


def test_a_host_has_lower_limits_which_still_admit_the_bundled_stocks(monkeypatch):
    monkeypatch.setenv(capacity.PUBLIC_HOST, "class.test")
    capacity.check_size(*load_stocks(panel="2016-2021").table.shape)
    for content, limit in (
        ("a,b\n" + "1,2\n" * 50_001, "50,000 rows"),
        (gzip.compress(b" " * 2**23), "5 MB"),
    ):
        with pytest.raises(DataError, match=f"limit of {limit}"):
            read(content)
