"""How easily a model is fooled, and what defences buy it."""

from bodyveil.studies.audit.results import Audit
from bodyveil.studies.audit.run import audit
from bodyveil.studies.audit.settings import AuditSettings

__all__ = ["Audit", "AuditSettings", "audit"]
