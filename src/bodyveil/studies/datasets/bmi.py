"""Photos with their BMI: VisualBMI's layout, or any table that names a photo in each row."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from bodyveil.errors import DataError, UsageError
from bodyveil.photos.folders import PICTURE_SUFFIXES, PathLike, find_photos
from bodyveil.studies.datasets.bmi_columns import bmi_reader, gives_bmi
from bodyveil.studies.datasets.table import Row, Table, read_table, words

_TABLE_SUFFIXES = (".csv", ".tsv")
PHOTO_WORDS = {"photo", "image", "img", "picture", "file", "filename", "path", "filepath"}
_PERSON_WORDS = ("person", "subject", "participant", "patient", "identity", "individual", "user")
_IN_TRAINING = dict.fromkeys(("1", "true", "yes", "y", "train", "training"), True) | dict.fromkeys(
    ("0", "false", "no", "n", "test", "testing", "val", "valid", "validation"), False
)


@dataclass(frozen=True)
class Example:
    row: int
    path: Path
    label: float
    person: str
    in_training: bool | None = None
    """The table's own split, if it has one."""

    @property
    def bmi(self) -> float:
        return self.label


@dataclass(frozen=True)
class Dataset:
    table: Path
    examples: tuple[Example, ...]
    skipped: tuple[str, ...]
    """One line for each row that cannot be used, with its number and the cause."""
    person_column: str | None
    """Without one, each photo counts as a person of its own."""


def table_in(source: PathLike) -> Path | None:
    """The table that `source` is or holds."""
    path = Path(source)
    if not path.is_dir():
        return None if path.suffix.lower() in PICTURE_SUFFIXES else path
    tables = sorted(
        file for file in path.iterdir() if file.suffix.lower() in _TABLE_SUFFIXES and file.name[0] != "."
    )
    usual = [table for table in tables if table.stem.lower() in ("data", "labels")]
    if len(usual or tables) > 1:
        raise UsageError(f"{path} holds several tables. Name one: {', '.join(file.name for file in tables)}.")
    return next(iter(usual or tables), None)


def read_dataset(
    source: PathLike,
    photos: PathLike | None = None,
    photo_column: str | None = None,
    person_column: str | None = None,
    units: str | None = None,
) -> Dataset:
    """`source` is a table or its folder. Photos are looked for in and below `photos`, or else that folder."""
    for named in (source, photos):
        if named is not None and not os.path.exists(named):  # noqa: PTH110
            raise UsageError(f"no such file or folder: {named}")
    path = table_in(source)
    if path is None or not path.is_file():
        raise UsageError(f"{source} is not a CSV table of photos and BMI, and holds none.")
    table = read_table(path, gives_bmi, "a column for BMI, or columns for height and weight")
    return dataset_of(path, table, partial(bmi_reader, system=units), photos, photo_column, person_column)


def dataset_of(
    path: Path,
    table: Table,
    labels: Callable[[Table], Callable[[Row], float]],
    photos: PathLike | None,
    photo_column: str | None,
    person_column: str | None,
) -> Dataset:
    """`labels` makes the reader of a row's label, which raises ValueError to have the row skipped."""
    try:
        if not table.rows:
            raise DataError("there are no rows below the header.")
        folder = _Photos(Path(photos or path.parent))
        return _dataset(path, table, folder, photo_column, person_column, labels(table))
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _dataset(
    path: Path,
    table: Table,
    photos: "_Photos",
    photo_name: str | None,
    person_name: str | None,
    label_of: Callable[[Row], float],
) -> Dataset:
    photo = column_named(table, photo_name) if photo_name else _photo_column(table)
    person = column_named(table, person_name) if person_name else _person_column(table, photo)
    split = first_column(
        table, [("is", "training"), ("split",), ("train",), ("training",), ("set",), ("subset",)]
    )

    def example(row: Row) -> Example:
        if any(row.cells[len(table.header) :]):
            raise ValueError(f"it has more cells than the header; is a {table.separator!r} unquoted?")
        for column in (photo, person, split):
            if column is not None and not row.cells[column]:
                raise ValueError(f"the cell under {table.header[column]!r} is empty")
        label, file = label_of(row), photos.find(row.cells[photo])
        who = (
            os.path.relpath(file, photos.folder)
            if person is None
            else " ".join(_folded(row.cells[person]).split())
        )
        return Example(
            row.number, file, label, who, None if split is None else _in_training(row.cells[split])
        )

    examples, skipped = [], []
    for row in table.rows:
        try:
            examples.append(example(row))
        except ValueError as error:
            skipped.append(f"row {row.number}: {error}")
    if not examples:
        raise DataError(f"no row can be used; {'; '.join(skipped[:3])}.")
    return Dataset(path, tuple(examples), tuple(skipped), None if person is None else table.header[person])


def _in_training(cell: str) -> bool:
    value = cell.casefold().replace(",", ".").rstrip("0").removesuffix(".") or "0"
    if value not in _IN_TRAINING:
        raise ValueError(f"{cell!r} is neither train (1) nor test (0)")
    return _IN_TRAINING[value]


def first_column(table: Table, headings: Sequence[tuple[str, ...]]) -> int | None:
    present = [words(heading) for heading in table.header]
    return next((present.index(heading) for heading in headings if heading in present), None)


def column_named(table: Table, heading: str) -> int:
    column = first_column(table, [words(heading)])
    if column is None:
        raise UsageError(f"The table has no column {heading!r}. It has: {', '.join(table.header)}.")
    return column


def _photo_column(table: Table) -> int:
    """The one whose cells name pictures; failing that, the one whose heading does."""
    columns = range(len(table.header))
    headed = [i for i in columns if PHOTO_WORDS & set(words(table.header[i]))]
    holding = [
        i
        for i in columns
        if any(PurePosixPath(row.cells[i]).suffix.lower() in PICTURE_SUFFIXES for row in table.rows[:100])
    ]
    found = [i for i in holding if i in headed] or holding or headed
    if len(found) != 1:
        choices = ", ".join(table.header[i] for i in found or columns)
        raise DataError(f"which column names the photos? Give --photo-column, as one of: {choices}.")
    return found[0]


def _person_column(table: Table, photo: int) -> int | None:
    headings = [(word, *ending) for word in _PERSON_WORDS for ending in (("id",), (), ("name",))]
    columns = (
        first_column(table, [heading]) for heading in (*headings, ("name",), ("full", "name"), ("id",))
    )
    return next((column for column in columns if column not in (None, photo)), None)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class _Photos:
    """Finds a photo as a table from another computer names it: other slashes, letter case or no suffix."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, cell: str) -> Path:
        typed = PurePosixPath(cell.replace("\\", "/"))
        if os.path.isfile(self.folder / typed):  # noqa: PTH113 - Path.is_file raises for odd names
            return self.folder / typed
        parents = _folded(str(typed.parent))
        matches = [
            path
            for path in self._by_name.get(_folded(typed.name), [])
            if parents == "." or f"/{_folded(path.parent.as_posix())}".endswith(f"/{parents}")
        ]
        if not matches:
            raise ValueError(f"the photo {cell} is missing from {self.folder}")
        if len(matches) > 1:
            raise ValueError(f"{cell} could be {matches[0]} or {matches[1]}")
        return matches[0]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        try:
            for source in find_photos(self.folder):
                for name in (source.path.name, source.path.stem):
                    index[_folded(name)].append(source.path)
        except UsageError:  # it holds no photo
            pass
        return index
