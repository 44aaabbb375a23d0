import json
import sys

import cv2
import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.mobilenet_openpose import onnx_path
from benchmarks.support import real_mediapipe
from bodyveil import attack_keypoints
from bodyveil.attacks.keypoints import Add, Flip, KeypointSettings, Remove
from bodyveil.attacks.keypoints.attack import WORKING_SIDE
from bodyveil.attacks.keypoints.search import attempts, noise_like
from bodyveil.attacks.keypoints.sighting import Sighting, miss
from bodyveil.cli.main import main
from bodyveil.errors import UsageError
from bodyveil.estimators.catalog import pose_estimator
from bodyveil.estimators.protocols import Heatmaps
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import Keypoints
from bodyveil.photos.people import Person
from bodyveil.photos.photo import read_photo

SPOTS = {"left_hip": (20, 20), "right_hip": (60, 20), "nose": (40, 60)}


class Spots:
    """A user's own model, whose best attack is known: a joint is where its colour is brightest, above 120."""

    name, joints, device = "spots", tuple(SPOTS), torch.device("cpu")

    def __init__(self):
        self.attacked_sizes = set()

    def heatmaps(self, image, person):
        self.attacked_sizes |= {max(image.shape)} if image.requires_grad else set()
        levels = 255 * torch.nn.functional.adaptive_avg_pool2d(image, 10)[0]
        return Heatmaps((levels - 118) / 8, Frame.whole((image.shape[3], image.shape[2]), (10, 10)))

    def find(self, pixels):
        levels = cv2.resize(pixels, (10, 10), interpolation=cv2.INTER_AREA).reshape(100, 3)
        xy = (np.column_stack(np.unravel_index(levels.argmax(0), (10, 10))[::-1]) + 0.5) * len(pixels) / 10
        seen = (levels.max(0) > 120).astype(float)
        return [Person(Keypoints(self.joints, xy, seen))] if seen.any() else []


def spots(scale=1):
    pixels = np.full((80, 80, 3), 118, np.uint8)
    pixels[:4, :4], pixels[-4:, -4:] = 0, 255
    pixels[-4:, -8:-4] = pixels[-8:-4, -8:] = 0
    for channel, (x, y) in enumerate(SPOTS.values()):
        pixels[y - 4 : y + 4, x // 8 * 8 : x // 8 * 8 + 8, channel] = 125
    return pixels.repeat(scale, 0).repeat(scale, 1)


def change_of(outcome, original):
    return read_photo(outcome.png).pixels.astype(int) - original


@pytest.fixture(autouse=True)
def no_search_for_people_among_spots(request, monkeypatch):
    if "spots" in request.node.name:
        monkeypatch.setattr("bodyveil.attacks.keypoints.attack.find_people", lambda *_: [])


@pytest.fixture(scope="module")
def openpose():
    return pose_estimator(f"openpose:{onnx_path()}", "cpu")


def test_spots_are_removed_in_the_fewest_steps_and_only_inside_the_disc():
    outcome = attack_keypoints(spots(), remove="Right Hip", model=Spots())
    change = change_of(outcome, spots())
    assert (outcome.status, outcome.figures["steps"], outcome.figures["after"]) == (
        "succeeded",
        5,
        {"right_hip": None},
    )
    assert (change[16:24, 56:64, 1] == -5).all()
    assert np.linalg.norm(np.argwhere(change.any(2)) + 0.5 - (20, 60), axis=1).max() <= 0.15 * 40


@pytest.mark.parametrize("method", ["paper", "fgsm", "direct"])
def test_spots_are_flipped(method):
    outcome = attack_keypoints(spots(), flip=("left_hip", "right_hip"), model=Spots(), method=method)
    assert outcome.ok
    assert (outcome.figures["after"]["left_hip"]["x"], outcome.figures["after"]["right_hip"]["x"]) == (60, 20)
    assert (outcome.figures["steps"] == 1) == (method == "fgsm")


def test_spots_gain_a_joint_that_was_missing():
    pixels = spots()
    pixels[..., 2] = 118
    outcome = attack_keypoints(pixels, add=("nose", 12, 52), model=Spots())
    assert (outcome.ok, outcome.figures["before"]) == (True, {"nose": None})
    assert outcome.figures["after"] == {"nose": {"x": 12, "y": 52, "confidence": 1}}


def test_spots_stop_at_the_distance_and_the_failure_is_reported():
    outcome = attack_keypoints(spots(), remove="right_hip", model=Spots(), stop_rms=0.004)
    assert outcome.status == "failed"
    assert 0.004 <= outcome.figures["rms_in_mask"] < 0.004 + 1 / 255


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    st.floats(1, 12),
    st.floats(0.3, 5),
    st.sampled_from(["paper", "fgsm", "direct"]),
    st.sampled_from(["local", "global"]),
)
def test_no_attempt_leaves_the_budget_even_at_black_and_white(budget, step, method, scope):
    chosen = KeypointSettings(method, scope, budget, step, max_steps=8)
    for attempt in attempts(Spots(), spots(), Spots().find(spots())[0], Flip("nose", "left_hip"), chosen):
        assert np.abs(attempt.pixels.astype(int) - spots()).max() <= int(budget)


