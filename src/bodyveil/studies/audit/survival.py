"""Whether a change still fools the model after the picture was posted."""

from collections.abc import Sequence
from itertools import cycle, islice

import cv2
import numpy as np
from torch import Tensor

from bodyveil.attacks.loop import descend, within
from bodyveil.estimators.tensors import cut, to_image, to_pixels, with_gradient_of
from bodyveil.photos.channels import CHANNELS, PURIFIED, View, upload, views
from bodyveil.photos.frames import Box, Frame, Pixels, size_of
from bodyveil.studies.audit.answers import Answer, Look
from bodyveil.studies.audit.attacks import query_at
from bodyveil.studies.audit.bout import Bout, Verdict
from bodyveil.studies.audit.cases import Case
from bodyveil.studies.audit.climb import SAFE_SCORE, climb, falling_steps
from bodyveil.studies.audit.defences import blurred, like_jpeg

CHANGES = {"plain": "Made for the saved file", "aware": "Made for the channels", "noise": "Random noise"}
ROUTES = (*CHANNELS, "purified by a median", "purified by a blur", "purified by JPEG 40")

_LARGEST_POSTED_SIDE = 640
_HOPELESS_SCORE, _AMPLE_SCORE = 0.5, 3.0
_TRIMS_TO_LEARN = 5


def survival(bout: Bout, case: Case, guide: Look | None, found: Verdict) -> dict[str, dict[str, bool]]:
    """For each change of the main budget, and each route. `found` is the best that the attacks came to."""
    budget = bout.settings.main_budget
    zoom = max(min(round(case.scale), _LARGEST_POSTED_SIDE // max(size_of(bout.pixels))), 1)
    plain = [found] if found.fooled and found.levels <= budget else []
    changes: dict[str, Verdict] = {}
    if guide:
        answer = Answer(bout.image.new_tensor(found.values))
        way = 0 if answer.values.ndim else int(np.argmax([way.score(answer).item() for way in bout.aim.ways]))
        plain.append(bout.judged(climb(bout, guide, bout.aim.ways[way], budget, enough=_AMPLE_SCORE).change))
        changes["aware"] = plain[-1]
        if plain[-1].score > _HOPELESS_SCORE:
            changes["aware"] = bout.judged(
                _aware(bout, guide, way, _views(bout, case.box, zoom, _TRIMS_TO_LEARN), zoom)
            )
    plain = plain or [bout.judged(query_at(bout, budget, bout.settings.queries, found))]
    changes["plain"] = max(plain, key=lambda verdict: (verdict.fooled, verdict.score))
    changes["noise"] = bout.judged(budget * bout.signs())

    fooled = {name: {"saved": verdict.fooled} for name, verdict in changes.items()}
    for route, view in zip(ROUTES[1:], _views(bout, case.box, zoom, 1), strict=True):
        through = bout.about(_received(bout.pixels, view, zoom))
        for name, verdict in changes.items():
            fooled[name][route] = through.judged_pixels(_received(verdict.pixels, view, zoom)).fooled
    return fooled


def _views(bout: Bout, box: Box, zoom: int, trims: int) -> list[View]:
    width, height = size_of(bout.pixels)
    posted = Box(*(zoom * edge for edge in box))
    return list(views((zoom * width, zoom * height), (*CHANNELS[1:], PURIFIED), [posted], bout.random, trims))


def _received(pixels: Pixels, view: View, zoom: int) -> Pixels:
    """Posted as large as it was in its photo, sent through the channel, and resized for the model again."""
    posted = np.asarray(cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST), np.uint8)
    seen = view.of(posted, posted if view.route else upload(posted))
    blend = cv2.INTER_AREA if len(seen) > len(pixels) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(seen, size_of(pixels), interpolation=blend))


def _aware(bout: Bout, guide: Look, way: int, drawn: Sequence[View], zoom: int) -> Tensor:
    """Expectation over the channels: each step goes through the next one."""
    size, budget, steps = size_of(bout.pixels), bout.settings.main_budget, 2 * bout.settings.steps
    posted = Frame.whole(size, (zoom * size[0], zoom * size[1]))
    aims = [bout.about(_received(bout.pixels, view, zoom)).aim.ways[way] for view in drawn]
    turns = cycle(bout.random.permutation(len(drawn)).tolist())

    def objective(image: Tensor) -> Tensor:
        turn = next(turns)
        view = drawn[turn]
        frame = Frame.whole(view.frame.size, size).through(view.frame).through(posted)
        smooth = cut(blurred(image, 0.5) if zoom > 1 else like_jpeg(image), [frame], "border")
        real = to_image(_received(to_pixels(image), view, zoom), image.device)
        # A channel that is won leaves the steps to the others.
        return (SAFE_SCORE - aims[turn].score(guide(with_gradient_of(real, smooth)))).relu()

    descent = descend(
        bout.image, objective, falling_steps(budget, steps, first=0.4, momentum=0.9), within(budget)
    )
    return next(islice(descent, steps - 1, None)).change
