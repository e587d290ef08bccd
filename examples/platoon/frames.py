"""Writes a clip for those who have none: a camera that sways over a photo of a cup, and back."""

import math
from pathlib import Path

from PIL import Image

from splitbed.dnn.images import PHOTOS

FRAMES = 24

folder = Path(__file__).with_name("frames")
folder.mkdir(exist_ok=True)
photo = Image.open(PHOTOS / "coffee.jpg")
width, height = round(0.8 * photo.width), photo.height
for number in range(FRAMES):
    left = round((photo.width - width) * (1 - math.cos(2 * math.pi * number / FRAMES)) / 2)
    photo.crop((left, 0, left + width, height)).save(folder / f"{number:03}.jpg", quality=90)
