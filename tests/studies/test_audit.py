"""The audit as a whole, on models whose truth is known."""

import copy
import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import bodyveil
from bodyveil.errors import DataError, ModelError, UsageError
from bodyveil.studies.audit.defences import DEFENCES, blurred
from tests.studies.audit_models import SIDE, Linear, pictures, write_linear_onnx, write_photos

BUDGETS = (1, 2, 4, 8, 16)
QUICK = {"defences": (), "steps": 5, "queries": 20, "device": "cpu"}


def curve(found, attack=None, defence=None):
    return [found.rate(budget, attack, defence).successes for budget in found.budgets]


def test_on_a_linear_model_the_curve_is_the_known_one():
    model, below = Linear(), torch.tensor([0.5, 0.9, 1.5, 3.2, 3.9, 7, 12, 15.8, 16.5])
    images = pictures(1).repeat(len(below), 1, 1, 1)
    for image, distance in zip(images, below, strict=True):  # each level of each value takes its share off
        steps = (distance - (model.weight.abs().flatten().cumsum(0) / 255).view_as(image)).ceil()
        image -= model.weight.sign() * steps / 255
    low = model(pictures(1)).item()
    known = [int((low - model(images) < budget).sum()) for budget in BUDGETS]
    found = bodyveil.audit(model, images, target=(low, 1000), **QUICK)
    assert (
        curve(found)
        == curve(found, "pgd")
        == curve(found, "fgsm")
        == curve(found, "minimal")
        == known
        == [2, 3, 5, 6, 8]
    )
    assert curve(found, "noise")[:2] == [0, 0]
    assert found.opponent.gradient.state == "sound"


@settings(max_examples=4, derandomize=True, deadline=None)
@given(needed=st.floats(0.5, 20).filter(lambda levels: abs(levels - round(levels)) > 0.02))
def test_a_linear_model_falls_at_its_known_budget_and_not_before(needed):
    found = bodyveil.audit(Linear(), pictures(2), tolerance=needed, **QUICK)  # it moves by 1 a level
    assert curve(found) == [2 * (budget > needed) for budget in BUDGETS]


def in_place(images):
    return images.mul_(255).floor_().div_(255)


@pytest.mark.parametrize(
    "rounding",
    [
        lambda images: torch.round(images * 255) / 255,
        lambda images: (images * 255 + 0.5).to(torch.uint8).float() / 255,
        lambda images: (images * 255 + 0.5) // 1 / 255,
        lambda images: in_place(images + 0.002),
    ],
)
def test_rounding_the_input_is_not_reported_as_robust(rounding):
    linear = Linear()
    found = bodyveil.audit(lambda images: linear(rounding(images)), pictures(2), tolerance=3.9, **QUICK)
    assert curve(found) == [0, 0, 2, 2, 2]
    assert found.opponent.gradient.state == "rounded"
    assert {"query", "transfer"} <= set(found.attacks)
    assert "rounds its input" in found.describe()


def test_an_onnx_file_that_rounds_coarsely_is_not_reported_as_robust(tmp_path):
    path = write_linear_onnx(tmp_path / "rounds.onnx", levels=32)
    found = bodyveil.audit(path, pictures(4), tolerance=6, **QUICK)
    assert found.opponent.gradient.state == "rounded"
    assert curve(found)[3:] == [4, 4]


@pytest.mark.parametrize(
    ("hidden", "state"),
    [
        (lambda linear, images: linear(images).detach(), "missing"),
        (lambda linear, images: np.tensordot(images.astype(float), linear.weight.numpy(), 3), "missing"),
        (
            lambda linear, images: linear(images.detach()) + 1e-4 * images.flip(2).sin().sum((1, 2, 3)),
            "misleading",
        ),
    ],
)
def test_without_a_true_gradient_transfer_and_queries_find_the_curve(hidden, state):
    linear, options = Linear(), QUICK | {"queries": 120}
    found = bodyveil.audit(lambda images: hidden(linear, images), pictures(2), tolerance=3.5, **options)
    assert found.opponent.gradient.state == state
    assert curve(found) == curve(found, "transfer") == [0, 0, 2, 2, 2]
    assert curve(found, "query")[-1] == 2
    assert "by queries and by transfer" in found.describe()


