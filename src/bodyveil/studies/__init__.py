"""Datasets, training, the papers' experiments and their reports."""
