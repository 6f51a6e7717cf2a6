"""Policies. `actors` reads whatever a user calls one; `Policy` holds one for a known model."""

from mdpkit.models.policies.computed import ComputedPolicy
from mdpkit.models.policies.policy import Policy

__all__ = ["ComputedPolicy", "Policy"]
