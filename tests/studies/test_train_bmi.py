import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file

from bodyveil import train_bmi
from bodyveil.errors import ModelError, UsageError
from bodyveil.estimators.bmi.alexnet import AlexNet, imagenet_weights
from bodyveil.estimators.bmi.catalog import bmi_estimator
from bodyveil.estimators.scalings import IMAGENET_MEAN, IMAGENET_STD
from bodyveil.estimators.tensors import to_image
from bodyveil.studies.datasets.bmi import Example
from bodyveil.studies.train_bmi import prepare
from bodyveil.studies.train_bmi.ridge import fit_head
from bodyveil.studies.train_bmi.split import folds_by_person, own_test_set

QUICK = {"crop": "whole", "pixels": 56}


def blob(bmi):
    return cv2.ellipse(
        np.full((56, 56, 3), 230, np.uint8), (28, 28), (int(bmi) - 14, 24), 0, 0, 360, (150, 105, 85), -1
    )


def table(folder, count):
    rows = ["photo,bmi,person"]
    for index, bmi in enumerate(np.linspace(17, 40, count)):
        Image.fromarray(blob(bmi)).save(folder / f"{index}.png")
        rows.append(f"{index}.png,{bmi},{index}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


def stopping_at(label_start, item):
    def progress(items, total, label):
        for index, each in enumerate(items):
            if label.startswith(label_start) and index == item:
                raise KeyboardInterrupt
            yield each

    return progress


def test_a_head_learns_resumes_and_is_saved(tmp_path, monkeypatch):
    labels, model, said = table(tmp_path, 20), tmp_path / "out" / "model.safetensors", []
    (tmp_path / "3.png").write_bytes(b"")
    with pytest.raises(KeyboardInterrupt):
        train_bmi(labels, model, progress=stopping_at("Reading", 1), **QUICK)
    assert not model.exists()
    read, read_photo = [], prepare.read_photo
    monkeypatch.setattr(prepare, "read_photo", lambda path: read.append(path) or read_photo(path))
    training = train_bmi(labels, model, say=said.append, **QUICK)
    assert len(read) == 20 - prepare.CHUNK and list(model.parent.iterdir()) == [model]
    assert said == ["Skipping row 5: 3.png: the file is empty"]
    assert training.unseen.r > 0.9 and training.unseen.mae < training.unseen.mean_mae / 2
    assert bmi_estimator(model).bmi(to_image(blob(30))).item() == pytest.approx(30, abs=2)

    assert train_bmi(labels, model, **QUICK).unseen.mae == training.unseen.mae
    saved = model.read_bytes()
    with pytest.raises(UsageError, match="exists already"):
        train_bmi(labels, model, seed=1, **QUICK)
    assert model.read_bytes() == saved


def test_the_command_takes_any_transformers_backbone_from_a_folder(tmp_path, run_bodyveil):
    from transformers import ResNetConfig, ResNetModel

    ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])).save_pretrained(
        tmp_path / "net"
    )
    labels = table(tmp_path, 10)
    labels.write_text(labels.read_text() + "\ngone.png,22,x")
    options = ("--backbone", tmp_path / "net", "--crop", "whole", "--pixels", 56, "--json")
    done = run_bodyveil("train-bmi", tmp_path, "-o", tmp_path / "model", *options)
    assert done.returncode == 0 and "row 12: the photo gone.png is missing" in done.stderr
    assert json.loads(done.stdout)["unseen"]["people"] == 10
    assert 10 < bmi_estimator(tmp_path / "model").bmi(to_image(blob(30))) < 50


def test_alexnet_resumes_to_the_weights_of_an_unbroken_run(tmp_path):
    labels, options, said = table(tmp_path, 5), {"recipe": "alexnet", "crop": "whole", "epochs": 2}, []
    train_bmi(labels, tmp_path / "unbroken", **options)
    with pytest.raises(KeyboardInterrupt):
        train_bmi(labels, tmp_path / "resumed", progress=stopping_at("Epoch 2", 0), **options)
    train_bmi(labels, tmp_path / "resumed", say=said.append, **options)
    assert said[0] == "Resuming after epoch 1."
    crops = torch.rand(1, 3, 227, 227)
    assert bmi_estimator(tmp_path / "unbroken").bmi(crops) == bmi_estimator(tmp_path / "resumed").bmi(crops)
    for name in ("unbroken", "resumed"):
        (tmp_path / name).unlink()


def test_imagenet_weights_see_what_they_were_trained_on_despite_bgr(tmp_path):
    theirs, ours, crops = AlexNet().eval(), AlexNet().eval(), torch.rand(1, 3, 227, 227)
    torch.save(theirs.state_dict(), tmp_path / "alexnet.pth")
    mean, std = torch.tensor(IMAGENET_MEAN), torch.tensor(IMAGENET_STD)
    ours.prepare(255 * mean, 25, tmp_path / "alexnet.pth")
    (tmp_path / "alexnet.pth").unlink()
    fc7 = theirs.classifier(theirs.features((crops - mean[:, None, None]) / std[:, None, None]).flatten(1))
    assert ours(crops).item() == pytest.approx(ours.head(fc7).item(), abs=1e-5)


def test_a_weights_file_that_would_run_code_or_lacks_a_layer_is_refused(tmp_path):
    for content, cause in (({"features.0.weight": Path()}, "plain torch"), ({}, r"no features\.0\.weight")):
        torch.save(content, tmp_path / "weights.pth")
        with pytest.raises(ModelError, match=cause):
            imagenet_weights(tmp_path / "weights.pth")


def test_a_file_of_version_1_opens_and_others_are_named(tmp_path):
    def stored(version):
        card = {"format_version": version, "recipe": "head", "backbone": "facebook/dinov2-small"}
        card["crop"] = {"part": "face", "pixels": 56, "span": 1.3}
        tensors = {"weight": torch.zeros(384), "bias": torch.tensor(23.0).log()}
        save_file(tensors, tmp_path / "model", {"bodyveil": json.dumps(card)})
        return tmp_path / "model"

    assert bmi_estimator(stored(1)).bmi(to_image(blob(30))).item() == pytest.approx(23)
    with pytest.raises(ModelError, match="version 2"):
        bmi_estimator(stored(2))
    (tmp_path / "model").write_bytes(stored(1).read_bytes()[:900])
    with pytest.raises(ModelError, match="cut short"):
        bmi_estimator(tmp_path / "model")


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.integers(0, 12), min_size=1), st.integers(0, 99))
def test_each_person_is_in_exactly_one_fold(people, seed):
    people = np.array(people)
    folds = folds_by_person(people, seed)
    assert (np.sum(folds, 0) == 1).all()
    assert all(fold.any() and not set(people[fold]) & set(people[~fold]) for fold in folds)


def test_someone_on_both_sides_of_a_tables_split_is_not_tested_on():
    rows = [("a", True), ("b", True), ("a", False), ("c", False)]
    assert own_test_set([Example(0, Path(), 22, *row) for row in rows]).tolist() == [
        False,
        False,
        False,
        True,
    ]


def test_a_head_does_not_take_recognising_people_for_skill():
    random, people = np.random.default_rng(0), np.arange(40).repeat(5)
    features, bmi = random.normal(size=(40, 1, 60))[people], random.uniform(18, 35, 40)[people]
    assert fit_head(features, bmi, people, 0).bmi(features[:, 0]).std() < bmi.std() / 2
