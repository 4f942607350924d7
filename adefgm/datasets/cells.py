"""From a file's bytes to its cells, within the size limits. The first bytes tell the format."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import python_calamine as calamine

from adefgm.arrays import Bools, Ints
from adefgm.datasets.options import ENCODINGS, Question, ReadOptions
from adefgm.errors import DataError
from adefgm.table.capacity import MAX_FILE_COLUMNS, check_bytes, check_size, limits
from adefgm.table.checking import list_names
from adefgm.table.scales import sound_ordered

# A table has too little prose to tell more code pages apart.
_LIKELY_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_DAMAGED = (calamine.CalamineError, zipfile.BadZipFile, pa.ArrowException, OSError, EOFError, zlib.error)
_STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}  # These count periods since 1960.
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>')


class File(NamedTuple):
    """An upload, or a file read from disk."""

    name: str
    content: bytes


@dataclass(frozen=True)
class Cells:
    """Rows of unequal length, kept as one Arrow array so that millions of cells stay cheap."""

    text: pa.ChunkedArray
    lengths: Ints
    separator: str = ""
    is_number: Bools | bool = False
    """The cells that a workbook stores as numbers, to which no decimal comma applies."""
    sheets: tuple[str, ...] = ()
    """A workbook's sheets; the one that was read comes first."""

    @property
    def width(self) -> int:
        return int(self.lengths.max(initial=0))

    def row(self, row: int) -> list[str]:
        length = self.lengths[row]
        return self.text.slice(self.lengths[:row].sum(), length).to_pylist() + [""] * (self.width - length)

    def column(self, column: int, rows: Ints) -> pa.ChunkedArray:
        places = (np.cumsum(self.lengths) - self.lengths)[rows] + column
        return self.text.take(pa.array(places, mask=self.lengths[rows] <= column)).fill_null("")

    def arrange(self, per_cell: np.ndarray, padding: float) -> np.ndarray:
        """Lay out one value per cell as a rectangle."""
        grid = np.full((len(self.lengths), self.width), padding, dtype=per_cell.dtype)
        grid[np.arange(self.width) < self.lengths[:, None]] = per_cell
        return grid


def open_files(sources: Iterable[File | str | Path]) -> list[File]:
    """Load the paths among `sources`, unless all together are past the size limit."""
    given = [source if isinstance(source, File) else Path(source) for source in sources]
    try:
        check_bytes(sum(len(f.content) if isinstance(f, File) else f.stat().st_size for f in given))
        return [f if isinstance(f, File) else File(str(f), f.read_bytes()) for f in given]
    except OSError as error:
        raise DataError(f"Cannot open '{error.filename}': {error.strerror}. Check the path.") from error


def read_cells(file: File, options: ReadOptions) -> Cells | pd.DataFrame:
    """The cells of a text file or workbook. Formats that store names and types give a frame at once."""
    content, limit = file.content, limits().megabytes * 2**20
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK\x03\x04") else None
        if archive and not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            packed = [part for part in archive.infolist() if part.file_size and part.filename[:2] != "__"]
            if len(packed) != 1 or packed[0].flag_bits & 1:  # macOS adds __MACOSX; the bit is a password.
                raise DataError("This archive holds several files, or is locked. Unpack it.")
            content = archive.open(packed[0]).read(limit + 1)
        elif archive or content.startswith(b"\xd0\xcf\x11\xe0"):
            return _read_workbook(content, archive, options.sheet)
        elif content.startswith(b"PAR1"):
            return _read_parquet(content)
        elif content.startswith((b"$FL", b"<stata_dta>")) or file.name.lower().endswith(".dta"):
            return _read_statistics(content, options)
        elif content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except _DAMAGED as error:
        raise DataError(f"The file is damaged, locked or too large ({error}). Export it again.") from error
    check_bytes(len(content))
    return _read_text(content, options.encoding)


