"""Named settings, kept in a TOML file that the user may also edit. Imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import tomlkit

from bodyveil.errors import DataError, UsageError
from bodyveil.protection.portable import with_absolute_files
from bodyveil.protection.profile_file import (
    VERSION_KEY,
    editing,
    folded,
    key_of,
    profiles_path,
    read_document,
    spelling,
    tables_of,
)
from bodyveil.protection.settings import PLATFORMS, Settings

KEYS = tuple(field.name for field in fields(Settings) if field.name != "decoy_key")

_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "against": ((str, list), 'a list of models, such as ["mediapipe"]'),
    "people": ((str, int, list), 'a list of numbers, or "all"'),
    "decoy_bmi": ((int, float), "a number without quotes"),
    "seed": ((int,), "a whole number without quotes"),
}


@dataclass(frozen=True)
class Profile:
    name: str
    settings: Settings
    built_in: bool

    def describe(self) -> str:
        chosen = ", ".join(
            f"{key} = {tomlkit.item(value).as_string()}" for key, value in _chosen(self.settings).items()
        )
        return f"{self.name}{' (built in)' if self.built_in else ''}: {chosen or 'the defaults'}"

    def to_json(self) -> dict[str, Any]:
        values = {key: _plain(getattr(self.settings, key)) for key in KEYS}
        return {"name": self.name, "built_in": self.built_in, "settings": values}


def list_profiles() -> list[Profile]:
    """The user's own, then the presets. A file that cannot be used raises `DataError`."""
    tables = tables_of(read_document())
    own = [Profile(name, _settings(name, table), False) for name, table in tables.items()]
    presets = [name for name in PLATFORMS if spelling(name, tables) is None]
    return own + [Profile(name, Settings(platform=name), True) for name in presets]


def load_profile(name: str) -> Settings:
    """Letter case does not matter, and neither does a mistake in another profile's values."""
    tables: dict[str, Any] = tables_of(read_document())
    tables |= {preset: {} for preset in PLATFORMS if spelling(preset, tables) is None}
    spelt = spelling(name, tables)
    if spelt is None:
        raise UsageError(f"Unknown profile {name!r}. Choose from: {', '.join(tables)}.")
    return _settings(spelt, tables[spelt])


def save_profile(name: str, settings: Settings) -> Profile:
    """Adds or replaces one profile, without its decoy key. The rest of the file stays as it is."""
    name = name.strip()
    if not (0 < len(name) <= 60 and name.isprintable()) or key_of(name) == VERSION_KEY:
        raise UsageError(f"{name!r} cannot be a profile's name. Use 1 to 60 ordinary characters.")
    if folded(name) in PLATFORMS and settings.platform not in (None, folded(name)):
        raise UsageError(f"A profile called {name} cannot be for {settings.platform}. Choose another name.")
    values = _chosen(with_absolute_files(settings))
    with editing() as document:
        name = spelling(name, tables_of(document)) or name
        table = document.setdefault(name, tomlkit.table())
        for typed in list(table):
            value = values.pop(key_of(typed), None)
            if value is None and key_of(typed) in KEYS:
                value = _plain(getattr(Settings(), key_of(typed)))  # the line stays, with its comment
            if value is None:
                del table[typed]
            elif table[typed] != value:
                table[typed] = value
        table.update(values)
        return Profile(name, _settings(name, table.unwrap()), False)


def delete_profile(name: str) -> None:
    with editing() as document:
        tables = tables_of(document)
        spelt = spelling(name, tables)
        if spelt is None:
            raise UsageError(f"You have no profile {name!r}. Yours are: {', '.join(tables) or 'none'}.")
        del document[spelt]


def _chosen(settings: Settings) -> dict[str, Any]:
    """What differs from the defaults."""
    defaults = Settings()
    return {
        key: _plain(getattr(settings, key))
        for key in KEYS
        if getattr(settings, key) != getattr(defaults, key)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return str(value) if isinstance(value, str) else value


def _settings(name: str, table: Mapping[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    try:
        for typed, value in table.items():
            if key_of(typed) in values:
                raise UsageError(f"{key_of(typed)} is set twice.")
            values[key_of(typed)] = _value(typed, value)
        if folded(name) in PLATFORMS:  # the user's own version of a preset is still for that platform
            values.setdefault("platform", folded(name))
        return Settings(**values)
    except UsageError as error:
        raise DataError(f"{profiles_path()}, profile {name!r}: {error}") from None


def _value(typed: str, value: Any) -> Any:
    key = key_of(typed)
    if key == "decoy_key":
        raise UsageError("A decoy key is secret, so a profile cannot hold one. Remove it; use --decoy-key.")
    if key not in KEYS:
        raise UsageError(f"Unknown setting {typed!r}. Choose from: {', '.join(KEYS)}.")
    kinds, wanted = _KINDS.get(key, ((str,), "a word in quotes"))
    item_kind = str if key == "against" else int
    if type(value) not in kinds or (type(value) is list and any(type(one) is not item_kind for one in value)):
        raise UsageError(f"{typed} must be {wanted}, not {value!r}.")
    if key == "people" and type(value) is int:
        return [value]
    return folded(value) if type(value) is str and key != "against" else value
