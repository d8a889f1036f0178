"""Image files as people have them, to RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError

MAX_SIDE = 16_384
MAX_PIXELS = 80_000_000

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"})
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_QUARTER_TURNS = (5, 6, 7, 8)


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise InputError(f"the image is empty ({width}x{height})")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is over the limit of {MAX_SIDE} px a side and {MAX_PIXELS:,} px in all")


def to_8_bits(pixels: NDArray[np.uint16]) -> Frame:
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / 65535), np.uint8)


@contextmanager
def open_image(file: Path | IO[bytes]) -> Iterator[Image.Image]:
    """The image with only its header read and its size checked. A failure to decode it becomes an `InputError`."""
    name = f"{file}: " if isinstance(file, Path) else ""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            check_size(*image.size)
            yield image
    except UnidentifiedImageError:
        raise InputError(f"{name}not an image in a known format ({', '.join(_FORMATS)})") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name}the image is over the limit of {MAX_PIXELS:,} px") from None
    except (InputError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name}{getattr(error, 'strerror', None) or error}") from None


def to_rgb(image: Image.Image) -> Frame:
    if image.mode == "F":
        raise InputError("floating-point pixels have no fixed range: save the image with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey at 255.
        grey = to_8_bits(np.asarray(image).clip(0, 65535).astype(np.uint16))
        return np.repeat(grey[..., None], 3, axis=2)
    return np.array(image if image.mode == "RGB" else image.convert("RGBA").convert("RGB"))


def read_image(path: Path) -> Frame:
    """H×W×3 uint8, upright as a viewer shows it. Alpha is dropped."""
    with open_image(Path(path)) as image:
        return to_rgb(ImageOps.exif_transpose(image))


def image_size(path: Path) -> tuple[int, int]:
    """The width and height of `read_image(path)`."""
    with open_image(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def encode_image(rgb: Frame, kind: str = "jpeg", quality: int = 92) -> bytes:
    """The bytes of a `jpeg` or `png` file."""
    file = BytesIO()
    Image.fromarray(rgb).save(file, kind, quality=quality, compress_level=1)
    return file.getvalue()
