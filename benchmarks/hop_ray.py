"""What a hop costs between two Ray actors. Needs `pip install ray`, `unshare` and `ip`.

Ray listens on every interface and looks for cloud metadata, so it gets a network namespace of its own.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

HOPS, CHAINS, WARM_UP_CHAINS = 6, 40, 5


def ray_actors_ms(sizes: Sequence[int]) -> list[float]:
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    printed = subprocess.check_output(
        [*alone, sys.executable, __file__, *map(str, sizes)],
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
    )
    return json.loads(printed.splitlines()[-1])


class Relay:
    """Calls the other actor directly, so no hop passes through the driver."""

    def meet(self, other: Any) -> None:
        self._other = other

    def relay(self, tensor: Any, hops: int) -> Any:
        stamp_s = time.monotonic()
        return stamp_s, self._other.relay.remote(tensor, hops - 1) if hops else None


def _measure(sizes: Sequence[int]) -> list[float]:
    import ray

    def chain_s(tensor: Any) -> list[float]:
        stamps_s, next_ = [], one.relay.remote(tensor, HOPS)
        # Asking at once would wake the driver at every hop.
        time.sleep(0.05)
        while next_:
            stamp_s, next_ = ray.get(next_)
            stamps_s.append(stamp_s)
        return [after - before for before, after in pairwise(stamps_s)]

    def hop_ms(tensor: Any) -> float:
        chains = [chain_s(tensor) for _ in range(WARM_UP_CHAINS + CHAINS)][WARM_UP_CHAINS:]
        return statistics.median(hop_s for chain in chains for hop_s in chain) * 1e3

    with tempfile.TemporaryDirectory() as folder:
        ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=folder)
        try:
            one, other = (ray.remote(Relay).remote() for _ in range(2))
            ray.get([one.meet.remote(other), other.meet.remote(one)])
            # Whichever suits Ray better: it passes arrays through shared memory without a copy.
            return [min(hop_ms(os.urandom(size)), hop_ms(np.ones(size, np.uint8))) for size in sizes]
        finally:
            ray.shutdown()


if __name__ == "__main__":
    print(json.dumps(_measure([int(size) for size in sys.argv[1:]])))
