"""The experiments of "Body Shape Privacy in Images", with controls, as one report."""

from bodyveil.studies.reproduce_shape.run import Reproduction, reproduce_shape

__all__ = ["Reproduction", "reproduce_shape"]
