"""How Docker confines a unit's container, whether the SDK or Compose makes it."""

from splitbed.runtimes.driver.blueprint import USER_ID, Blueprint, Limits

DEFAULT_IMAGE = "splitbed:dev"
USER = f"{USER_ID}:{USER_ID}"

# While a container is down, Docker passes its name on to the host's name servers, which may be slow or may
# even know a "redis". Nothing listens at this address.
NAME_SERVER = "127.0.0.1"
LOG_LIMITS = {"max-size": "20m", "max-file": "2"}
NO_NEW_PRIVILEGES = "no-new-privileges=true"


def security_options(blueprint: Blueprint) -> list[str]:
    """`with-net-admin` gets its capability from a file, which this option would forbid."""
    return [] if blueprint.capabilities else [NO_NEW_PRIVILEGES]


def limit_options(limits: Limits | None) -> dict[str, int]:
    """For the SDK's host config. Swap counts towards the same limit as memory."""
    if limits is None:
        return {}
    memory_bytes = limits.memory_mib * 2**20
    return {"mem_limit": memory_bytes, "memswap_limit": memory_bytes, "pids_limit": limits.threads}
