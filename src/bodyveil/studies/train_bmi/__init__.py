"""`bodyveil train-bmi`: the paper's AlexNet recipe, or a head on a hub backbone."""

from bodyveil.studies.train_bmi.train import Training, train_bmi

__all__ = ["Training", "train_bmi"]
