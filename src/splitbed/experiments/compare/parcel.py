"""The files that a sweep's pods need. Each lies under their root at its own absolute path.

The twin reads no model and no image, so those stay here: a job brings its profile, and inputs are only named.
"""

import hashlib
import io
import os
import shutil
import tarfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from splitbed.dnn.datasets.manifest import write_manifest
from splitbed.dnn.workload import run_items
from splitbed.errors import InputError
from splitbed.plugins.files import with_its_modules
from splitbed.runtimes.driver.bundling import imports_in
from splitbed.runtimes.driver.imports import Import
from splitbed.scenario.load import dump_scenario, map_paths
from splitbed.scenario.model import Scenario
from splitbed.scenario.specs import without_home
from splitbed.scenario.workload import Workload, split_class
from splitbed.services.transport.sweep_queue import MOST_BYTES

POD_ROOT = Path("/tmp/splitbed-sweep")
NEEDS_FILE = "needs.json"

_IN_THE_PROFILE = {"weights", "classes", "images", "truth", "profile", "device_profile"}
"""A workload's files, of which the twin needs only what its profile says."""


class Needs(msgspec.Struct):
    imports: list[Import]
    source: str | None
    """The digest that the pods' splitbed must have. An image that the user has named is taken as it is."""


def source_digest() -> str:
    sources = sorted(Path(str(files("splitbed"))).rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()


class Parcel:
    def __init__(self, folder: Path, root: Path = POD_ROOT) -> None:
        self._folder, self._root = folder, root
        self._imports: dict[Import, None] = {}
        self._added: set[Path] = set()
        self._made: dict[str, str] = {}
        """What stands in for each scenario, set of inputs or setting, since many jobs share one."""

    def place_of(self, path: Path) -> Path:
        return self._root / path.relative_to("/")

    def add(self, path: Path) -> Path:
        """Returns where pods find it. Python source brings the modules that it imports."""
        if path not in self._added:
            self._added.add(path)
            if path.is_dir():
                shutil.copytree(path, self._folder / path.relative_to("/"), dirs_exist_ok=True)
            for file in with_its_modules(path) if path.is_file() else ():
                shutil.copyfile(file, self._new_file(file.relative_to("/")))
        return self.place_of(path)

    def add_scenario(self, text: str) -> str:
        """From JSON to JSON."""
        if text not in self._made:
            self._made[text] = self._moved(Scenario.model_validate_json(text)).model_dump_json()
        return self._made[text]

    def add_setting(self, source: str, overrides: Mapping[str, Any]) -> str:
        """A training's scenario with this host's profile, as a run folder has them."""
        from splitbed.training.setting import load_setting

        if source not in self._made:
            (scenario, profile), inside = (
                load_setting(source, overrides),
                Path("settings", str(len(self._made))),
            )
            self._new_file(inside / "scenario.yaml").write_text(dump_scenario(self._moved(scenario)), "utf-8")
            self._new_file(inside / "profile.json").write_text(profile.to_json(), "utf-8")
            self._made[source] = str(self._root / inside)
        return self._made[source]

    def packed(self) -> bytes:
        needs = Needs(list(self._imports), None if os.environ.get("SPLITBED_IMAGE") else source_digest())
        self._new_file(Path(NEEDS_FILE)).write_bytes(msgspec.json.encode(needs))
        if len(archive := pack({".": self._folder})) > MOST_BYTES:
            raise InputError(f"--pods carries at most {MOST_BYTES // 10**6} MB of files; use smaller ones")
        return archive

    def name_our_files(self, file: Path) -> None:
        """Where a result names the pods' copy of a file."""
        if bytes(self._root) in (content := file.read_bytes()):
            text = without_home(content.decode(errors="surrogateescape").replace(str(self._root), ""))
            file.write_bytes(text.encode(errors="surrogateescape"))

    def _moved(self, scenario: Scenario) -> Scenario:
        workloads = list(scenario.named_workloads.values())
        never_run = scenario.service.model_copy(update={"app": None})
        in_twin = scenario.with_workloads([each.model_copy(update={"model": ""}) for each in workloads])
        self._imports |= dict.fromkeys(imports_in(in_twin.model_copy(update={"service": never_run})))
        return map_paths(scenario, self.add).with_workloads(
            [self._moved_workload(each) for each in workloads]
        )

    def _moved_workload(self, workload: Workload) -> Workload:
        changes: dict[str, Any] = {
            key: self.add(value)
            for key, value in workload
            if isinstance(value, Path) and key not in _IN_THE_PROFILE
        }
        if named := split_class(workload.kind or ""):
            changes["kind"] = f"{self.add(named[0])}:{named[1]}".removesuffix(":")
        if workload.images:
            changes |= {
                "images": self._names_of(workload),
                "order": "in_order" if workload.in_order else "random",
            }
        return workload.model_copy(update=changes)

    def _names_of(self, workload: Workload) -> Path:
        """A manifest of empty files."""
        if (key := workload.model_dump_json(include={"images", "kind"})) not in self._made:
            inside, items = Path("inputs", str(len(self._made))), run_items(workload)
            for item in items:
                self._new_file(inside / item.name).touch()
            write_manifest(
                self._folder / inside / ".labels.csv", {f"./{item.name}": item.label for item in items}
            )
            self._made[key] = str(self._root / inside / ".labels.csv")
        return Path(self._made[key])

    def _new_file(self, inside: Path) -> Path:
        (self._folder / inside).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / inside


def pack(paths: Mapping[str, Path]) -> bytes:
    """Those that exist, each under its name."""
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz", compresslevel=1) as tar:
        for name, path in paths.items():
            if path.exists():
                tar.add(path, name)
    return archive.getvalue()


def unpack(archive: bytes, folder: Path) -> None:
    """Nothing in it can reach outside the folder."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
