"""A differentiable view of a change. Around networks this small, torch's would cost a fifth of a step."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from bodyveil.estimators.tensors import from_array, to_array
from bodyveil.photos.frames import Frame, size_of


def view_of(change: Tensor, view: Frame) -> Tensor:
    """Zero outside the change. The gradient is the view taken back, which is nearly the exact one."""
    return _View.apply(change, view)


class _View(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, change: Tensor, view: Frame) -> Tensor:
        array = to_array(change)
        ctx.back = Frame.whole(size_of(array)).within(view)
        return from_array(_resampled(array, view))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return from_array(_resampled(to_array(gradient), ctx.back)).mul_(ctx.back.scale**2), None


def _resampled(array: np.ndarray, view: Frame) -> np.ndarray:
    """Averaged first if it is much finer than the view, whose samples fall elsewhere in every shot."""
    block = min(round(view.scale), *array.shape[:2])
    if block < 2:
        return view.cut(array)
    coarse = cv2.resize(array, None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
    return view.within(Frame(np.diag([block, block, 1.0]), size_of(coarse))).cut(coarse)
