"""Whether a model's gradient can be trusted. A broken one looks like robustness (Athalye et al., 2018)."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bodyveil.estimators.tensors import with_gradient_of
from bodyveil.studies.audit.attacks import projected, query_at
from bodyveil.studies.audit.bout import Bout
from bodyveil.studies.audit.model import Model, ModelFault

State = Literal["sound", "weak", "rounded", "misleading", "missing"]

_ROUNDINGS = {"round", "floor", "ceil", "trunc", "fix"}
_CASTS = {"to", "type", "byte", "char", "short", "int", "long"}
_DIVISIONS = {"floor_divide", "__floordiv__", "div"}
_PROBE_LEVELS = 2
_QUERIED_PICTURES, _MOST_QUERIES = 3, 200

_EXPLANATIONS: dict[State, str] = {
    "sound": "The model's gradient passed the checks: it beat random directions, and queries found nothing "
    "smaller.",
    "weak": "Queries alone found a smaller change than the model's gradient did, so that cannot be relied "
    "on. The model was also attacked by queries and by transfer.",
    "rounded": "The model rounds its input or its activations, which hides its gradient and protects nothing "
    "by "
    "itself. It was attacked with the gradient passed through the rounding, by queries and by transfer.",
    "misleading": "The model's gradient is broken: it does not lead where the answer really moves. "
    "So the model was also attacked by queries and by transfer.",
    "missing": "The model gives no gradient, or one that is zero, so it was attacked by queries and by "
    "transfer.",
}
_WEAK = " Those are weaker than an attack that has the weights, so its true rates may be much higher."


@dataclass(frozen=True)
class Gradient:
    state: State
    guide: Model | None
    """The model, in the form whose gradient is the most use."""

    @property
    def is_useful(self) -> bool:
        return self.state in ("sound", "weak", "rounded")

    def __str__(self) -> str:
        return _EXPLANATIONS[self.state] + ("" if self.is_useful else _WEAK)


class ThroughRounding(TorchFunctionMode):
    """While it is active, rounding and casts to integers pass gradients on as if they were not there."""

    def __init__(self) -> None:
        super().__init__()
        self.was_needed = False

    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence = (), kwargs: dict | None = None
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if not (args and isinstance(source := args[0], Tensor) and source.requires_grad):
            return func(*args, **kwargs)
        if name.removesuffix("_") in _ROUNDINGS:
            real, smooth = func(source.detach().clone(), *args[1:], **kwargs), source
        elif name in _DIVISIONS and (name != "div" or kwargs.get("rounding_mode")):
            real, smooth = func(*args, **kwargs), source / args[1]
        else:
            real, smooth = func(*args, **kwargs), source
            if name not in _CASTS or not isinstance(real, Tensor) or real.is_floating_point():
                return real
        self.was_needed = True
        passed = with_gradient_of(real.to(smooth.dtype), smooth)
        return source.copy_(passed) if name[:-1] in _ROUNDINGS else passed


def examine(model: Model, bouts: Sequence[Bout]) -> Gradient:
    """`bouts` are a few pictures against the model as it is."""
    mode = ThroughRounding()
    repaired = replace(model, around=lambda: mode)
    leads = _leads(repaired, bouts)
    if mode.was_needed and leads:
        return Gradient("rounded", repaired)
    if mode.was_needed:
        plain = _leads(model, bouts)
        if plain is None and leads is not None:
            return Gradient("misleading", repaired)
        leads = plain
    if leads is None:
        return Gradient("missing", None)
    if not leads:
        return Gradient("misleading", model)
    return Gradient("weak" if any(map(_beaten_by_queries, bouts[:_QUERIED_PICTURES])) else "sound", model)


def _leads(guide: Model, bouts: Sequence[Bout]) -> bool | None:
    """Whether a step along the gradient mostly does more than random steps do. None if there is none."""
    leads = []
    for bout in bouts:
        way, image = bout.aim.ways[-1], bout.image.clone().requires_grad_()
        with suppress(ModelFault, RuntimeError):
            (gradient,) = torch.autograd.grad(way.score(guide(image)), image)
            if (signs := gradient.nan_to_num(0, 0, 0).sign()).any():
                with torch.no_grad():
                    start, along, *chance = (
                        way.score(bout.look((bout.image + _PROBE_LEVELS * step / 255).clamp(0, 1))).item()
                        for step in (0 * signs, signs, bout.signs(), bout.signs())
                    )
                # Past the aim, the score of a range falls again.
                overshot = along < start - 1 and bout.settings.target is not None
                leads.append(overshot or along - start > sum(abs(score - start) for score in chance))
    return 2 * sum(leads) > len(leads) if leads else None


def _beaten_by_queries(bout: Bout) -> bool:
    with suppress(ModelFault, RuntimeError):
        if budget := bout.budget_under(projected(bout, bout.look)):
            return bout.judged(query_at(bout, budget, min(bout.settings.queries, _MOST_QUERIES))).fooled
    return False
