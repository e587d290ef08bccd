import subprocess
import sys

from live.harness import TWO_CELLS, write_scenario

from splitbed.runtimes.driver.bundling import write_bundle
from splitbed.runtimes.prepare import prepare

FILES = {
    "mine.py": (
        "import gear.nets.small\nfrom loose import sizes\nfrom splitbed import PartitionAgent\n"
        "class Mine(PartitionAgent):\n    def decide(self, observation): ...\n"
    ),
    "gear/__init__.py": "from . import units",
    "gear/units.py": "import beside",
    "gear/nets/__init__.py": "",
    "gear/nets/small.py": "from ..layers import *",
    "gear/layers.py": "",
    "loose/sizes.py": "",
    "beside.py": "",
}


def test_an_agent_brings_the_packages_that_it_imports_and_nothing_else(tmp_path):
    for name, text in (FILES | {"loose/private.py": "", "splitbed/.venv/large.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    agents = TWO_CELLS["agents"] | {"partition": "mine.py:Mine"}
    bundle = tmp_path / "bundle"
    write_bundle(prepare(write_scenario(tmp_path, TWO_CELLS | {"agents": agents})), bundle, bundle)
    (folder,) = (path.parent for path in bundle.glob("files/*/mine.py"))
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.py")} == FILES.keys()
    subprocess.run([sys.executable, "mine.py"], cwd=folder, check=True)
