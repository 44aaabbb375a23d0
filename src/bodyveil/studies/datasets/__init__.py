"""Labelled photos, from tables as people really save them."""
