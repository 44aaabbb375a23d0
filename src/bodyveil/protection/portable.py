"""Settings that mean the same in another working directory, process or machine."""

from dataclasses import replace
from pathlib import Path

from bodyveil.estimators.bmi.names import is_default, names_bmi_model
from bodyveil.protection.decoy.key import stored_key
from bodyveil.protection.settings import Settings


def with_absolute_files(settings: Settings) -> Settings:
    return replace(settings, against=[_absolute(name) for name in settings.against])


def with_stored_key(settings: Settings) -> Settings:
    """Without this, every machine would make a key of its own, and so another decoy."""
    if settings.uses_decoy and settings.decoy_key is None and settings.decoy_bmi is None:
        return replace(settings, decoy_key=stored_key())
    return settings


def _absolute(name: str) -> str:
    if names_bmi_model(name):
        return name if is_default(name) else str(Path(name).absolute())
    if ":" not in name and Path(name).suffix:
        return str(Path(name).expanduser().absolute())
    kind, _, file = name.partition(":")
    return f"{kind}:{Path(file).expanduser().absolute()}" if file else name
