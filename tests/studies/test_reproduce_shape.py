import json
from collections import Counter
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.mobilenet_openpose import onnx_path
from bodyveil import reproduce_shape
from bodyveil.attacks.keypoints import Add, Flip, Remove
from bodyveil.errors import DataError, UsageError
from bodyveil.estimators.catalog import pose_estimator
from bodyveil.estimators.mediapipe.pose import MediaPipePose
from bodyveil.studies.reproduce_shape import paper
from bodyveil.studies.reproduce_shape.conclusions import FAILS, HOLDS, UNDECIDED, conclude
from bodyveil.studies.reproduce_shape.effects import Estimate, Trials
from bodyveil.studies.reproduce_shape.experiments import Curve, Experiment, Reading, Trial
from bodyveil.studies.reproduce_shape.observer import FITS
from bodyveil.studies.reproduce_shape.plan import FLIPS, REMOVALS, Plan, dealt
from bodyveil.studies.reproduce_shape.subjects import gather
from bodyveil.studies.reproduce_shape.tables import removal_table

TINY = Plan(
    people=1,
    removal_share=0,
    flip_share=1,
    curve_share=1,
    flips=(Flip("right_hip", "nose"),),
    curve_joints=("right_hip",),
    max_steps=2,
)


def made_up_trials(strength, scatter_mm=0.05, people=12):
    """A world in which every effect is `strength` times the paper's."""
    random, trials = np.random.default_rng(0), []
    for person in map(str, range(people)):
        clean_mm, scatter = paper.CLEAN_MM + random.normal(), scatter_mm * random.standard_normal(500)

        def add(kind, edit, rise_mm, person=person, clean_mm=clean_mm, scatter=scatter, **facts):
            change = rise_mm + (kind != "clean") * scatter[len(trials) % 500]
            readings = dict.fromkeys(FITS, Reading(clean_mm + change, change, 25, 25))
            trials.append(Trial(person, person, kind, edit, readings, **facts))

        add("clean", None, 0)
        add("mean body", None, 1)
        for removal in REMOVALS:
            for kind, papers in paper.REMOVAL_MM.items():
                add(kind, removal, strength * (papers[removal.joint] - paper.CLEAN_MM), achieved=strength > 0)
            add("local", removal, 0, noise=True)
        for flip in (Flip(*pair) for pair in paper.HEAD_AND_HIP):
            add("synthetic", flip, strength * paper.HEAD_AND_HIP_RISE * paper.CLEAN_MM)
            add("local", flip, strength * paper.LOCAL_FLIP_RISE * paper.CLEAN_MM, achieved=strength > 0)
    return trials


def verdicts(trials, has_truth=True):
    """Of the conclusions that `made_up_trials` has data for."""
    return Counter(each.verdict for each in conclude(trials, [], has_truth) if each.ours.people)


def test_the_paper_s_table_has_the_averages_that_it_should():
    assert fmean(paper.REMOVAL_MM["local"].values()) == pytest.approx(13.6, abs=0.05)
    assert fmean(paper.REMOVAL_MM["synthetic"].values()) == pytest.approx(13.2, abs=0.05)


def test_verdicts_follow_the_numbers():
    assert verdicts(made_up_trials(1)) == {HOLDS: 14}
    assert verdicts(made_up_trials(0)) == {FAILS: 14}
    assert verdicts(made_up_trials(1, people=2)) == {UNDECIDED: 14}
    assert verdicts(made_up_trials(1, scatter_mm=300))[UNDECIDED] >= 10


def test_a_real_effect_far_smaller_than_the_paper_s_does_not_hold():
    first = conclude(made_up_trials(0.1), [], True)[0]
    assert first.ours.low > 0
    assert first.verdict == FAILS


def test_a_fit_that_was_never_better_than_a_guess_is_not_evaded():
    trials = [trial for trial in made_up_trials(1) if trial.kind != "mean body"]
    guesses = [replace(trial, kind="mean body") for trial in trials if trial.kind == "clean"]
    evasion = next(each for each in conclude(trials + guesses, [], True) if "evades" in each.claim)
    assert evasion.ours.low > 0
    assert evasion.verdict == UNDECIDED


def test_without_true_shapes_a_rise_of_the_error_decides_nothing():
    assert verdicts(made_up_trials(1), has_truth=False) == {HOLDS: 10, UNDECIDED: 4}


