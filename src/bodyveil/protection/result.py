"""What came of protecting one photo, as data and in plain words."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bodyveil.errors import PhotoError
from bodyveil.files import write_new
from bodyveil.measures.look import Look
from bodyveil.measures.verdict import Trial
from bodyveil.measures.words import distinct, people_in_words, tried_in_words
from bodyveil.photos.folders import PICTURE_SUFFIXES
from bodyveil.photos.frames import Box
from bodyveil.protection.decoy.outcome import Decoyed
from bodyveil.protection.settings import Settings
from bodyveil.protection.status import Status, heading

_SCOPE = "Other models were not tried, and may still read this body."


@dataclass(frozen=True)
class Found:
    number: int
    box: Box
    covered: bool

    def to_json(self) -> dict[str, Any]:
        return {"number": self.number, "box": [round(edge) for edge in self.box], "covered": self.covered}


@dataclass(frozen=True)
class Result:
    source: str | None
    """The photo's path, or None for a picture in memory."""
    status: Status
    settings: Settings
    reason: str | None = None
    """Why it is not protected."""
    people: tuple[Found, ...] = ()
    trials: tuple[Trial, ...] = ()
    look: Look | None = None
    """Of the faint change alone: in mode both, against the warped photo."""
    decoy: Decoyed | None = None
    notes: tuple[str, ...] = ()
    encoded: bytes | None = field(default=None, repr=False)
    """The file that was judged. Unless `ok`, it is a failed attempt."""
    suffix: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "protected"

    def save(self, path: str | Path) -> Path:
        """Writes the protected file, with its format's suffix and over nothing, and returns where."""
        if not self.ok or self.encoded is None:
            raise PhotoError(f"This photo is not protected, so it was not saved. {self.reason}")
        path = Path(path)
        stem = path.stem if path.suffix.lower() in PICTURE_SUFFIXES else path.name
        return write_new(path.with_name(stem + self.suffix), self.encoded)

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "output": None,
            "status": self.status,
            "reason": self.reason,
            "mode": self.settings.mode,
            "strength": self.settings.strength,
            "people": [person.to_json() for person in self.people],
            "models": distinct(trial.model for trial in self.trials),
            "channels": distinct(trial.channel for trial in self.trials),
            "trials": [trial.to_json() for trial in self.trials],
            "change": self.look and self.look.to_json(),
            "platform": self.settings.platform,
            "decoy": self.decoy and self.decoy.to_json(),
            "notes": self._notes(),
        }

    def describe(self) -> str:
        return heading(self.source or "photo", self.status) + self.details()

    def details(self) -> str:
        """What follows the heading."""
        if self.encoded is None:
            return f": {self.reason}"
        lines = [self.reason, self._who(), *self._decoy_lines(), *self._hiding_lines(), *self._notes()]
        return "".join(f"\n  {line}" for line in lines if line)

    def _notes(self) -> list[str]:
        return [] if self.encoded is None else [*self.notes, _SCOPE]

    def _who(self) -> str:
        covered = [person.number for person in self.people if person.covered]
        left = [person.number for person in self.people if not person.covered]
        verb = "Covered" if self.ok else "Tried to cover"
        if not left:
            return f"{verb} {'the one person' if len(covered) == 1 else f'all {len(covered)} people'} found."
        return f"{verb} {people_in_words(covered)}. NOT covered: {people_in_words(left)} (add with --person)."

    def _decoy_lines(self) -> list[str]:
        if self.decoy is None:
            return []
        warped = {fitting.number for fitting in self.decoy.fittings}
        only_hidden = [
            person.number for person in self.people if person.covered and person.number not in warped
        ]
        return [
            self.decoy.describe(),
            *([f"No decoy for {people_in_words(only_hidden)}."] if only_hidden else []),
        ]

    def _hiding_lines(self) -> list[str]:
        if self.look is None:
            return []
        return [
            tried_in_words(self.trials),
            f"Similarity to the {'warped photo' if self.decoy else 'original'} on the person (SSIM): "
            f"{self.look.ssim:.3f}. Largest change: {self.look.max_change_levels} of 255 levels.",
        ]
