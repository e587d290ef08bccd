"""Stable-Baselines3's PPO, with its default settings, learns where services should move.

python agents/sb3_migration.py heavy-state-v1 ppo.safetensors 300    # CPU seconds
splitbed run heavy-state-v1 --agent migration=agents/sb3_migration.py:PpoAgent:ppo.safetensors
"""

import sys
import time
from pathlib import Path

import numpy as np

import splitbed


class PpoAgent(splitbed.MigrationAgent):
    def __init__(self, context: splitbed.Context) -> None:
        super().__init__(context)
        self.view = splitbed.RichMigrationView(context.scenario, context.profile)
        self.saved = splitbed.load_checkpoint(Path(context.argument or "ppo.safetensors"))
        self.saved.require(cells=len(context.scenario.edges))

    def decide(self, observation: splitbed.MigrationObservation) -> splitbed.MigrationDecision:
        values, weights = self.view.encode(observation), self.saved.tensors
        for layer in ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2", "action_net"):
            logits = weights[f"{layer}.weight"] @ values + weights[f"{layer}.bias"]
            values = np.tanh(logits)
        return self.view.decode(logits.argmax(), observation)


if __name__ == "__main__":
    from stable_baselines3 import PPO

    scenario, out, cpu_s = sys.argv[1:]
    model = PPO("MlpPolicy", splitbed.MigrationEnv(scenario, view=splitbed.RichMigrationView), seed=10_000)
    model.learn(10**9, callback=lambda *_: time.process_time() < float(cpu_s))
    weights = {name: tensor.cpu().numpy() for name, tensor in model.policy.state_dict().items()}
    cells, steps = {"cells": int(model.action_space.n)}, {"steps": model.num_timesteps}
    splitbed.save_checkpoint(splitbed.Checkpoint("migration", "ppo", weights, cells, steps), Path(out))
