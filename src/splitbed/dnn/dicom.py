"""Shows a DICOM file as a viewer would."""

import io
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from splitbed.dnn.pixels import check_size, stretch
from splitbed.errors import InputError

# The compressions that pydicom cannot read with Pillow alone.
DECODERS: dict[str, Callable[..., NDArray[Any]]] = {
    **dict.fromkeys((uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), imagecodecs.jpeg8_decode),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), imagecodecs.jpeg2k_decode),
}
DISPLAY_GROUPS = ("PixelValueTransformationSequence", "FrameVOILUTSequence")


def read_frame(header: pydicom.Dataset, index: int) -> NDArray[Any]:
    """Its stored values, grey or RGB."""
    syntax = header.file_meta.TransferSyntaxUID
    if syntax not in DECODERS:
        try:
            return pixel_array(header, index=index)
        except RuntimeError as error:
            raise InputError(f"its pixels cannot be read as {syntax.name}. Save it uncompressed.") from error
    frame = get_frame(header.PixelData, index, number_of_frames=int(header.get("NumberOfFrames") or 1))
    # With room for the header's size only, a frame that claims more is refused.
    room = bytearray(header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8)
    stored = DECODERS[syntax](frame, out=room)
    if header.PixelRepresentation and stored.dtype.kind == "u":
        # JPEG has no sign, so the top stored bit is it.
        spare_bits = 32 - header.BitsStored
        return stored.astype(np.int32) << spare_bits >> spare_bits
    if syntax in uid.JPEGLSTransferSyntaxes and header.PhotometricInterpretation == "YBR_FULL":
        return convert_color_space(stored, "YBR_FULL", "RGB")
    return stored


def adopt_functional_groups(header: pydicom.Dataset, index: int) -> None:
    """An enhanced file keeps its rescale and window in groups, shared by all frames or for each."""
    shared = header.get("SharedFunctionalGroupsSequence", [])[:1]
    own = header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    for groups in (*shared, *own):
        for name in DISPLAY_GROUPS:
            for group in groups.get(name, [])[:1]:
                header.update(group)


def decode_dicom(data: bytes) -> Image.Image:
    """Rescale, then apply the file's first window. Of several frames, the middle one is read."""
    header = pydicom.dcmread(io.BytesIO(data))
    if "Rows" not in header:
        raise InputError("this DICOM file holds no image. Remove it.")
    check_size(header.Columns, header.Rows)
    index = int(header.get("NumberOfFrames") or 1) // 2
    stored = read_frame(header, index)
    adopt_functional_groups(header, index)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, header)
        return stretch(colours.astype(np.float32), 0, np.iinfo(colours.dtype).max)
    if stored.ndim == 3:
        return stretch(stored.astype(np.float32), 0, 2**header.BitsStored - 1)
    values = apply_modality_lut(stored, header)
    if header.get("WindowCenter") is not None and header.get("WindowWidth"):
        centre, width = (float(np.ravel(header[key].value)[0]) for key in ("WindowCenter", "WindowWidth"))
        # The linear window of DICOM PS3.3, C.11.2.1.2.
        black, white = centre - width / 2, centre + width / 2 - 1
    else:
        values = apply_voi_lut(values, header)
        black, white = float(values.min()), float(values.max())
    if header.PhotometricInterpretation == "MONOCHROME1":
        return stretch(-values.astype(np.float32), -white, -black)
    return stretch(values.astype(np.float32), black, white)
