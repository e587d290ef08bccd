"""Train a partition agent with Stable-Baselines3 in the twin, then run it live.

    pip install stable-baselines3
    python agents/sb3_partition.py single-cell ppo.safetensors
    splitbed run single-cell --agent partition=agents/sb3_partition.py:PpoAgent:ppo.safetensors

Only the actor's weights are saved, so running the agent needs neither Stable-Baselines3 nor torch.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from splitbed import (
    Checkpoint,
    Context,
    InputError,
    Mlp,
    PartitionAgent,
    PartitionDecision,
    PartitionObservation,
    PartitionView,
    load_checkpoint,
    save_checkpoint,
)


class PpoAgent(PartitionAgent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if context.argument is None:
            raise InputError("name the trained weights, as in sb3_partition.py:PpoAgent:ppo.safetensors")
        self.view = PartitionView(context.scenario, context.profile)
        choices = self.view.action_space.nvec
        checkpoint = load_checkpoint(Path(context.argument))
        checkpoint.require(ues=context.scenario.ue_count, choices=choices[:3].tolist())
        self.actor = Mlp(checkpoint.tensors, "", np.prod(self.view.observation_space.shape), choices.sum())
        self.splits = choices.cumsum()[:-1]

    def decide(self, observation: PartitionObservation) -> PartitionDecision:
        logits = self.actor(self.view.encode(observation).ravel())
        return self.view.decode([part.argmax() for part in np.split(logits, self.splits)], observation)


def train(out: Path, steps: int, seed: int, **env_options: Any) -> Any:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    from splitbed import PartitionEnv

    torch.set_num_threads(1)
    envs = VecNormalize(make_vec_env(lambda: PartitionEnv(**env_options), 8, seed), norm_obs=False, gamma=0.8)
    # A decision's effects are over within a few frames, hence the low discount.
    settings = {"gamma": 0.8, "n_steps": 64, "batch_size": 128, "learning_rate": 2e-3, "n_epochs": 5}
    model = PPO("MlpPolicy", envs, policy_kwargs={"activation_fn": torch.nn.ReLU}, seed=seed, **settings)
    model.learn(steps, progress_bar=True)

    actor = torch.nn.Sequential(*model.policy.mlp_extractor.policy_net, model.policy.action_net)
    tensors = {name: tensor.cpu().numpy() for name, tensor in actor.state_dict().items()}
    choices = model.action_space.nvec.reshape(-1, 3)
    trained_for = {"ues": len(choices), "choices": choices[0].tolist()}
    save_checkpoint(Checkpoint("partition", "sb3-ppo", tensors, trained_for, {"steps": steps}), out)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train PPO in the twin and save its actor.")
    parser.add_argument("scenario", help="a file or a built-in name")
    parser.add_argument("out", type=Path, help="the safetensors file to write")
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.out.exists() or not arguments.out.parent.is_dir():
        parser.error(f"{arguments.out} must be a new file in a folder that exists")
    try:
        train(arguments.out, arguments.steps, arguments.seed, scenario=arguments.scenario)
    except InputError as error:
        parser.error(str(error))
