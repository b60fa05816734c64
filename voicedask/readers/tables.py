"""Tables as people save them: CSV, TSV, xlsx and Parquet, read as text so that ids keep their zeros."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from upath import UPath

from voicedask.errors import InputError, listing
from voicedask.readers.files import File

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", *WORKBOOK_SUFFIXES)

# Most telling first: a bare "id" beside "speaker" numbers the recordings.
ID_NAMES = (
    *(f"{who}{suffix}" for who in ("participant", "subject", "speaker", "patient", "person") for suffix in ("_id", "")),
    *("prolific_pid", "prolific_id", "record_id", "study_id", "sid", "pid", "id"),
)
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", ".", "-", "?", "missing", "data_expired")
_HEAD_ROWS = 30  # the header is looked for among these
_DELIMITERS = "\t;,|"
_PLAIN_NUMBER = r"(?i)[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)"
_POINT_NUMBER = r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
_COMMA_NUMBER = r"(?i)[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?(e[+-]?\d+)?"


def read_table(source: File | UPath | str, expect: Sequence[str] = (), *, totals: bool = True) -> pd.DataFrame:
    """Return a table's cells as trimmed text ("" where empty), indexed by the row number that a spreadsheet shows.

    Titles, comments and empty rows are skipped, and with `totals` so is a closing row called Total or Mean. `expect`
    holds column names that help to find the header. `attrs["source"]` names the file, and `attrs["questions"]` holds a
    Qualtrics export's question texts.
    """
    name = str(source)
    try:
        data = source.read() if isinstance(source, File) else UPath(source).read_bytes()
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{name} cannot be read ({error.strerror or 'no such file'}). Check the path.") from error
    expected = {column_key(column) for column in (*expect, *ID_NAMES)}
    delimiter = ""
    if name.lower().endswith(".parquet"):
        header, cells = _parquet_cells(data, name)
        rows = np.arange(1, cells.num_rows + 1)
    elif name.lower().endswith(WORKBOOK_SUFFIXES):
        header, cells, rows = _workbook_cells(data, name, expected)
    else:
        header, cells, rows, delimiter = _text_cells(data, name, expected)
    table = _tidy(header, cells, rows, name, totals)
    table.attrs.update(source=name, decimal_comma=delimiter == ";")
    return table


def column_key(name: str) -> str:
    """Return a column name without case, spaces or punctuation: `Participant ID` matches `participant_id`."""
    return re.sub(r"[\W_]+", "", name).casefold()


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """Return the table's own spelling of the first of `names` that it has, or None."""
    keys = {column_key(column): column for column in reversed(list(table.columns))}
    for name in names:
        found = name if name in table.columns else keys.get(column_key(name))
        if found is not None:
            return found
    return None


def id_column(table: pd.DataFrame, requested: str | None = None) -> str:
    """Return the column that identifies the person: the one requested, or else one with a usual name."""
    found = find_column(table, requested) if requested else find_column(table, *ID_NAMES)
    if found is None:
        lacks = f"column {requested!r}" if requested else "column of participant ids"
        raise InputError(f"{source_of(table)} has no {lacks}. Name one with --id; it has {listed(table.columns, 12)}.")
    return found


def source_of(table: pd.DataFrame) -> str:
    """Return the name of the file that a table came from, for messages."""
    return str(table.attrs.get("source", "The source"))


def file_name(table: pd.DataFrame) -> str:
    """Return the last part of `source_of`, which a shared report may show."""
    return re.split(r"[/\\]", source_of(table))[-1]


def listed(items: Iterable[object], most: int = 8) -> str:
    """Return the first few items, quoted, and how many more there are."""
    return listing((repr(item) if isinstance(item, str) else item for item in items), most)


def is_missing(cells: pd.Series) -> pd.Series:
    """Return where text cells are empty or hold a usual mark for no value, such as NA."""
    return cells.isna() | cells.str.lower().isin(MISSING)


