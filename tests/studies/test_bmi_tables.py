import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bodyveil.errors import DataError, UsageError
from bodyveil.studies.datasets.bmi import read_dataset
from bodyveil.studies.datasets.units import METRES, amount

CLEAN = "photo,bmi,person\na.jpg,22.5,Zoë\nb.jpg,31,Li\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "Photos").mkdir()
    for name in ("a.jpg", "b.jpg", "Photos/c.JPG"):
        (tmp_path / name).touch()

    def read(content, **options):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(tmp_path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("22.5", "22,5").encode("cp1252"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Photos, BMI\n,,\n" + CLEAN.replace("\n", "\n,,\n"),
        ' Person ID , BMI (kg/m²) , File name,\nZoë, "22,5", A.JPG,\nLi , 31.0, b,\n',
    ],
)
def test_tables_as_spreadsheets_save_them(read, content):
    found = [(row.path.name.lower(), row.bmi, row.person) for row in read(content).examples]
    assert found == [("a.jpg", 22.5, "zoë"), ("b.jpg", 31, "li")]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("height_cm,weight_kg", "177.8,77.1"),
        ("Height,Weight", "1.778,77.1"),
        ("height,weight", "70,170"),
        ("Height in cm,Weight (lbs)", "177.8,170"),
        ("heightIn,weightKg", "70,77.1"),
        ("height,weight", "5'10\",12 st 2 lb"),
        ("height,weight", "5\u2019 10\u201d,170"),
        ("height,weight", "1.778 m,77.1"),
        ("height_ft,height_in,weight", "5,10,170"),
    ],
)
def test_height_and_weight_in_any_units(read, header, cells):
    assert read(f"photo,{header}\na.jpg,{cells}\n").examples[0].bmi == pytest.approx(24.39, abs=0.01)


@settings(max_examples=30, derandomize=True)
@given(
    st.integers(4, 7),
    st.integers(0, 11),
    st.sampled_from(["{}'{}\"", "{}' {}", "{} ft {} in", "{}ft. {}in."]),
)
def test_feet_and_inches(feet, inches, form):
    assert amount(form.format(feet, inches), METRES, None) == pytest.approx((12 * feet + inches) * 0.0254)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("photo,height,weight\na.jpg,5.11,170\n", "decimal feet"),
        ("photo,height,weight\na.jpg,178,170\n", "weight_kg or weight_lb"),
        ("front,side,bmi\na.jpg,b.jpg,22\n", "--photo-column"),
        ("photo,age\na.jpg,30\n", "no header row"),
        ("photo,bmi\n", "no rows"),
        ("photo,bmi\nx.jpg,22\n", "row 2: the photo x.jpg is missing"),
        (b"", "no header row"),
    ],
)
def test_an_ambiguous_or_useless_table_names_the_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_each_bad_row_is_named_and_the_rest_are_kept(read):
    rows = [
        "a.jpg,22",
        "gone.jpg,22",
        "b.jpg,",
        "",
        "b.jpg,250",
        "b.jpg,nan",
        "b.jpg,22,5",
        "photos\\C.jpg,30",
    ]
    dataset = read("\n".join(["photo,bmi", *rows]))
    assert [example.row for example in dataset.examples] == [2, 9]
    causes = {3: "missing", 4: "empty", 6: "impossible", 7: "not a number", 8: "more cells"}
    for line, (row, cause) in zip(dataset.skipped, causes.items(), strict=True):
        assert line.startswith(f"row {row}:") and cause in line


def test_visual_bmi_keeps_its_own_split(read):
    dataset = read(",bmi,gender,is_training,name\n0,34.2,Male,1,a.jpg\n1,26.4,Female,0,c.jpg\n")
    assert [(row.path.name, row.in_training) for row in dataset.examples] == [
        ("a.jpg", True),
        ("c.JPG", False),
    ]
    assert dataset.person_column is None


def test_an_unknown_column_is_a_wrong_call(read):
    with pytest.raises(UsageError, match="It has: photo, bmi, person"):
        read(CLEAN, person_column="who")
