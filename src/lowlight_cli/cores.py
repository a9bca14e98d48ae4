"""How many processor cores this process may really use."""

from loky import cpu_count


def usable_cores() -> int:
    """The core count within CPU affinity and container quotas."""
    return int(cpu_count())
