"""What "Fooling Computer Vision into Inferring the Wrong Body Mass Index" reports."""

EXPERIMENTS = {"healthy": "make-healthy", "obese": "make-obese"}

FIGURE_1 = (
    # before, after, L-infinity, L2
    (17.38, 19.72, 1, 100.0),
    (19.39, 19.39, 0, 0.0),
    (21.46, 21.46, 0, 0.0),
    (23.49, 23.49, 0, 0.0),
    (25.48, 24.01, 1, 72.42),
    (27.89, 23.64, 1, 158.4),
    (29.41, 23.18, 1, 206.9),
    (31.51, 18.76, 1, 312.0),
)
"""Make-healthy."""

LARGEST_CHANGE_LEVELS = 5
"""Roughly, in Figure 3."""
DITHER_VARIANCE = 0.005
"""Of the noise that spreads Figure 3's whole numbers apart."""
