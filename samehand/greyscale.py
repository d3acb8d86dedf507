"""An image of any mode to 8-bit grey, with few copies of it in memory."""

from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

_BAND_PIXELS = 1 << 22  # made grey at once, since that takes several copies
_CACHED_PIXELS = 1 << 17  # few enough to stay in the processor's cache
_PACKED_BYTES = {"RGB": 3, "RGB;16L": 6, "RGB;16B": 6}  # of a pixel, by Pillow's raw mode


def to_grey(image: Image.Image) -> Image.Image:
    image.load()
    if image.mode in ("1", "L", "RGB") and not image.has_transparency_data:
        return image if image.mode == "L" else image.convert("L")
    (width, height), white = image.size, None
    rows = max(_BAND_PIXELS // width, 1)
    bands = [(0, top, width, min(top + rows, height)) for top in range(0, height, rows)]
    if image.mode.startswith(("I", "F")):
        peak = max(_levels(image.crop(band)).max() for band in bands)
        # Scanners put 10, 12 or 14 bits into 16 without saying so.
        white = (peak or 1) if image.mode == "F" else 2 ** max(int(peak).bit_length(), 8) - 1
    grey = Image.new("L", image.size)
    for band in bands:
        grey.paste(_band_to_grey(image.crop(band), white), band)
    return grey


def _levels(image: Image.Image) -> Any:
    return np.nan_to_num(np.asarray(image)).clip(0)


def _band_to_grey(image: Image.Image, white: float | None) -> Image.Image:
    if white:
        return Image.fromarray((_levels(image) * np.float32(255 / white) + 0.5).astype(np.uint8))
    if image.mode == "LAB":
        return image.getchannel("L")
    if image.has_transparency_data:
        grey, alpha = image.convert("RGBA").convert("LA").split()
        return Image.composite(grey, Image.new("L", image.size, 255), alpha)
    return image.convert("L")


def packed_tiff_to_grey(image: Any, file: IO[bytes]) -> Image.Image | None:
    """The same, for an upright colour TIFF whose rows lie uncompressed and in order; else None.

    That is the usual archival master. Loading it whole takes five times the memory.
    """
    if not image.tile or image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        return None
    (width, height), (_, _, start, (packing, *_)) = image.size, image.tile[0]
    row_bytes, done = width * _PACKED_BYTES.get(packing, 0), 0
    for codec, (*place, bottom), offset, layout in image.tile:
        next_strip = "raw", [0, done, width], start + done * row_bytes, (packing, 0, 1)
        if (codec, place, offset, layout) != next_strip:
            return None
        done = bottom
    if not row_bytes or done != height:
        return None
    grey, rows = Image.new("L", image.size), max(_CACHED_PIXELS // width, 1)
    file.seek(start)
    for top in range(0, height, rows):
        size = width, min(rows, height - top)
        band = Image.frombytes("RGB", size, file.read(row_bytes * size[1]), "raw", packing)
        grey.paste(band.convert("L"), (0, top))
    return grey
