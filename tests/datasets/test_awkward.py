"""Files as they come from other programs. Those in awkward/ imitate public ones, with generated values."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from adefgm.datasets import File, Question, ReadOptions, read_files
from adefgm.errors import DataError
from adefgm.table.kinds import kind_of

FOLDER = Path(__file__).with_name("awkward")
RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(RNG.integers(1, 6, (60, 3)), columns=["q1", "q2", "q3"])
NOISE = pd.DataFrame(RNG.normal(size=(60, 3)).round(3), columns=["a", "b", "c"])
PRICES = (100 * np.exp(NOISE.cumsum() / 100)).round(2).set_axis(pd.bdate_range("2023-01-02", periods=60))


def awkward(name, groups=None, **options):
    (path,) = (path for path in FOLDER.glob(f"{name}*") if ".clean" not in path.name)
    files = sorted(path.iterdir(), reverse=True) if path.is_dir() else path
    return read_files(files, ReadOptions(**options), groups)


def clean(name, **keywords):
    (path,) = FOLDER.glob(f"{name}.clean.*")
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", **keywords)


def as_file(content, name="table"):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    return File(name, content.encode() if isinstance(content, str) else content)


def read(content, **options):
    return read_files(as_file(content), ReadOptions(**options))


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        page = book.create_sheet(name)
        for row in [list(table.columns), *table.to_numpy().tolist()]:
            page.append(row)
    return book


@pytest.mark.parametrize(
    "name",
    [
        *(
            "bloomberg_own_dates",
            "dates_half_swapped",
            "dates_year_first",
            "excel_utf16",
            "excel_windows1252",
        ),
        *(
            "hourly_clock_change",
            "intraday_zones",
            "stamps_differ_2v2",
            "stamps_differ_3v1",
            "crypto_weekends",
        ),
    ],
)
def test_awkward_prices_give_the_returns_of_the_clean_file(name):
    expected = np.log(clean(name, index_col=0, parse_dates=True)).diff().iloc[1:]
    pd.testing.assert_frame_equal(
        awkward(name).dataset.table, expected, check_names=False, check_index_type=False, check_freq=False
    )


@pytest.mark.parametrize(
    ("name", "labelled"),
    [
        *((name, False) for name in ("missing_code_999", "stata_missing", "id_column_X", "item_named_tic")),
        *((name, False) for name in ("qualtrics", "survey_same_timestamp", "spss")),
        *((name, True) for name in ("french_minus_99_99", "french_two_blocks", "month_yyyymm")),
        *((name, True) for name in ("genes_in_rows", "otu_ids_as_header")),
        *((name, True) for name in ("api_price_levels", "yields_negative", "yields_touch_zero")),
    ],
)
def test_awkward_numbers_give_those_of_the_clean_file(name, labelled):
    table, expected = awkward(name).dataset.table, clean(name, index_col=0 if labelled else None)
    np.testing.assert_allclose(table, expected, atol=2e-4)
    assert list(table) == [column.removeprefix("otu").removesuffix("_score") for column in expected]


@pytest.mark.parametrize("name", ["likert_words", "yes_no_sometimes"])
def test_answers_in_words_rank_as_their_numbers(name):
    table = awkward(name).dataset.table
    assert kind_of(table["Q3"]) == "ordinal"
    ranks = table.apply(lambda column: column.cat.codes if column.dtype == "category" else column).rank()
    np.testing.assert_array_equal(ranks, clean(name).rank())


def test_crsp_letters_are_gaps():
    expected = clean("crsp_ret_codes").pivot(index="date", columns="TICKER", values="RET").iloc[1:]
    np.testing.assert_array_equal(awkward("crsp_ret_codes").dataset.table, expected)


def test_a_diary_keeps_its_rows_and_says_whose_they_are():
    dataset = awkward("diary_long").dataset
    np.testing.assert_array_equal(dataset.table.drop(columns="person"), clean("diary_long"))
    assert list(dataset.table["person"].cat.categories) == list("ABCD")
    assert dataset.table.index.dtype.kind == "M"


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("name", [str, "P{}".format])
@pytest.mark.parametrize("n_people", [5, 30, 300])
def test_a_repeating_id_and_repeating_dates_are_kept(n_people, name, dated):
    people, days = np.divmod(np.arange(6 * n_people), 6)
    diary = pd.DataFrame(np.random.default_rng(1).normal(50, 9, (len(days), 3)).round(), columns=list("abc"))
    diary.insert(0, "person", [name(person + 1) for person in people])
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(days, "D")
    table = read(diary.assign(date=dates) if dated else diary).dataset.table
    np.testing.assert_array_equal(pd.factorize(table["person"])[0], people)
    assert list(table.index) == list(dates if dated else diary.index)


@pytest.mark.parametrize("name", ["answer_none", "dont_know", "many_text_columns", "numeric_id"])
def test_a_questionnaire_keeps_every_respondent_and_answer(name):
    table = awkward(f"survey_{name}").dataset.table
    written = pd.read_csv(FOLDER / f"survey_{name}.csv", keep_default_na=False, na_values=["", "Don't know"])
    written = written.drop(columns=["respondent", "consent", "comments"])
    if "children" in written:
        written["children"] = written["children"].replace("None", "0").astype(int)
    pd.testing.assert_frame_equal(table.astype(object), written.astype(object), check_column_type=False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("one_stock_polish", "only one series"),
        ("one_stock_portuguese", "only one series"),
        ("matrix_zero_diagonal", "matrix"),
        ("matrix_lower_triangle", "matrix"),
    ],
)
def test_what_is_no_table_of_variables_is_refused(name, message):
    with pytest.raises(DataError, match=message):
        _ = awkward(name).dataset


def test_the_close_is_found_in_any_language():
    bars = clean("one_stock_polish")
    foreign = bars.set_axis(["Päivä", "Avaus", "Ylin", "Alin", "Päätös", "Vaihto"], axis=1)
    for table in (foreign, foreign.iloc[::-1, [0, 4, 5, 3, 2, 1]]):
        np.testing.assert_array_equal(read(table).values["table"], bars["Close"])


@pytest.mark.parametrize("heads", [("Date", "{}"), ("{} date", "{}"), ("{}", ""), ("{}", "PX_LAST")])
def test_series_with_their_own_dates_meet_on_them(heads):
    series = [PRICES[name].drop(PRICES.index[5 : 6 + at]) for at, name in enumerate(PRICES)]
    blocks = [s.reset_index().set_axis([head.format(s.name) for head in heads], axis=1) for s in series]
    values = read(pd.concat(blocks, axis=1)).values
    assert list(values) == list(PRICES)
    np.testing.assert_array_equal(values, pd.concat(series, axis=1, sort=True))


def test_a_second_column_of_dates_is_left_out_and_a_second_table_can_be_chosen():
    reading = awkward("two_date_columns")
    assert (reading.values.shape, list(reading.dropped)) == ((120, 7), ["Settle"])
    assert awkward("french_two_blocks", header_row=127).values.iloc[0].tolist() == [-17.78, 0.08, 11.37, 31.5]


def test_groups_come_from_the_column_that_is_named_and_can_be_changed():
    groups = FOLDER / "groups_with_country.csv"
    dataset = read_files([groups, FOLDER / "dates_year_first.csv"]).dataset
    assert dataset.groups["INTC"] == "Chips"
    assert "Groups come from 'GICS Sector Name' in groups_with_country.csv." in dataset.notes
    assert awkward("dates_year_first", groups, groups_column="Country").dataset.groups["INTC"] == "IE"
    book = as_file(saved(workbook(prices=NOISE, sectors=pd.read_csv(groups))), "book.xlsx")
    assert "sheet 'sectors' of book.xlsx" in " ".join(awkward("dates_year_first", book).notes)


@pytest.mark.parametrize(
    "codes", [[9], [8, 9], [-1], [99], [-9, -8], [97, 98, 99], [-999], [".", "NA"], [".b"]]
)
def test_codes_far_from_the_answers_are_gaps(codes):
    coded = ITEMS.astype(object)
    coded.iloc[:9, 1] = np.resize(np.array(codes, dtype=object), 9)
    np.testing.assert_array_equal(read(coded).values["q2"], ITEMS["q2"].where(ITEMS.index >= 9))


@pytest.mark.parametrize(
    "values", [range(10), range(-1, 2), range(-3, 4), range(1, 8), range(70, 100), [-1, 1], [0.5, 3, 60, 99]]
)
def test_values_that_only_look_like_codes_stay(values):
    table = ITEMS.assign(q2=RNG.permutation(np.resize(values, 60)))
    np.testing.assert_array_equal(read(table).values, table)


def test_a_code_can_be_declared_or_kept():
    assert read(ITEMS, missing=["3"]).values.isna().equals(ITEMS == 3)
    assert awkward("missing_code_999", kinds={"Q1": "numeric"}).values["Q1"].max() == 999
    table = ITEMS.astype(object).replace({"q1": {5: "weiß nicht"}})
    with pytest.raises(Question, match="weiß nicht"):
        read(table)
    assert read(table, missing=["weiß nicht"]).values["q1"].isna().equals(ITEMS["q1"] == 5)


def test_none_is_asked_about_where_it_could_be_a_gap_or_zero():
    table = ITEMS.astype(object).replace({"q1": {5: "None"}})
    with pytest.raises(Question, match="0 or a gap"):
        read(table)
    assert read(table, kinds={"q1": "numeric"}).values["q1"].equals(ITEMS["q1"] % 5.0)
    assert read(table, missing=["None"]).values["q1"].count() == (ITEMS["q1"] < 5).sum()


def test_a_table_of_text_alone_is_read_whole():
    table = ITEMS.replace({1: "NA", 2: "EU", 3: "US", 4: "Average", 5: "None"})
    table.iloc[30] = "Asia", "Africa", "Oceania"
    table.iloc[-1, 0], table["q3"] = "Average", table["q3"].replace("NA", "UK")
    for text in (table.to_csv(index=False), f"Survey\n\n{table.to_csv()}"):
        assert read(text).dataset.table.astype(str).to_dict() == table.to_dict()


def test_an_index_is_no_date_and_a_kind_can_be_set():
    reading = read(ITEMS.set_axis(range(12_000, 12_060)).to_csv(), kinds={"q1": "nominal"})
    assert isinstance(reading.values.index, pd.RangeIndex)
    assert [kind_of(column) for _, column in reading.dataset.table.items()] == [
        "nominal",
        "numeric",
        "numeric",
    ]


def test_labels_that_half_suggest_variables_in_rows_get_a_question():
    text = NOISE.T.add_prefix("sample").to_csv()
    with pytest.raises(Question) as asked:
        read(text)
    assert asked.value.option == "variables_in"
    pd.testing.assert_frame_equal(read(text, variables_in="rows").values, NOISE)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_names_full_of_symbols_are_decoded(encoding):
    table = NOISE.set_axis(["°C", "µg/m³", "€"], axis=1)
    assert list(read(table.to_csv(index=False).encode(encoding)).values) == list(table)


def test_a_workbook_is_read_as_it_looks():
    book = workbook(old=ITEMS, data=NOISE.assign(b=1.234 * NOISE.index, note="1,5"))
    book["old"].sheet_state, book.active = "hidden", 1
    book["data"]["A1048576"].number_format = "0.00"
    values = read(saved(book)).values
    np.testing.assert_allclose(values[["a", "b"]], NOISE[["a"]].assign(b=1.234 * NOISE.index))
    assert list(read(saved(book), sheet="old").values) == list(ITEMS)


@pytest.mark.parametrize(
    ("cell", "value", "message"), [("B3", "=A3*2", "B3 .* no stored result"), ("XFD1048576", 1, "limit")]
)
def test_a_workbook_that_cannot_be_read_says_why(cell, value, message):
    book = workbook(data=NOISE)
    book["data"][cell] = value
    with pytest.raises(DataError, match=message):
        read(saved(book))


def test_text_that_repeats_in_parquet_is_held_once():
    rows = 20_000
    text = pa.DictionaryArray.from_arrays(np.arange(rows, dtype="i4") % 2, ["a" * 50_000, "b" * 50_000])
    buffer = io.BytesIO()
    pq.write_table(pa.table({"x": RNG.normal(size=rows), "text": text}), buffer, store_schema=False)
    before = pa.default_memory_pool().max_memory()
    assert read(buffer.getvalue()).dataset.table["text"].nunique() == 2
    assert pa.default_memory_pool().max_memory() < before + 200e6  # Spelled out, it is 1 GB.


def test_spss_and_stata_bring_their_labels_and_missing_values(tmp_path):
    answers = dict(enumerate(["nie", "selten", "manchmal", "oft", "immer"], start=1))
    table, labels = ITEMS.astype(float), {"q1": answers, "q2": answers}
    measures = {"q1": "ordinal", "q2": "nominal"}
    pyreadstat.write_sav(
        table,
        tmp_path / "a.sav",
        variable_value_labels=labels,
        variable_measure=measures,
        missing_ranges={"q3": [5]},
    )
    values = read_files(tmp_path / "a.sav").values
    assert [kind_of(values[name]) for name in values] == ["ordinal", "nominal", "numeric"]
    assert list(values["q1"].cat.categories) == list(answers.values())
    assert values["q3"].isna().equals(ITEMS["q3"] == 5)
    PRICES.rename_axis("date").to_stata(tmp_path / "a.dta")
    assert read_files(tmp_path / "a.dta").values.to_dict() == PRICES.to_dict()
