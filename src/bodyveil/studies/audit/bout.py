"""One picture against one model. Attacks propose changes here, and only this judges them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from bodyveil.attacks.outcome import saved_as_png
from bodyveil.estimators.tensors import to_image, to_pixels
from bodyveil.photos.frames import Pixels
from bodyveil.photos.photo import Photo
from bodyveil.studies.audit.answers import Answer, Look
from bodyveil.studies.audit.goals import Aim, Goal
from bodyveil.studies.audit.settings import AuditSettings

DRAWS = 3
"""A model with randomness counts as fooled if it is so on most of this many fresh draws."""


@dataclass(frozen=True)
class Verdict:
    """On a change as a PNG holds it."""

    fooled: bool
    levels: int
    """The largest change of any pixel."""
    score: float
    pixels: Pixels = field(repr=False)
    values: np.ndarray
    """The model's answer."""

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Lower is better for the attacker."""
        return not self.fooled, self.levels if self.fooled else 0, -self.score


def best(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: verdict.rank)


class Bout:
    def __init__(
        self,
        pixels: Pixels,
        look: Look,
        goal: Goal,
        settings: AuditSettings,
        random: np.random.Generator,
        device: torch.device,
        is_random: bool = False,
    ) -> None:
        self.pixels, self.look, self.goal, self.settings, self.random = pixels, look, goal, settings, random
        self.image, self.draws = to_image(pixels, device).contiguous(), DRAWS if is_random else 1
        answers = self._asked(self.image)
        self.single = answers[0]
        """What a user of the model would get."""
        self.clean = replace(answers[0], values=torch.stack([one.values for one in answers]).median(0).values)
        self.aim: Aim = goal.aim(self.clean)

    def about(self, pixels: Pixels) -> "Bout":
        """The same for another picture."""
        return Bout(
            pixels, self.look, self.goal, self.settings, self.random, self.image.device, self.draws > 1
        )

    def judged(self, change: Tensor) -> Verdict:
        changed = to_pixels(self.image + change.round() / 255)
        return self.judged_pixels(saved_as_png(Photo(self.pixels), changed)[1])

    def judged_pixels(self, pixels: Pixels) -> Verdict:
        answers = self._asked(to_image(pixels, self.image.device))
        return Verdict(
            2 * sum(map(self.aim.reached, answers)) > self.draws,
            int(cv2.norm(self.pixels, pixels, cv2.NORM_INF)),
            float(np.mean([self.aim.score(answer).item() for answer in answers])),
            pixels,
            answers[0].values.cpu().numpy(),
        )

    def change_in(self, verdict: Verdict) -> Tensor:
        return (255 * (to_image(verdict.pixels, self.image.device) - self.image)).round().contiguous()

    def smallest(self, attempt: Callable[[int], Tensor]) -> Verdict:
        """Searches the budgets. The one just under the result has always been tried, and has failed."""
        budgets, verdicts = list(self.settings.budgets), list[Verdict]()
        while budgets:
            budget = budgets[(len(budgets) - 1) // 2]
            if verdicts and not any(verdict.fooled for verdict in verdicts):  # as if the score grew linearly
                guess = verdicts[-1].levels / max(verdicts[-1].score, 1e-6)
                budget = next((one for one in budgets if one >= guess), budgets[-1])
            verdicts.append(verdict := self.judged(attempt(budget).clamp(-budget, budget)))
            budgets = [one for one in budgets if (one < verdict.levels if verdict.fooled else one > budget)]
        return best(verdicts)

    def improved(self, verdict: Verdict, attempt: Callable[[int], Tensor]) -> Verdict:
        """Goes down the budgets from just under another attack's result, until an attempt fails."""
        while budget := self.budget_under(verdict):
            tried = self.judged(attempt(budget).clamp(-budget, budget))
            verdict = best([verdict, tried])
            if not tried.fooled:
                break
        return verdict

    def each_budget(self, attempt: Callable[[int], Tensor]) -> Verdict:
        """For an attempt that may well fail with a larger budget, and is cheap."""
        verdicts = []
        for budget in self.settings.budgets:
            verdicts.append(self.judged(attempt(budget)))
            if verdicts[-1].fooled:
                break
        return best(verdicts)

    def budget_under(self, verdict: Verdict) -> int | None:
        """The largest budget at which the picture still stands."""
        standing = [one for one in self.settings.budgets if not verdict.fooled or one < verdict.levels]
        return max(standing, default=None)

    def signs(self) -> Tensor:
        return self.image.new_tensor(2 * self.random.integers(0, 2, self.image.shape, np.int8) - 1)

    def _asked(self, image: Tensor) -> list[Answer]:
        with torch.no_grad():
            return [self.look(image) for _ in range(self.draws)]