def as_text(
    file: File, sheet: str | None, n_rows: int, encoding: str | None = None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The top left corner of a file as it is written, and its sheets."""
    cells = read_cells(file, ReadOptions(sheet=sheet, encoding=encoding))
    if not isinstance(cells, Cells):
        return pd.DataFrame([list(cells.columns[:100]), *cells.iloc[:n_rows, :100].to_numpy()]).map(str), ()
    rows = np.arange(len(cells.lengths))[:n_rows]
    columns = {at: cells.column(at, rows).to_pylist() for at in range(cells.width)[:100]}
    return pd.DataFrame(columns), cells.sheets


def _read_text(content: bytes, encoding: str | None) -> Cells:
    check_size(content.count(b"\n") - 1, 1)
    tried = ["utf_8", encoding] if encoding else _LIKELY_ENCODINGS
    decoded = charset_normalizer.from_bytes(content, threshold=10, cp_isolation=tried).best()
    # Almost any bytes are valid Windows-1252, but those of another code page look untidy in it.
    if decoded is None or (not encoding and decoded.encoding == "cp1252" and decoded.chaos > 0.15):
        doubt = f"The file is not text in {encoding or 'UTF-8'}."
        raise Question(f"{doubt} Save it as 'CSV UTF-8', or give its encoding.", "encoding", ENCODINGS)
    content = str(decoded).encode().removeprefix(b"# ")  # numpy.savetxt puts this before the names.
    # csv.Sniffer gives up at a title or a short row, and takes decimal commas for separators.
    # The first of equals wins here, so the comma comes last.
    separator = max("\t;|,", key=lambda separator: _even_rows(content, separator))
    if not _even_rows(content, separator):
        separator = " " if _even_rows(content, " ") else ","
    try:
        return Cells(*_collect(_rows(content, separator)), separator=separator)
    except csv.Error as error:
        raise DataError("The file is not a table, or a quotation mark is never closed. Check it.") from error


def _rows(content: bytes, separator: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _even_rows(content: bytes, separator: str) -> int:
    """How many of the first rows have the commonest number of cells, or 0 if that number is 1."""
    try:
        widths = Counter(len(row) for row in islice(_rows(content, separator), 100) if row)
    except csv.Error:  # Under the wrong separator, a wide table's line is one enormous cell.
        return 0
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return count if width > 1 else 0


def _read_workbook(content: bytes, archive: zipfile.ZipFile | None, sheet: str | None) -> Cells:
    if archive:
        check_bytes(sum(part.file_size for part in archive.infolist()) // 4)  # Three quarters is markup.
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    if sheet not in (None, *book.sheet_names):
        raise DataError(f"There is no sheet '{sheet}'. Choose among {list_names(book.sheet_names)}.")
    shown = [page.name for page in book.sheets_metadata if page.visible == calamine.SheetVisibleEnum.Visible]
    names = [sheet] if sheet else shown or book.sheet_names
    is_ods = archive is not None and "mimetype" in archive.namelist()  # Calamine lacks its merged cells.
    pages = {name: book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names}
    size = {name: min(page.height, 100) * page.width for name, page in pages.items()}
    sheet = next(name for name in names if 2 * size[name] >= max(size.values()))
    # Calamine reads a formula without a stored result as an empty cell.
    part = f"xl/worksheets/sheet{book.sheet_names.index(sheet) + 1}.xml"
    if archive and part in archive.namelist() and (formula := _UNCOMPUTED.search(archive.read(part))):
        raise DataError(
            f"Cell {formula[1].decode()} of sheet '{sheet}' has a formula but no stored result. "
            "Open the workbook in Excel or LibreOffice and save it, which computes the results."
        )
    check_size(pages[sheet].total_height, pages[sheet].total_width, MAX_FILE_COLUMNS)
    rows = pages[sheet].to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in () if is_ods else pages[sheet].merged_cell_ranges or ():
        if bottom < len(rows) and any(type(cell) is float for cell in rows[top]):  # Headings have no numbers.
            for row in rows[top : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    is_number = np.array([type(cell) is float for row in rows for cell in row], dtype=bool)
    text = ([str(c).removesuffix(".0") if type(c) is float else str(c) for c in row] for row in rows)
    return Cells(*_collect(text), "", is_number, (sheet, *(n for n in book.sheet_names if n != sheet)))


def _read_parquet(content: bytes) -> pd.DataFrame:
    facts = pq.read_metadata(pa.BufferReader(content))
    check_size(facts.num_rows, facts.num_columns, MAX_FILE_COLUMNS)
    check_bytes(sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)))
    schema = facts.schema.to_arrow_schema()
    if any(map(pa.types.is_nested, schema.types)):
        raise DataError("Some cells hold lists or records. Give each value a column of its own.")
    # As dictionaries, so that text which repeats is held once. Categories are so already, with their order.
    plain = [column.name for column in schema if column.type in (pa.string(), pa.large_string())]
    frame = pq.ParquetFile(pa.BufferReader(content), read_dictionary=plain).read().to_pandas()
    if frame.index.names != [None] or frame.index.dtype.kind != "i":
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return frame


def _read_statistics(content: bytes, options: ReadOptions) -> pd.DataFrame:
    """SPSS and Stata. Their declared missing values become gaps, and fully labelled codes become labels."""
    try:
        import pyreadstat
    except ImportError as error:
        raise DataError("SPSS and Stata files need one more package: pip install pyreadstat.") from error
    read = pyreadstat.read_sav if content.startswith(b"$FL") else pyreadstat.read_dta
    try:
        _, facts = read(io.BytesIO(content), metadataonly=True)
        check_size(facts.number_rows or 0, facts.number_columns or 0, MAX_FILE_COLUMNS)
        frame, facts = read(io.BytesIO(content))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise OSError(error) from error
    for name, layout in facts.original_variable_types.items():
        labels, kind = facts.variable_value_labels.get(name, {}), options.kinds.get(name)
        if months := _STATA_MONTHS.get(str(layout)[:3]):
            frame[name] = np.datetime64("1960-01") + (frame[name].to_numpy(float) * months).astype("m8[M]")
        elif labels and kind != "numeric" and frame[name].dropna().isin(labels).all():
            levels = list(dict.fromkeys(labels[code] for code in sorted(frame[name].dropna().unique())))
            measure = kind or facts.variable_measure.get(name)  # R and Stata leave it at "scale" or blank.
            ordered = measure == "ordinal" or (measure != "nominal" and sound_ordered(levels))
            frame[name] = pd.Categorical(frame[name].map(labels), levels, ordered)
    return frame


def _collect(rows: Iterable[list[str]]) -> tuple[pa.ChunkedArray, Ints]:
    """All cells in one array, and the length of each row. It stops as soon as a limit is passed."""
    chunks, pending, lengths, width = [], [], [], 0
    for row in rows:
        pending.extend(row)
        lengths.append(len(row))
        width = max(width, len(row))
        check_size(len(lengths) - 1, width, MAX_FILE_COLUMNS)
        if len(pending) > 500_000:
            chunks.append(pa.array(pending, pa.string()))
            pending = []
    text = pc.utf8_trim_whitespace(pa.chunked_array([*chunks, pa.array(pending, pa.string())]))
    if not pc.any(pc.not_equal(text, "")).as_py():
        raise DataError("The file is empty. Export it again.")
    return text, np.array(lengths, dtype=int)
