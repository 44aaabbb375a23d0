import io
import json

import numpy as np
import pytest
import skimage.data
from PIL import Image
from skimage.metrics import structural_similarity

import bodyveil
from bodyveil.errors import PhotoError, UsageError
from bodyveil.estimators.mediapipe.pose import VARIANTS, MediaPipePose
from bodyveil.measures.kept import kept
from bodyveil.photos.channels import CHANNELS, upload, views
from bodyveil.photos.frames import Box, size_of
from bodyveil.photos.photo import read_photo


def file_of(image, name="JPEG", **options):
    file = io.BytesIO()
    image.save(file, name, **options)
    return file.getvalue()


def still_read(before, after, find):
    old, new = find(before), find(after)
    assert old is not None
    return not kept(old, new, Box(0, 0, *size_of(before))).defeated


def by_port(pixels):
    return next(iter(MediaPipePose().find(pixels)), None)


@pytest.fixture(scope="module")
def jpeg(astronaut):
    return file_of(Image.fromarray(astronaut), quality=90)


@pytest.fixture(scope="module")
def result(jpeg):
    return bodyveil.protect(jpeg)


@pytest.fixture(scope="module")
def small(astronaut):
    """Quick to protect: a small face in a busy picture."""
    return Image.fromarray(np.pad(astronaut[::2, ::2], [(40, 40), (160, 40), (0, 0)], "edge"))


@pytest.fixture(scope="module")
def pair(astronaut):
    pixels = np.full((512, 800, 3), 170, np.uint8)
    pixels[:, :512] = astronaut
    pixels[256:, 530:786] = np.asarray(Image.fromarray(astronaut[:, ::-1]).resize((256, 256)))
    return pixels


def test_the_real_mediapipe_is_defeated_in_every_channel(jpeg, result, real_mediapipe):
    assert result.status == "protected"
    before, after = read_photo(jpeg).pixels, read_photo(result.encoded).pixels
    for view in views(size_of(before), CHANNELS, [result.people[0].box], np.random.default_rng(7)):
        for variant in VARIANTS:
            shown = (view.of(pixels, upload(pixels)) for pixels in (before, after))
            assert not still_read(
                *shown, lambda pixels, variant=variant: real_mediapipe.find(pixels, variant)
            )


def test_the_verdict_names_what_was_tried_and_claims_no_more(result):
    verdict = json.loads(json.dumps(result.to_json()))
    assert verdict["models"] == ["mediapipe-lite", "mediapipe-full", "mediapipe-heavy"]
    assert verdict["channels"] == ["saved", "upload", "trimmed", "mirrored", "boxed", "tiled"]
    assert len(verdict["trials"]) == 16
    assert "Other models were not tried" in result.describe()
    assert "mediapipe-heavy" in result.describe()


def test_check_finds_nobody_in_the_protected_file(jpeg, result):
    assert len(bodyveil.check(jpeg).people) == 1
    assert not bodyveil.check(result.encoded).people


def test_reported_figures_are_those_of_the_reloaded_file(jpeg, result):
    before, after = (np.asarray(Image.open(io.BytesIO(data))) for data in (jpeg, result.encoded))
    region = result.people[0].box.slices
    assert result.look.max_change_levels == np.abs(before.astype(int) - after).max()
    assert result.look.ssim == pytest.approx(
        structural_similarity(before[region], after[region], channel_axis=2), abs=1e-4
    )
    assert result.look.ssim > 0.95


def test_a_small_jpeg_stays_a_small_jpeg(jpeg, result):
    assert Image.open(io.BytesIO(result.encoded)).format == "JPEG"
    assert len(result.encoded) < 1.3 * len(jpeg)


def test_save_overwrites_nothing(result, tmp_path):
    (tmp_path / "me.jpg").write_bytes(b"the original")
    assert result.save(tmp_path / "me.heic").read_bytes() == result.encoded
    assert (tmp_path / "me.jpg").read_bytes() == b"the original"
    assert result.save(tmp_path / "me.v2").name == "me.v2.jpg"


def test_one_seed_gives_one_file(small):
    first, again, other = (bodyveil.protect(small, strength="light", seed=seed) for seed in (1, 1, 2))
    assert first.encoded == again.encoded != other.encoded
    assert first.to_json()["channels"] == ["saved", "upload"]


