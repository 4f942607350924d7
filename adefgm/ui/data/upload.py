"""The picker's part for users' files: a dialog to upload them, see what was understood and correct it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import streamlit as st
from starlette.formparsers import MultiPartParser

from adefgm.datasets import Dataset, File, Question, Reading, ReadOptions, read_files
from adefgm.datasets.cells import as_text, read_cells
from adefgm.datasets.dates import show_date
from adefgm.datasets.groups import find_groups_file
from adefgm.datasets.header import column_names, to_frame
from adefgm.datasets.options import CHOICES, ENCODINGS, NO_DATES
from adefgm.errors import DataError
from adefgm.table.capacity import PRIVATE, limits
from adefgm.table.checking import unusable_columns
from adefgm.table.kinds import KINDS, MAX_LEVELS, kind_of
from adefgm.table.rows import as_numbers
from adefgm.ui.data.memory import close_dialog, dialog_button, remember
from adefgm.ui.text import escape_markdown

# The server would otherwise put an upload of more than 1 MB in a temporary file.
MultiPartParser.spool_max_size = 2 * PRIVATE.megabytes * 2**20

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 50, 30
_SLOW_COLUMNS = 500
_SCRIPTS = (
    "Western",
    "Central European",
    "Cyrillic",
    "Japanese",
    "Simplified Chinese",
    "Korean",
    "Traditional Chinese",
)
_ENCODING_NAMES = {code: f"{script} ({code})" for code, script in zip(ENCODINGS, _SCRIPTS, strict=True)}
_NO_COLUMNS: dict[str, Any] = {"kinds": {}, "levels": {}, "date_column": None, "value_column": None}
# Corrections that name columns lapse when another one changes what the columns are.
_LAPSES: dict[str, dict[str, Any]] = {
    "sheet": _NO_COLUMNS | {"header_row": None},
    "header_row": _NO_COLUMNS,
    "encoding": _NO_COLUMNS,
    "variables_in": {"kinds": {}, "levels": {}},
    "groups_sheet": {"groups_column": None},
}


@dataclass(frozen=True)
class _Upload:
    """Kept in the session, because an uploader forgets its files whenever it is not drawn."""

    files: tuple[File, ...] = ()
    groups: File | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    last_reading: Reading | None = field(default=None, compare=False)
    """Supplies the controls' choices while a wrong correction makes the files unreadable."""


@dataclass(frozen=True)
class _Outline:
    """What there is to show and to choose from, whether or not the files could be read."""

    preview: pd.DataFrame
    columns: Sequence[tuple[str, str | None, str]]
    """Each column's name, its kind and a remark."""
    names: Sequence[str]
    sheets: Sequence[str]


def pick_upload() -> Dataset:
    """Draw the way into the dialog, and return the table that the visitor accepted there."""
    dataset: Dataset | None = st.session_state.get("uploaded_dataset")
    if dataset is not None:
        n_rows, n_columns = dataset.table.shape
        st.caption(escape_markdown(f"{dataset.title}: {n_rows:,} rows, {n_columns:,} columns"))
    is_open = dialog_button(
        "Upload files" if dataset is None else "Review or change files",
        icon=":material/upload:",
        type="primary" if dataset is None else "secondary",
        help="Choose files, see how they were read, and correct that.",
        width="stretch",
    )
    if is_open:
        _dialog()
    if dataset is None:
        raise DataError("Click Upload files in the sidebar to bring a CSV, Excel or Parquet table.")
    return dataset


