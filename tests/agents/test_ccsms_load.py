from dataclasses import replace

import numpy as np
import pytest

from splitbed import Context
from splitbed.agents.ccsms.features import Encoder
from splitbed.agents.samples import Samples


@pytest.mark.parametrize(("busy_tasks", "part"), [([3, 1], 1), ([0, 0], 0.8 / 3)])
def test_the_load_follows_what_the_edge_nodes_are_seen_to_get(busy_tasks, part, scenario, profile):
    seen = replace(
        Samples(scenario, profile).draw("migration"),
        hosted_ues=np.array([2, 2]),
        busy_tasks=np.array(busy_tasks),
    )
    staying = Encoder(Context(scenario, profile, np.random.default_rng()), distributed=False)(seen).rows[0]
    assert staying[2] == pytest.approx(part * 2 * scenario.workload.rate_hz * 0.040 / 0.4)
