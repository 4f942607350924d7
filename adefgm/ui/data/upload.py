"""The picker's part for users' files: a dialog to upload them, see what was understood and correct it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import streamlit as st

from adefgm.datasets import Dataset, File, Question, Reading, ReadOptions, read_files
from adefgm.datasets.cells import MAX_FILE_MB
from adefgm.datasets.dates import show_date
from adefgm.datasets.options import DATE_ORDERS, DECIMAL_MARKS, KINDS, NO_DATES
from adefgm.errors import DataError
from adefgm.ui.data.memory import dialog_button, remember
from adefgm.ui.text import escape_markdown

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 50, 30
_SLOW_COLUMNS = 500


@dataclass(frozen=True)
class _Upload:
    """Kept in the session, because an uploader forgets its files whenever it is not drawn."""

    files: tuple[File, ...] = ()
    groups: File | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    last_reading: Reading | None = field(default=None, compare=False)
    """Supplies the controls' choices while a wrong correction makes the files unreadable."""


def pick_upload() -> Dataset:
    """Draw the way into the dialog, and return the table that the visitor accepted there."""
    dataset: Dataset | None = st.session_state.get("uploaded_dataset")
    if dataset is not None:
        n_rows, n_columns = dataset.table.shape
        st.caption(escape_markdown(f"{dataset.title}: {n_rows:,} rows, {n_columns:,} columns"))
    is_open = dialog_button(
        "Upload files" if dataset is None else "Review or change files",
        "upload_open",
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


def _close() -> None:
    st.session_state.pop("upload_open", None)


@st.dialog("Your own files", width="large", on_dismiss=_close)
def _dialog() -> None:
    left, right = st.columns([3, 2])
    left.file_uploader(
        "Data: one table, or one file per ticker",
        accept_multiple_files=True,
        max_upload_size=MAX_FILE_MB,
        key="upload_files",
        help="CSV, TSV, Excel or Parquet, with prices, returns or any observations. Only you see them. "
        "After you close this window, new files replace the earlier ones.",
        on_change=_take_files,
    )
    right.file_uploader(
        "Groups (optional)",
        max_upload_size=10,
        key="upload_groups",
        help="A row per variable, with its name and its sector or other group.",
        on_change=_take_groups,
    )
    upload = _current()
    if not upload.files:
        st.caption(
            "Give each variable a column and each observation a row. Prices with dates become log returns. "
            "Downloads from Yahoo, Nasdaq, Stooq and Investing.com work as they are."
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
        verdict.markdown(escape_markdown(f"{reading.title}: {reading.summary}"))
        dataset = reading.dataset
    except Question as question:
        verdict.info(escape_markdown(str(question)))
        with verdict.container(horizontal=True):
            for at, choice in enumerate(question.choices):
                st.button(
                    escape_markdown(choice),
                    key=f"answer_{at}",
                    on_click=_correct,
                    args=(question.option, choice),
                )
    except DataError as error:
        verdict.warning(escape_markdown(str(error)))

    if reading is not None:
        st.dataframe(_preview(reading), height=180, row_height=28)
    if dataset is not None:
        st.caption("\n".join(f"- {escape_markdown(note)}" for note in _notes(upload, dataset)))
    with st.expander("Correct the reading, or choose columns", key="upload_corrections"):
        _show_corrections(upload)
    if accept.button("Use this table", type="primary", width="stretch", disabled=dataset is None):
        st.session_state["uploaded_dataset"] = dataset
        _close()
        st.rerun()


def _show_corrections(upload: _Upload) -> None:
    options, reading = upload.options, upload.last_reading
    columns = reading.file_columns if reading else ()
    with st.container(horizontal=True):
        _select(
            options,
            "kind",
            "The numbers are",
            KINDS,
            "Prices become log returns; the others are used as they stand.",
        )
        _select(options, "date_column", "Date column", (NO_DATES, *columns), "Rows are put in its order.")
        _select(options, "date_order", "Date order", DATE_ORDERS, "How to read 01/02/2024.")
        _select(options, "decimal", "Decimal mark", DECIMAL_MARKS, "How to read 1,234.")
        if reading and len(reading.fields) > 1:
            _select(
                options, "value_column", "Column to use", sorted(reading.fields), "Each ticker has several."
            )
        if reading and len(reading.sheets) > 1:
            _select(options, "sheet", "Sheet", sorted(reading.sheets), "The sheet that holds the table.")
    with st.container(horizontal=True):
        st.number_input(
            "Header row",
            min_value=0,
            value=None,
            placeholder="Automatic",
            width=170,
            help="The row with the columns' names; 0 if there is none.",
            **_bound(options, "header_row"),
        )
        st.number_input(
            "Keep the most variable",
            min_value=2,
            value=None,
            step=10,
            placeholder="All columns",
            width=200,
            help="For wide tables: fit only this many columns, those of the largest variance.",
            **_bound(options, "most_variable"),
        )
        st.multiselect(
            "Leave out",
            list(dict.fromkeys([*options.drop, *(reading.values.columns if reading else ())])),
            placeholder="Choose or type columns",
            accept_new_options=True,
            select_all=False,
            help="Columns that should not be in the network.",
            **_bound(options, "drop"),
        )


def _select(options: ReadOptions, option: str, label: str, choices: Sequence[str], help_text: str) -> None:
    offered = list(dict.fromkeys([*choices, *filter(None, [getattr(options, option)])]))
    st.selectbox(
        label,
        offered,
        index=None,
        placeholder="Automatic",
        help=help_text,
        width=170,
        **_bound(options, option),
    )


def _bound(options: ReadOptions, option: str) -> dict[str, Any]:
    """Keywords that tie a control to a field of the options, which outlive it."""
    key, value = f"upload_{option}", getattr(options, option)
    st.session_state[key] = list(value) if option == "drop" else value
    return {"key": key, "on_change": lambda: _correct(option, st.session_state[key])}


def _correct(option: str, value: Any) -> None:
    upload = _current()
    options = replace(upload.options, **{option: value})
    st.session_state["upload"] = replace(upload, options=options)


def _take_files() -> None:
    """New files start from a clean reading: the old corrections were about other files."""
    files = tuple(File(file.name, file.getvalue()) for file in st.session_state["upload_files"])
    groups = _current().groups if st.session_state.get("upload_groups") else None
    st.session_state["upload"] = _Upload(files, groups)


def _take_groups() -> None:
    file = st.session_state["upload_groups"]
    st.session_state["upload"] = replace(_current(), groups=file and File(file.name, file.getvalue()))


def _current() -> _Upload:
    return st.session_state.get("upload", _Upload())


def _notes(upload: _Upload, dataset: Dataset) -> list[str]:
    notes = list(dataset.notes)
    if upload.groups:
        notes.append(f"Groups come from {upload.groups.name}.")
    if dataset.table.shape[1] > _SLOW_COLUMNS:
        notes.append("So many columns take long to fit. You can keep only the most variable ones below.")
    return notes


def _preview(reading: Reading) -> pd.DataFrame:
    corner = reading.values.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    return corner.rename(index=show_date if corner.index.dtype.kind == "M" else lambda row: row + 1)
