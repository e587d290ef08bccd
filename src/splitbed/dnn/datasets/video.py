"""Decodes a video file into cached frames, once, so that no node needs a video library."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from splitbed.dnn.files import atomically, cache_path, stamp
from splitbed.dnn.pixels import check_size
from splitbed.errors import InputError

MAX_FRAMES, MAX_FRAMES_BYTES = 20_000, 4_000_000_000
JPEG_QUALITY = 95
# Not playlists, which could name other files and hosts.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,h264,hevc,m4v"


def frames_folder(video: Path) -> Path:
    """Its frames as 000001.jpg and so on, upright."""
    if not video.is_file():
        raise InputError(f"{video} does not exist. Paths are relative to the scenario.")
    folder = cache_path("frames", stamp(video))
    if not folder.exists():
        with atomically(folder) as scratch:
            scratch.mkdir()
            save_frames(video, scratch)
    return folder


def save_frames(video: Path, folder: Path) -> None:
    number = total_bytes = 0
    for number, frame in enumerate(decoded(video), 1):
        path = folder / f"{number:06}.jpg"
        frame.save(path, quality=JPEG_QUALITY)
        total_bytes += path.stat().st_size
        if number > MAX_FRAMES or total_bytes > MAX_FRAMES_BYTES:
            raise InputError(
                f"{video} is over the limit of {MAX_FRAMES:,} frames or {MAX_FRAMES_BYTES // 10**9} GB of "
                "them. Cut it, as with `ffmpeg -i FILE -t 60 part.mp4`."
            )
    if not number:
        raise InputError(f"{video} holds no frames. Give a video, or a folder of images.")


def decoded(video: Path) -> Iterator[Image.Image]:
    try:
        import av
    except ImportError as error:
        raise InputError(
            f"{video}: reading a video needs PyAV. Run `pip install 'splitbed[video]'`, or give a "
            "folder of frames."
        ) from error
    try:
        with av.open(str(video), container_options={"format_whitelist": CONTAINERS}) as container:
            for frame in container.decode(video=0) if container.streams.video else ():
                check_size(frame.width, frame.height)
                # Phones store their frames as the sensor lay.
                yield frame.to_image().rotate(frame.rotation, expand=True)
    except av.FFmpegError as error:
        raise InputError(
            f"{video}: damaged, or not a video ({error.strerror}). Save it again as MP4."
        ) from error