@pytest.mark.parametrize("edit", [{"remove": "nose"}, {"add": ("nose", 300, 1100)}])
def test_spots_in_a_large_photo_are_attacked_at_the_working_size_and_judged_at_their_own(edit):
    model, pixels = Spots(), spots(25)
    outcome = attack_keypoints(pixels, model=model, method="direct", scope="global", step_levels=2, **edit)
    assert (outcome.ok, model.attacked_sizes) == (True, {WORKING_SIDE})
    assert np.abs(change_of(outcome, pixels)).max() == outcome.figures["max_change_levels"] <= 8


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"remove": "nose"}, "does not see the nose"),
        ({"add": ("nose", 81, 5)}, "outside the photo"),
        ({"add": ("nose", float("nan"), 5)}, "outside the photo"),
    ],
)
def test_spots_that_need_no_attack_or_allow_none_are_no_success(edit, cause):
    pixels = spots()
    pixels[..., 2] = 118
    outcome = attack_keypoints(pixels, model=Spots(), **edit)
    assert (outcome.status, outcome.png) == ("failed", None)
    assert cause in outcome.message


def test_synthetic_edits_leave_the_other_joints_alone():
    keypoints = Keypoints(("a", "b", "c"), np.array([[0, 0], [1, 1], [2, 2]]), np.array([0.2, 0.5, 0]))
    flipped, added = Flip("a", "b").on_keypoints(keypoints), Add("c", 7.5, 8).on_keypoints(keypoints)
    assert Remove("b").on_keypoints(keypoints).confidence.tolist() == [0.2, 0, 0]
    assert (flipped.xy[:, 0].tolist(), flipped.confidence.tolist()) == ([1, 0, 2], [0.5, 0.2, 0])
    assert (added.xy[:, 0].tolist(), added.confidence.tolist()) == ([0, 1, 7.5], [0.2, 0.5, 1])
    assert keypoints.confidence.tolist() == [0.2, 0.5, 0]


def test_doing_nothing_is_no_flip_of_close_joints_and_a_fragment_keeps_a_joint():
    person = Person(Keypoints(("a", "b", "c"), np.array([[0, 0], [1, 0], [0, 100.0]]), np.ones(3)))
    rest = Person(Remove("c").on_keypoints(person.keypoints))
    assert miss(Flip("a", "b"), person, Sighting(person, [person]), 0) > 1
    assert miss(Remove("c"), person, Sighting(rest, [rest]), 0) < 1
    assert miss(Remove("c"), person, Sighting(rest, [rest, person]), 0) > 1


def test_the_noise_control_is_as_large_as_the_attack_and_unrelated_to_it():
    original = spots()
    attacked = np.where(original < 255, original + 5, original - 5).astype(np.uint8)
    noise = noise_like(original, attacked, np.random.default_rng(0)).astype(int) - original
    assert (abs(noise) == 5).all()
    assert abs(noise.mean()) < 0.2


