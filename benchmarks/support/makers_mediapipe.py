"""Runs inside the environment of the real `mediapipe`: its segmenter, and a bundle. See makers.py."""

import pickle
import sys
import zipfile
from pathlib import Path

import mediapipe
import numpy as np
from mediapipe.tasks.python import BaseOptions, vision
from mediapipe.tasks.python.metadata.metadata_writers.metadata_writer import MetadataWriter


def described(network: str, mean: float, spread: float, outputs: int) -> bytes:
    """A bundle's networks must state the range of their input."""
    writer = MetadataWriter.create(bytearray(Path(network).read_bytes())).add_general_info("pose")
    writer.add_image_input([mean], [spread])
    for _ in range(outputs):
        writer.add_feature_output()
    return bytes(writer.populate()[0])


def poses(bundle: str, photos: list[np.ndarray]) -> list:
    options = vision.PoseLandmarkerOptions(BaseOptions(bundle))
    with vision.PoseLandmarker.create_from_options(options) as model:
        found = [
            model.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, one)).pose_landmarks for one in photos
        ]
    return [
        [[(point.x * photo.shape[1], point.y * photo.shape[0]) for point in person] for person in people]
        for photo, people in zip(photos, found, strict=True)
    ]


def masks(variant: int, photos: list[np.ndarray]) -> list[bytes]:
    with mediapipe.solutions.selfie_segmentation.SelfieSegmentation(variant) as model:
        return [(model.process(photo).segmentation_mask > 0.5).tobytes() for photo in photos]


if __name__ == "__main__":
    bundle, detector, landmarks = sys.argv[1:]
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("pose_detector.tflite", described(detector, 127.5, 127.5, outputs=2))
        archive.writestr("pose_landmarks_detector.tflite", described(landmarks, 0, 255, outputs=5))
    photos = [
        np.frombuffer(data, np.uint8).reshape(shape).copy() for shape, data in pickle.load(sys.stdin.buffer)
    ]
    pickle.dump(([masks(variant, photos) for variant in (0, 1)], poses(bundle, photos)), sys.stdout.buffer)
