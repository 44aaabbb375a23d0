"""Writes files so that a reader sees all of one or nothing of it, and unpacks within a limit."""

import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from bodyveil.errors import DataError

MAX_NAME_BYTES = 255


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Writes `data` to `path`, replacing any file there, and makes missing folders."""
    with _staged(Path(path), data) as staged:
        staged.replace(path)


def write_new(path: str | os.PathLike[str], data: bytes) -> Path:
    """Writes `data` under the first free name of name.jpg, name-2.jpg, ... and returns that path."""
    wanted = Path(path)
    with _staged(wanted, data) as staged:
        return next(name for name in numbered_names(wanted) if _publish(staged, name))


def numbered_names(path: Path) -> Iterator[Path]:
    """name.jpg, name-2.jpg, ... without end, each shortened to what file systems accept."""
    stem, suffix = (path.stem, path.suffix) if len(path.suffix) <= 16 else (path.name, "")
    for number in count(1):
        ending = suffix if number == 1 else f"-{number}{suffix}"
        while len(os.fsencode(stem + ending)) > MAX_NAME_BYTES:
            stem = stem[:-1]
        yield path.with_name(stem + ending)


def read_member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    """Only the two usual methods are unpacked: zipfile cannot stop the others at a size."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DataError(f"{name} is compressed in an unusual way; pack it with deflate")
    if member.file_size > most_bytes:
        raise DataError(f"{name} is over the limit of {most_bytes >> 20} MiB")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[Path]:
    """A hidden file beside `path` that holds `data`, and is gone afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile, whose files only their owner can read.
    staged = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with staged.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # the name that the user knows
    finally:
        with suppress(OSError):
            staged.unlink()


def _publish(staged: Path, path: Path) -> bool:
    """Gives `staged` the name `path`, unless anything has that name already."""
    try:
        os.link(staged, path)
    except FileExistsError:
        return False
    except OSError:
        return _publish_without_links(staged, path)
    return True


def _publish_without_links(staged: Path, path: Path) -> bool:
    """For FAT, exFAT and many network shares: claims the name with an empty file, then moves onto that."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        staged.replace(path)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return True
