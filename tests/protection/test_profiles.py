from dataclasses import fields
from inspect import signature

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from bodyveil.cli.main import app
from bodyveil.cli.protect import command
from bodyveil.errors import DataError, UsageError
from bodyveil.protection.profiles import (
    delete_profile,
    list_profiles,
    load_profile,
    profiles_path,
    save_profile,
)
from bodyveil.protection.settings import PLATFORMS, Mode, Settings, Strength

VERSION_1 = """\
# My profiles
format_version = 1

[dating]  # for the apps
mode = "both"  # friends do not see these
strength = "strong"
decoy_bmi = 24

# Shops measure me otherwise.
[shopping]
people = [1, 2]
against = ["mediapipe"]
platform = "whatsapp"
"""


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    profiles_path().parent.mkdir()
    return lambda text, encoding="utf-8": profiles_path().write_bytes(text.encode(encoding))


def test_a_file_of_format_1_opens(write):
    write(VERSION_1)
    assert load_profile("Dating") == Settings("both", "strong", decoy_bmi=24)
    assert load_profile("shopping") == Settings(people=[1, 2], platform="whatsapp")
    assert [profile.name for profile in list_profiles()] == ["dating", "shopping", *PLATFORMS]


def test_presets_need_no_file_and_a_changed_one_keeps_its_platform():
    assert load_profile("WhatsApp") == Settings(platform="whatsapp")
    assert not profiles_path().exists()
    save_profile("instagram", Settings(strength="strong"))
    assert load_profile("instagram") == Settings(strength="strong", platform="instagram")
    delete_profile("instagram")
    assert load_profile("instagram") == Settings(platform="instagram")


def test_saving_keeps_comments_and_other_profiles(write):
    write(VERSION_1)
    save_profile("DATING", Settings("decoy", "strong", decoy_bmi=24))
    assert profiles_path().read_text() == VERSION_1.replace('"both"', '"decoy"')
    save_profile("fitness", Settings(seed=3))
    assert profiles_path().read_text().startswith(VERSION_1.replace('"both"', '"decoy"'))
    save_profile("dating", Settings(seed=1))
    assert load_profile("dating") == Settings(seed=1)
    for comment in ("# for the apps", "# friends do not", "# Shops measure"):
        assert comment in profiles_path().read_text()


def test_saving_versions_a_typed_file_and_follows_a_link(tmp_path):
    (tmp_path / "dotfile").write_text('[a]\nmode = "both"')
    profiles_path().symlink_to(tmp_path / "dotfile")
    save_profile("b", Settings())
    assert (tmp_path / "dotfile").read_text().startswith("format_version = 1")
    assert (load_profile("a").mode, load_profile("b")) == ("both", Settings())


def test_a_decoy_key_is_neither_stored_nor_quoted(write):
    assert save_profile("me", Settings("decoy", decoy_key="hunter2")).settings == Settings("decoy")
    assert "hunter2" not in profiles_path().read_text()
    write('[me]\ndecoy-key = "hunter2"')
    with pytest.raises(DataError, match="cannot hold one") as caught:
        load_profile("me")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_type_it(write, encoding):
    write('["Été"]\r\nMode = "Both "\r\ndecoy-bmi = 24.5\r\nperson = 2\r\n', encoding)
    assert load_profile("été") == Settings("both", people=[2], decoy_bmi=24.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[me]\nstrenght = "light"', "Unknown setting 'strenght'. Choose from: mode, strength"),
        ('[me]\nmode = "blur"', "Choose from: hide, decoy, both"),
        ('[me]\ndecoy_bmi = "24,5"', "a number without quotes"),
        ("[me]\npeople = [true]", "a list of numbers"),
        ("[me]\nagainst = [1]", "a list of models"),
        ('[me]\nmode = "hide"\nMODE = "both"', "set twice"),
        ("[me]\nmode = both", "not valid TOML.*line 2"),
        ("[me]\n[ME]", "the same name"),
        ('mode = "both"\n[me]', "outside any profile"),
        ("format_version = 2\n[me]", "newer bodyveil"),
    ],
)
def test_a_mistake_is_named(write, text, message):
    write(text)
    with pytest.raises(DataError, match=message):
        load_profile("me")


def test_a_file_that_cannot_be_read_is_never_overwritten(write):
    write("[me\n")
    with pytest.raises(DataError):
        save_profile("other", Settings())
    assert profiles_path().read_text() == "[me\n"


def test_an_unknown_name_lists_the_known(write):
    write(VERSION_1)
    with pytest.raises(UsageError, match="dating, shopping, instagram, whatsapp, facebook"):
        load_profile("datign")


@hypothesis_settings(
    max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.text(min_size=1, max_size=12).filter(lambda name: name.strip() and name.isprintable()),
    st.builds(
        Settings,
        mode=st.just(Mode.BOTH),
        strength=st.sampled_from(Strength),
        people=st.none() | st.just("all") | st.lists(st.integers(1, 9), min_size=1),
        decoy_bmi=st.none() | st.floats(17, 40),
        platform=st.sampled_from([None, *PLATFORMS]),
        seed=st.integers(0, 9),
    ),
)
def test_what_is_saved_is_loaded(name, settings):
    save_profile(name, settings)
    assert load_profile(name) == settings


def test_a_model_file_is_saved_with_its_full_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.safetensors").touch()
    save_profile("me", Settings(against=["face-bmi", "mine.safetensors", "yolo:pose.onnx", "bare.onnx"]))
    assert load_profile("me").against == (
        "face-bmi",
        str(tmp_path / "mine.safetensors"),
        f"yolo:{tmp_path / 'pose.onnx'}",
        str(tmp_path / "bare.onnx"),
    )


def test_options_override_a_profile_even_with_their_default_values(write):
    write(VERSION_1)

    def protect(*arguments):
        return CliRunner().invoke(app, ["protect", *arguments], catch_exceptions=False)

    protect("--profile=dating", "--strength=standard", "--decoy-key=hunter2", "--save-profile=new")
    assert load_profile("new") == Settings("both", decoy_bmi=24)
    protect("--profile=shopping", "--platform=none", "--person=all", "--save-profile=new")
    assert load_profile("new") == Settings(people="all")
    listed = protect("--delete-profile=shopping", "--list-profiles").stdout
    assert 'new: people = "all"\ninstagram (built in): platform = "instagram"' in listed
    assert "shopping" not in listed


def test_the_command_has_an_option_for_every_setting():
    options = set(signature(command).parameters)
    assert {field.name for field in fields(Settings)} - options == {"people"}
    assert "person" in options


def test_new_weights_in_a_models_folder_are_other_settings(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"old")
    settings = Settings(against=[f"vitpose:{tmp_path}"])
    before = settings.fingerprint()
    (tmp_path / "model.safetensors").write_bytes(b"newer")
    assert settings.fingerprint() != before
