"""How long jobs tell a caller what they are doing, without knowing about terminals."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], total: int | None, label: str) -> Iterable[Item]: ...


def unseen(items: Iterable[Item], total: int | None, label: str) -> Iterable[Item]:
    return items


def unsaid(line: str) -> None:
    pass
