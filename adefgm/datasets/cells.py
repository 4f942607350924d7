"""From the bytes of a CSV, Excel or Parquet file to rows of text cells, within the size limits."""

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adefgm.arrays import Ints
from adefgm.errors import DataError
from adefgm.table.checking import check_size, list_names

MAX_FILE_MB = 250
# Wider than a fit may be, since the most variable columns can be kept.
MAX_FILE_COLUMNS = 60_000
_MAX_BYTES = MAX_FILE_MB * 2**20
_SAMPLE_ROWS = 100


class File(NamedTuple):
    """An upload, or a file read from disk."""

    name: str
    content: bytes


@dataclass(frozen=True)
class Cells:
    """Rows of unequal length, kept as one Arrow array so that millions of cells stay cheap."""

    text: pa.ChunkedArray
    """Every cell, trimmed, row after row."""
    lengths: Ints
    separator: str = ""
    sheets: tuple[str, ...] = ()
    """A workbook's sheets, the one that was read first."""

    @property
    def width(self) -> int:
        return int(self.lengths.max())

    def row(self, row: int) -> list[str]:
        length = self.lengths[row]
        return self.text.slice(self.lengths[:row].sum(), length).to_pylist() + [""] * (self.width - length)

    def column(self, column: int, rows: Ints) -> pd.Series:
        """The column's text, indexed by row number counted from 1."""
        starts = np.cumsum(self.lengths) - self.lengths
        positions = pa.array(starts[rows] + column, mask=self.lengths[rows] <= column)
        return pd.Series(self.text.take(positions).fill_null("").to_pylist(), index=rows + 1, dtype=object)

    def arrange(self, per_cell: np.ndarray, padding: float) -> np.ndarray:
        """Lay out one value per cell as a rectangle."""
        grid = np.full((len(self.lengths), self.width), padding, dtype=per_cell.dtype)
        grid[np.arange(self.width) < self.lengths[:, None]] = per_cell
        return grid


def open_files(sources: Iterable[File | str | Path]) -> list[File]:
    """Load the paths among `sources`, unless all together are past the size limit."""
    given = [source if isinstance(source, File) else Path(source) for source in sources]
    try:
        _check_bytes(sum(len(f.content) if isinstance(f, File) else f.stat().st_size for f in given))
        return [f if isinstance(f, File) else File(str(f), f.read_bytes()) for f in given]
    except OSError as error:
        raise DataError(f"Cannot open '{error.filename}': {error.strerror}. Check the path.") from error


def read_cells(file: File, sheet: str | None = None) -> Cells:
    """Split a file into cells. Its first bytes tell the format, since extensions are often wrong."""
    if file.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError("This is an old (.xls) or password-protected workbook. Save it as .xlsx or CSV.")
    if file.content.startswith(b"PK\x03\x04"):
        cells = _read_workbook(file.content, sheet)
    elif file.content.startswith(b"PAR1"):
        cells = _read_parquet(file.content)
    else:
        cells = _read_text(_unzip(file.content) if file.content.startswith(b"\x1f\x8b") else file.content)
    if not pc.any(pc.not_equal(cells.text, "")).as_py():
        raise DataError("The file is empty. Export it again.")
    return cells


def _check_bytes(size: int) -> None:
    if size > _MAX_BYTES:
        raise DataError(f"The data is larger than the limit of {MAX_FILE_MB} MB. Keep fewer rows or columns.")


def _unzip(content: bytes) -> bytes:
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError("The compressed file is damaged. Export it again.") from error
    _check_bytes(len(unpacked))
    return unpacked


def _read_text(content: bytes) -> Cells:
    content = content.removeprefix(b"# ")  # numpy.savetxt puts this before the names.

    def rows(separator: str) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)

    def regularity(separator: str) -> int:
        try:
            widths = Counter(len(row) for row in islice(rows(separator), _SAMPLE_ROWS) if row)
        except csv.Error:  # Under the wrong separator, a wide table's line is one enormous cell.
            return 0
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        return count if width > 1 else 0

    check_size(content.count(b"\n") - 1, 1)
    try:
        # The first of equals wins, and the comma comes last because it also occurs inside numbers.
        separator = max("\t;|,", key=regularity)
        if not regularity(separator):
            separator = " " if regularity(" ") else ","
        return Cells(*_collect(rows(separator)), separator=separator)
    except UnicodeDecodeError as error:
        raise DataError("The file is not UTF-8 text. Save it as 'CSV UTF-8', .xlsx or Parquet.") from error
    except csv.Error as error:
        raise DataError("The file is not a table, or a quotation mark is never closed. Check it.") from error


def _read_workbook(content: bytes, sheet: str | None) -> Cells:
    import openpyxl  # Slow to import, and most files are CSV.

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        _check_bytes(unpacked // 4)  # Three quarters of a sheet is markup.
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        filled = {}
        for page in book.worksheets:
            page.reset_dimensions()  # Some writers state a wrong size, which would cut the table short.
            sample = islice(page.values, _SAMPLE_ROWS)
            filled[page.title] = sum(cell is not None for row in sample for cell in row)
        if sheet is None:
            sheet = next(name for name, count in filled.items() if 2 * count >= max(filled.values()))
        elif sheet not in filled:
            raise DataError(f"There is no sheet '{sheet}'. Choose among {list_names(filled)}.")
        rows = (["" if cell is None else str(cell) for cell in row] for row in book[sheet].values)
        return Cells(*_collect(rows), sheets=(sheet, *(name for name in filled if name != sheet)))
    except DataError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise DataError("This is not a readable workbook. Save it as .xlsx or CSV, unzipped.") from error


def _read_parquet(content: bytes) -> Cells:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content))
        check_size(parquet.metadata.num_rows, parquet.metadata.num_columns, MAX_FILE_COLUMNS)
        frame = parquet.read().to_pandas()
        if frame.index.names != [None] or frame.index.dtype.kind != "i":
            frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
        header = [frame.columns.get_level_values(level) for level in range(frame.columns.nlevels)]
        columns = [
            _as_text(column, [str(row[at]) for row in header]) for at, (_, column) in enumerate(frame.items())
        ]
    except (pa.ArrowException, OSError) as error:
        raise DataError("This is not a readable Parquet table. Export it again.") from error
    n_rows = len(header) + len(frame)
    by_column = pa.chunked_array([part for column in columns for part in column], pa.string())
    by_row = by_column.take(np.arange(len(by_column)).reshape(len(columns), n_rows).T.ravel())
    return Cells(pc.utf8_trim_whitespace(by_row.fill_null("")), np.full(n_rows, len(columns)))


def _as_text(column: pd.Series, header: list[str]) -> list[pa.Array]:
    values = column if column.dtype.kind in "fiu" else column.astype(object).map(str, na_action="ignore")
    return [pa.array(header), pa.array(values).cast(pa.string())]


def _collect(rows: Iterable[list[str]]) -> tuple[pa.ChunkedArray, Ints]:
    chunks, pending, lengths, width = [], [], [], 0
    for row in rows:
        pending.extend(row)
        lengths.append(len(row))
        width = max(width, len(row))
        check_size(len(lengths) - 1, width, MAX_FILE_COLUMNS)
        if len(pending) > 500_000:
            chunks.append(pa.array(pending, pa.string()))
            pending = []
    chunks.append(pa.array(pending, pa.string()))
    return pc.utf8_trim_whitespace(pa.chunked_array(chunks)), np.array(lengths, dtype=int)
