"""Runs in the image, before any unit: prints as JSON what it lacks for the bundle in the given folder."""

import sys
from pathlib import Path

import msgspec

from splitbed.runtimes.driver.gpus import gpu_problems
from splitbed.runtimes.driver.imports import look_for, read_imports
from splitbed.services.base.bundle import read_bundle

if __name__ == "__main__":
    bundle = Path(sys.argv[1])
    findings = look_for(read_imports(bundle))
    findings.problems += [
        f"{problem} That is in the image, to which `make image ACCELERATOR=cuda` adds the GPU runtime."
        for problem in gpu_problems(read_bundle(bundle)[0])
    ]
    print(msgspec.json.encode(findings).decode())
