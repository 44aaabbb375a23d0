"""Which models a photo is protected against, given the settings."""

from bodyveil.errors import UsageError
from bodyveil.estimators.bmi.catalog import bmi_estimator, names_bmi_model
from bodyveil.estimators.catalog import observers_named
from bodyveil.estimators.mediapipe.pose import VARIANTS
from bodyveil.measures.verdict import Adversaries
from bodyveil.protection.decoy.choice import choose_decoy
from bodyveil.protection.settings import Mode, Settings, Strength

ALSO_WHEN_STRONG = (*(f"mediapipe-{variant}-given-box" for variant in VARIANTS), "selfie")


def adversaries_for(settings: Settings) -> Adversaries:
    """Loads every one of them, so that a wrong name or file stops the run before any photo is touched."""
    bmi_names = [name for name in settings.against if names_bmi_model(name)]
    pose_names = [name for name in settings.against if name not in bmi_names]
    if settings.mode == Mode.DECOY:
        if unused := [name for name in pose_names if name not in Settings.against]:
            raise UsageError(
                f"Mode decoy hides from no pose model. To cover {unused[0]} too, use --mode both."
            )
        pose_names = []
    elif settings.strength == Strength.STRONG:
        pose_names += [*Settings.against, *ALSO_WHEN_STRONG]
    observers = observers_named(pose_names, settings.device)
    if not bmi_names:
        return Adversaries(observers)
    bmi_models = [bmi_estimator(name, settings.device) for name in dict.fromkeys(bmi_names)]
    return Adversaries(observers, bmi_models, choose_decoy(settings.decoy_key, settings.decoy_bmi).bmi)
