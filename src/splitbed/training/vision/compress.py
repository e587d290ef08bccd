"""Trains a feature codec for each of a model's cuts."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import fx, nn

from splitbed.dnn.codecs.learned import CODEC_FILE, UNTRAINED_CUTS_USE, CodecCard, graph_files
from splitbed.dnn.datasets.imageset import Item
from splitbed.dnn.engine import Engine
from splitbed.dnn.files import Frozen, claim_folder, read_record, write_record
from splitbed.dnn.labels import class_indices
from splitbed.dnn.models.card import ModelCard
from splitbed.dnn.models.eager import stored_segments
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload
from splitbed.training.vision import deep
from splitbed.training.vision.autoencoder import Part, fit_part
from splitbed.training.vision.checkpoints import check_same_job
from splitbed.training.vision.data import Progress, Splits, batches, read_pixels
from splitbed.training.vision.devices import pick_device
from splitbed.training.vision.features import Features, affordable_groups, as_tensor, cache_features
from splitbed.training.vision.polishing import polished
from splitbed.training.vision.selection import Choice, Validation, all_steps, choose_step

UNFINISHED_FILE = "unfinished.json"
MIN_VALIDATION_IMAGES, MAX_VALIDATION_IMAGES = 15, 500
# Tried in turn for the paper's encoder. With 8 bits and no entropy coding they give 64x, 16x and 4x.
CHANNEL_FACTORS = (16, 4, 1)
HOPED_GAIN = 2.5


@dataclass(frozen=True)
class Settings:
    cuts: tuple[str, ...] = ()
    """Default: all of them."""
    encoder: Literal["light", "paper"] = "light"
    budget_points: float = 2.0
    fit_images: int = 256
    epochs: int = 10
    """Of the paper's encoder."""
    decoder_epochs: int = 2
    seed: int = 0
    device: str = "auto"


class Unfinished(Frozen):
    format: int = 1
    job: str
    done: tuple[str, ...] = ()
    codec: CodecCard


def compress(
    workload: Workload, splits: Splits, out: Path, settings: Settings, progress: Progress
) -> CodecCard:
    """Write a codec folder to `out`, going on after the last finished cut. The test split is not read."""
    device = pick_device(settings.device)
    if len(splits.valid) < MIN_VALIDATION_IMAGES:
        raise InputError(
            f"{len(splits.valid)} validation images cannot show whether a codec keeps to its budget. "
            f"Give at least {MIN_VALIDATION_IMAGES}, or about 120 images in a set without splits."
        )
    engine = Engine(workload)
    card = engine.model.card
    card.recipe.check_torch_classifier("Training a codec")
    cuts = card.inner_cuts(settings.cuts)
    state = resume(out, card, splits, settings)
    fitter = Fitter(engine, splits, settings, device, progress)
    pending = [cut for cut in cuts if card.names[cut] not in state.done]
    for group in affordable_groups(card, pending, len(fitter.pixels)):
        torch.manual_seed(settings.seed)
        cache = cache_features(fitter.segments, card, group, fitter.pixels, device, progress)
        for cut in group:
            name, trained = card.names[cut], dict(state.codec.cuts)
            if found := fitter.fit(cut, cache.pop(cut)):
                exported, trial = found.exported, found.trial
                write_record(out / UNFINISHED_FILE, state)
                for path, graph in zip(
                    graph_files(out, cut), (exported.encoder, exported.decoder), strict=True
                ):
                    path.write_bytes(graph)
                trained[name] = exported.trained
                progress.say(
                    f"{name}: {trial.bytes:,.0f} bytes, {trial.lost_points:.1f} points lost in validation"
                )
            else:
                progress.say(f"{name}: nothing met the budget, so this cut uses {UNTRAINED_CUTS_USE}.")
            codec = state.codec.model_copy(update={"cuts": trained})
            state = state.model_copy(update={"done": (*state.done, name), "codec": codec})
            write_record(out / UNFINISHED_FILE, state)
    write_record(out / CODEC_FILE, state.codec)
    (out / UNFINISHED_FILE).unlink(missing_ok=True)
    return state.codec


