"""Heights and weights as people write them: 1,80 m, 180, 5'11", 12 st 3 lb."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}
KILOGRAMS = {"kg": 1.0, "lb": 0.45359237, "st": 6.35029318}

_SPELLINGS = {
    "mm": "mm millimetres millimeters",
    "cm": "cm cms centimetres centimeters",
    "m": "m metres meters metre meter",
    "in": "in ins inch inches \" '' \u201d \u201c",
    "ft": "ft feet foot ' \u2019 \u2018 \u2032",
    "kg": "kg kgs kilo kilos kilograms",
    "lb": "lb lbs pound pounds",
    "st": "st stone stones",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SMALLER = {"ft": "in", "st": "lb", "m": "cm"}
_NUMBER = r"[-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?"
_AMOUNT = rf"({_NUMBER})\s*([^\d\s.,+-]*)\.?"
_ONE_OR_TWO = re.compile(rf"{_AMOUNT}(?:(?<!\d)[\s,-]*{_AMOUNT})?")


def unit_named(words: Iterable[str], units: Mapping[str, float]) -> str | None:
    """The last of a heading's words that is a unit, so that "height in cm" is not in inches."""
    return next((_UNITS[word] for word in reversed(list(words)) if _UNITS.get(word) in units), None)


def number(cell: str) -> float:
    """A comma is a decimal mark, as no BMI, height or weight needs thousands. Raises ValueError."""
    text = _plain(cell)
    if not re.fullmatch(_NUMBER, text):
        raise ValueError(f"{cell!r} is not a number")
    return float(text.replace(",", "."))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, _plain(cell)))


def amount(cell: str, units: Mapping[str, float], column_unit: str | None) -> float:
    """In metres or kilograms. A unit in the cell comes before the column's. Raises ValueError."""
    match = _ONE_OR_TWO.fullmatch(_plain(cell)) if len(cell) < 40 else None
    if not match:
        raise ValueError(f"{cell!r} is not a number")
    first, first_name, second, second_name = match.groups()
    unit = _UNITS.get(first_name) if first_name else column_unit
    parts = [(first, unit)]
    if second:
        parts.append((second, _UNITS.get(second_name) if second_name else _SMALLER.get(unit or "")))
    if any(unit not in units for _, unit in parts):
        raise ValueError(f"{cell!r} is not in {', '.join(units)}")
    return sum(number(value) * units[str(unit)] for value, unit in parts)


def _plain(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell.replace("\u2033", '"')).casefold().strip()
    return text.replace("\u2212", "-").removeprefix("'")
