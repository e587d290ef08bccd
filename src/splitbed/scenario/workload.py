"""Schema of what the UEs compute."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator

from splitbed.scenario.base import FilePath, Positive, Section, beside_file

BUILTIN_CODECS = ("raw", "int8", "int4")
SHIPPED_CODEC = "learned"
BUILTIN_MODELS = {
    "resnet18": "timm:resnet18.tv_in1k",
    "vgg11": "timm:vgg11.tv_in1k",
    "vgg19": "timm:vgg19.tv_in1k",
    "alexnet": "torchvision:alexnet",
    "mobilenetv2": "timm:mobilenetv2_100.ra_in1k",
}
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv")


def split_factory(model: str) -> tuple[Path, str] | None:
    """The file and function of `file.py:factory`."""
    file, _, function = model.rpartition(":")
    return (Path(file), function) if file.endswith(".py") else None


class SyntheticTasks(Section):
    """Tasks given as bits and cycles, for the twin only. A node's or a UE's `cpus` then means GHz."""

    size_mbit: tuple[Positive, Positive] = (0.5, 2.0)
    """Uniform between the two."""
    cycles_per_bit: Positive = 500
    deadline_ms: tuple[Positive, Positive] | None = None
    """Uniform between the two. Default: the workload's deadline."""

    @field_validator("size_mbit", "deadline_ms")
    @classmethod
    def _in_order(cls, span: tuple[float, float] | None) -> tuple[float, float] | None:
        if span and span[0] > span[1]:
            raise ValueError("give the smaller value first")
        return span


class Workload(Section):
    model: str = "timm:resnet18.tv_in1k"
    """resnet18, vgg11, vgg19, alexnet, mobilenetv2, timm:NAME, file.py:factory or a model folder."""
    weights: Literal["pretrained", "random"] | FilePath = Field(
        default="pretrained", union_mode="left_to_right"
    )
    """Or a safetensors file or state dict. With `random`, no accuracy is reported."""
    backend: Literal["auto", "torch"] = "auto"
    """`auto` runs on ONNX Runtime wherever that gives torch's output."""
    images: FilePath | None = None
    """A folder, whose class folders give labels, or a CSV of path and label. Default: built-in photos."""
    order: Literal["in_order", "random"] | None = None
    """How each UE goes through the inputs. Default: in order for a video and for detection."""
    codec: str = "int8"
    """raw (lossless), int8, int4, learned (shipped for the default model), or a trained codec's folder."""
    input_codec: Literal["jpeg", "pixels"] | None = None
    """How a task that is offloaded whole travels. Default: pixels with the raw codec, otherwise jpeg."""
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 90
    profile: FilePath | None = None
    """Costs in place of the model's own. The file must be of this model and codec."""
    device_profile: FilePath | None = None
    """A real device's time and power at each cut. A UE of `cpus: 1` then behaves like that device."""
    synthetic: SyntheticTasks | None = None
    """Tasks of bits and cycles in place of a model."""
    arrivals: Literal["poisson", "periodic", "per_slot", "backlog", "external"] = "poisson"
    """`backlog` queues every task at the start; `external` waits for Locust."""
    rate_hz: Annotated[float, Field(gt=0, le=1000)] = 1.0
    """Tasks a second from each UE."""
    backlog_tasks: Annotated[int, Field(ge=1, le=100_000)] = 200
    """Mean number of tasks a UE starts with under `backlog` arrivals."""
    backlog_exact: bool = False
    """Start with exactly `backlog_tasks`, not a Poisson number."""
    deadline_ms: Positive = 1000
    """A later result counts as a miss, but the task still completes."""
    give_up_s: Positive = 30
    """A task with no result after this long fails."""
    queue_limit: Annotated[int, Field(ge=1, le=100_000)] = 256
    """Tasks that may wait at one UE or worker. More fail as overload."""

    @field_validator("model")
    @classmethod
    def _resolve_model(cls, model: str, info: ValidationInfo) -> str:
        if factory := split_factory(model):
            return f"{beside_file(factory[0], info)}:{factory[1]}"
        if model.lower() in BUILTIN_MODELS:
            return model.lower()
        return model if model.startswith("timm:") else str(beside_file(Path(model), info))

    @field_validator("codec")
    @classmethod
    def _resolve_codec(cls, codec: str, info: ValidationInfo) -> str:
        if codec.lower() in (*BUILTIN_CODECS, SHIPPED_CODEC):
            return codec.lower()
        return str(beside_file(Path(codec), info))

    @property
    def video(self) -> Path | None:
        return self.images if self.images and self.images.suffix.lower() in VIDEO_SUFFIXES else None

    @property
    def in_order(self) -> bool:
        return self.order == "in_order" if self.order else self.video is not None

    @property
    def sent_jpeg_quality(self) -> int | None:
        """None if a task that is offloaded whole travels as pixels."""
        sends_jpeg = self.input_codec == "jpeg" if self.input_codec else self.codec != "raw"
        return self.jpeg_quality if sends_jpeg else None