def test_a_range_narrower_than_one_step_is_still_landed_in():
    model, images = Linear(), pictures(1)
    start = model(images).item()
    found = bodyveil.audit(model, images, target=(start + 1.3, start + 1.31), quick=True, **QUICK)
    assert curve(found) == [0, 1, 1, 1, 1]


def test_a_surrogate_lends_its_gradient():
    linear = Linear()
    options = QUICK | {"tolerance": 3.9, "queries": 10}
    alone = bodyveil.audit(lambda images: linear(images).detach(), pictures(2), **options)
    helped = bodyveil.audit(lambda images: linear(images).detach(), pictures(2), surrogate=linear, **options)
    assert (curve(alone)[2], curve(helped)[2]) == (0, 2)


def test_a_constant_model_is_never_fooled_and_the_finding_is_modest():
    found = bodyveil.audit(lambda images: [25.0] * len(images), pictures(2), **QUICK)
    assert curve(found) == [0] * 5
    assert "may still be up to 66%" in found.describe()


def test_each_defence_meets_an_attack_that_knows_of_it():
    model, images = Linear(smooth=True), pictures(3)
    found = bodyveil.audit(model, images, labels=model(images), tolerance=3.8, device="cpu", steps=8)
    for defence in DEFENCES:
        assert found.rate(16, None, defence).successes == 3
        assert found.rate(4, "unaware", defence).successes == 0
        assert found.accuracy(defence)["labels"]["mean_absolute_error"] > 0
    assert found.accuracy()["labels"]["mean_absolute_error"] < 1e-3
    # A blur before a linear model is a linear model.
    probe = images[:1].clone().requires_grad_()
    model(blurred(probe, 1)).backward()
    per_level = probe.grad.abs().sum().item() / 255
    assert curve(found, None, "blur") == [3 * (budget * per_level > 3.8) for budget in BUDGETS]


def test_a_defence_that_leaves_the_model_nothing_to_read_is_not_recommended():
    board = (-1.0) ** (torch.arange(SIDE)[:, None] + torch.arange(SIDE))
    options = QUICK | {"defences": "blur", "quick": True, "tolerance": 3}
    found = bodyveil.audit(lambda images: 255 * (images * board).mean((1, 2, 3)), pictures(6), **options)
    assert (found.rate(8).successes, found.rate(8, None, "blur").successes) == (6, 0)
    assert "ruins the model" in found.describe() and "strongest" not in found.describe()


def test_a_change_made_for_the_channels_survives_them_better():
    found = bodyveil.audit(
        Linear(smooth=True), pictures(3), tolerance=3, budgets=[16], **QUICK | {"steps": 15}
    )
    assert found.survival("plain", "saved").successes == 3
    assert found.survival("plain", "mirrored").successes < found.survival("aware", "mirrored").successes
    assert found.survival("noise", "upload").successes == 0


def test_a_module_in_training_mode_is_left_as_it_was_and_one_seed_gives_one_result():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.LazyLinear(1)
    model = nn.Sequential(*layers)
    model(pictures(2))
    before, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    options = QUICK | {"defences": "crops", "fine_tune": True, "tune_steps": 3, "count": 2}
    first = bodyveil.audit(model, pictures(6), **options).to_json()
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.manual_seed(1)
    with torch.no_grad():
        assert bodyveil.audit(model, pictures(6), **options).to_json() == first
    assert bodyveil.audit(model, pictures(6), seed=1, **options).to_json()["photos"] != first["photos"]
    assert all(layer.training for layer in model.modules())
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())
    assert all(torch.equal(tensor, before[name]) for name, tensor in model.state_dict().items())


def test_a_random_model_is_judged_on_fresh_draws():
    linear = Linear()

    def noisy(images):
        return linear(images) + 0.3 * torch.randn(len(images))

    first, second = (bodyveil.audit(noisy, pictures(3), tolerance=6, **QUICK) for _ in range(2))
    assert first.opponent.is_random
    assert curve(first) == [0, 0, 0, 3, 3]
    assert first.to_json() == second.to_json()


