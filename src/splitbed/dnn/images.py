"""Reads an image file of any common kind and prepares it for a model."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pydantic import Field

from splitbed.dnn.files import Frozen
from splitbed.dnn.pixels import MAX_PIXELS, check_size, stretch
from splitbed.errors import InputError

PHOTOS = Path(__file__).parent / "photos"
MAX_FILE_BYTES = 512_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
DICOM_MAGIC_AT = slice(128, 132)
RESAMPLING = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}

Loaded = TypeVar("Loaded")


class Preprocess(Frozen):
    height: int = Field(default=224, ge=1, le=4096)
    width: int = Field(default=224, ge=1, le=4096)
    crop_fraction: float | None = Field(default=0.875, gt=0)
    """How much of the shorter side the central crop keeps. None stretches the whole image to fit."""
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    """One value for a grey model, three for RGB."""
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, len(self.mean), self.height, self.width

    @property
    def mode(self) -> str:
        return "L" if len(self.mean) == 1 else "RGB"


def photo_paths() -> list[Path]:
    return sorted(path for path in PHOTOS.iterdir() if path.suffix != ".md")


def decode(data: bytes) -> Image.Image:
    """An upright 8-bit image, grey or RGB. The kind is read from the content, never from a file's name."""
    try:
        if data[DICOM_MAGIC_AT] == b"DICM":
            from splitbed.dnn.dicom import decode_dicom

            return decode_dicom(data)
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=FORMATS)
            check_size(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
        return eight_bit(image)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"over the limit of {MAX_PIXELS // 10**6} million pixels. Scale it down.") from error
    except UnidentifiedImageError as error:
        raise InputError("not a JPEG, PNG, TIFF, BMP, WebP or DICOM image. Replace or remove it.") from error
    except Exception as error:  # Decoders raise many kinds on damaged data.
        raise InputError(f"the image is damaged ({error}). Replace or remove it.") from error


def eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        return stretch(values, values.min(), values.max())
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert(
            "RGB"
        )
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def fit(image: Image.Image, preprocess: Preprocess) -> Image.Image:
    """Resize and crop as torchvision's and timm's evaluation transforms do."""
    width, height = preprocess.width, preprocess.height
    image = image.convert(preprocess.mode)
    resampling = RESAMPLING[preprocess.interpolation]
    if preprocess.crop_fraction is None:
        return image.resize((width, height), resampling)
    scale = max(
        int(width / preprocess.crop_fraction) / image.width,
        int(height / preprocess.crop_fraction) / image.height,
    )
    full_width, full_height = int(image.width * scale + 1e-6), int(image.height * scale + 1e-6)
    if full_width * full_height > MAX_PIXELS:
        raise InputError(f"{image.width} x {image.height} pixels is too narrow to crop. Remove it.")
    left, top = round((full_width - width) / 2), round((full_height - height) / 2)
    return image.resize((full_width, full_height), resampling).crop((left, top, left + width, top + height))


def read_image(path: Path, preprocess: Preprocess) -> Image.Image:
    return read_file(path, lambda data: fit(decode(data), preprocess))


def read_file(path: Path, load: Callable[[bytes], Loaded]) -> Loaded:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is over the limit of {MAX_FILE_BYTES // 10**6} MB. Scale it down.")
        return load(path.read_bytes())
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix('workload.kind: ')}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


def normalise(image: Image.Image, preprocess: Preprocess) -> NDArray[np.float32]:
    """A fitted image as the model's input, shaped (1, channels, height, width)."""
    planes = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1).astype(np.float32, order="C")
    planes /= 255
    planes -= np.array(preprocess.mean, np.float32)[:, None, None]
    planes /= np.array(preprocess.std, np.float32)[:, None, None]
    return planes[None]
