"""Faults that a user can act on. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_MESSAGE = 2000


class BodyveilError(Exception):
    """Shown to the user without a traceback."""

    def __str__(self) -> str:
        """A message may quote a file, whose text has any length and any line breaks."""
        line = " ".join(super().__str__().splitlines())
        return line if len(line) <= _LONGEST_MESSAGE else f"{line[:_LONGEST_MESSAGE]}..."


class UsageError(BodyveilError, ValueError):
    """The call itself is wrong: an unknown name, or an impossible setting. Exit status 2."""


class PhotoError(BodyveilError):
    """One photo cannot be used. The others in a batch go on."""


class ModelError(BodyveilError):
    """A model's file cannot be fetched or read."""


class DataError(BodyveilError):
    """A table, dataset, key or keypoint file cannot be used."""


@contextmanager
def refusing(kind: type[BodyveilError], lead: str, *, keep: bool = False) -> Iterator[None]:
    """Around code that a user's file drives, where a damaged file can make a library raise nearly anything.

    Every fault becomes "`lead`: its cause." With `keep`, our own errors pass as they are.
    """
    try:
        yield
    except Exception as error:
        if keep and isinstance(error, BodyveilError):
            raise
        raise kind(f"{lead}: {_cause(error).rstrip('.')}.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, BodyveilError):
        return str(error)
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return f"it is damaged ({str(error).strip().partition(chr(10))[0][:200] or type(error).__name__})"