@st.dialog("Your own files", width="large", on_dismiss=close_dialog)
def _dialog() -> None:
    upload = _current()
    _show_files(upload)
    if not upload.files:
        st.caption(
            "Give each variable a column and each observation a row. Columns may hold numbers, categories or "
            "answers in words. Prices with dates become log returns, and downloads from Yahoo, Nasdaq, Stooq "
            "and Investing.com work as they are."
        )
        return

    # The controls' callbacks have already put their changes in `upload`, so it is read before they are drawn.
    reading, dataset = None, None
    verdict, accept = st.columns([6, 1], vertical_alignment="center")
    try:
        reading = remember(
            "upload_reading", upload, lambda: read_files(upload.files, upload.options, upload.groups)
        )
        st.session_state["upload"] = upload = replace(upload, last_reading=reading)
        verdict.markdown(escape_markdown(reading.summary))
        dataset = reading.dataset
    except Question as question:
        verdict.info(escape_markdown(str(question)))
        with verdict.container(horizontal=True):
            for at, choice in enumerate(question.choices):
                is_gap = question.option == "missing"
                st.button(
                    escape_markdown(f"Read '{choice}' as missing" if is_gap else _spelled(choice)),
                    key=f"answer_{at}",
                    on_click=_correct,
                    args=(question.option, (*upload.options.missing, choice) if is_gap else choice),
                )
    except DataError as error:
        verdict.warning(escape_markdown(str(error)))

    outline = remember(
        "upload_outline", upload, lambda: _outline(reading) if reading else _raw_outline(upload)
    )
    if not outline.preview.empty:
        _show_columns(upload, outline)
        _show_order(upload)
    if dataset is not None:
        slow = "So many columns take long to fit. You can keep only the most variable ones below."
        notes = [*dataset.notes, *[slow] * (dataset.table.shape[1] > _SLOW_COLUMNS)]
        st.caption("\n".join(f"- {escape_markdown(note)}" for note in notes))
    _show_group_choices(upload)
    with st.expander("Correct the reading", key="upload_corrections"):
        _show_corrections(upload, outline)
    if accept.button("Use this table", type="primary", width="stretch", disabled=dataset is None):
        st.session_state["uploaded_dataset"] = dataset
        close_dialog()
        st.rerun()


def _show_files(upload: _Upload) -> None:
    """The uploaders only take files in. A new key empties them, and the files are listed below instead."""
    turn = st.session_state.get("upload_turn", 0)
    left, right = st.columns([3, 2])
    left.file_uploader(
        "Data: one table, or one file per ticker",
        accept_multiple_files=True,
        max_upload_size=limits().megabytes,
        key=f"upload_files_{turn}",
        help="CSV, TSV, Excel, OpenDocument, Parquet, SPSS or Stata. Only you see them. New files replace "
        "the earlier ones, except that files of one ticker each add up.",
        on_change=lambda: _take_files(_taken(st.session_state[f"upload_files_{turn}"])),
    )
    right.file_uploader(
        "Groups (optional)",
        max_upload_size=min(10, limits().megabytes),
        key=f"upload_groups_{turn}",
        help="A row per variable, with its name and its sector or other group.",
        on_change=lambda: _take_groups(*_taken([st.session_state[f"upload_groups_{turn}"]])),
    )
    remove: dict[str, Any] = {"icon": ":material/close:", "type": "tertiary", "help": "Remove this file."}
    with left.container(horizontal=True, height=100 if len(upload.files) > 12 else "content"):
        for at, file in enumerate(upload.files):
            rest = upload.files[:at] + upload.files[at + 1 :]
            st.button(escape_markdown(file.name), f"remove_{at}", on_click=_start, args=(rest,), **remove)
    if upload.groups:
        right.button(escape_markdown(upload.groups.name), "remove_groups", on_click=_take_groups, **remove)


def _show_columns(upload: _Upload, outline: _Outline) -> None:
    def take_edits() -> None:
        kinds = dict(upload.options.kinds)
        for row, edit in st.session_state[key]["edited_rows"].items():
            kinds[outline.columns[row][0]] = edit["Kind"]
        _correct("kinds", {name: kind for name, kind in kinds.items() if kind})
        orders = upload.options.levels.items()
        _correct("levels", {name: order for name, order in orders if kinds.get(name) in (None, "ordinal")})

    left, right = st.columns(2)
    # New keys for each reading, or the tables would keep the widths and edits of the last one.
    key = f"upload_kinds_{st.session_state.get('upload_turn')}_{hash(repr(upload.options))}"
    left.container(key=f"{key}_preview").dataframe(outline.preview, height=210, row_height=28, placeholder="")
    kind_column = st.column_config.SelectboxColumn(
        "Kind (editable)",
        width=130,
        options=KINDS,
        help="Numeric is an amount, ordinal is answers in an order, and nominal is categories with no order. "
        "Choose ignore to leave the column out.",
    )
    right.data_editor(
        pd.DataFrame(outline.columns, columns=["Column", "Kind", "Remark"], dtype="string"),
        height=210,
        row_height=28,
        hide_index=True,
        disabled=["Column", "Remark"],
        column_config={"Kind": kind_column},
        placeholder="automatic",
        key=key,
        on_change=take_edits,
    )


