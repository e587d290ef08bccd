"""Runs a plug-in's file with its own copies of the modules and packages beside it.

Live, each agent has a process to itself. The twin has one process for all slots and all runs, and Python
would hand all of them the same modules, with whatever an earlier agent had left there.
"""

import builtins
import hashlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_plugin_folders: set[Path] = set()


def run_privately(path: Path, user: str) -> ModuleType:
    """The file as a new module. Its import statements, however late they run, get the private copies."""
    folder = path.parent
    _plugin_folders.add(folder)
    # For libraries that look a module up by name. Last, so that the folder hides none of them.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    name = f"splitbed_plugin_{hashlib.sha256(bytes(path) + user.encode()).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    return _Importer(folder, f"{name}.").run(spec)


class _Importer:
    """Holds one plug-in's modules. They go by `prefix` and their own name, which no library has."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder, self._prefix = folder, prefix
        self._modules: dict[str, ModuleType] = {}
        self._beside: dict[str, bool] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(__getattr__=importlib.__getattribute__, import_module=self._by_name)

    def run(self, spec: ModuleSpec) -> ModuleType:
        module = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = self._builtins
        # Dataclasses look for their module in sys.modules. The next copy takes its place there.
        self._modules[spec.name] = sys.modules[spec.name] = module
        try:
            if isinstance(spec.loader, SourceFileLoader):
                # Cached bytecode would hide an edit made within a second of the last swap.
                exec(compile(Path(spec.loader.path).read_bytes(), spec.loader.path, "exec"), vars(module))
            elif spec.loader:
                spec.loader.exec_module(module)
        except BaseException:
            del self._modules[spec.name]
            raise
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = None,
        level: int = 0,
    ) -> ModuleType:
        wanted = self._resolve("." * level + name, (globals or {}).get("__package__"))
        # Only C code passes an empty list, and it then expects the module in sys.modules.
        if fromlist == [] or not self._is_beside(wanted):
            found = builtins.__import__(name, globals, locals, fromlist or (), level)
            return self._importlib if found is importlib else found
        module = self._load(wanted)
        if not fromlist:
            return self._load(wanted.partition(".")[0])
        for part in getattr(module, "__all__", ()) if "*" in fromlist else fromlist:
            if not hasattr(module, part) and self._find(f"{wanted}.{part}"):
                self._load(f"{wanted}.{part}")
        return module

    def _by_name(self, name: str, package: str | None = None) -> ModuleType:
        wanted = self._resolve(name, package)
        return self._load(wanted) if self._is_beside(wanted) else importlib.import_module(wanted)

    def _resolve(self, name: str, package: str | None) -> str:
        return importlib.util.resolve_name(name, package).removeprefix(self._prefix)

    def _is_beside(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top not in self._beside:
            self._beside[top] = top != "splitbed" and bool(self._find(top)) and not _is_library(top)
        return self._beside[top]

    def _find(self, name: str) -> ModuleSpec | None:
        parent, _, own = name.rpartition(".")
        folders = getattr(self._load(parent), "__path__", []) if parent else [str(self._folder)]
        found = PathFinder.find_spec(own, folders)
        if found is None:
            return None
        if found.origin:
            return importlib.util.spec_from_file_location(self._prefix + name, found.origin)
        bare_folder = ModuleSpec(self._prefix + name, None)
        bare_folder.submodule_search_locations = [str(Path(folder, own)) for folder in folders]
        return bare_folder

    def _load(self, name: str) -> ModuleType:
        parent, _, own = name.rpartition(".")
        # First, since a package may import its own modules.
        package = self._load(parent) if parent else None
        if self._prefix + name not in self._modules:
            if (spec := self._find(name)) is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = self.run(spec)
            if package:
                setattr(package, own, module)
        return self._modules[self._prefix + name]


def _is_library(name: str) -> bool:
    """Whether Python finds this name anywhere but beside a plug-in's file."""
    spec = importlib.util.find_spec(name)
    if spec is None:
        return False
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return _plugin_folders.isdisjoint(Path(place).parent.resolve() for place in places)