@pytest.mark.parametrize(("edit", "sign"), [(Remove("nose"), -1), (Add("nose", 0, 0), 1)])
def test_local_and_global_are_compared_at_equal_change_on_both_scales(edit, sign):
    curves = [
        Curve(person, person, scope, edit, [0, in_mask], [0, in_photo], [0.5, 0.5 + sign * moved])
        for person in "abc"
        for scope, in_mask, in_photo, moved in (("local", 0.02, 0.004, 0.1), ("global", 0.04, 0.04, 0.4))
    ]
    in_mask, in_photo = conclude([], curves, True)[-2:]
    assert (in_mask.ours.mean, in_photo.ours.mean) == pytest.approx((-0.1, 0.06))
    assert (in_mask.verdict, in_photo.verdict) == (FAILS, HOLDS)


def test_many_frames_of_one_actor_count_once():
    estimate = Estimate.over_actors([("a", 1.0)] * 50 + [("b", 2.0), ("c", 3.0)])
    assert (estimate.mean, estimate.high, estimate.people) == (2, pytest.approx(4.484, abs=0.001), 3)


def test_table_1_is_not_skewed_by_who_was_attacked():
    trials = [trial for trial in made_up_trials(1, 0) if trial.kind != "local" or trial.subject == "3"]
    clean, right_ankle = removal_table(Trials(trials, "keypoints"))[1][:2]
    assert float(right_ankle[5]) - float(clean[5]) == pytest.approx(0.16, abs=0.011)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 40), st.sampled_from([1 / 12, 1 / 4, 1]), st.sampled_from([REMOVALS, FLIPS, FLIPS[:4]]))
def test_every_attack_is_dealt_to_its_share_of_the_people(people, share, edits):
    dealings = Counter(edit for person in range(people) for edit in dealt(edits, share, person, people))
    assert dealings == dict.fromkeys(edits, np.ceil(share * people))


def test_one_call_writes_the_whole_report(tmp_path):
    report = reproduce_shape(tmp_path / "new", plan=TINY).report
    page, numbers = report.read_text(), json.loads(report.with_suffix(".json").read_text())
    for part in ("Table 1", "Figure 7", "Figure 8", "Figure 9", "Figure 10", "rendered bodies", "s hide"):
        assert part in page
    assert page.count("<img") == 4
    assert {each["verdict"] for each in numbers["conclusions"]} == {UNDECIDED}
    errors = {name: row["error_mm"]["mean"] for name, row in numbers["summary"]["silhouette"].items()}
    assert None not in errors.values()
    assert 0 < errors["No change"] < 20
    assert errors["Synthetic flip"] != errors["No change"]
    assert {(curve["scope"], curve["edit"][:3]) for curve in numbers["curves"]} == {
        (scope, verb) for scope in ("local", "global") for verb in ("rem", "add")
    }


@pytest.fixture(scope="module")
def rendered():
    return gather(None, None, MediaPipePose(), 6, np.random.default_rng(0))


def test_both_detectors_find_the_rendered_bodies(rendered):
    for_openpose = gather(None, None, pose_estimator(f"openpose:{onnx_path()}"), 4, np.random.default_rng(0))
    assert len(rendered.left_out) <= 1
    assert len(for_openpose.left_out) <= 1
    assert all(subject.person.silhouette for subject in for_openpose.subjects)


def test_photos_are_measured_against_their_clean_fit(rendered, tmp_path):
    Image.fromarray(rendered.subjects[0].pixels).save(tmp_path / "person.png")
    Image.new("RGB", (90, 90)).save(tmp_path / "wall.png")
    (tmp_path / "empty.jpg").touch()
    sample = gather(tmp_path, None, MediaPipePose(), 5, np.random.default_rng(0))
    experiment = Experiment(*sample.subjects, MediaPipePose(), TINY, 0)
    assert not sample.has_truth
    assert "clean fit" in sample.description
    assert sorted(reason.split(":")[0] for reason in sample.left_out) == ["empty.jpg", "wall.png"]
    assert experiment.error_mm("silhouette", experiment.clean["silhouette"]) == pytest.approx(0, abs=1e-6)
    assert experiment.error_mm("silhouette", None) > 1


def test_a_wrong_call_or_a_folder_without_people_writes_nothing(tmp_path):
    Image.new("RGB", (90, 90)).save(tmp_path / "wall.png")
    with pytest.raises(DataError, match=r"nobody to experiment on\. wall\.png: nobody was found"):
        reproduce_shape(tmp_path / "out", data=tmp_path)
    for wrong in ({"people": 0}, {"quick": True, "exhaustive": True}, {"data": tmp_path / "absent"}):
        with pytest.raises(UsageError):
            reproduce_shape(tmp_path / "out", **wrong)
    assert not (tmp_path / "out").exists()
