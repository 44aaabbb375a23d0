"""Which columns of a table give BMI: its own, or height and weight in some unit."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median

from bodyveil.errors import DataError, UsageError
from bodyveil.studies.datasets.table import Row, Table, words
from bodyveil.studies.datasets.units import KILOGRAMS, METRES, amount, is_number, number, unit_named

POSSIBLE_BMI = (10, 100)
_POSSIBLE_HEIGHT_M = (1.0, 2.5)
_USUAL_MEDIAN_BMI = (17, 40)
_SYSTEMS = {"metric": ("m", "cm", "mm"), "imperial": ("in", "ft")}
_FILLER = {"in", "body", "value", "kg", "m", "m2", "m²", "2"}

Columns = dict[int, str | None]
"""Each column's index, with the unit that its heading names. Feet and inches may have one each."""


def gives_bmi(header: Sequence[str]) -> bool:
    return bool(
        _bmi_columns(header) or (_columns(header, "height", METRES) and _columns(header, "weight", KILOGRAMS))
    )


def bmi_reader(table: Table, system: str | None) -> Callable[[Row], float]:
    """The reader raises ValueError, with the cause, for a row that gives no possible BMI."""
    if system is not None and system not in _SYSTEMS:
        raise UsageError(f"Unknown units {system!r}. Give {' or '.join(_SYSTEMS)}.")
    if not (columns := _bmi_columns(table.header)):
        return _from_height_and_weight(table, system)
    if len(columns) > 1:
        raise DataError("several columns are headed BMI. Keep one.")
    return lambda row: _possible(number(_filled(table, row, columns[0])))


def _from_height_and_weight(table: Table, system: str | None) -> Callable[[Row], float]:
    heights = _best_of(_columns(table.header, "height", METRES), "height", {"ft", "in"})
    weights = _best_of(_columns(table.header, "weight", KILOGRAMS), "weight", {"st", "lb"})
    first_height, first_weight = next(iter(heights)), next(iter(weights))
    if len(heights) == 1:
        heights[first_height] = _height_unit(table, first_height, heights[first_height], system)
    guessed = weights[first_weight] is None and bool(_bare_numbers(table, first_weight))
    if guessed:
        metric = (system or _system_of(table, first_height, heights[first_height])) == "metric"
        weights[first_weight] = "kg" if metric else "lb"

    def unchecked(row: Row) -> float:
        height, weight = _total(table, row, heights, METRES), _total(table, row, weights, KILOGRAMS)
        if not _POSSIBLE_HEIGHT_M[0] <= height <= _POSSIBLE_HEIGHT_M[1]:
            raise ValueError(f"a height of {height:.3g} m is impossible for an adult")
        return weight / height**2

    if guessed and system is None:
        _refuse_unlikely(table, unchecked, str(weights[first_weight]))
    return lambda row: _possible(unchecked(row))


def _bmi_columns(header: Sequence[str]) -> list[int]:
    names = ({"bmi"}, {"mass", "index"}, {"mass", "index", "bmi"})
    return [i for i, heading in enumerate(header) if set(words(heading)) - _FILLER in names]


def _columns(header: Sequence[str], quantity: str, units: Mapping[str, float]) -> Columns:
    return {
        i: unit_named(named, units)
        for i, named in enumerate(map(words, header))
        if quantity in named
        and all(word in (quantity, "in", "body") or unit_named([word], units) for word in named)
    }


def _best_of(columns: Columns, quantity: str, pair: set[str]) -> Columns:
    """Both of a pair such as feet and inches, or else the first column that names its unit."""
    if len(columns) == 2 and set(columns.values()) == pair:
        return dict(sorted(columns.items(), key=lambda column: column[1] not in ("ft", "st")))
    named = {i: unit for i, unit in columns.items() if unit}
    if not named and len(columns) > 1:
        raise DataError(f"several columns are headed {quantity}. Keep one.")
    return dict(list((named or columns).items())[:1])


def _height_unit(table: Table, column: int, named: str | None, system: str | None) -> str | None:
    """Adults' heights in metres, feet, inches, centimetres and millimetres do not overlap."""
    values = _bare_numbers(table, column)
    if not values:
        return named
    low, high = _POSSIBLE_HEIGHT_M
    fitting = [unit for unit in METRES if low < median(values) * METRES[unit] < high]
    if named is None and not (fitting and (system is None or fitting[0] in _SYSTEMS[system])):
        raise DataError(
            f"heights near {median(values):g} fit no {system or 'known'} unit. Name it in the header."
        )
    unit = named or fitting[0]
    if unit == "ft" and (fraction := next((value for value in values if value % 1), None)):
        raise DataError(
            f"a height of {fraction:g} may be decimal feet, or feet and inches. Write 5'11\" or 71 in."
        )
    return unit


def _system_of(table: Table, column: int, unit: str | None) -> str:
    if unit is None:  # the cells name their own
        cells = [row.cells[column] for row in table.rows]
        return "metric" if 2 * sum("m" in cell.lower() for cell in cells) > len(cells) else "imperial"
    return "metric" if unit in _SYSTEMS["metric"] else "imperial"


def _refuse_unlikely(table: Table, bmi_of: Callable[[Row], float], unit: str) -> None:
    values = []
    for row in table.rows:
        try:
            values.append(bmi_of(row))
        except ValueError:
            continue
    if values and not _USUAL_MEDIAN_BMI[0] <= median(values) <= _USUAL_MEDIAN_BMI[1]:
        raise DataError(
            f"the weights have no unit, and in {unit} the median BMI would be {median(values):.0f}."
            " Head their column weight_kg or weight_lb."
        )


def _bare_numbers(table: Table, column: int) -> list[float]:
    return [number(row.cells[column]) for row in table.rows if is_number(row.cells[column])]


def _total(table: Table, row: Row, columns: Columns, units: Mapping[str, float]) -> float:
    return sum(amount(_filled(table, row, i), units, unit) for i, unit in columns.items())


def _filled(table: Table, row: Row, column: int) -> str:
    if not row.cells[column]:
        raise ValueError(f"the cell under {table.header[column]!r} is empty")
    return row.cells[column]


def _possible(bmi: float) -> float:
    if not POSSIBLE_BMI[0] <= bmi <= POSSIBLE_BMI[1]:
        raise ValueError(
            f"a BMI of {bmi:.4g} is impossible (expected {POSSIBLE_BMI[0]} to {POSSIBLE_BMI[1]})"
        )
    return bmi
