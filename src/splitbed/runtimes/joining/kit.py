"""What a device is given: the workloads in one archive, and the code that lets it in and vouches for that."""

import hashlib
import shutil
import zipfile
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from splitbed.dnn.workload import export_workload, relocate_workload
from splitbed.errors import InputError
from splitbed.scenario.model import Scenario
from splitbed.scenario.workload import Workload

_ROOT = Path("/kit")
_FILE = "kit.json"


class JoinCode(NamedTuple):
    secret: str
    kit_digest: str
    """A workload's class is code, so a device must not run one from whoever answers at that address."""

    def __str__(self) -> str:
        return f"{self.secret}.{self.kit_digest}"

    @classmethod
    def parse(cls, text: str) -> Self:
        secret, _, kit_digest = text.strip().partition(".")
        if not (
            secret.isascii() and secret.isalnum() and len(kit_digest) == hashlib.sha256().digest_size * 2
        ):
            raise InputError("this is no join code; copy the whole file that `splitbed invite` wrote")
        return cls(secret, kit_digest)


class Kit(BaseModel):
    seed: int
    duration_s: float
    frame_s: float
    workloads: dict[str, Workload]


def write_kit(scenario: Scenario, folder: Path) -> Path:
    """Returns the archive. It holds the joined groups' workloads, and nothing else of the scenario."""
    groups, contents = zip(scenario.ues, scenario.workloads_of_groups, strict=True), folder / "kit"
    numbers, workloads = {number for group, number in groups if group.joined}, {}
    for number, (name, workload) in enumerate(scenario.named_workloads.items()):
        if number in numbers:
            workloads[name] = relocate_workload(
                export_workload(workload, contents / str(number)), contents, _ROOT
            )
    kit = Kit(
        seed=scenario.seed,
        duration_s=scenario.duration_s,
        frame_s=scenario.radio.frame_s,
        workloads=workloads,
    )
    (contents / _FILE).write_text(kit.model_dump_json(), "utf-8")
    return Path(shutil.make_archive(str(folder / "kit"), "zip", contents))


def open_kit(archive: Path, folder: Path) -> Kit:
    with zipfile.ZipFile(archive) as contents:
        contents.extractall(folder)
    kit = Kit.model_validate_json((folder / _FILE).read_bytes())
    kit.workloads = {name: relocate_workload(each, _ROOT, folder) for name, each in kit.workloads.items()}
    return kit
