import json
from pathlib import Path

import numpy as np
import pytest

from bodyveil.bodies.annotations import SKELETONS, KeypointFile, with_mask
from bodyveil.errors import DataError
from bodyveil.photos.frames import Frame
from bodyveil.photos.keypoints import COCO_JOINTS, Keypoints
from bodyveil.photos.people import Person

SIZE = (200, 100)


def numbers(count=17, third=1, scale=1):
    return [
        number for joint in range(count) for number in (scale * (10 + joint), scale * (20 + joint), third)
    ]


def coco(**annotation):
    return {
        "images": [
            {"id": 7, "file_name": "val\\Me.JPG", "width": 200, "height": 100},
            {"id": 8, "file_name": "wall.jpg"},
        ],
        "annotations": [
            {"image_id": 7, "keypoints": numbers(third=2), **annotation},
            {"image_id": 7, "keypoints": [0] * 51},
        ],
    }


@pytest.fixture
def read(tmp_path):
    def people(contents, photo="me.jpg", encoding="utf-8"):
        path = tmp_path / "keypoints.json"
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents), encoding)
        return KeypointFile(path).people(photo and Path(photo), SIZE)

    return people


@pytest.mark.parametrize(
    ("count", "right_hip", "left_wrist"), [(15, 8, 7), (17, 12, 9), (18, 8, 7), (25, 9, 7)]
)
def test_skeletons_are_named_in_their_makers_order(read, count, right_hip, left_wrist):
    (person,) = read({"version": 1.3, "people": [{"pose_keypoints_2d": numbers(count, 0.5)}]})
    assert len(set(SKELETONS[count])) == count
    assert person.keypoints["right_hip"][0] == 10 + right_hip
    assert person.keypoints["left_wrist"][0] == 10 + left_wrist


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_people_come_largest_first_however_the_file_was_saved(read, encoding):
    people = read({"people": [{"pose_keypoints": numbers(18, scale=k)} for k in (1, 2)]}, None, encoding)
    assert [person.size for person in people] == [34, 17]


def test_coco_annotations_give_the_named_photos_people_and_polygons(read):
    (person,) = read(coco(segmentation=[[10, 10, 50, 10, 50, 40, 10, 40]]))
    assert (person.keypoints.confidence == 1).all()
    assert person.silhouette.seen_in(Frame.whole(SIZE)).sum() == pytest.approx(40 * 30, rel=0.03)
    assert read(coco(), "wall.jpg") == []


def test_a_size_that_is_written_as_text_is_the_same_size(read):
    assert read(coco() | {"images": [{"id": 7, "file_name": "me.jpg", "width": "200", "height": 100.0}]})


def test_coco_results_name_photos_by_number(read):
    results = [{"image_id": 785, "keypoints": numbers(third=0.8)}, {"image_id": 9, "keypoints": numbers()}]
    (person,) = read(results, "000000000785.jpg")
    assert (person.keypoints.confidence == 0.8).all()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "not JSON"),
        ("3", "not laid out"),
        ({"persons": []}, "lacks 'people'"),
        ({"annotations": []}, "lacks 'images'"),
        ({"people": [{}]}, "a person lacks 'keypoints'"),
        ({"people": [{"pose_keypoints_2d": numbers(20)}]}, "60 numbers"),
        ({"people": [{"pose_keypoints_2d": numbers(scale=0.01)}]}, "must be in pixels"),
        ({"people": [{"pose_keypoints_2d": numbers(scale=float("nan"))}]}, "not a number"),
        ({"people": [{"pose_keypoints_2d": ["x"] * 51}]}, "could not convert"),
        ([{"image_id": 1, "keypoints": numbers()}], "no entry for me.jpg"),
        (coco() | {"images": [{"id": n, "file_name": f"{n}/me.jpg"} for n in (7, 8)]}, "several photos"),
        (coco() | {"images": [{"id": 7, "file_name": "me.jpg", "width": 100, "height": 200}]}, "100 x 200"),
    ],
)
def test_a_wrong_file_says_what_is_wrong(read, contents, message):
    with pytest.raises(DataError, match=message):
        read(contents)


@pytest.fixture
def pair():
    xy = np.linspace([20, 30], [40, 70], 17)
    return [Person(Keypoints(COCO_JOINTS, xy + shift, np.ones(17))) for shift in ([0, 0], [100, 0])]


@pytest.fixture
def mask():
    inside = np.zeros((100, 200), bool)
    inside[20:80, 110:150] = True
    return inside


@pytest.mark.parametrize(
    "saved",
    [
        lambda mask: mask,
        lambda mask: mask.astype(np.uint8),
        lambda mask: 255 * (~mask).astype(np.uint8),
        lambda mask: mask[..., None] * np.array([128, 0, 0], np.uint8),
        lambda mask: mask[..., None] * np.array([0, 0, 0, 255], np.uint8),
        lambda mask: 255 * mask[::2, ::2].astype(np.uint8),
    ],
)
def test_a_mask_in_any_form_goes_to_the_person_whom_it_covers(pair, mask, saved):
    first, second = with_mask(pair, saved(mask), SIZE)
    assert first.silhouette is None
    assert np.array_equal(second.silhouette.seen_in(Frame.whole(SIZE)) > 0.5, mask)


def test_a_wrong_mask_says_what_is_wrong(pair, mask):
    for people, wrong, message in [
        (pair, mask.T, "100 x 200"),
        (pair, mask & False, "blank"),
        (pair, b"text", "cannot be used"),
        (pair[:1], mask, "covers nobody"),
    ]:
        with pytest.raises(DataError, match=message):
            with_mask(people, wrong, SIZE)