def _show_order(upload: _Upload) -> None:
    """Let the visitor pick a column's answers from lowest to highest. The order holds once all are picked."""
    text = upload.last_reading.values.select_dtypes("category") if upload.last_reading else pd.DataFrame()
    levels = {name: list(map(str, column.cat.categories)) for name, column in text.items()}
    names = [name for name in levels if 2 <= len(levels[name]) <= MAX_LEVELS]
    if not names:
        return

    def take_order(name: str) -> None:
        """The items of a grid have the same answers, so they get the order too."""
        picked, options = st.session_state[key], upload.options
        alike = [other for other in names if set(levels[other]) <= set(levels[name])]
        orders = {other: order for other, order in options.levels.items() if other not in alike}
        if len(picked) == len(levels[name]):
            orders |= dict.fromkeys(alike, tuple(picked))
            _correct("kinds", {other: kind for other, kind in options.kinds.items() if other != name})
        _correct("levels", orders)

    with st.container(horizontal=True):
        about = "Ordered answers give their links a sign. Columns with the same answers get the same order."
        name = st.selectbox("Put in order", names, None, placeholder="Choose a column", help=about, width=190)
        if name is not None:
            key = f"upload_order_{st.session_state.get('upload_turn')}_{name}"
            known = upload.options.levels.get(name, ())
            st.session_state.setdefault(key, [answer for answer in known if answer in levels[name]])
            st.multiselect(
                "Its answers, lowest first",
                sorted(levels[name]),
                key=key,
                on_change=take_order,
                args=(name,),
                placeholder=f"Pick all {len(levels[name])}, starting with the lowest",
                select_all=False,
            )


def _show_group_choices(upload: _Upload) -> None:
    if upload.groups and upload.last_reading:
        _, columns, sheets = upload.last_reading.groups
        with st.container(horizontal=True):
            _select("groups_column", "Column of groups", columns, "It colours the network.", columns[0])
            if len(sheets) > 1:
                _select("groups_sheet", "Sheet of groups", sheets, "It lists the variables.", sheets[0])


def _show_corrections(upload: _Upload, outline: _Outline) -> None:
    with st.container(horizontal=True):
        treatments = "Prices become log returns and levels become changes. The others are used as they stand."
        _select("kind", "The numbers are", CHOICES["kind"], treatments)
        _select("date_column", "Date column", (NO_DATES, *outline.names), "Rows are put in its order.")
        _select("date_order", "Date order", CHOICES["date_order"], "How to read 01/02/24.")
        _select("decimal", "Decimal mark", CHOICES["decimal"], "How to read 1,234.")
        _select("variables_in", "Variables are in", CHOICES["variables_in"], "Choose rows to turn the table.")
        _select("encoding", "Encoding", ENCODINGS, "For text whose letters come out garbled.")
        if upload.last_reading and len(fields := upload.last_reading.source.fields) > 1:
            _select("value_column", "Column to use", sorted(fields), "Each series has several.", fields[0])
        if len(outline.sheets) > 1:
            _select("sheet", "Sheet", sorted(outline.sheets), "It holds the table.", outline.sheets[0])
        header = "The row with the columns' names; 0 if there is none."
        st.number_input("Header row", 0, value=None, **_control("header_row", header))
        widest = "For wide tables: fit only this many columns, those of the largest variance."
        st.number_input(
            "Keep the most variable", 2, value=None, step=10, **_control("most_variable", widest, "All")
        )
        codes = "Words or numbers that stand for a missing value, in every column."
        control = _control("missing", codes, "Type a code")
        st.multiselect(
            "Also read as missing",
            upload.options.missing,
            accept_new_options=True,
            select_all=False,
            **control,
        )