@pytest.mark.parametrize("name", ["brick", "coffee", "chelsea"])
def test_a_picture_of_nobody_is_not_called_protected(name, tmp_path):
    result = bodyveil.protect(getattr(skimage.data, name)())
    assert (result.status, result.encoded) == ("no_person", None)
    with pytest.raises(PhotoError, match="not protected"):
        result.save(tmp_path / "out.png")


def test_both_of_two_people_are_covered(pair):
    result = bodyveil.protect(pair)
    assert result.ok
    assert [person.covered for person in result.people] == [True, True]
    after = read_photo(result.encoded).pixels
    for half in (np.s_[:, :512], np.s_[230:, 512:]):
        assert not still_read(np.ascontiguousarray(pair[half]), np.ascontiguousarray(after[half]), by_port)


def test_the_verdict_says_who_was_left_out(pair):
    result = bodyveil.protect(pair, people=[2], strength="light")
    assert [person.covered for person in result.people] == [False, True]
    assert "NOT covered: person 1" in result.describe()
    with pytest.raises(PhotoError, match="no person 3"):
        bodyveil.protect(pair, people=[3])


@pytest.mark.parametrize(
    ("mode", "name", "mode_after"),
    [
        ("L", "JPEG", "L"),
        ("CMYK", "JPEG", "RGB"),
        ("P", "PNG", "RGB"),
        ("RGB", "WEBP", "RGB"),
        ("RGB", "AVIF", "RGB"),
        ("I;16", "TIFF", "L"),
    ],
)
def test_every_kind_of_file_is_protected_and_keeps_its_kind(small, mode, name, mode_after):
    image = (
        Image.fromarray(np.asarray(small.convert("L")).astype(np.uint16) * 257)
        if mode == "I;16"
        else small.convert(mode)
    )
    source = file_of(image, name, quality=90) if name != "TIFF" else file_of(image, name)
    result = bodyveil.protect(source, strength="light")
    saved = Image.open(io.BytesIO(result.encoded))
    assert result.ok
    assert (saved.format, saved.mode, saved.size) == (name, mode_after, small.size)
    assert not still_read(read_photo(source).pixels, np.asarray(saved.convert("RGB")), by_port)


def test_a_cut_out_is_protected_on_any_background_and_keeps_no_hidden_pixels(small):
    alpha = np.full(small.size[::-1], 255, np.uint8)
    alpha[:, :150] = 0
    result = bodyveil.protect(np.dstack([small, alpha]), strength="light")
    saved = Image.open(io.BytesIO(result.encoded))
    assert result.ok
    assert np.all(np.asarray(saved)[:, :150] == (255, 255, 255, 0))
    assert "transparent" in result.describe()
    for background in ("white", "black"):
        flat = Image.alpha_composite(Image.new("RGBA", saved.size, background), saved).convert("RGB")
        assert not still_read(upload(np.asarray(small)), upload(np.asarray(flat)), by_port)


def test_a_turned_phone_photo_comes_back_upright_without_its_metadata(small):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "A. Photographer"
    exif.get_ifd(0x8825)[1] = "N"
    result = bodyveil.protect(file_of(small.rotate(90, expand=True), quality=92, exif=exif), strength="light")
    saved = Image.open(io.BytesIO(result.encoded))
    assert not saved.getexif()
    assert b"Photographer" not in result.encoded
    assert np.abs(np.asarray(saved).astype(int) - np.asarray(small)).mean() < 4


def test_progress_can_cancel(small):
    def cancel(share):
        assert 0 <= share <= 1
        raise InterruptedError

    with pytest.raises(InterruptedError):
        bodyveil.protect(small, on_progress=cancel)


@pytest.mark.parametrize(
    "options",
    [
        {"strength": "max"},
        {"mode": "blur"},
        {"against": ["nothing"]},
        {"against": []},
        {"people": [0]},
        {"people": "two"},
        {"device": "cuda:99"},
        {"seed": -1},
    ],
)
def test_wrong_settings_are_refused(small, options):
    with pytest.raises(UsageError):
        bodyveil.protect(small, **options)
