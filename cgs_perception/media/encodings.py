"""The pixels of `sensor_msgs/Image` and `CompressedImage`, to RGB."""

from array import array
from io import BytesIO
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError
from cgs_perception.limits import check_image_size
from cgs_perception.media.images import open_image, refuse_unfinished_jpeg, to_8_bits, to_rgb

Bytes: TypeAlias = "bytes | bytearray | memoryview | array[int] | NDArray[np.uint8]"


class _Layout(NamedTuple):
    channels: int
    conversion: int | None
    """OpenCV's code to RGB."""
    sample_bytes: int = 1
    block: tuple[int, int] = (1, 1)
    """The width and height of the pixels that share one colour sample."""


_IN_8_OR_16_BITS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    # ROS names a Bayer pattern by its first row, OpenCV by its second row and column.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
_LAYOUTS = {
    **{f"{name}{8 * size}": _Layout(*layout, size) for name, layout in _IN_8_OR_16_BITS.items() for size in (1, 2)},
    **dict.fromkeys(("uyvy", "yuv422"), _Layout(2, cv2.COLOR_YUV2RGB_UYVY, block=(2, 1))),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Layout(2, cv2.COLOR_YUV2RGB_YUY2, block=(2, 1))),
    "nv12": _Layout(1, cv2.COLOR_YUV2RGB_NV12, block=(2, 2)),
    "nv21": _Layout(1, cv2.COLOR_YUV2RGB_NV21, block=(2, 2)),
    # What cv_bridge calls an OpenCV image that was published with no encoding.
    "8uc1": _Layout(1, cv2.COLOR_GRAY2RGB),
    "8uc3": _Layout(3, cv2.COLOR_BGR2RGB),
    "8uc4": _Layout(4, cv2.COLOR_BGRA2RGB),
}
ENCODINGS = tuple(_LAYOUTS)


def decode_message(image: Any) -> Frame:
    """The pixels of an `Image` or a `CompressedImage`, from rclpy or from a bag."""
    if hasattr(image, "encoding"):
        return decode_raw(image.encoding, image.height, image.width, image.step, image.is_bigendian, image.data)
    return decode_compressed(image.data, image.format)


def is_video(data: Bytes) -> bool:
    """Whether the bytes start as a frame of H.264 or H.265 does."""
    return bytes(data[:4]).startswith((b"\0\0\1", b"\0\0\0\1"))


def decode_raw(encoding: str, height: int, width: int, step: int, is_bigendian: bool | int, data: Bytes) -> Frame:
    """H×W×3 uint8, contiguous. For unpadded `rgb8` it is a view of `data`, not a copy."""
    layout = _LAYOUTS.get(encoding.lower())
    if layout is None:
        raise InputError(
            f"cannot decode the encoding {encoding!r}: use rgb, bgr, rgba, bgra, mono or Bayer in 8 or 16 bits, "
            "uyvy, yuyv, nv12 or nv21"
        )
    check_image_size(width, height)
    _refuse_one_pixel(width, height)
    what = f"a {width}x{height} {encoding} image"
    if width % layout.block[0] or height % layout.block[1]:
        raise InputError(f"{what} has an odd side, which its encoding does not allow")
    row_bytes = width * layout.channels * layout.sample_bytes
    if step < row_bytes:
        raise InputError(f"{what} needs a step of at least {row_bytes} bytes, but has {step}")
    rows = height * 3 // 2 if layout.block[1] == 2 else height  # The colour plane follows the brightness plane.
    buffer = np.frombuffer(data, np.uint8)
    if len(buffer) < rows * step:
        raise InputError(f"{what} with step {step} needs {rows * step} bytes, but has {len(buffer)}")

    pixels: NDArray[Any] = buffer[: rows * step].reshape(rows, step)[:, :row_bytes]
    if layout.sample_bytes == 2:
        words = np.ascontiguousarray(pixels).view(">u2" if is_bigendian else "<u2")
        pixels = to_8_bits(words.astype(np.uint16, copy=False))
    pixels = pixels.reshape(rows, width, layout.channels)
    return np.ascontiguousarray(pixels if layout.conversion is None else cv2.cvtColor(pixels, layout.conversion))


def decode_compressed(data: Bytes, label: str = "") -> Frame:
    """H×W×3 uint8. EXIF is not applied, as in ROS.

    The bytes say what they are, since `format` is free text. Only that `label` can say that grey is a Bayer mosaic.
    """
    if is_video(data):
        raise InputError("it is a frame of H.264 or H.265 video, not a picture: send raw images, JPEG or PNG")
    # Pillow, because OpenCV paints the missing part of a cut-off JPEG grey and cannot tell the size before decoding.
    with open_image(BytesIO(content := bytes(data))) as image:
        _refuse_one_pixel(*image.size)
        refuse_unfinished_jpeg(image, lambda: content)
        rgb, source = to_rgb(image), label.partition(";")[0].strip().lower()
        if source.startswith("bayer") and source in _LAYOUTS and len(image.getbands()) == 1:
            return np.asarray(cv2.cvtColor(rgb[..., 0], _LAYOUTS[source].conversion or 0), np.uint8)
        return rgb


def _refuse_one_pixel(width: int, height: int) -> None:
    """OpenCV 4.5.4, which is Humble's, fails on any colour image of that size."""
    if width == height == 1:
        raise InputError("a 1x1 image is too small to look at")