def _select(option: str, label: str, choices: Sequence[str], help_text: str, used: str = "Automatic") -> None:
    """`used` is what the reader chose by itself, if that is known."""
    offered = list(dict.fromkeys([*choices, *filter(None, [getattr(_current().options, option)])]))
    st.selectbox(label, offered, index=None, format_func=_spelled, **_control(option, help_text, used))


def _spelled(choice: str) -> str:
    return _ENCODING_NAMES.get(choice, choice)


def _control(option: str, help_text: str, placeholder: str = "Automatic") -> dict[str, Any]:
    """Keywords that tie a control to a field of the options, which outlive it."""
    key, value = f"upload_{option}", getattr(_current().options, option)
    st.session_state[key] = list(value) if isinstance(value, tuple) else value
    look = {"help": help_text, "placeholder": placeholder, "width": 190}
    return {"key": key, "on_change": lambda: _correct(option, st.session_state[key]), **look}


def _correct(option: str, value: Any) -> None:
    upload = _current()
    options = replace(upload.options, **_LAPSES.get(option, {}), **{option: value})
    st.session_state["upload"] = replace(upload, options=options)


def _taken(uploaded: Sequence[Any]) -> list[File]:
    st.session_state["upload_turn"] = st.session_state.get("upload_turn", 0) + 1
    return [File(file.name, file.getvalue()) for file in uploaded if file]


def _take_files(taken: list[File]) -> None:
    if not taken:
        return
    groups = find_groups_file(taken)
    files = [file for file in taken if file is not groups]
    if groups:
        _take_groups(groups)
    upload = _current()
    if upload.last_reading and upload.last_reading.source.layout == "one series a file":
        with suppress(DataError):
            if read_files(files).source.layout == "one series a file":
                files = list({file.name: file for file in (*upload.files, *files)}.values())
    _start(files)


def _start(files: Sequence[File]) -> None:
    """Other files start from a clean reading, with the same groups."""
    upload = _current()
    kept = ReadOptions(groups_column=upload.options.groups_column, groups_sheet=upload.options.groups_sheet)
    st.session_state["upload"] = _Upload(tuple(files), upload.groups, kept)
    if not files:
        st.session_state.pop("uploaded_dataset", None)


def _take_groups(file: File | None = None) -> None:
    _correct("groups_sheet", None)
    st.session_state["upload"] = replace(_current(), groups=file)


def _current() -> _Upload:
    return st.session_state.get("upload", _Upload())


def _outline(reading: Reading) -> _Outline:
    values, rows = reading.values, []
    left_out = reading.dropped | unusable_columns(as_numbers(values), values.columns)
    for name, column in values.drop(columns=list(left_out), errors="ignore").items():
        kind = kind_of(column)
        levels = [] if kind == "numeric" else map(str, column.cat.categories[:12])
        rows.append((name, kind, (" < " if kind == "ordinal" else ", ").join(levels)))
    rows += [(name, "ignore", reason) for name, reason in left_out.items()]
    place = {name: at for at, name in enumerate(reading.source.names)}
    rows.sort(key=lambda row: place.get(row[0], len(place)))
    corner = values.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    preview = corner.rename(index=show_date if corner.index.dtype.kind == "M" else lambda row: row + 1)
    preview = preview.astype(dict.fromkeys(preview.select_dtypes("category"), "string"))
    return _Outline(preview, rows, reading.source.names, reading.source.sheets)


def _raw_outline(upload: _Upload) -> _Outline:
    """The first file as it is written, with as much of its header as can be found."""
    file, options = upload.files[0], upload.options
    preview, sheets, names = pd.DataFrame(), tuple[str, ...](), tuple[str, ...]()
    with suppress(DataError):
        preview, sheets = as_text(file, options.sheet, _PREVIEW_ROWS, options.encoding)
        names = column_names(to_frame(read_cells(file, options), replace(options, decimal="point"), []))
    preview = preview.rename(index=lambda row: row + 1, columns=lambda column: column + 1)
    rows = [(name, options.kinds.get(name), "") for name in dict.fromkeys([*names, *options.kinds])]
    return _Outline(preview, rows, names, sheets)