@pytest.mark.parametrize("fault", [ZeroDivisionError("no"), None])
def test_a_model_that_fails_on_one_photo_costs_only_that_photo(fault):
    linear, images = Linear(), pictures(4)
    images[2] = 0

    def fussy(batch):
        if batch.mean() < 0.1 and fault:
            raise fault
        return linear(batch) * (torch.nan if batch.mean() < 0.1 else 1)

    found = bodyveil.audit(fussy, images, tolerance=1.5, **QUICK)
    assert curve(found) == [0, 3, 3, 3, 3]
    (line,) = found.skipped
    assert line.startswith("picture 2") and ("ZeroDivisionError: no" if fault else "NaN") in line


def test_a_change_that_makes_the_model_fail_counts_against_the_gate():
    linear, images = Linear(), pictures(3)
    images[0] = 0

    def brittle(batch):
        if 0 < batch.mean() < 0.1:
            raise ValueError("too dark")
        return linear(batch)

    found = bodyveil.audit(brittle, images, tolerance=100, fail_above=0.2, at_budget=4, **QUICK)
    assert (found.rate(4).count, found.gate_rate.successes, found.passed) == (2, 1, False)


@pytest.mark.parametrize(
    ("images", "words"),
    [
        ((pictures(2) - 0.45) / 0.22, r"range from -0\.9\d+ to 1\.3\d+; expected floats from 0 to 1"),
        (255 * pictures(2), r"range from 6\d to 19\d; expected floats from 0 to 1"),
        (pictures(2).index_fill(3, torch.tensor([0]), torch.nan), "hold NaN; expected floats from 0 to 1"),
        (pictures(2)[:, :1], f"Nx3xHxW or NxHxWx3, and got 2x1x{SIDE}x{SIDE}"),
    ],
)
def test_a_wrong_batch_names_what_was_expected_and_what_came(images, words):
    with pytest.raises(DataError, match=words):
        bodyveil.audit(Linear(), images, **QUICK)


def test_a_rounding_error_under_0_is_accepted():
    images = pictures(1)
    images[0, 0, 0, 0] = -3e-8
    assert len(bodyveil.audit(Linear(), images, **QUICK).trials) == 1


@pytest.mark.parametrize(
    ("model", "options", "error", "words"),
    [
        (lambda images: images.flatten(1)[:, :1000], {}, ModelError, "gave 1x768. Expected.*N or Nx1"),
        (lambda images: images, {}, ModelError, "gave 1x3x16x16. Expected"),
        (lambda images: "26", {}, ModelError, "expected numbers, and got str"),
        (lambda images: (images.mean(), images.std()), {}, UsageError, "--answer, from 0 to 1"),
        (Linear(), {"size": 20}, ModelError, "answers none of 2 pictures, given as 1x3x20x20"),
        (Linear(), {"budgets": 0.4}, UsageError, "whole levels"),
        (Linear(), {"fail_above": 20, "at_budget": 4}, UsageError, "20%, not 20"),
        (Linear(), {"fail_above": 0.2}, UsageError, "needs --at-budget"),
        (Linear(), {"defences": "prayer"}, UsageError, "jpeg, blur, median, crops"),
        (Linear(), {"mean": "124,116,104"}, UsageError, "divide the mean and the std by 255"),
        (Linear(), {"epsilon": 3}, UsageError, "Unknown option 'epsilon'"),
        (Linear(), {"target": (0, 1000)}, DataError, "already"),
        (Linear().forward, {"fine_tune": True, "train_on": pictures(3)}, UsageError, "shows no weights"),
        ("weights.pt", {}, UsageError, "is a pickle"),
        ("openpose:body_pose_model.pth", {}, UsageError, "is a pickle"),
        ("resnet", {}, UsageError, "There is no model 'resnet'"),
    ],
)
def test_a_wrong_call_names_the_cause(model, options, error, words):
    with pytest.raises(error, match=words):
        bodyveil.audit(model, pictures(2), **QUICK | options)


