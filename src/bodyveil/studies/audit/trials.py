"""Everything that is tried on one picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from zlib import crc32

import numpy as np
import torch

from bodyveil.studies.audit import attacks
from bodyveil.studies.audit.bout import Bout, Verdict, best
from bodyveil.studies.audit.cases import Case
from bodyveil.studies.audit.defences import DEFENCES, Defence, Looks
from bodyveil.studies.audit.goals import Goal
from bodyveil.studies.audit.gradients import Gradient, examine
from bodyveil.studies.audit.model import Model
from bodyveil.studies.audit.settings import AuditSettings
from bodyveil.studies.audit.substitute import StandIn, fit_stand_in, guided_by
from bodyveil.studies.audit.survival import survival
from bodyveil.studies.progress import Progress

_EXAMINED = 5
_CHECKING_STEPS = 4
_UNDEFENDED = Defence("None", "", lambda looks, random: lambda image: looks(image)[0])


@dataclass(frozen=True)
class Standing:
    """How one picture fared against one form of the model."""

    clean: np.ndarray
    levels: dict[str, int | None]
    """For each attack, the size of the change with which it fooled the model."""
    best: Verdict

    def fooled(self, budget: int, by: Iterable[str] | None = None) -> bool:
        sizes = (self.levels.get(attack) for attack in by or self.levels)
        return any(levels is not None and levels <= budget for levels in sizes)


@dataclass(frozen=True)
class Trial:
    case: Case
    plain: Standing
    survival: dict[str, dict[str, bool]]
    defended: dict[str, Standing]


@dataclass(frozen=True)
class Opponent:
    """A model, and what there is to attack it with."""

    model: Model
    goal: Goal
    settings: AuditSettings
    is_random: bool = False
    gradient: Gradient = field(default=Gradient("missing", None))
    stand_ins: Sequence[StandIn] = ()

    @classmethod
    def of(
        cls,
        model: Model,
        goal: Goal,
        settings: AuditSettings,
        cases: Sequence[Case],
        stand_ins: Sequence[StandIn],
        progress: Progress,
    ) -> "Opponent":
        opponent = cls(model, goal, settings, stand_ins=stand_ins)
        first, second = (opponent.bout(cases[0], purpose).single.values for purpose in ("one", "other"))
        opponent = replace(opponent, is_random=not torch.allclose(first, second, 1e-4, 1e-6))
        gradient = examine(model, [opponent.bout(case, "gradient") for case in cases[:_EXAMINED]])
        if gradient.state != "sound":
            pictures, random = [case.pixels for case in cases], np.random.default_rng(settings.seed)
            fitted = fit_stand_in(model, pictures, settings.queries, random, progress)
            stand_ins = [*stand_ins, *filter(None, [fitted])]
        return replace(opponent, gradient=gradient, stand_ins=stand_ins)

    def bout(self, case: Case, purpose: str, defence: Defence = _UNDEFENDED) -> Bout:
        """Its chances depend on the picture and the purpose, and not on what else is audited."""
        random = np.random.default_rng(
            [self.settings.seed, crc32(case.pixels.tobytes()), crc32(purpose.encode())]
        )
        torch.manual_seed(random.integers(2**31))
        look, is_random = defence.around(self.model.answers, random), self.is_random or defence.is_random
        return Bout(case.pixels, look, self.goal, self.settings, random, self.model.device, is_random)

    def trial(self, case: Case) -> Trial:
        bout, survived = self.bout(case, "plain"), {}
        plain = self._standing(bout, _UNDEFENDED, {}, thorough=not self.settings.quick)
        if not self.settings.quick:
            guides = (_UNDEFENDED.around(looks, bout.random) for looks in self._guides())
            survived = survival(self.bout(case, "channels"), case, next(guides, None), plain.best)
        defended = {name: self.defended(case, name, plain.best) for name in self.settings.defences}
        return Trial(case, plain, survived, defended)

    def defended(self, case: Case, name: str, unaware: Verdict) -> Standing:
        """`unaware` was made against the model without this defence. Another name stands for no filter."""
        defence = DEFENCES.get(name, _UNDEFENDED)
        bout = self.bout(case, name, defence)
        replayed = {"unaware": bout.judged_pixels(unaware.pixels)}
        return self._standing(bout, defence, replayed, thorough=False)

    def _guides(self) -> list[Looks]:
        own = [self.gradient.guide.answers] if self.gradient.guide and self.gradient.is_useful else []
        return own + [guided_by(stand_in, self.model) for stand_in in self.stand_ins]

    def _standing(
        self, bout: Bout, defence: Defence, verdicts: dict[str, Verdict], thorough: bool
    ) -> Standing:
        verdicts = verdicts | attacks.controls(bout)
        if self.gradient.guide:
            guide = defence.around(self.gradient.guide.answers, bout.random)
            verdicts |= (attacks.with_gradients if thorough else attacks.strongest)(bout, guide)
        borrowed = [defence.around(guided_by(one, self.model), bout.random) for one in self.stand_ins]
        if self.gradient.state == "sound" and not thorough:  # then it is only a check on the gradient
            for guide in borrowed:
                brief = attacks.stepping(bout, guide, _CHECKING_STEPS)
                verdicts["checked"] = bout.improved(best(list(verdicts.values())), brief)
        elif borrowed:
            verdicts["transfer"] = best([attacks.projected(bout, guide) for guide in borrowed])
        leading = best(list(verdicts.values()))
        if defence is _UNDEFENDED and self.gradient.state != "sound":
            verdicts["query"] = attacks.queried(bout, verdicts.get("transfer"))
        elif (
            self.gradient.state not in ("sound", "rounded") or verdicts["noise"].rank <= verdicts["pgd"].rank
        ):
            # Also where the gradient did no better than noise on this one picture.
            search = partial(attacks.query_at, bout, queries=self.settings.queries, start=leading)
            verdicts["last_queries"] = bout.improved(leading, search)
        levels = {name: verdict.levels if verdict.fooled else None for name, verdict in verdicts.items()}
        allowed = [one for one in verdicts.values() if one.levels <= self.settings.budgets[-1]]
        return Standing(bout.single.values.cpu().numpy(), levels, best(allowed))
