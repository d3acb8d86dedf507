"""File formats to grey pixels, a page at a time and at no more resolution than is asked for."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from samehand.arrays import Pixels
from samehand.errors import LimitError, UnreadableFileError

MAX_PIXELS = 250_000_000
MAX_PAGES = 5_000
TOO_LARGE = f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".pdf"}
    | {".jp2", ".j2k", ".j2c", ".jpx", ".jpf"}
)

_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP")
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations
_PNG_TAIL_BYTES = 1 << 17  # twice the largest EXIF block
_VECTOR_PDF_DPI = 300
_VECTOR_PDF_PIXELS = 50_000_000  # some programs write a point for each pixel of a scan
_PDFIUM = threading.RLock()  # PDFium is not thread-safe, even across documents

# Pillow's own guard is process-wide and stops at 179 megapixels, below real archive scans.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Reader(NamedTuple):
    pages: int
    size: Callable[[int], tuple[int, int]]
    """A page's width and height, by its index."""
    decode: Callable[[int, int], Pixels]
    """A page's pixels, by its index and a reduction."""


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise LimitError(f"{TOO_LARGE} ({width} x {height})")


@contextmanager
def open_reader(file: IO[bytes]) -> Iterator[Reader]:
    head = file.read(1024)
    file.seek(0)
    if not head:
        raise UnreadableFileError("the file is empty")
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        with _pdf_reader(file) as reader:
            yield reader
    else:
        yield _image_reader(file)


def _image_reader(file: IO[bytes]) -> Reader:
    first = Image.open(file, formats=_FORMATS)
    # Further frames of other formats are previews, depth maps or animation, not pages.
    frames = _tiff_pages(first) if first.format == "TIFF" else [0]

    def select(index: int) -> Image.Image:
        if first.format != "TIFF":  # these can be set to a reduction only once
            return Image.open(file, formats=_FORMATS)
        first.seek(frames[index])
        return first

    def exif_of(image: Image.Image) -> Image.Exif:
        """A PNG may have it after its pixels, and Pillow would decode those even if it has none."""
        if image.format == "PNG":
            check_pixels(*image.size)
            file.seek(max(file.seek(0, os.SEEK_END) - _PNG_TAIL_BYTES, 0))
            if b"eXIf" in file.read():
                return select(0).getexif()
        return Image.Image.getexif(image)

    def size(index: int) -> tuple[int, int]:
        image = select(index)
        exif = exif_of(image) if image.format != "TIFF" else {}  # Pillow turns a TIFF by itself
        return image.size[::-1] if exif.get(ExifTags.Base.Orientation) in _SIDEWAYS else image.size

    def decode(index: int, reduction: int) -> Pixels:
        image: Any = select(index)
        longest = max(image.size)
        image.draft("L", tuple(max(side // reduction, 1) for side in image.size))
        if image.format == "JPEG2000" and reduction > 1:
            image.reduce = reduction.bit_length() - 1
            try:
                image.load()
            except OSError:  # fewer resolution levels, or a size that Pillow rounds wrongly
                image = select(index)
        ImageOps.exif_transpose(image, in_place=True)
        grey = _to_grey(image)
        left = round(reduction * max(grey.size) / longest)
        return np.asarray(grey.reduce(left) if left > 1 else grey)

    return Reader(len(frames), size, decode)


def _tiff_pages(image: Any) -> list[int]:
    """The frames that are pages, leaving out thumbnails, pyramid levels and masks."""
    pages: list[int] = []
    for frame in range(8 * MAX_PAGES):
        image.seek(frame)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101:
            pages.append(frame)
        if not image.tag_v2.next or len(pages) > MAX_PAGES:
            break
    return pages or [0]


def _to_grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image)).clip(0)
        peak = values.max()
        # Scanners put 10, 12 or 14 bits into 16 without saying so.
        white = peak if image.mode == "F" else 2 ** max(int(peak).bit_length(), 8) - 1
        return Image.fromarray((values * np.float32(255 / (white or 1)) + 0.5).astype(np.uint8))
    if image.mode == "LAB":
        return image.getchannel("L")
    if image.has_transparency_data:
        grey, alpha = image.convert("RGBA").convert("LA").split()
        return Image.composite(grey, Image.new("L", image.size, 255), alpha)
    return image.convert("L")


def _area_on_page(item: Any) -> float:
    """In square points. A PDF image is a unit square under its matrix and those of its forms."""
    a, b, c, d, *_ = item.get_matrix().get()
    return float(abs(a * d - b * c) * (_area_on_page(item.container) if item.container else 1))


@contextmanager
def _pdf_reader(file: IO[bytes]) -> Iterator[Reader]:
    import pypdfium2 as pdfium

    with _PDFIUM:
        try:
            pdf = pdfium.PdfDocument(file)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise UnreadableFileError("the PDF needs a password") from None
            raise
        count = len(pdf)

    @contextmanager
    def opened(index: int) -> Iterator[tuple[Any, float]]:
        """A page, and its pixels per point: those of its sharpest large image, if it has one."""
        with _PDFIUM:
            page = pdf[index]
            try:
                densities, page_area = [], math.prod(page.get_size())
                for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                    width, height = image.get_px_size()
                    check_pixels(width, height)
                    if (area := _area_on_page(image)) > 0.5 * page_area:
                        densities.append(math.sqrt(width * height / area))
                usual = min(_VECTOR_PDF_DPI / 72, math.sqrt(_VECTOR_PDF_PIXELS / page_area))
                yield page, max(densities, default=usual)
            finally:
                page.close()

    def size(index: int) -> tuple[int, int]:
        with opened(index) as (page, density):
            width, height = (max(round(side * density), 1) for side in page.get_size())
            return width, height

    def decode(index: int, reduction: int) -> Pixels:
        with opened(index) as (page, density):
            # The size is rounded up, and one pixel too many would resample the whole scan.
            bitmap = page.render(scale=density / reduction * (1 - 1e-6), grayscale=True)
            pixels = np.array(bitmap.to_numpy())
            bitmap.close()
            if pixels.min() == pixels.max():  # PDFium silently leaves out an image that is damaged
                for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                    image.get_bitmap().close()
            return pixels.reshape(pixels.shape[:2])

    try:
        yield Reader(count, size, decode)
    finally:
        with _PDFIUM:
            pdf.close()
