import io

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image, ImageOps

import bodyveil
from benchmarks import yolo11n_pose
from bodyveil.attacks.hiding.shots import Framing, Shots
from bodyveil.attacks.hiding.transfer import similarity
from bodyveil.errors import PhotoError, UsageError
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.features.ensemble import feature_ensemble
from bodyveil.measures.face_bmi import face_bmis
from bodyveil.measures.find import find_people
from bodyveil.measures.kept import joints_kept
from bodyveil.photos.align import frame_of_copy
from bodyveil.photos.channels import upload
from bodyveil.photos.frames import Frame
from bodyveil.photos.photo import Photo, read_photo


@pytest.fixture(scope="module")
def small(astronaut):
    return np.pad(astronaut[::2, ::2], [(40, 40), (160, 40), (0, 0)], "edge")


@pytest.fixture(scope="module")
def hidden(small):
    result = bodyveil.protect(small)
    assert result.ok
    return read_photo(result.encoded).pixels


def test_a_second_model_is_attacked_and_judged(small, hidden):
    name = f"yolo:{yolo11n_pose.onnx_path()}"
    (yolo,) = observers_named([name])
    (before,) = yolo.find(upload(small))

    def still_kept(pixels):
        return max((joints_kept(before, after) for after in yolo.find(upload(pixels))), default=0)

    result = bodyveil.protect(small, against=["mediapipe", name], strength="light")
    assert result.ok
    assert len(result.to_json()["models"]) == 4
    assert still_kept(read_photo(result.encoded).pixels) <= 1 / 3 < still_kept(hidden)


def test_strong_covers_given_boxes_and_the_segmenter(small):
    result = bodyveil.protect(small, strength="strong")
    assert result.ok
    assert {"mediapipe-heavy", "mediapipe-heavy-given-box", "selfie-general"} <= set(
        result.to_json()["models"]
    )
    (given_box,) = observers_named(["mediapipe-full-given-box"])
    before, after = (
        given_box.sightings(pixels, [find_people(small)[0].box])[0][1]
        for pixels in (small, read_photo(result.encoded).pixels)
    )
    assert joints_kept(before, after) <= 1 / 3


def test_a_step_down_each_feature_loss_lowers_it(small):
    photo, (person,), cpu = Photo(small), find_people(small), torch.device("cpu")

    def loss(features, change):
        shots = Shots(photo, Frame.whole(photo.size), [], np.random.default_rng(3), cpu)
        return similarity(features, shots.take(Framing("saved"), [person], change))

    for features in feature_ensemble(cpu):
        change = torch.zeros(1, 3, *small.shape[:2], requires_grad=True)
        first = loss(features, change)
        (gradient,) = torch.autograd.grad(first, change)
        assert loss(features, -2 * gradient.sign()) < min(0.99 * first, loss(features, 2 * gradient.sign()))


def test_the_face_gives_the_decoys_bmi_and_the_verdict_gives_none(astronaut):
    people = find_people(astronaut)
    assert abs(face_bmis(astronaut, people)[0] - 31) > 3
    result = bodyveil.protect(astronaut, against="face-bmi", decoy_bmi=31, strength="light")
    assert result.ok
    assert face_bmis(read_photo(result.encoded).pixels, people)[0] == pytest.approx(31, abs=1.5)
    assert all(
        trial.keys() == {"model", "channel", "person", "defeated"} for trial in result.to_json()["trials"]
    )


def test_a_platform_sizes_the_output_and_joins_the_verdict(small):
    result = bodyveil.protect(
        Image.fromarray(small).resize((1824, 1344)), platform="instagram", strength="light"
    )
    assert result.ok
    assert Image.open(io.BytesIO(result.encoded)).size == (1080, 796)
    assert result.to_json()["channels"] == ["saved", "upload", "instagram"]


def test_mode_decoy_does_not_silently_drop_a_pose_model(small):
    with pytest.raises(UsageError, match="--mode both"):
        bodyveil.protect(small, mode="decoy", against="selfie")


def test_a_downloaded_copy_is_judged_again(small, hidden):
    again = bodyveil.check_protected(small, upload(hidden), against="mediapipe")
    assert {trial.defeated for trial in again.trials if trial.channel == "saved"} == {True}
    assert "purified" in {trial.channel for trial in again.trials}
    unprotected = bodyveil.check_protected(
        small, ImageOps.mirror(Image.fromarray(small[20:, 60:])), against="mediapipe"
    )
    assert unprotected.status == "not_protected"
    assert "mediapipe-full: still reads person 1 as saved" in unprotected.describe()


def test_another_picture_is_not_mistaken_for_a_protected_copy(small):
    for other in (np.full_like(small, 128), skimage.data.coffee()):
        with pytest.raises(PhotoError, match="does not look like a copy"):
            bodyveil.check_protected(small, other, against="mediapipe")


def test_a_cropped_shrunken_copy_is_placed_in_its_original(astronaut):
    copy = np.asarray(Image.fromarray(astronaut).crop((40, 10, 440, 490)).resize((300, 360)))
    assert frame_of_copy(astronaut, copy).box == pytest.approx((40, 10, 440, 490), abs=1.5)


def test_light_covers_the_close_up_of_someone_too_small_for_one_pass(astronaut):
    pixels = np.full((400, 3000, 3), 150, np.uint8)
    pixels[229:, 1500:1671] = astronaut[::3, ::3]
    assert not observers_named(["mediapipe"])[0].sightings(pixels, [])
    result = bodyveil.protect(pixels, strength="light")
    assert result.to_json()["channels"] == ["saved", "upload", "boxed"]
    assert result.look.max_change_levels > 5


def test_a_newly_installed_model_changes_what_all_means(tmp_path, monkeypatch):
    monkeypatch.setenv("BODYVEIL_MODELS", str(tmp_path))
    before = bodyveil.Settings(against="all").fingerprint()
    (tmp_path / "pose.onnx").touch()
    assert bodyveil.Settings(against="all").fingerprint() != before


def test_previews_are_no_sources_and_skipped_photos_are_named(small, tmp_path, caplog):
    (tmp_path / "post").mkdir()
    for name in ("me.jpg", "me.jpg.preview.png", "post/old.jpg"):
        Image.fromarray(small).save(tmp_path / name)
    assert len(bodyveil.protect_files(tmp_path, tmp_path / "post")) == 1
    assert "old.jpg" in caplog.text
