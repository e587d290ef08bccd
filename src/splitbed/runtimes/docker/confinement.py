"""How Docker confines a unit's container, whether the SDK or Compose makes it."""

from splitbed.runtimes.driver.blueprint import USER_ID, Blueprint

DEFAULT_IMAGE = "splitbed:dev"
USER = f"{USER_ID}:{USER_ID}"

# While a container is down, Docker passes its name on to the host's name servers, which may be slow or may
# even know a "redis". Nothing listens at this address.
NAME_SERVER = "127.0.0.1"
LOG_LIMITS = {"max-size": "20m", "max-file": "2"}


def security_options(blueprint: Blueprint) -> list[str]:
    """`with-net-admin` gets its capability from a file, which this option would forbid."""
    return [] if blueprint.capabilities else ["no-new-privileges=true"]
