"""Image files as people have them, to RGB."""

from collections.abc import Callable, Iterator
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
from cgs_perception.limits import IMAGE_LIMIT, MOST_IMAGE_BYTES, check_file_size, check_image_size

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"})
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_QUARTER_TURNS = (5, 6, 7, 8)


def to_8_bits(pixels: NDArray[np.uint16]) -> Frame:
    """Many sensors leave the top bits empty, so the range is the smallest usual one that holds the picture."""
    brightest = int(pixels.max())
    white = next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)
    return np.asarray(cv2.convertScaleAbs(pixels, alpha=255 / white), np.uint8)


@contextmanager
def open_image(file: Path | IO[bytes]) -> Iterator[Image.Image]:
    """The image with only its header read and its size checked. A failure to decode it becomes an `InputError`."""
    name = f"{file}: " if isinstance(file, Path) else ""
    try:
        if isinstance(file, Path):
            check_file_size(file, MOST_IMAGE_BYTES)
        with Image.open(file, formats=_FORMATS) as image:
            check_image_size(*image.size)
            yield image
    except UnidentifiedImageError:
        raise InputError(f"{name}not an image in a known format ({', '.join(_FORMATS)})") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name}the image is over {IMAGE_LIMIT}") from None
    except Exception as error:  # On a damaged file, Pillow's parsers raise errors of every kind.
        raise InputError(f"{name}{getattr(error, 'strerror', None) or str(error) or type(error).__name__}") from None


def refuse_unfinished_jpeg(image: Image.Image, content: Callable[[], bytes]) -> None:
    """A JPEG whose data stops before its end marker decodes without an error, with the rest of it grey.

    Where the last pixel is that grey, more data is put before the marker. Only an unfinished picture uses it. A
    progressive JPEG is left blurred in place of grey, so each of those is tried.
    """
    if image.format not in ("JPEG", "MPO"):
        return
    if set(np.array(image.getpixel((-1, -1))).ravel().tolist()) != {128} and not image.info.get("progressive"):
        return
    data, marker, rest = content().rpartition(b"\xff\xd9")
    with Image.open(BytesIO(data + bytes(range(1, 200)) + marker + rest)) as longer:
        if longer.tobytes() != image.tobytes():
            raise InputError("the JPEG's data ends before its picture does")


def upright(image: Image.Image) -> Image.Image:
    """Turned as its EXIF says."""
    image.getexif()
    image.info.pop("exif", None)  # Or Pillow writes the tags again, and fails on any that a camera got wrong.
    ImageOps.exif_transpose(image, in_place=True)
    return image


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
        refuse_unfinished_jpeg(image, Path(path).read_bytes)
        return to_rgb(upright(image))


def image_size(path: Path) -> tuple[int, int]:
    """The width and height of `read_image(path)`."""
    with open_image(path) as image:
        if image.format == "TIFF":  # Whether Pillow has turned its size already depends on the version.
            return upright(image).size
        turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def encode_image(rgb: Frame, kind: str = "jpeg", quality: int = 92) -> bytes:
    """The bytes of a `jpeg` or `png` file."""
    file = BytesIO()
    Image.fromarray(rgb).save(file, kind, quality=quality, compress_level=1)
    return file.getvalue()
