"""Exports of survey tools, statistical offices, loggers and statistics packages, with generated values."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adefgm
from adefgm import export
from adefgm.datasets import File, Question, ReadOptions, read_files
from adefgm.errors import DataError
from adefgm.table.kinds import kind_of

FOLDER = Path(__file__).with_name("awkward")
NOISE = pd.DataFrame(np.random.default_rng(0).normal(20, 2, (80, 3)).round(2), columns=["a", "b", "c"])


def read(source, groups=None, **options):
    if isinstance(source, pd.DataFrame):
        source = source.to_csv(index=False).encode()
    source = File("table.csv", source) if isinstance(source, bytes) else FOLDER / source
    return read_files(source, ReadOptions(**options), groups)


def links(table, **options):
    edges = adefgm.fit(table, **options).edges()
    return {
        f"{s} {'-+'[sign > 0]} {t}" for s, t, sign in zip(edges.source, edges.target, edges.sign, strict=True)
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("offline_minus_200.csv", "temp + humidity, co2 + dust"),
        ("date_and_time_columns.csv", "temp + humidity, co2 + dust"),
        ("years_across.csv", "Land 01 + Land 02, Land 03 + Land 04"),
        ("flags_and_colons.tsv", "XA + XB, XC + XD"),
        ("tick_boxes.csv", "cook + shop, commute + bus"),
        ("bracketed_scale.csv", "hope + drive, strain + worry"),
        ("bracketed_numbers.csv", "hope + drive, strain + worry"),
        ("label_then_number.csv", "hope + drive, strain + worry"),
        ("month_starts.csv", "output + jobs, prices + wages"),
        ("transform_row.csv", "output + jobs, prices + wages"),
        ("repeating_form.csv", "grip + gait, gait + balance, balance + memory"),
    ],
)
def test_the_file_gives_its_true_links(name, expected):
    assert links(read(name).dataset) == set(expected.split(", "))


@pytest.mark.parametrize(
    ("name", "dates", "n_columns"),
    [
        ("date_and_time_columns.csv", pd.date_range("2024-03-13", periods=240, freq="h"), 4),
        ("years_across.csv", pd.date_range("1971", periods=50, freq="YS"), 30),
        ("flags_and_colons.tsv", pd.date_range("2019", periods=60, freq="MS"), 8),
        ("month_starts.csv", pd.date_range("2005", periods=180, freq="MS"), 4),
        ("transform_row.csv", pd.date_range("2005", periods=180, freq="MS"), 4),
        ("monthly.dta", pd.date_range("1995", periods=300, freq="MS"), 3),
        ("periods.parquet", pd.date_range("1995", periods=300, freq="MS"), 3),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_rows_get_their_dates(name, dates, n_columns):
    values = read(name).values
    assert (list(values.index), values.shape[1]) == (list(dates), n_columns)
    assert values.isna().sum().sum() == 4 * name.startswith("flags")


def test_what_is_skipped_or_kept_as_it_stands():
    assert read("transform_row.csv").notes == ("Skipped row 2, outside the dates.",)
    assert (
        read("date_and_time_columns.csv").kind == "observations"
    )  # Readings return to a level; prices do not.
    grid = read("grid_one_header_row.csv")
    assert (grid.values.shape, grid.dropped) == ((120, 10), {"Respondent ID": "it is an id"})
    waves = NOISE.set_axis(["2019", "2020", "2021"], axis=1).rename("P{}".format).reset_index()
    assert list(read(waves).values) == ["2019", "2020", "2021"]


def test_a_diary_whose_dates_read_two_ways_gets_a_question():
    person, day = np.divmod(NOISE.index, 8)
    diary = NOISE.round().assign(person=person, date=[f"{at + 1}/3/2024" for at in day])
    with pytest.raises(Question, match="day-first or month-first"):
        read(diary)
    assert set(read(diary, date_order="day-first").values.index.month) == {3}


def test_a_code_is_missing_among_words_too_and_the_methods_say_so():
    found, told = (read("skipped_page_999.csv", missing=codes).dataset for codes in ([], ["999"]))
    pd.testing.assert_frame_equal(found.table, told.table)
    assert kind_of(found.table["trust"]) == "ordinal"
    network = adefgm.fit(found, adjust_for="age")
    assert network.n_edges == 4
    assert "999 was read as missing in" in export.methods_paragraph(network, found)


@pytest.mark.parametrize("code", [-200, 0, 32767, 1e20])
def test_any_value_that_recurs_far_off_is_a_question(code):
    coded = (NOISE + 100).assign(a=lambda table: table.a.mask(table.index < 5, code))
    with pytest.raises(Question, match="recurs far") as asked:
        read(coded)
    assert read(coded, missing=asked.value.choices).values["a"].count() == 75
    assert read(coded, kinds={"a": "numeric"}).values["a"].iloc[0] == code


def test_the_commonest_value_and_the_levels_of_a_category_are_no_codes():
    counts = NOISE.assign(a=(NOISE.a + 100).mask(NOISE.index < 60, 0))
    pd.testing.assert_frame_equal(read(counts).values, counts)
    assert read("country_codes.csv", kinds={"country": "nominal"}).values["country"].nunique() == 6
    coded = NOISE.assign(a=np.resize([1, 2, 3, 99], 80))
    assert list(read(coded, kinds={"a": "nominal"}).values["a"].cat.categories) == [1, 2, 3, 99]


def test_brackets_are_negative_beside_other_numbers():
    assert read(NOISE.assign(a=np.resize(["(3)", "12", "(7)"], 80))).values["a"][:3].tolist() == [-3, 12, -7]


def test_typed_formats_keep_what_they_know():
    scale = ["Very poor", "Poor", "Middling", "Fine", "Splendid"]
    for name in ("labelled_missing.dta", "labelled_regions.sav", "labelled_scale.dta"):
        values = read(name).values
        assert (kind_of(values["q1"]), kind_of(values["region"])) == ("ordinal", "nominal")
        assert list(values["q1"].cat.categories) == scale
    assert read("labelled_missing.dta").values["q2"].isna().sum() == 10
    asked = read("labelled_scale.dta", kinds={"region": "ordinal", "q1": "numeric"}).values
    assert list(asked["region"].cat.categories) == ["North", "East", "South", "West", "Centre"]
    assert asked["q1"].head(3).tolist() == [4, 4, 4]
    assert read("ordered.parquet").values["edu"].equals(pd.read_parquet(FOLDER / "ordered.parquet")["edu"])
    hours = read("durations.xlsx").values[["sleep", "hours"]]
    np.testing.assert_allclose(hours.iloc[0], [6.5, 24 + 26340 / 3600])
    assert read("merged_groups.xlsx").values["site"].value_counts().tolist() == [30] * 4


def test_levels_can_be_put_in_order():
    table, order = NOISE.assign(a=np.resize(["oft", "nie", "selten"], 80)), ["nie", "selten", "oft"]
    column = read(table, levels={"a": order}).dataset.table["a"]
    assert (kind_of(column), list(column.cat.categories), list(column)) == ("ordinal", order, list(table.a))
    with pytest.raises(DataError, match="lacks its answer 'oft'"):
        read(table, levels={"a": order[:2]})


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
def test_the_adjusted_close_is_found_by_its_values(encoding):
    paths = sorted((FOLDER / "japanese_adjusted").iterdir())
    files = [File(path.name, path.read_text("utf-8").encode(encoding)) for path in paths]
    values = read_files(files, ReadOptions(encoding="cp932")).values
    for path in paths:
        np.testing.assert_array_equal(values[path.stem], pd.read_csv(path).iloc[:, -1])


@pytest.mark.parametrize(
    ("names", "encoding"),
    [("东山银行 西湖保险 南海石油", "gbk"), ("始値 高値 安値", "cp932"), ("Дата Цена Объем", "cp1251")],
)
def test_another_code_page_is_asked_for(names, encoding):
    content = NOISE.set_axis(names.split(), axis=1).to_csv(index=False).encode(encoding)
    with pytest.raises(Question) as asked:
        read(content)
    assert (asked.value.option, encoding in asked.value.choices) == ("encoding", True)
    assert list(read(content, encoding=encoding).values) == names.split()


def test_a_zipped_table_is_unpacked():
    def zipped(*names):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name in names:
                archive.writestr(name, NOISE.to_csv(index=False))
        return buffer.getvalue()

    pd.testing.assert_frame_equal(read(zipped("a.csv", "__MACOSX/._a.csv")).values, NOISE)
    with pytest.raises(DataError, match="several files"):
        read(zipped("a.csv", "b.csv"))


def test_a_workbook_takes_its_groups_from_the_sheet_that_lists_them():
    sectors = pd.DataFrame({"ticker": ["a", "b", "c"], "sector": ["x", "x", "y"]})
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        NOISE.to_excel(writer, sheet_name="prices", index=False)
        sectors.to_excel(writer, sheet_name="sectors", index=False)
    for groups in (None, File("book.xlsx", buffer.getvalue())):
        assert read(buffer.getvalue(), groups).dataset.groups == {"a": "x", "b": "x", "c": "y"}


@pytest.mark.parametrize("name", ["diary_numbered_people.csv", "skipped_page_999.csv"])
@pytest.mark.parametrize(
    "saving",
    [
        {"sep": ";", "decimal": ",", "encoding": "cp1252", "date_format": "%d.%m.%Y"},
        {"sep": "\t", "encoding": "utf-16", "date_format": "%m/%d/%y", "lineterminator": "\r\n"},
        {"encoding": "utf-8-sig", "date_format": "%d %b %Y", "quoting": 1},
    ],
    ids=["german", "excel text", "quoted"],
)
def test_a_diary_and_a_questionnaire_are_the_same_however_they_are_saved(name, saving):
    table = pd.read_csv(FOLDER / name, parse_dates=["date"] if "diary" in name else None)
    table.to_csv(buffer := io.BytesIO(), index=False, **saving)
    pd.testing.assert_frame_equal(read(buffer.getvalue()).dataset.table, read(name).dataset.table)
