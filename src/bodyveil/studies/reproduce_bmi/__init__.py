"""`bodyveil reproduce bmi`: the BMI paper's Figures 1, 2 and 3, with our numbers beside its own."""

from bodyveil.studies.reproduce_bmi.run import Reproduction, reproduce_bmi

__all__ = ["Reproduction", "reproduce_bmi"]