def parse_numbers(cells: pd.Series, decimal_comma: bool = False) -> pd.Series:
    """Return text cells as floats, NaN where a cell is not a number.

    A column may use decimal commas or thousands separators. Where it could be either (all are like 1,234), the commas
    are decimal only if `decimal_comma`; otherwise those cells are not numbers.
    """
    try:
        return pd.Series(_floats(cells), cells.index)
    except pa.ArrowInvalid:
        text = cells.fillna("").str.replace("\u2212", "-").str.replace(r"(\d)[ \xa0](\d{3})", r"\1\2", regex=True)
    if text.str.contains(",", regex=False).any():
        plain, grouped, comma = (text.str.fullmatch(form) for form in (_PLAIN_NUMBER, _POINT_NUMBER, _COMMA_NUMBER))
        only_point, only_comma = ((plain | grouped) & ~comma).any(), (comma & ~(plain | grouped) & (text != "")).any()
        if not only_point and (only_comma or decimal_comma):
            text = text.mask(comma, text.str.replace(".", "", regex=False).str.replace(",", "."))
        elif only_point and not only_comma:
            text = text.mask(grouped, text.str.replace(",", ""))
    return pd.Series(_floats(text.where(text.str.fullmatch(_PLAIN_NUMBER))), cells.index)


def numbers(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as floats, NaN where it is missing. Any other text is an error that names the cell."""
    cells = table[column]
    values = parse_numbers(cells, table.attrs.get("decimal_comma", False))
    unread = cells[values.isna()]
    if len(unread) and len(faulty := unread[~is_missing(unread)]):
        others = f" (nor are {len(faulty) - 1} more cells)" if len(faulty) > 1 else ""
        raise InputError(
            f"{source_of(table)}, row {faulty.index[0]}, column {column!r}: {faulty.iloc[0]!r} is not a plain number"
            f"{others}. Write it like 1234.5, or leave the cell empty."
        )
    return values


def _floats(cells: pd.Series) -> np.ndarray:
    return pc.cast(pa.array(cells, pa.large_string()), pa.float64()).to_numpy(zero_copy_only=False)


def _header_row(head: list[list[str]], expected: set[str]) -> tuple[int, bool]:
    """Return the header's position among the first rows, and whether it holds an expected name."""
    filled = [0 if not row or row[0].startswith("# ") else len(row) - [*map(str.strip, row)].count("") for row in head]
    wide = [position for position, count in enumerate(filled) if count > 1 or count == max(filled)]
    for position in wide:
        if 2 * filled[position] >= max(filled) and not expected.isdisjoint(map(column_key, head[position])):
            return position, True
    return next((position for position in wide if 2 * filled[position] > max(filled)), 0), False


def _text_cells(data: bytes, name: str, expected: set[str]) -> tuple[list[str], pa.Table, np.ndarray, str]:
    try:
        delimiter, head = _delimiter(data, expected)
        top, _ = _header_row(head or [[]], expected)
        if not head or not head[top]:
            raise InputError(f"{name} is empty.")
        cells, rows = _parse(data, name, delimiter, len(head[top]), top + 1)
    except (UnicodeDecodeError, csv.Error, pa.ArrowInvalid) as error:
        cause = "is not UTF-8 text" if "utf" in str(error).lower() else f"is not a well-formed table ({error})"
        raise InputError(f"{name} {cause}. Save it as 'CSV UTF-8' or as .xlsx.") from error
    return head[top], cells, rows, delimiter


def _delimiter(data: bytes, expected: set[str]) -> tuple[str, list[list[str]]]:
    """Return the delimiter that finds a header and gives the most rows its width, and the first rows."""
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=""), 2 * _HEAD_ROWS))
    heads: dict[str, list[list[str]]] = {}
    for delimiter in _DELIMITERS:
        # Split on the wrong delimiter, a wide row is one cell that passes the csv module's limit.
        present = any(delimiter in line for line in lines) or (delimiter == "," and not heads)
        if present:
            heads[delimiter] = list(csv.reader(lines, delimiter=delimiter))[:_HEAD_ROWS]

    def fit(delimiter: str) -> tuple[bool, bool, int]:
        head = heads[delimiter] or [[]]
        top, named = _header_row(head, expected)
        return len(head[top]) > 1, named, sum(len(row) == len(head[top]) for row in head)

    best = max(heads, key=fit)
    return best, heads[best]


