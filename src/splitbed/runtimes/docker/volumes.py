"""Under Compose, a one-shot container runs this module to write the secrets and the servers' settings."""

import secrets

from splitbed.runtimes.docker.compose import SITE
from splitbed.runtimes.driver.servers import write_settings

if __name__ == "__main__":
    write_settings(SITE, SITE.root, secrets.token_urlsafe(24))
