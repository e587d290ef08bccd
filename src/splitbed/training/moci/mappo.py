"""Multi-agent PPO with hybrid actions. With an LSTM critic and a Wasserstein term, it is MOCI."""

import torch
from torch import Tensor, nn

from splitbed.agents.moci.actions import GAUSSIAN_OUTPUTS, Actions, Heads, sampled
from splitbed.agents.moci.features import PAPER_STATE_FEATURES, PATH_STATE_FEATURES, SHARED_STATE_FEATURES
from splitbed.agents.network import Singles
from splitbed.training.moci.base import PartitionLearner
from splitbed.training.moci.config import MappoConfig
from splitbed.training.moci.critic import Critic
from splitbed.training.moci.objective import Policy, advantages, clipped_surrogate, wasserstein
from splitbed.training.moci.worlds import Rollout, Worlds

_GRADIENT_LIMIT = 1.0


class Mappo(PartitionLearner):
    def __init__(self, config: MappoConfig) -> None:
        super().__init__(config, GAUSSIAN_OUTPUTS)
        self.config = config
        inputs = {"shared": SHARED_STATE_FEATURES, "path": PATH_STATE_FEATURES}.get(config.form)
        inputs = inputs or PAPER_STATE_FEATURES * self._trained_for["ues"]
        self.critic = Critic(inputs, config.critic_width, recurrent=config.critic == "lstm")
        self.optimiser.add_param_group({"params": self.critic.parameters()})

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {"actor": self.actor, "critic": self.critic, "optimiser": self.optimiser}

    def _act(self, heads: Heads[Singles]) -> Actions:
        return sampled(heads, self.config.form, self.rng)

    def _learn(self, rollouts: list[tuple[Worlds, Rollout]]) -> dict[str, float]:
        config = self.config
        batches = [self.windows(worlds, rollout) for worlds, rollout in rollouts]
        for _ in range(config.epochs):
            orders = [self.rng.permutation(batch["ended"].shape[1]) for batch in batches]
            for part in range(config.minibatches):
                self.optimiser.zero_grad()
                terms = [
                    self.backward({name: values[:, chosen] for name, values in batch.items()})
                    for batch, order in zip(batches, orders, strict=True)
                    if len(chosen := torch.from_numpy(order[part :: config.minibatches].copy()))
                ]
                if terms:
                    figures = terms[0]
                    nn.utils.clip_grad_norm_(self.actor.parameters(), _GRADIENT_LIMIT)
                    nn.utils.clip_grad_norm_(self.critic.parameters(), _GRADIENT_LIMIT)
                    self.optimiser.step()
        return figures

    @torch.no_grad()
    def windows(self, worlds: Worlds, rollout: Rollout) -> Rollout:
        """Add the old policy and the advantages, and cut time into windows: [frame, window, ...]."""
        config, states, ended = self.config, rollout["state"], rollout["ended"]
        start = worlds.memory
        if start is None:
            start = torch.zeros(*states.shape[1:3], self.critic.memory_width)
        values, memories = self.critic(states, ended, start)
        # An episode that was only cut short is still worth what would have followed.
        after = self.critic.value(rollout["next_state"], memories) * ~rollout["terminated"][..., None]
        errors = rollout["reward"] + config.discount * after - values
        advantage = advantages(errors, ended, config.discount * config.gae_lambda)
        carried = torch.cat([start[None], memories * ~ended[..., None, None]])
        worlds.memory = carried[-1]

        old = Policy.of(self.actor(rollout))
        batch = {name: part for name, part in rollout.items() if not name.startswith("next_")} | {
            "memory": carried[:-1],
            "target": advantage + values,
            "advantage": (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8),
            "old_log_probability": _log_probability(old, rollout),
            **{f"old_{name}": part for name, part in old._asdict().items()},
        }
        return {
            name: part.unflatten(0, (-1, config.window)).transpose(0, 1).flatten(1, 2)
            for name, part in batch.items()
        }

    def backward(self, batch: Rollout) -> dict[str, float]:
        """Add the gradient of the actors' and the critic's losses on some windows."""
        config = self.config
        new = Policy.of(self.actor(batch))
        log_ratio = _log_probability(new, batch) - batch["old_log_probability"]
        surrogate = clipped_surrogate(log_ratio, batch["advantage"], config.clip).mean()
        distance = wasserstein(new, Policy(*(batch[f"old_{name}"] for name in Policy._fields))).mean()
        entropy = new.entropy().mean()
        values, _ = self.critic(batch["state"], batch["ended"], batch["memory"][0])
        critic_loss = nn.functional.mse_loss(values, batch["target"])
        objective = surrogate - config.wasserstein_weight * distance + config.entropy_weight * entropy
        (critic_loss - objective).backward()
        return {"critic_loss": critic_loss.item(), "entropy": entropy.item(), "wasserstein": distance.item()}


def _log_probability(policy: Policy, batch: Rollout) -> Tensor:
    return policy.log_probability(batch["chosen_cut"], batch["chosen_channel"], batch["chosen_power"])
