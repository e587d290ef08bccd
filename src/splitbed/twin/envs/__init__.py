"""The twin and the live testbed as Gymnasium and PettingZoo environments."""

import gymnasium

from splitbed.twin.envs.multi import MigrationAecEnv, OffloadAecEnv, PartitionParallelEnv
from splitbed.twin.envs.single import JointEnv, MigrationEnv, OffloadEnv, PartitionEnv

__all__ = [
    "JointEnv",
    "MigrationAecEnv",
    "MigrationEnv",
    "OffloadAecEnv",
    "OffloadEnv",
    "PartitionEnv",
    "PartitionParallelEnv",
]

for _name in ("Partition", "Offload", "Migration", "Joint"):
    gymnasium.register(
        f"splitbed/{_name}-v0",
        f"splitbed.twin.envs.single:{_name}Env",
        vector_entry_point=f"splitbed.twin.envs.vector:{_name}VectorEnv",
    )
