import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from live.harness import TWO_CELLS, assert_nothing_lost, write_scenario

from splitbed.agents.checkpoint import Checkpoint, save_checkpoint
from splitbed.dnn.images import PHOTOS
from splitbed.results.loading import load_run

pytestmark = [pytest.mark.kind, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
AGENT = """\
import numpy as np

from splitbed import PartitionAgent, PartitionDecision


class Mine(PartitionAgent):
    def decide(self, observation):
        cut = list(self.context.profile.names).index("layer2")
        return PartitionDecision(cut=np.full(len(observation.distance_m), cut))
"""


@pytest.fixture(scope="module")
def cluster(lab):
    node_image = os.environ.get("KIND_NODE_IMAGE")
    config = yaml.safe_load((ROOT / "k8s/kind.yaml").read_text("utf-8"))
    options = ["--name", lab.name, "--config=-", *(["--image", node_image] if node_image else [])]
    lab.run(
        "kind", "create", "cluster", *options, given=yaml.safe_dump(config | {"nodes": config["nodes"][:1]})
    )
    lab.run("kind", "load", "docker-image", "--name", lab.name, os.environ["SPLITBED_IMAGE"])
    lab.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=5m")
    return lab


def test_a_run_with_the_users_own_files_writes_the_usual_folder(cluster, tmp_path):
    (tmp_path / "mine.py").write_text(AGENT)
    (tmp_path / "photos").mkdir()
    shutil.copy(PHOTOS / "chelsea.jpg", tmp_path / "photos/my cat.jpg")
    shutil.copy(ROOT / "agents/linear_migration.py", tmp_path)
    weights = Checkpoint("migration", "linear", {"weights": np.ones(9)}, {"cell_features": 9}, {})
    save_checkpoint(weights, tmp_path / "linear.safetensors")
    mine = {"partition": "mine.py:Mine", "migration": "linear_migration.py:LinearAgent:linear.safetensors"}
    changes = {
        "duration_s": 6,
        "time_scale": 2,
        "workload": TWO_CELLS["workload"] | {"images": "photos", "rate_hz": 1},
        "agents": TWO_CELLS["agents"] | mine | {"timeout_ms": 2000},
    }
    before = cluster.objects()
    cluster.splitbed(
        "run", write_scenario(tmp_path, TWO_CELLS | changes), "--runtime=k8s", f"--out={tmp_path / 'run'}"
    )

    run = load_run(tmp_path / "run")
    assert_nothing_lost(run)
    assert run.provenance.runtime == "k8s"
    assert set(run.tasks.image) == {"my cat.jpg"}
    assert "layer2" in set(run.tasks.cut)
    assert {"summary.json", "report.html", "logs"} <= {path.name for path in run.path.iterdir()}
    cluster.wait(lambda: cluster.objects() <= before)
