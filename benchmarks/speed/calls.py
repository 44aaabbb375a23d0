"""Each feature as a command, a call and clicks. As a script, it times the call: FEATURE PHOTO..."""

import json
import sys
import time
from dataclasses import dataclass, field

import bodyveil


@dataclass(frozen=True)
class Feature:
    command: str
    function: str
    options: dict = field(default_factory=dict)
    """They are also the command's options, and the page's choices."""

    def arguments(self) -> list[str]:
        return [
            *self.command.split(),
            *(f"--{name.replace('_', '-')}={value}" for name, value in self.options.items()),
        ]


def _protect(**options: object) -> Feature:
    return Feature("protect", "protect", options)


FEATURES = {
    "check": Feature("check", "check"),
    "light": _protect(strength="light"),
    "standard": _protect(strength="standard"),
    "strong": _protect(strength="strong"),
    "decoy": _protect(mode="decoy", decoy_bmi=24),
    "both": _protect(mode="both", decoy_bmi=24),
    "attack bmi": Feature("attack bmi", "attack_bmi", {"target": "obese"}),
    "attack keypoints": Feature("attack keypoints", "attack_keypoints", {"remove": "right_hip"}),
}

if __name__ == "__main__":
    feature = FEATURES[sys.argv[1]]
    for photo in sys.argv[2:]:
        start = time.perf_counter()  # the first call includes the imports
        result = getattr(bodyveil, feature.function)(photo, **feature.options)
        print(json.dumps([time.perf_counter() - start, getattr(result, "ok", True)]))
