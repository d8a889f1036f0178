"""An obstacle pasted into a frame, as large and as low as it would be seen at a given range."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cgs_perception.detections import Floats, Frame
from cgs_perception.errors import InputError
from cgs_perception.media.images import open_image
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.pose import CameraPose

_SOLID = 128
_MID_GREY = 110


def read_cut_out(path: Path) -> Frame:
    """As RGBA, cropped to what is not transparent."""
    with open_image(path) as image:
        rgba = np.asarray(image.convert("RGBA"))
    rows, columns = np.nonzero(rgba[..., 3] >= _SOLID)
    if not len(rows):
        raise InputError(f"{path} is wholly transparent")
    return rgba[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def carton() -> Frame:
    """A taped cardboard box, as RGBA."""
    rgba = np.full((96, 128, 4), (168, 128, 84, 255), np.uint8)
    rgba[:14, :, :3], rgba[:, 112:, :3], rgba[:44, 50:62, :3] = (200, 162, 116), (116, 86, 54), (214, 196, 160)
    rgba[56:76, 14:42, :3], rgba[92:, :, :3] = (225, 225, 218), (40, 32, 24)
    return rgba


def pasted(rgb: Frame, rgba: Frame, width_m: float, spot: Floats, camera: CameraModel, pose: CameraPose) -> Frame:
    """`spot` is the x and y of the middle of its foot. It is dimmed to suit a dark frame."""
    height_m = width_m * rgba.shape[0] / rgba.shape[1]
    corners = np.array([(*spot, pose.road_z)]) + np.array([(0, width_m / 2, height_m), (0, -width_m / 2, 0)])
    pixels = camera.pixels((corners - pose.matrix[:3, 3]) @ pose.matrix[:3, :3])
    if not np.isfinite(pixels).all() or np.abs(pixels).max() > 4 * max(rgb.shape):
        return rgb
    (x0, y0), (x1, y1) = pixels
    layer: Any = rgba.astype(np.float32)
    layer[..., :3] *= layer[..., 3:] / 255 * min(rgb[len(rgb) // 2 :: 8, ::8].mean() / _MID_GREY + 0.3, 1)
    layer = cv2.resize(layer, (max(round(x1 - x0), 1), max(round(y1 - y0), 1)), interpolation=cv2.INTER_AREA)
    placing = np.array([[(x1 - x0) / layer.shape[1], 0, x0], [0, (y1 - y0) / layer.shape[0], y0]])
    layer = cv2.warpAffine(layer, placing, rgb.shape[1::-1])
    return np.asarray((rgb * (1 - layer[..., 3:] / 255) + layer[..., :3]).round().clip(0, 255), np.uint8)
