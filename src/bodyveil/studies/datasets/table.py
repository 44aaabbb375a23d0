"""A CSV or TSV file as spreadsheets save it: any separator, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from bodyveil.errors import DataError

LARGEST_BYTES = 100_000_000
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 30


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet counts them, from 1."""
    cells: tuple[str, ...]
    """Trimmed, and at least as many as the header has."""


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    separator: str


def words(heading: str) -> tuple[str, ...]:
    """("height", "cm") for "Height (cm)", "height_cm" and "heightCm" alike."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()))


def read_table(path: Path, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Table:
    """The separator is the one under which a row passes `is_header`. `wanted` describes such a row."""
    text = _text_of(path)
    try:
        candidates = [
            (number, separator, cells)
            for separator in _SEPARATORS
            for number, cells in enumerate(islice(_records(text, separator), _ROWS_ABOVE_HEADER), 1)
            if len(cells) > 1 and is_header(cells)
        ]
        if not candidates:
            raise DataError(f"{path} has no header row with {wanted}.")
        # A title may hold the same words, but the header has more cells, or else stands below it.
        start, separator, header = max(candidates, key=lambda found: (sum(map(bool, found[2])), found[0]))
        below = islice(enumerate(_records(text, separator), 1), start, None)
        rows = tuple(
            Row(number, cells + ("",) * (len(header) - len(cells)))
            for number, cells in below
            if any(cells) and cells != header
        )
    except csv.Error as error:
        raise DataError(f"{path} is not a readable table: {error}. Look for an unclosed quote.") from None
    return Table(header, rows, separator)


def _records(text: str, separator: str) -> "map[tuple[str, ...]]":
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return map(lambda cells: tuple(cell.strip() for cell in cells), reader)  # noqa: C417


def _text_of(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise DataError(f"{path} is a workbook. Save its sheet as CSV.")
    if path.stat().st_size > LARGEST_BYTES:
        raise DataError(f"{path} is larger than a table may be ({LARGEST_BYTES // 10**6} MB).")
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise DataError(f"{path} is not text. Save it as CSV in UTF-8.")
    return str(text)
