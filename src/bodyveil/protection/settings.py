"""What a user can choose. Imports nothing heavy, since the command's help reads it."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from bodyveil.errors import UsageError
from bodyveil.estimators.bmi.names import names_bmi_model
from bodyveil.protection.decoy.choice import choose_decoy
from bodyveil.protection.records import stamp


class Mode(StrEnum):
    HIDE = "hide"
    DECOY = "decoy"
    BOTH = "both"


class Strength(StrEnum):
    LIGHT = "light"
    STANDARD = "standard"
    STRONG = "strong"


class Platform(NamedTuple):
    longest_side: int
    qualities: tuple[int, int]
    """The coarsest and the finest JPEG quality that it is known to use."""


PLATFORMS = {
    "instagram": Platform(1080, (70, 82)),
    "whatsapp": Platform(1600, (65, 80)),
    "facebook": Platform(2048, (77, 85)),
}


@dataclass(frozen=True)
class Settings:
    mode: str = Mode.HIDE
    strength: str = Strength.STANDARD
    against: Sequence[str] = ("mediapipe",)
    people: Sequence[int] | Literal["all"] | None = None
    """Numbers as `check` gives them, from 1. By default `hide` takes everyone taller than 20% of the
    photo, and `decoy` the largest person."""
    decoy_key: str | None = field(default=None, repr=False)
    """By default, the one kept in the user's configuration."""
    decoy_bmi: float | None = None
    platform: str | None = None
    """One of `PLATFORMS`: the output is sized for it, and also judged through its recompression."""
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        for name, choices in (("mode", Mode), ("strength", Strength)):
            if getattr(self, name) not in list(choices):
                raise UsageError(
                    f"Unknown {name} {getattr(self, name)!r}. Choose from: {', '.join(choices)}."
                )
        if self.platform not in (None, *PLATFORMS):
            raise UsageError(f"Unknown platform {self.platform!r}. Choose from: {', '.join(PLATFORMS)}.")
        against = (self.against,) if isinstance(self.against, str) else tuple(self.against)
        if not against:
            raise UsageError("Name at least one model to protect against.")
        object.__setattr__(self, "against", against)
        if self.people not in (None, "all"):
            numbers = list(self.people) if isinstance(self.people, Sequence) else []
            if not numbers or not all(isinstance(number, int) and number > 0 for number in numbers):
                raise UsageError(f"People are a list of numbers from 1, or 'all', not {self.people!r}.")
            object.__setattr__(self, "people", tuple(sorted(set(numbers))))
        if not isinstance(self.seed, int) or self.seed < 0:
            raise UsageError(f"The seed must be a whole number from 0, not {self.seed!r}.")

    def fingerprint(self) -> str:
        """Equal for settings that ask for the same protection. It tells nothing of the decoy's key."""
        from bodyveil.estimators.weights.installed import expanded  # too slow for the command's help

        fields = {**asdict(self), "device": None, "decoy_key": None}
        names = fields["against"] = expanded(self.against)
        fields["files"] = [stamp(file) for name in names for file in _files_named(name)]
        if self.uses_decoy:
            fields["decoy_key"] = choose_decoy(self.decoy_key, self.decoy_bmi).fingerprint
        return json.dumps(fields, sort_keys=True)

    @property
    def uses_decoy(self) -> bool:
        return self.mode != Mode.HIDE or any(map(names_bmi_model, self.against))


def _files_named(model: str) -> list[Path]:
    """Its file, or those in its folder."""
    paths = [os.path.expanduser(part) for part in (model, model.partition(":")[2])]  # noqa: PTH111
    if os.path.isdir(paths[1]):  # noqa: PTH112
        paths += sorted(map(str, Path(paths[1]).iterdir()))
    return [Path(file) for file in paths if os.path.isfile(file)]  # noqa: PTH113
