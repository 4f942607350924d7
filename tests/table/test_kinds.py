import numpy as np
import pandas as pd
import pytest

from adefgm.datasets import Dataset
from adefgm.errors import DataError
from adefgm.table.kinds import kind_of, with_kinds

N = 120


def drawn(levels, seed=0):
    return np.random.default_rng(seed).permutation(np.resize(np.array(levels, dtype=object), N))


def typed(values, **keywords):
    frame, left_out = with_kinds(pd.DataFrame({"x": values}), **keywords)
    return left_out.get("x") or frame["x"]


def test_a_table_of_floats_is_handed_back_as_it_is():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 4)))
    assert with_kinds(frame)[0] is frame


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
        "Disagree strongly|Disagree a little|Neutral|Agree a little|Agree strongly",
        "Very dissatisfied|Somewhat dissatisfied|Somewhat satisfied|Very satisfied",
        "Not at all important|Slightly important|Moderately important|Very important|Extremely important",
        "Not interested|Somewhat interested|Very interested",
        "Very difficult|Difficult|Easy|Very easy",
        "Never|Rarely|Sometimes|Often|Always",
        "No|Sometimes|Yes",
        "Poor|Fair|Good|Very good|Excellent",
        "low|medium|high",
        "None|1|2|3+",
        "Under 18|18-24|25-34|65 or older",
        "1 - Cold|2|3|10 - Hot",
        "(1) Not at all|(2)|(3)|(10) Completely",
        "Awful (-1)|Middling (0)|Fine (1)|Very fine (2)|Quite splendid (3)",
        "1. < HS Grad|2. HS Grad|3. Some College",
        "1 day|2 days|10 days",
    ],
)
def test_answer_scales_are_ordinal_in_their_own_order(scale):
    levels = scale.split("|")
    answers = drawn([*levels, "Don't know"])
    column = typed(answers)
    assert kind_of(column) == "ordinal"
    assert list(column.cat.categories) == levels
    assert list(column.astype(object).fillna("Don't know")) == list(answers)


def test_text_booleans_and_categoricals_are_nominal_whatever_the_order_of_levels():
    species = drawn(["Gentoo", "Adelie", "Chinstrap", None])
    shuffled = pd.Categorical(species, categories=["Gentoo", "unused", "Chinstrap", "Adelie"])
    pd.testing.assert_series_equal(typed(species), typed(shuffled))
    assert list(typed(species).cat.categories) == ["Adelie", "Chinstrap", "Gentoo"]
    for values in (
        drawn([True, False]).astype(bool),
        drawn([True, False, None]),
        pd.Categorical(drawn([3, 1])),
    ):
        assert kind_of(typed(values)) == "nominal"
    assert len(typed(drawn(["AA", "Aa", "aa", " aa "])).cat.categories) == 3


def test_codes_give_no_order_to_labels_that_have_none():
    races = drawn(["1. White", "2. Black", "3. Asian", "4. Other"])
    assert kind_of(typed(races)) == "nominal"
    assert kind_of(typed(races, kinds={"x": "ordinal"})) == "ordinal"
    answers = ["1 - nie", "2 - selten", "10 - oft"]
    grid, _ = with_kinds(pd.DataFrame({item: drawn(answers, item) for item in range(3)}))
    assert [list(column.cat.categories) for _, column in grid.items()] == [answers] * 3
    assert typed(drawn(["1 never", "2 often", "3 always", "9 (Don't know)"])).count() == 0.75 * N


@pytest.mark.parametrize("tick", ["Bus", "x", 1.0])
def test_an_empty_tick_box_is_no(tick):
    frame = pd.DataFrame({"box": drawn([tick, None]), "other": np.sqrt(np.arange(N))}).infer_objects()
    table, _ = with_kinds(frame)
    np.testing.assert_array_equal(table["box"].cat.codes, frame["box"].notna())
    pd.testing.assert_frame_equal(with_kinds(table)[0], table)


def test_slips_of_spelling_are_one_level():
    slips = ["agree", "Agree.", "\uff21gree", " Agree"]
    column = typed([*drawn(["Agree", "Neutral", "Disagree"]), *slips])
    assert list(column.cat.categories) == ["Disagree", "Neutral", "Agree"]
    assert set(column.tail(4)) == {"Agree"}


def test_kinds_set_by_hand_outlast_a_second_call():
    table, _ = with_kinds(pd.DataFrame({"day": np.arange(N)}), {"day": "numeric"})
    assert list(with_kinds(table)[0]) == ["day"]


def test_ids_and_free_text_are_left_out_unless_kept():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "X": np.arange(5001, 5001 + N),
            "shuffled": rng.permutation(N) + 1000.0,
            "code": [f"R{row}" for row in range(N)],
            "subject": np.arange(N) * 2 // 3,
            "when": pd.date_range("2024-01-01", periods=N),
            "id": rng.integers(1, 6, N),
            "income": rng.choice(100_000, N, replace=False),
        }
    )
    table, left_out = with_kinds(frame)
    assert list(table) == ["id", "income"]
    assert list(left_out) == ["X", "shuffled", "code", "subject", "when"]
    table, _ = with_kinds(frame, keep=["code", "subject"])
    assert kind_of(table["code"]) == kind_of(table["subject"]) == "nominal"


def test_rankings_are_not_ids():
    ranks = pd.DataFrame(np.random.default_rng(2).normal(size=(N, 3))).rank()
    pd.testing.assert_frame_equal(with_kinds(ranks)[0], ranks)


def test_a_kind_can_be_set_by_hand():
    codes = drawn([1, 2, 5]).astype(float)
    for kind in ("numeric", "ordinal", "nominal"):
        assert kind_of(typed(codes, kinds={"x": kind})) == kind
    assert list(typed(codes, kinds={"x": "nominal"}).cat.categories) == [1, 2, 5]
    assert "asked" in typed(codes, kinds={"x": "ignore"})
    assert list(typed(["low", "high", "medium"], kinds={"x": "numeric"})) == [1, 3, 2]
    assert kind_of(typed(np.arange(N), kinds={"x": "numeric"})) == "numeric"


@pytest.mark.parametrize(
    ("values", "kinds", "message"),
    [
        ([1.5, 2.5], {"y": "nominal"}, "no column 'y'"),
        ([1.5, 2.5], {"x": "text"}, "no kind"),
        (["red", "blue"], {"x": "ordinal"}, "order"),
        (["red", "blue"], {"x": "numeric"}, "holds text"),
        ([1.5, 2.5, "2..5"], {}, "'2..5'"),
    ],
)
def test_what_cannot_be_is_refused(values, kinds, message):
    with pytest.raises(DataError, match=message):
        typed(values, kinds=kinds)


def test_the_digest_tells_levels_and_kinds_apart():
    columns = [["a", "b"], ["b", "a"], ["a", "c"]]
    tables = [pd.DataFrame({"x": pd.Categorical(column), "y": [1.0, 2.0]}) for column in columns]
    tables.append(tables[0].assign(x=tables[0]["x"].cat.as_ordered()))
    assert len({Dataset(table, "").digest for table in tables}) == 4