def _parse(data: bytes, name: str, delimiter: str, width: int, header_row: int) -> tuple[pa.Table, np.ndarray]:
    """Return the cells below the header and their row numbers. Rows that end early are filled with empty cells."""
    uneven: dict[int, list[str]] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = next(csv.reader(io.StringIO(row.text, newline=""), delimiter=delimiter), [])
        return "skip"

    names = [str(position) for position in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    count = cells.num_rows + len(uneven)
    rows = np.setdiff1d(np.arange(1, count + 1), list(uneven))
    cells, rows = cells.slice(np.count_nonzero(rows <= header_row)), rows[rows > header_row]
    uneven = {number: row for number, row in uneven.items() if number > header_row and not row[0].startswith("#")}
    last_cell = uneven[count][-1] if count in uneven else cells[-1][-1].as_py() if len(rows) else ""
    if "\n" in last_cell and data.count(b'"') % 2:  # that cell has swallowed the rest of the file
        raise InputError(f'{name}, row {count}: a quote (") is opened and never closed. Close or remove it.')
    for number, row in uneven.items():
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{name}, row {number} has {len(row)} cells, but the header has {width}. "
                f"Put quotes around cells that hold {delimiter!r}, or name the extra columns."
            )
        if number == count and 1 < len(row) < width and not data.endswith((b"\n", b"\r")):
            raise InputError(f"{name} stops at cell {len(row)} of {width} in row {number}. Was it cut off in copying?")
    if not uneven:
        return cells, rows
    rows = np.concatenate([rows, list(uneven)])
    return pa.concat_tables([cells, _columns(list(uneven.values()), width)]).take(np.argsort(rows)), np.sort(rows)


def _columns(rows: list[list[str]], width: int) -> pa.Table:
    padded = [row + [""] * (width - len(row)) for row in rows]
    return pa.table({str(i): pa.array([row[i] for row in padded], pa.large_string()) for i in range(width)})


def _workbook_cells(data: bytes, name: str, expected: set[str]) -> tuple[list[str], pa.Table, np.ndarray]:
    """Return the first sheet whose header holds an expected name, or else the first that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook

    def text(cell: object) -> str:
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
            for sheet in book.sheet_names
        ]
    except (CalamineError, BadZipFile) as error:
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from error
    texts = [[[text(cell) for cell in row] for row in sheet] for sheet in sheets if sheet]
    if not texts:
        raise InputError(f"{name} is empty.")
    sheet = max(texts, key=lambda rows: _header_row(rows[:_HEAD_ROWS], expected)[1])
    top, _ = _header_row(sheet[:_HEAD_ROWS], expected)
    return sheet[top], _columns(sheet[top + 1 :], len(sheet[top])), np.arange(top + 2, len(sheet) + 1)


def _parquet_cells(data: bytes, name: str) -> tuple[list[str], pa.Table]:
    from pyarrow.parquet import ParquetFile

    try:
        stored = ParquetFile(pa.BufferReader(data)).read()
        columns = [pc.cast(column, pa.large_string()).fill_null("") for column in stored.columns]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a Parquet table of numbers and text ({error}). Save it again.") from error
    return stored.column_names, pa.table(columns, [str(position) for position in range(len(columns))])


def _tidy(header: list[str], cells: pa.Table, rows: np.ndarray, name: str, totals: bool) -> pd.DataFrame:
    """Trim cells, and drop the rows and columns that hold no data."""
    header = [" ".join(title.split()) for title in header]
    columns = [pc.utf8_trim_whitespace(column) for column in cells.columns]
    filled = np.zeros(len(rows), int)
    like_header = np.ones(len(rows), bool)  # files that were appended to each other repeat their header
    kept = {}
    for position, (title, column) in enumerate(zip(header, columns, strict=True)):
        holds = pc.binary_length(column).to_numpy() > 0
        filled += holds
        if like_header.any():
            like_header &= pc.equal(column, title).to_numpy()
        if title or holds.any():
            kept[position] = title or f"Unnamed: {position}"
    if repeated := [title for title, count in Counter(kept.values()).items() if count > 1]:
        raise InputError(f"{name} has more than one column called {listed(repeated)}. Rename or remove the copies.")
    table = pa.table({title: columns[position] for position, title in kept.items()}).to_pandas()
    table.index = pd.Index(rows, name="row")
    if not (is_data := (filled > 0) & ~like_header).all():
        table = table[is_data]
    questions = {}
    if len(table) and (table.iloc[:2, 0].str.startswith('{"ImportId"').any() or table.iat[0, 0] == "Start Date"):
        questions = table.iloc[0].to_dict()
        table = table.iloc[1:][~table.iloc[1:, 0].str.startswith('{"ImportId"')]
    while totals and len(table) and re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", table.iat[-1, 0]):
        table = table.iloc[:-1]
    if table.empty:
        raise InputError(f"{name} has no rows below its header.")
    table.attrs["questions"] = questions
    return table
