"""A table of photos with any numeric label, with BMI, or with none."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bodyveil.errors import DataError
from bodyveil.photos.folders import PathLike
from bodyveil.studies.datasets.bmi import PHOTO_WORDS, Dataset, column_named, dataset_of, first_column
from bodyveil.studies.datasets.bmi_columns import bmi_reader, gives_bmi
from bodyveil.studies.datasets.table import Row, Table, read_table, words
from bodyveil.studies.datasets.units import number

_LABEL_HEADINGS = [("label",), ("target",), ("truth",), ("value",), ("y",)]
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_labelled(
    path: Path,
    photos: PathLike | None = None,
    label_column: str | None = None,
    photo_column: str | None = None,
    person_column: str | None = None,
) -> Dataset:
    """The labels are `label_column`, or else a column such as `label`, or else BMI. Without any, NaN."""
    named = [words(name) for name in (label_column, photo_column) if name]

    def is_header(cells: Sequence[str]) -> bool:
        headings = [words(cell) for cell in cells]
        # A cell such as photo_1.jpg holds the word too, but is no heading.
        of_photos = (PHOTO_WORDS & set(words(cell)) and not re.search(r"[\d.]", cell) for cell in cells)
        return gives_bmi(cells) or any(name in headings for name in named + _LABEL_HEADINGS) or any(of_photos)

    table = read_table(path, is_header, "two columns or more, one of them headed photo, label or bmi")
    return dataset_of(path, table, partial(_labels, label_column), photos, photo_column, person_column)


def _labels(heading: str | None, table: Table) -> Callable[[Row], float]:
    if heading is None and gives_bmi(table.header):
        return bmi_reader(table, None)
    column = column_named(table, heading) if heading else first_column(table, _LABEL_HEADINGS)
    if column is None:
        return lambda row: math.nan
    with_commas = [row for row in table.rows if "," in row.cells[column]]
    if with_commas and all(_MAYBE_THOUSANDS.fullmatch(row.cells[column]) for row in with_commas):
        row = with_commas[0]
        raise DataError(
            f"in row {row.number}, the comma of {row.cells[column]} may mark decimals or thousands. "
            "Write the labels with a decimal point and no other mark."
        )
    return lambda row: number(row.cells[column]) if row.cells[column] else math.nan
