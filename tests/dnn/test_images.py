import io
import struct
import zlib
from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate

from splitbed.dnn.images import Preprocess, decode, fit, normalise, photo_paths, read_image
from splitbed.errors import InputError

RAMP = np.tile(np.arange(256, dtype=np.uint8), (8, 1))


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def grey_values(data):
    return np.asarray(decode(data).convert("L")).astype(int)


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (Image.fromarray(RAMP), "PNG"),
        (Image.fromarray(RAMP).convert("RGBA"), "PNG"),
        (Image.fromarray(RAMP).convert("LA"), "PNG"),
        (Image.fromarray(RAMP).convert("P"), "PNG"),
        (Image.fromarray(RAMP).convert("CMYK"), "TIFF"),
        (Image.fromarray(RAMP.astype(np.uint16) * 257), "PNG"),
        (Image.fromarray(RAMP.astype(np.uint16) * 16), "TIFF"),
        (Image.fromarray((RAMP.astype(np.uint16) * 16).astype(">u2")), "TIFF"),
        (Image.fromarray(RAMP.astype(np.float32) / 255), "TIFF"),
    ],
)
def test_every_depth_and_mode_gives_the_same_picture(image, kind):
    assert np.array_equal(grey_values(saved(image, kind)), RAMP)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray(RAMP).transpose(Image.Transpose.ROTATE_90)
    assert np.abs(grey_values(saved(sideways, kind, exif=exif)) - RAMP).max() <= 2


@pytest.mark.parametrize("inverted", [False, True])
def test_dicom_is_rescaled_and_windowed(inverted):
    scan = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    scan.WindowCenter, scan.WindowWidth = [40, -600], [400, 1500]
    scan.PhotometricInterpretation = "MONOCHROME1" if inverted else "MONOCHROME2"
    buffer = io.BytesIO()
    scan.save_as(buffer)
    hounsfield = scan.pixel_array - 1024.0
    expected = (((hounsfield - 39.5) / 399 + 0.5) * 255).clip(0, 255)
    assert np.abs(grey_values(buffer.getvalue()) - (255 - expected if inverted else expected)).max() <= 0.51


def scan_of(values, frames=1):
    """A CT file of signed 12-bit values."""
    scan = pydicom.dcmread(get_testdata_file("CT_small.dcm"))
    scan.Rows, scan.Columns = values.shape[-2:]
    scan.NumberOfFrames, scan.BitsStored, scan.HighBit, scan.RescaleIntercept = frames, 12, 11, 0
    scan.PixelData = values.astype("<i2").tobytes()
    return scan


def shown(scan):
    buffer = io.BytesIO()
    scan.save_as(buffer)
    return grey_values(buffer.getvalue())


def groups(**sequences):
    found = pydicom.Dataset()
    for name, values in sequences.items():
        item = pydicom.Dataset()
        item.update(values)
        setattr(found, name, [item])
    return found


def test_an_enhanced_file_takes_its_rescale_and_window_from_the_frames_groups():
    scan = scan_of(np.tile([[0, 500, 550, 600, 900]], (3, 1, 1)), frames=3)
    del scan.RescaleIntercept, scan.RescaleSlope
    scan.SharedFunctionalGroupsSequence = [
        groups(
            PixelValueTransformationSequence={"RescaleSlope": 2, "RescaleIntercept": -1000},
            FrameVOILUTSequence={"WindowCenter": 0, "WindowWidth": 10},
        )
    ]
    scan.PerFrameFunctionalGroupsSequence = [
        groups(FrameVOILUTSequence={"WindowCenter": centre, "WindowWidth": 256}) for centre in (0, 128, 0)
    ]
    assert shown(scan).tolist() == [[0, 0, 100, 200, 255]]


@pytest.mark.parametrize(
    ("syntax", "encode", "tolerance"),
    [
        (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12), 0),
        (uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), 1),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
        (uid.HTJ2KLossless, partial(imagecodecs.htj2k_encode, reversible=True), 0),
    ],
)
def test_compressed_dicom_reads_as_uncompressed_does(syntax, encode, tolerance):
    values = RAMP.astype(np.int16) * 4 + (100 if tolerance else -512)
    scan = scan_of(values)
    scan.file_meta.TransferSyntaxUID = syntax
    scan.PixelData = encapsulate([encode((values & 0xFFF).astype(np.uint16))])
    assert np.abs(shown(scan) - RAMP).max() <= tolerance
    scan.Rows = 2
    with pytest.raises(InputError, match="damaged"):
        shown(scan)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_an_oversized_image_is_refused_from_its_header(side):
    data = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match="limit of 120 million"):
        decode(bytes(data))


@pytest.mark.parametrize("content", [b"", b"not a picture", photo_paths()[0].read_bytes()[:5000]], ids=len)
def test_a_corrupt_image_is_named(tmp_path, content):
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.jpg: .*Replace or remove it"):
        read_image(tmp_path / "bad.jpg", Preprocess())


def test_preprocessing_is_torchvisions():
    from torchvision.models import ResNet18_Weights

    for path in photo_paths():
        expected = ResNet18_Weights.DEFAULT.transforms()(Image.open(path).convert("RGB")).numpy()
        found = normalise(fit(decode(path.read_bytes()), Preprocess()), Preprocess())[0]
        np.testing.assert_allclose(found, expected, atol=1e-6)
