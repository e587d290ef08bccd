"""Fits a pretrained backbone to a labelled image set."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from splitbed.dnn.datasets.imageset import Item, raise_listed
from splitbed.dnn.files import Frozen, claim_folder, write_record
from splitbed.dnn.images import Preprocess
from splitbed.dnn.models.building import head_name, load_model, replace_head
from splitbed.dnn.models.card import SEEN_FILE, Recipe
from splitbed.dnn.models.exporting import fingerprint, write_model_folder
from splitbed.dnn.models.tracing import trace
from splitbed.dnn.profiling.scoring import Estimate, share
from splitbed.errors import InputError, RunError
from splitbed.scenario.workload import Workload
from splitbed.training.vision import checkpoints
from splitbed.training.vision.data import Progress, Splits, batches, read_pixels, read_splits, to_input
from splitbed.training.vision.devices import fast_layout, fast_precision, pick_device
from splitbed.training.vision.hardening import coarse_features

REPORT_FILE = "report.json"
BATCH = 16
HEAD_RATE_FACTOR = 10
WARM_UP_SHARE = 0.1
LABEL_SMOOTHING = 0.05


@dataclass(frozen=True)
class Settings:
    epochs: int = 10
    learning_rate: float = 5e-4
    seed: int = 0
    device: str = "auto"


class Report(Frozen):
    format: int = 1
    classes: tuple[str, ...]
    history: list[dict[str, float]]
    kept_epoch: int
    test_images: int
    test_copies_left_out: int
    test_accuracy: Estimate
    confusion: list[list[int]]
    """Rows are true classes, and columns predicted ones."""


@dataclass(frozen=True)
class Labelled:
    pixels: NDArray[np.uint8]
    labels: torch.Tensor


def finetune(workload: Workload, images: Path, out: Path, settings: Settings, progress: Progress) -> Report:
    """Write a model folder to `out`, going on from its checkpoint if it has one."""
    device = pick_device(settings.device)
    splits = read_splits(images, progress)
    classes = find_classes(splits, images)
    module, recipe = with_new_head(workload, classes, out.resolve().name)
    trace(module)  # A model that cannot be cut must fail now, not after training.
    job = repr((replace(settings, device=""), fingerprint(module, recipe), classes))
    job += repr([(splits.digests[item.path], item.label) for item in splits.train + splits.valid])
    claim_folder(out, checkpoints.CHECKPOINT_FILE)
    train, valid, test = read_labelled(splits, recipe, progress)
    trainer = Trainer(module, recipe.preprocess, settings, device)
    history = trainer.fit(train, valid, out, hashlib.sha256(job.encode()).hexdigest(), progress)
    predicted = trainer.scores(test).argmax(1)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (test.labels.numpy(), predicted.numpy()), 1)
    report = Report(
        classes=classes,
        history=history,
        kept_epoch=best_epoch(history) + 1,
        test_images=len(splits.test),
        test_copies_left_out=splits.test_copies,
        test_accuracy=share((predicted == test.labels).numpy()),
        confusion=confusion.tolist(),
    )
    write_record(out / REPORT_FILE, report)
    (out / SEEN_FILE).write_text(
        "".join(f"{splits.digests[item.path]}\n" for item in splits.train + splits.valid)
    )
    module.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    write_model_folder(out, module, recipe)
    (out / checkpoints.CHECKPOINT_FILE).unlink()
    return report


def find_classes(splits: Splits, source: Path) -> tuple[str, ...]:
    classes = sorted({item.label for item in splits.train if item.label is not None})
    if len(classes) < 2:
        raise InputError(f"{source}: needs at least two classes. Put each class in a folder of its own.")
    everything = splits.train + splits.valid + splits.test
    problems = [f"{item.path}: has no class. Give it one." for item in everything if not item.label]
    problems += [
        f"{source}: the class {label} is not clearly one of {', '.join(classes[:20])}. Rename it."
        for label in sorted({item.label for item in everything if item.label} - set(classes))
    ]
    raise_listed(problems)
    return tuple(sorted(classes, key=int) if all(name.isdecimal() for name in classes) else classes)


def with_new_head(workload: Workload, classes: tuple[str, ...], name: str) -> tuple[nn.Module, Recipe]:
    module, recipe = load_model(workload)
    for parameter in replace_head(module, len(classes)).parameters():
        nn.init.zeros_(parameter)
    # A central crop suits photos of objects, but a finding may lie at the edge of a scan.
    preprocess = recipe.preprocess.model_copy(update={"crop_fraction": None})
    changes = {"name": name, "classes": classes, "aliases": {}, "trained": True, "head_replaced": True}
    changes["never_loaded"] = False
    return module, recipe.model_copy(update=changes | {"preprocess": preprocess})


def read_labelled(splits: Splits, recipe: Recipe, progress: Progress) -> list[Labelled]:
    parts: list[list[Item]] = [splits.train, splits.valid, splits.test]
    pixels = read_pixels([item for part in parts for item in part], recipe.preprocess, progress)
    position = {name: index for index, name in enumerate(recipe.classes)}
    arrays = np.split(pixels, np.cumsum([len(part) for part in parts[:-1]]))
    return [
        Labelled(array, torch.tensor([position[item.label or ""] for item in part]))
        for array, part in zip(arrays, parts, strict=True)
    ]


def best_epoch(history: list[dict[str, float]]) -> int:
    return int(np.argmin([epoch["valid_loss"] for epoch in history]))


def augment(pixels: torch.Tensor) -> torch.Tensor:
    """Small turns, zooms, shifts and changes of contrast. No mirroring: left and right may be the class."""

    def jitter(size: float) -> torch.Tensor:
        return (torch.rand(len(pixels), device=pixels.device) * 2 - 1) * size

    angle, zoom_x, zoom_y = jitter(0.2), 1 + jitter(0.15), 1 + jitter(0.15)
    rows = [zoom_x * angle.cos(), -angle.sin(), jitter(0.12), angle.sin(), zoom_y * angle.cos(), jitter(0.12)]
    grid = functional.affine_grid(
        torch.stack(rows, 1).view(-1, 2, 3), list(pixels.shape), align_corners=False
    )
    moved = functional.grid_sample(pixels.float(), grid, padding_mode="border", align_corners=False)
    return (moved * (1 + jitter(0.25)).view(-1, 1, 1, 1) + jitter(20).view(-1, 1, 1, 1)).clamp(0, 255)


class Trainer:
    def __init__(
        self, module: nn.Module, preprocess: Preprocess, settings: Settings, device: torch.device
    ) -> None:
        self.layout = fast_layout(module, preprocess.shape)
        self.module = module.to(device, memory_format=self.layout).requires_grad_()  # type: ignore[call-overload]
        self.preprocess, self.settings, self.device = preprocess, settings, device
        head = list(module.get_submodule(head_name(module) or "").parameters())
        body = [each for each in module.parameters() if not any(each is other for other in head)]
        groups = [{"params": body, "factor": 1}, {"params": head, "factor": HEAD_RATE_FACTOR}]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)

    def fit(
        self, train: Labelled, valid: Labelled, out: Path, job: str, progress: Progress
    ) -> list[dict[str, float]]:
        """Leaves the module with the weights of the epoch with the least validation loss."""
        history: list[dict[str, float]] = []
        best: checkpoints.State = {}
        if saved := checkpoints.load_checkpoint(out, job):
            history, best = saved.history, saved.states["best"]
            self.module.load_state_dict(saved.states["model"])
            checkpoints.restore_optimiser(self.optimiser, saved.states["optimiser"])
            progress.say(f"Going on after epoch {len(history)}.")
        for epoch in range(len(history), self.settings.epochs):
            train_loss = self.run_epoch(train, epoch, progress)
            scores = self.scores(valid)
            valid_loss = functional.cross_entropy(scores, valid.labels).item()
            if not math.isfinite(train_loss + valid_loss):
                raise RunError(f"the loss is not finite in epoch {epoch + 1}. Use a lower --learning-rate.")
            accuracy = (scores.argmax(1) == valid.labels).float().mean().item()
            history.append({"train_loss": train_loss, "valid_loss": valid_loss, "valid_accuracy": accuracy})
            if best_epoch(history) == epoch:
                best = {name: value.clone() for name, value in self.module.state_dict().items()}
            states = {"model": self.module.state_dict(), "best": best}
            states["optimiser"] = checkpoints.optimiser_state(self.optimiser)
            checkpoints.save_checkpoint(out, checkpoints.Checkpoint(job, history, states))
            progress.say(
                f"Epoch {epoch + 1}: training loss {train_loss:.3f}, validation loss {valid_loss:.3f}, "
                f"validation accuracy {accuracy:.1%}"
            )
        self.module.load_state_dict(best)
        return history

    def run_epoch(self, train: Labelled, epoch: int, progress: Progress) -> float:
        # Seeded for each epoch, so that a resumed run is the same as an unbroken one.
        torch.manual_seed(self.settings.seed * 100_003 + epoch)
        count = len(train.labels)
        # Batches of even size: batch norm cannot train on a last batch of one.
        chunks = torch.randperm(count).tensor_split(math.ceil(count / BATCH))
        self.module.train()
        total = 0.0
        for step in progress.track(range(len(chunks)), f"Epoch {epoch + 1} of {self.settings.epochs}"):
            self.set_rate((epoch + (step + 0.5) / len(chunks)) / self.settings.epochs)
            pixels = augment(torch.from_numpy(train.pixels[chunks[step].numpy()]).to(self.device))
            with fast_precision(self.device), coarse_features(self.module, len(pixels)):
                scores = self.module(self.prepare(pixels))
            labels = train.labels[chunks[step]].to(self.device)
            loss = functional.cross_entropy(scores.float(), labels, label_smoothing=LABEL_SMOOTHING)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.item() * len(labels)
        return total / count

    def set_rate(self, done: float) -> None:
        rate = self.settings.learning_rate * min(done / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["factor"]

    def prepare(self, pixels: torch.Tensor) -> torch.Tensor:
        return to_input(pixels, self.preprocess).contiguous(memory_format=self.layout)

    @torch.no_grad()
    def scores(self, images: Labelled) -> torch.Tensor:
        self.module.eval()
        parts = (torch.from_numpy(images.pixels[part]) for part in batches(len(images.labels), BATCH))
        return torch.cat([self.module(self.prepare(part.to(self.device))).cpu() for part in parts])
