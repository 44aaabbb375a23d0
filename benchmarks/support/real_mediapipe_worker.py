"""Runs inside the environment of the real `mediapipe`, which cannot share ours. See real_mediapipe.py."""

import pickle
import shutil
import sys
import time
from functools import cache
from pathlib import Path

import mediapipe
import numpy as np


@cache
def pipeline(variant: str, weights: str) -> "mediapipe.solutions.pose.Pose":
    # The wheel lacks the lite and heavy networks, and would go online for them.
    installed = Path(mediapipe.__file__).parent / "modules" / "pose_landmark" / Path(weights).name
    if not installed.exists():
        shutil.copy(weights, installed)
    complexity = ("lite", "full", "heavy").index(variant)
    return mediapipe.solutions.pose.Pose(
        static_image_mode=True, model_complexity=complexity, enable_segmentation=True
    )


def answer(variant: str, weights: str, shape: tuple[int, int, int], data: bytes) -> tuple:
    pose = pipeline(variant, weights)
    start = time.perf_counter()
    result = pose.process(np.frombuffer(data, np.uint8).reshape(shape))
    seconds = time.perf_counter() - start
    if result.pose_landmarks is None:
        return seconds, None, None
    landmarks = [(p.x * shape[1], p.y * shape[0], p.visibility) for p in result.pose_landmarks.landmark]
    return seconds, landmarks, (result.segmentation_mask > 0.5).tobytes()


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        pickle.dump(answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
