"""Live decision times beside a `learn` that never stops computing: `python benchmarks/learning.py`."""

import tempfile
import time
from pathlib import Path

import splitbed

SCENARIO = {
    "duration_s": 20,
    "compute": "cached",
    "workload": {"rate_hz": 10, "arrivals": "periodic"},
    "nodes": [{"name": "edge", "role": "edge", "cpus": 0.5}],
    "radio": {"bandwidth_mhz": 100, "channels": 4},
    "ues": [{"count": 2, "position_m": [20, 0]}],
}


class Frozen(splitbed.OffloadAgent):
    def decide(self, observation: splitbed.OffloadObservation) -> splitbed.OffloadDecision:
        return splitbed.OffloadDecision(self.context.profile.last)


class Busy(Frozen):
    def learn(self, outcome: object) -> None:
        """In Python, which holds the interpreter's lock, and for longer than outcomes are apart."""
        until_s = time.monotonic() + 0.2
        while time.monotonic() < until_s:
            sum(range(100))


if __name__ == "__main__":
    for name in ("Frozen", "Busy"):
        with tempfile.TemporaryDirectory() as folder:
            agents = {"partition": "edge", "offload": f"{__file__}:{name}"}
            summary = splitbed.run(SCENARIO, agents=agents, out=Path(folder, "run"), report=False).summary
        print(name, f"p99 in ms: {summary.decision_ms_p99}; fallbacks: {summary.fallbacks}; {summary.tasks}")
