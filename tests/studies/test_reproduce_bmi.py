import json

import numpy as np
import pytest
import torch
from PIL import Image

from bodyveil import reproduce_bmi
from bodyveil.errors import DataError
from bodyveil.studies.reproduce_bmi import sample
from bodyveil.studies.reproduce_bmi.gallery import covered

CPU = torch.device("cpu")


def test_the_default_needs_no_data(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_TRAINING_PORTRAITS", 12)
    result = reproduce_bmi(tmp_path, photos=1)
    page, numbers = result.report.read_text(), json.loads(result.report.with_suffix(".json").read_text())
    assert page.count("<img") == 4 and "72.42" in page
    assert [trial["status"] for trial in numbers["trials"]] == ["succeeded"] * 4
    obese = result.summaries["make-obese, minimal"]
    assert obese.median_l2 < result.summaries["make-obese, Algorithm 1"].median_l2
    assert obese.noise.successes == obese.unchanged.successes == 0


def test_a_folder_with_no_faces_is_said_to_be_so(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "wall.png")
    (tmp_path / "sources.csv").write_text("file,licence\nwall.png,CC0\n")
    with pytest.raises(DataError, match=r"wall\.png: No face"):
        reproduce_bmi(tmp_path / "out", data=tmp_path)


def test_only_a_datasets_test_rows_are_attacked(tmp_path):
    for name in ("a.bmp", "b.bmp"):
        (tmp_path / name).touch()
    (tmp_path / "data.csv").write_text("bmi,is_training,name\n22,1,a.bmp\n31,0,b.bmp\n25,0,c.bmp\n")
    subjects, skipped = sample.given(tmp_path, tmp_path / "out", 9, np.random.default_rng(0))
    assert [(each.name, each.true_bmi) for each in subjects] == [("b.bmp", 31)] and "row 4" in skipped[0]


def test_eyes_are_covered_or_else_nothing_can_be_made_out(astronaut):
    (face,) = covered([astronaut[55:185, 160:290]], CPU)
    assert not face[42:50, 36:52].any() and not face[45:52, 80:94].any() and face[80:].any()
    (noise,) = covered([np.random.default_rng(0).integers(0, 256, (120, 120, 3), np.uint8)], CPU)
    assert len(np.unique(noise.reshape(-1, 3), axis=0)) <= 144
