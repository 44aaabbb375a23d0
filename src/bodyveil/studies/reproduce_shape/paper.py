"""The paper's own numbers. The nose stands in for its head top, which our models lack."""

HEAD = "nose"

_TABLE_1_CM = {
    "right_ankle": (1.32, 1.17),
    "right_knee": (1.40, 1.18),
    "right_hip": (1.39, 1.79),
    "left_hip": (1.37, 1.94),
    "left_knee": (1.38, 1.18),
    "left_ankle": (1.32, 1.18),
    "right_wrist": (1.36, 1.18),
    "right_elbow": (1.41, 1.17),
    "right_shoulder": (1.40, 1.43),
    "left_shoulder": (1.35, 1.49),
    "left_elbow": (1.28, 1.15),
    "left_wrist": (1.37, 1.16),
    HEAD: (1.35, 1.19),
}
JOINTS = tuple(_TABLE_1_CM)
CLEAN_MM = 11.6
REMOVAL_MM = {
    "local": {joint: 10 * adversarial for joint, (adversarial, _) in _TABLE_1_CM.items()},
    "synthetic": {joint: 10 * synthetic for joint, (_, synthetic) in _TABLE_1_CM.items()},
}

HEAD_AND_HIP = (("right_hip", HEAD), ("left_hip", HEAD))
_ELBOW_AND_KNEE = tuple(
    (knee, elbow) for knee in JOINTS if "knee" in knee for elbow in JOINTS if "elbow" in elbow
)
HEAD_AND_HIP_RISE, LOCAL_FLIP_RISE = 1.4396, 0.0419
FLIP_RISES = (
    ("synthetic", "head and hip", HEAD_AND_HIP, HEAD_AND_HIP_RISE),
    ("synthetic", "elbow and knee", _ELBOW_AND_KNEE, 0.67),
    ("synthetic", "left and right knee", (("right_knee", "left_knee"),), 0.001),
    ("local", "head and left hip", (("left_hip", HEAD),), 0.1466),
    ("local", "right shoulder and left knee", (("left_knee", "right_shoulder"),), 0.1293),
    ("local", "mean of all that were tried", None, LOCAL_FLIP_RISE),
)
"""What its text says of Figure 7: the attack, the flips, and the rise of the error as a share of CLEAN_MM."""