def test_the_paper_s_attack_removes_a_joint_from_real_openpose_and_noise_does_not(openpose, astronaut):
    outcome = attack_keypoints(astronaut, remove="left_shoulder", model=openpose)
    attacked, figures = read_photo(outcome.png).pixels, outcome.figures
    noisy = noise_like(astronaut, attacked, np.random.default_rng(0))
    after, control = (
        openpose.find(pixels)[0].keypoints.pick(["left_shoulder", "nose"]) for pixels in (attacked, noisy)
    )
    assert outcome.ok
    assert (after.confidence > 0).tolist() == [False, True]
    assert control.confidence.all()
    change = change_of(outcome, astronaut)
    assert (figures["max_change_levels"], figures["l2_levels"]) == (
        abs(change).max(),
        pytest.approx(np.linalg.norm(change)),
    )
    assert change.any(2).mean() < 0.1


def test_a_grey_photo_stays_grey_and_real_openpose_flips_its_joints(openpose):
    grey = skimage.data.camera()
    outcome = attack_keypoints(
        grey, flip=("left_shoulder", "right_shoulder"), model=openpose, method="direct", scope="global"
    )
    assert outcome.ok
    assert read_photo(outcome.png).grey
    assert outcome.figures["max_change_levels"] <= 8


def test_a_success_against_mediapipe_holds_in_the_makers_runtime(astronaut):
    if not real_mediapipe.PYTHON.exists():
        pytest.skip("needs MediaPipe's environment")
    outcome = attack_keypoints(astronaut, remove="right_elbow", method="direct", scope="global")
    with real_mediapipe.RealMediaPipe() as real:
        before, after = (
            real.find(pixels).keypoints.pick(["right_elbow"])
            for pixels in (astronaut, read_photo(outcome.png).pixels)
        )
    assert outcome.ok
    assert before.confidence[0] > 0.5 > after.confidence[0]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bodyveil", "attack", "keypoints", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_a_folder_is_reported_photo_by_photo_and_nothing_is_overwritten(command, astronaut, tmp_path):
    Image.fromarray(astronaut).save(tmp_path / "én 1.v2.png")
    Image.new("RGB", (90, 90), "white").save(tmp_path / "wall.png")
    (tmp_path / "empty.jpg").touch()
    original = (tmp_path / "én 1.v2.png").read_bytes()
    how = ["--remove", "right_elbow", "--method", "direct", "--scope", "global", "--json"]
    status, out, _ = command(tmp_path, *how, "-o", tmp_path)
    results = [json.loads(line) for line in out.splitlines()]
    assert status == 1
    assert {(result["source"], result["status"], result["output"]) for result in results} == {
        (str(tmp_path / "én 1.v2.png"), "succeeded", str(tmp_path / "én 1.v2-2.png")),
        (str(tmp_path / "wall.png"), "no_person", None),
        (str(tmp_path / "empty.jpg"), "error", None),
    }
    assert (tmp_path / "én 1.v2.png").read_bytes() == original


@pytest.mark.parametrize(("extra", "written"), [([], []), (["--keep-failed"], ["a.ATTACK-FAILED.png"])])
def test_a_failure_is_written_only_on_request(command, astronaut, tmp_path, extra, written):
    Image.fromarray(astronaut).save(tmp_path / "a.jpg")
    status, out, _ = command(
        tmp_path / "a.jpg", "--remove", "nose", "--max-steps", 1, "-o", tmp_path / "out", *extra
    )
    assert (status, [path.name for path in (tmp_path / "out").iterdir()]) == (1, written)
    assert "a.jpg: failed" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--remove", "tail"], "Unknown joint 'tail'. The joints are: nose, "),
        (["--flip", "nose", "Nose"], "two different joints"),
        ([], "exactly one"),
        (["--remove", "nose", "--flip", "nose", "left_hip"], "exactly one"),
        (["--remove", "nose", "--budget", 0.4], "would change nothing"),
        (["--remove", "nose", "--radius", "nan"], "radius must be above 0"),
        (["--remove", "nose", "--scope", "near"], "local, global"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_made(command, tmp_path, arguments, cause):
    status, _, error = command(tmp_path, *arguments, "-o", tmp_path / "out")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert cause in error


def test_python_callers_are_refused_alike(astronaut):
    with pytest.raises(UsageError, match="takes two joints"):
        attack_keypoints(astronaut, flip="left_hip")
