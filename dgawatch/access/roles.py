"""The roles. Each may do all that those before it may."""

from enum import StrEnum


class Role(StrEnum):
    metrics = "metrics"
    """For Prometheus's token: /metrics and nothing else."""
    viewer = "viewer"
    operator = "operator"
    admin = "admin"

    def includes(self, other: Role) -> bool:
        return list(Role).index(self) >= list(Role).index(other)
