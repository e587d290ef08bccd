"""Which service owns each UE's state, and the record of every change."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from splitbed.control.rules import SHARE_AFTER_S
from splitbed.results.records import OwnershipRecord
from splitbed.twin.kernel import state
from splitbed.twin.stage import Stage


class Services:
    """The UEs of a cell start in one service. Each migration or recovery takes a new one."""

    def __init__(self, stage: Stage, logged: bool) -> None:
        self._stage = stage
        self._logged = logged
        self._started: Counter[int] = Counter()
        self._warm_ready_s = {
            node: [0.0] * stage.scenario.service.warm_pool for node in stage.cell_nodes.tolist()
        }
        homes = stage.ues["home"].tolist()
        names = {node: self.start(node) for node in dict.fromkeys(homes)}
        self.by_epoch = [[names[node]] for node in homes]
        """Each UE's owners so far."""
        self._log(range(len(homes)), "acquired")

    def start(self, node: int) -> str:
        self._started[node] += 1
        return f"service-{self._stage.names[node]}-{self._started[node]}"

    def take_warm(self, node: int) -> float:
        """How long until a service of the node's warm pool is ready. Another then starts in its place."""
        stage, ready_s = self._stage, self._warm_ready_s[node]
        taken_s = max(stage.now_s, ready_s[0])
        if (wait_s := taken_s - stage.now_s) > (longest_s := SHARE_AFTER_S / stage.scenario.time_scale):
            return longest_s
        heapq.heapreplace(ready_s, taken_s + stage.overheads.start_s)
        return wait_s

    def of(self, ue: int) -> str:
        return self.by_epoch[ue][-1]

    def ues_of(self, service: str) -> list[int]:
        return [ue for ue, owners in enumerate(self.by_epoch) if owners[-1] == service]

    def on_node(self, node: int) -> list[str]:
        return list(dict.fromkeys(map(self.of, np.flatnonzero(self._stage.ues["home"] == node).tolist())))

    def hand_over(self, ues: Sequence[int], service: str, node: int) -> None:
        columns = self._stage.ues
        self._log(ues, "released")
        for ue in ues:
            self.by_epoch[ue].append(service)
            columns["home"][ue], columns["service"][ue] = node, state.UP
            columns["epoch"][ue] += 1
        self._log(ues, "acquired")

    def _log(self, ues: Sequence[int], change: Literal["acquired", "released"]) -> None:
        stage = self._stage
        for ue in ues if self._logged else ():
            node, epoch = stage.names[stage.ues["home"][ue]], len(self.by_epoch[ue]) - 1
            stage.records.append(
                OwnershipRecord(
                    time_s=stage.now_s, ue=ue, service=self.of(ue), node=node, epoch=epoch, change=change
                )
            )
