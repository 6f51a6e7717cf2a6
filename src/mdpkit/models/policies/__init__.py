"""Policies. `actors` reads whatever a user calls one; `Policy` holds one for a known model."""

from mdpkit.models.policies.policy import Policy
from mdpkit.models.policies.unstored import UnstoredPolicy

__all__ = ["Policy", "UnstoredPolicy"]
