"""Files to grey pages, one at a time and at no more resolution than is asked for."""

import io
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from samehand.arrays import Pixels
from samehand.errors import InputError, LimitError, SamehandError, UnreadableFileError

MAX_PIXELS = 250_000_000
MAX_PAGES = 5_000
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".webp", ".pdf"}
)

_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP")
_VECTOR_PDF_DPI = 300
_PDFIUM = threading.RLock()  # PDFium is not thread-safe, even across documents

# Pillow's own guard is process-wide and stops at 179 megapixels, below real archive scans.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Box(NamedTuple):
    """A rectangle in the pixels of a page as a viewer shows it."""

    x: int
    y: int
    w: int
    h: int

    @classmethod
    def parse(cls, text: str) -> "Box":
        try:
            return cls(*map(int, text.split(",")))
        except (TypeError, ValueError):
            raise InputError(f"a region is four whole numbers x,y,w,h, not {text!r}") from None


@dataclass(frozen=True)
class Document:
    """A scan, or part of one: `Document("letter.pdf", page=2, region=Box(0, 0, 900, 400))`."""

    source: str | os.PathLike[str] | bytes | IO[bytes]
    name: str = ""
    """What results and errors call it; by default the path as it was given."""
    page: int | None = None
    """Counted from 1. Without it, every page."""
    region: Box | None = None

    @property
    def label(self) -> str:
        if not self.name and isinstance(self.source, str | os.PathLike):
            return os.fspath(self.source)
        return self.name or "image"


@dataclass(frozen=True)
class Page:
    """One page, which can be decoded until the next one is taken from its file."""

    number: int
    width: int
    height: int
    box: Box
    """The part that was asked for."""
    _decode: Callable[[int], Pixels]

    def grey(self, reduction: int = 1) -> Pixels:
        """Return `box` as (height, width), about `reduction` (a power of two) times smaller."""
        whole = self._decode(reduction)
        x, y, w, h = self.box
        down, across = whole.shape[0] / self.height, whole.shape[1] / self.width
        rows = slice(int(y * down), math.ceil((y + h) * down))
        return whole[rows, int(x * across) : math.ceil((x + w) * across)]


class _Reader(NamedTuple):
    count: int  # type: ignore[assignment]
    size: Callable[[int], tuple[int, int]]
    decode: Callable[[int, int], Pixels]


def read_pages(document: Document) -> Iterator[Page]:
    """Yield the pages of a document, or raise an `InputError` that names it and the cause."""
    name = document.label
    with _explained(name), _opened(document) as file, _reader(file, name) as reader:
        if reader.count > MAX_PAGES:
            raise LimitError(f"{name}: has more than the limit of {MAX_PAGES:,} pages")
        for number in _numbers(document, reader.count):
            where = f"{name}, page {number}" if reader.count > 1 else name
            with _explained(where):
                width, height = reader.size(number - 1)
            _check_pixels(width, height, where)

            def decode(reduction: int, index: int = number - 1, where: str = where) -> Pixels:
                with _explained(where):
                    return reader.decode(index, reduction)

            yield Page(number, width, height, _clip(document.region, width, height, where), decode)


def _numbers(document: Document, count: int) -> range:
    if document.page is None:
        if document.region and count > 1:
            raise InputError(f"{document.label}: has {count} pages, so a region needs a page")
        return range(1, count + 1)
    if not 1 <= document.page <= count:
        raise InputError(f"{document.label}: has no page {document.page}, only 1 to {count}")
    return range(document.page, document.page + 1)


def _clip(region: Box | None, width: int, height: int, name: str) -> Box:
    x, y, w, h = region or (0, 0, width, height)
    if not (0 <= x < width and 0 <= y < height and w > 0 and h > 0):
        raise InputError(
            f"{name}: the region {x},{y},{w},{h} is empty or outside its {width} x {height} pixels"
        )
    return Box(x, y, min(w, width - x), min(h, height - y))


def _check_pixels(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(f"{name} ({width} x {height})")


def _too_large(name: str) -> LimitError:
    return LimitError(f"{name}: is larger than the limit of {MAX_PIXELS // 10**6} megapixels")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (SamehandError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large(name) from None
    except UnidentifiedImageError:
        raise UnreadableFileError(
            f"{name}: is not a JPEG, PNG, TIFF, JPEG 2000, WebP or PDF file, "
            "or is truncated or damaged in its header"
        ) from None
    except Exception as error:  # decoders report damage with almost any type
        cause = getattr(error, "strerror", None) or f"is truncated or damaged ({error})"
        raise UnreadableFileError(f"{name}: {cause}") from error


@contextmanager
def _opened(document: Document) -> Iterator[IO[bytes]]:
    if isinstance(document.source, bytes):
        yield io.BytesIO(document.source)
    elif isinstance(document.source, str | os.PathLike):
        with Path(document.source).open("rb") as file:
            yield file
    else:
        yield document.source


@contextmanager
def _reader(file: IO[bytes], name: str) -> Iterator[_Reader]:
    file.seek(0)
    head = file.read(1024)
    file.seek(0)
    if not head:
        raise UnreadableFileError(f"{name}: the file is empty")
    if b"%PDF-" in head:
        with _pdf_reader(file, name) as reader:
            yield reader
    else:
        yield _image_reader(file)


def _image_reader(file: IO[bytes]) -> _Reader:
    first = Image.open(file, formats=_FORMATS)
    # Further frames of other formats are previews, depth maps or animation, not pages.
    frames = _tiff_pages(first) if first.format == "TIFF" else [0]

    def select(index: int) -> Image.Image:
        if first.format != "TIFF":  # these can be set to a reduction only once
            return Image.open(file, formats=_FORMATS)
        first.seek(frames[index])
        return first

    def size(index: int) -> tuple[int, int]:
        image = select(index)
        # Pillow turns a TIFF by itself. Its PNG reader would decode the page to look for EXIF.
        exif = Image.Image.getexif(image) if image.format != "TIFF" else {}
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

    return _Reader(len(frames), size, decode)


_SIDEWAYS = (5, 6, 7, 8)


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


@contextmanager
def _pdf_reader(file: IO[bytes], name: str) -> Iterator[_Reader]:
    import pypdfium2 as pdfium

    with _PDFIUM:
        try:
            pdf = pdfium.PdfDocument(file)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise UnreadableFileError(f"{name}: the PDF needs a password") from None
            raise
        count = len(pdf)

    @contextmanager
    def opened(index: int) -> Iterator[tuple[Any, float]]:
        """A page, and its pixels per point: those of its sharpest large image, if it has one."""
        with _PDFIUM:
            page = pdf[index]
            try:
                densities = []
                for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
                    width, height = image.get_px_size()
                    _check_pixels(width, height, f"{name}, page {index + 1}")
                    left, bottom, right, top = image.get_bounds()
                    area = (right - left) * (top - bottom)
                    if area > 0.5 * math.prod(page.get_size()):
                        densities.append(math.sqrt(width * height / area))
                yield page, max(densities, default=_VECTOR_PDF_DPI / 72)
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
            return pixels.reshape(pixels.shape[:2])

    try:
        yield _Reader(count, size, decode)
    finally:
        with _PDFIUM:
            pdf.close()
