"""The TOML file of profiles: read forgivingly, and changed with its comments kept."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import tomlkit
from filelock import FileLock
from platformdirs import user_config_path
from tomlkit.exceptions import TOMLKitError

from bodyveil.errors import DataError
from bodyveil.files import write_atomically

FORMAT_VERSION = 1
VERSION_KEY = "format_version"
_LARGEST_FILE_BYTES = 1_000_000


def profiles_path() -> Path:
    return user_config_path("bodyveil", appauthor=False) / "profiles.toml"


def key_of(typed: str) -> str:
    """A setting may also be spelt as its option is."""
    key = re.sub(r"[-\s]", "_", folded(typed))
    return "people" if key == "person" else key


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip()).casefold()


def spelling(name: str, tables: Mapping[str, Any]) -> str | None:
    return next((known for known in tables if folded(known) == folded(name)), None)


def tables_of(document: tomlkit.TOMLDocument) -> dict[str, dict[str, Any]]:
    path, tables = profiles_path(), dict[str, dict[str, Any]]()
    for name, value in document.unwrap().items():
        if key_of(name) == VERSION_KEY:
            if type(value) is not int or value < 1:
                raise DataError(f"{path}: {name} must be {FORMAT_VERSION}, not {value!r}.")
            if value > FORMAT_VERSION:
                raise DataError(f"{path} was written by a newer bodyveil. Upgrade to use it.")
        elif not isinstance(value, dict):
            raise DataError(f"{path}: {name} is outside any profile. Put it below a line such as [dating].")
        elif twin := spelling(name, tables):
            raise DataError(f"{path}: {twin!r} and {name!r} are the same name. Rename one.")
        else:
            tables[name] = value
    return tables


def read_document() -> tomlkit.TOMLDocument:
    path = profiles_path()
    if not os.path.lexists(path):
        return tomlkit.parse(f"{VERSION_KEY} = {FORMAT_VERSION}\n")
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE_BYTES:
            raise DataError(f"{path} is not a text file of at most 1 MB.")
        text = charset_normalizer.from_path(
            path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
        ).best()
        if text is None:
            raise DataError(f"{path} is not text. Save it in UTF-8.")
        return tomlkit.parse(str(text))
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    except (TOMLKitError, RecursionError) as error:
        raise DataError(
            f'{path} is not valid TOML: {error}. Write [dating] or mode = "both", in straight quotes.'
        ) from None


@contextmanager
def editing() -> Iterator[tomlkit.TOMLDocument]:
    path = profiles_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        document = read_document()
        yield document
        if not any(key_of(name) == VERSION_KEY for name in document):
            document[VERSION_KEY] = FORMAT_VERSION
        write_atomically(path.resolve(), tomlkit.dumps(document).encode())  # a link stays a link