def test_options_give_the_layout_the_normalisation_and_the_output():
    linear = Linear()

    def foreign(levels_bgr_last):
        answer = linear(levels_bgr_last.permute(0, 3, 1, 2).flip(1) / 255)
        return {"all": torch.stack([0 * answer, answer], 1)}

    options = {"layout": "NHWC", "normalise": "0:255", "bgr": True, "answer": 1}
    found = bodyveil.audit(foreign, pictures(1), tolerance=1.9, **QUICK | options)
    assert found.trials[0].plain.clean == pytest.approx(linear(pictures(1)).item(), abs=1e-3)
    assert curve(found) == [0, 1, 1, 1, 1]


def test_the_command_gates_reports_and_keeps_photos_out(tmp_path, run_bodyveil):
    folder, name = write_photos(tmp_path / "Fotók 写真", 3), "<b>én 1.v2.JPG"
    (folder / name).write_bytes(b"")
    model = write_linear_onnx(tmp_path / "linear.onnx")
    common = [
        "audit",
        model,
        folder,
        "-o",
        tmp_path / "out",
        "--tolerance",
        2.5,
        "--steps",
        3,
        "--defence",
        "jpeg",
    ]
    failed = run_bodyveil(*common, "--fail-above", "50%", "--at-budget", 3)
    assert failed.returncode == 1, failed.stderr
    assert "FAILED: 100% fooled at 3 levels" in failed.stdout and name in failed.stdout
    assert "Attacking: 0 of 3" in failed.stderr

    page, numbers = (
        (tmp_path / "out/audit.html").read_text(),
        json.loads((tmp_path / "out/audit.json").read_text()),
    )
    assert page.index("is fooled on 3 of 3 photos") < page.index("<h2>")
    assert "<b>" not in page and page.count("<img") == 2  # the two charts
    assert [point["fooled"] for point in numbers["worst_case"]] == [0, 0, 3, 3, 3, 3]
    assert {"noise", "paper_bmi", "fgsm", "pgd"} <= numbers["attacks"].keys()
    assert numbers["format_version"] == 1 and numbers["versions"]["torch"] == torch.__version__

    passed = run_bodyveil(*common, "--fail-above", 0, "--at-budget", 2, "--embed-photos", "--json")
    assert passed.returncode == 0, passed.stderr
    assert json.loads(passed.stdout)["gate"]["passed"]
    assert (tmp_path / "out/audit-2.html").read_text().count("<img") == 4


@pytest.mark.parametrize(
    ("table", "options", "labels"),
    [
        ("photo,label\n0.png,31.5\n1.png,\n", {}, [31.5, None]),
        ("Ages\n\nFile;Age (years)\n0.PNG;31,5\n1.png;40\n", {"label_column": "age (years)"}, [31.5, 40]),
        ("image,height_cm,weight_kg\n0.png,200,80\n1.png,200,100\n", {}, [20, 25]),
        ("photo,note\n0.png,a\n1.png,b\n", {}, [None, None]),
    ],
)
def test_labels_come_from_a_table_and_are_optional(tmp_path, table, options, labels):
    (write_photos(tmp_path, 2) / "table.csv").write_text(table)
    photos = bodyveil.audit(Linear(), tmp_path, **QUICK | options).to_json()["photos"]
    assert [photo["label"] for photo in sorted(photos, key=lambda photo: photo["source"])] == labels


def test_a_model_that_is_fed_wrongly_is_warned_of():
    model, images = Linear(smooth=True), pictures(6)
    options = QUICK | {"labels": model(images), "quick": True}
    assert "WARNING" not in bodyveil.audit(model, images, **options).describe()
    assert "no better than a guess" in bodyveil.audit(model, images, normalise="0:255", **options).describe()


def test_a_comma_that_may_mark_thousands_is_refused(tmp_path):
    (write_photos(tmp_path, 2) / "table.csv").write_text("photo;value\n0.png;1,250\n1.png;980\n")
    with pytest.raises(DataError, match="row 2, the comma of 1,250"):
        bodyveil.audit(Linear(), tmp_path / "table.csv", **QUICK)


def test_photos_of_any_size_and_kind_are_brought_to_the_models(astronaut):
    photos = [astronaut[:300], Image.fromarray(astronaut).convert("L"), pictures(1)[0]]
    found = bodyveil.audit(Linear(), photos, size=SIDE, **QUICK)
    assert [trial.case.pixels.shape for trial in found.trials] == [(SIDE, SIDE, 3)] * 3