def resume(out: Path, card: ModelCard, splits: Splits, settings: Settings) -> Unfinished:
    images = [(splits.digests[item.path], item.label) for item in splits.train + splits.valid]
    job = hashlib.sha256(repr((card.fingerprint, replace(settings, device=""), images)).encode()).hexdigest()
    claim_folder(out, UNFINISHED_FILE)
    if (out / UNFINISHED_FILE).exists():
        state = read_record(out / UNFINISHED_FILE, Unfinished)
        check_same_job(out, state.job, job)
        return state
    codec = CodecCard(
        model=card.recipe.name,
        fingerprint=card.fingerprint,
        encoder=settings.encoder,
        budget_points=settings.budget_points,
        cuts={},
    )
    return Unfinished(job=job, codec=codec)


def sample(items: list[Item], count: int, seed: int) -> list[Item]:
    return [items[index] for index in np.random.default_rng(seed).permutation(len(items))[:count]]


class Fitter:
    """Fits one cut after another, from the first to the last."""

    def __init__(
        self, engine: Engine, splits: Splits, settings: Settings, device: torch.device, progress: Progress
    ) -> None:
        self.settings, self.device, self.progress = settings, device, progress
        self.train = sample(splits.train, settings.fit_images, settings.seed)
        valid = sample(splits.valid, MAX_VALIDATION_IMAGES, settings.seed)
        names = {item.label for item in splits.train + valid if item.label}
        self.classes = class_indices(names, engine.model.card.recipe)
        labels = [self.classes.get(item.label or "") for item in valid]
        if unknown := labels.count(None):
            progress.say(
                f"{unknown} validation images have no class of this model, so its own answers are used."
            )
        pixels = read_pixels(self.train + valid, engine.preprocess, progress)
        self.pixels = pixels[: len(self.train)]
        self.validation = Validation(engine, pixels[len(self.train) :], labels)
        self.segments = [part.to(device).requires_grad_(False) for part in stored_segments(engine.model)]

    def fit(self, cut: int, features: list[Features]) -> Choice | None:
        torch.manual_seed(self.settings.seed)
        self.validation.move_to(cut)
        for parts in self.candidates(cut, features):
            if found := choose_step(parts, self.validation, self.settings.budget_points, all_steps(parts)):
                return self.improve(parts, found, cut, features) or found
        return None

    def improve(self, parts: list[Part], found: Choice, cut: int, features: list[Features]) -> Choice | None:
        """Train the decoder for a coarser step than it could bear so far, and search around that."""
        step, epochs = found.exported.trained.step, self.settings.decoder_epochs
        if not epochs:
            return None
        parts = polished(parts, HOPED_GAIN * step, features, self.segments[cut:], epochs, self.progress)
        return choose_step(parts, self.validation, self.settings.budget_points, (step, HOPED_GAIN**2 * step))

    def candidates(self, cut: int, features: list[Features]) -> Iterator[list[Part]]:
        if self.settings.encoder == "light":
            yield [fit_part(each, nn.Identity(), nn.Identity(), self.device) for each in features]
            return
        tail = self.segments[cut:]
        labels = self.training_labels(features, tail)
        for factor in CHANNEL_FACTORS:
            pairs = deep.train_pairs(features, tail, labels, factor, self.settings.epochs, self.progress)
            yield [
                fit_part(each, pair.encoder, pair.decoder, self.device)
                for each, pair in zip(features, pairs, strict=True)
            ]

    @torch.no_grad()
    def training_labels(self, features: list[Features], tail: list[fx.GraphModule]) -> torch.Tensor:
        """The model's own answer stands in where an image has no class."""
        answers = []
        for part in batches(len(self.train), deep.BATCH):
            tensors = [as_tensor(each.values[part], self.device) for each in features]
            answers += deep.run_tail(tail, tensors).argmax(1).tolist()
        labels = [
            self.classes.get(item.label or "", own) for item, own in zip(self.train, answers, strict=True)
        ]
        return torch.tensor(labels, device=self.device)
