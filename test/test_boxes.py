"""A box stays on its object through every change of units, at any size of frame."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import coco_labels
from pycocotools import mask
from small_bundles import candidates, write_bundle

from cgs_perception.boxes import overlaps
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.settings import Settings
from cgs_perception.limits import MOST_SIDE
from cgs_perception.media.datasets import load_dataset
from cgs_perception.media.detection_lines import format_line, read_lines
from cgs_perception.media.frames import SourceFrame
from cgs_perception.network_spec import resized_shape
from cgs_perception.runtime.resizing import Resizer
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.scene.visibility import Visibility
from cgs_perception.scene.window import Window

SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@st.composite
def box_in(draw, width, height, least=2):
    x0, y0 = draw(st.integers(0, width - least)), draw(st.integers(0, height - least))
    return [x0, y0, draw(st.integers(x0 + least, width)), draw(st.integers(y0 + least, height))]


def sizes(most=MOST_SIDE):
    return st.tuples(st.integers(2, most), st.integers(2, most))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("boxes")


@pytest.fixture(scope="module")
def decision(folder):
    return Decision(write_bundle(folder / "bundle"))


@SEEDED
@given(size=sizes(), data=st.data())
def test_a_box_seen_in_a_crop_is_read_back_from_its_line_in_the_frames_pixels(decision, folder, size, data):
    rgb = np.broadcast_to(np.uint8(0), (*size[::-1], 3))
    x0, y0, x1, y1 = data.draw(box_in(*size))
    window = Window.of(rgb, (x0, y0, x1 - x0, y1 - y0))
    height, width = window.cut(rgb).shape[:2]
    box = np.array(data.draw(box_in(width, height)))
    found = decision(candidates([(box / ((width, height) * 2), "car", 0.9)]), (height, width), Settings())
    outcome = Outcome(Visibility(), window.to_frame(found))
    (folder / "run.jsonl").write_text(format_line(SourceFrame(Path("a.png"), 0, rgb), outcome))
    (line,) = read_lines(folder / "run.jsonl")
    assert (line.width, line.height) == size
    np.testing.assert_allclose(line.detections.boxes_xyxy, [box + (x0, y0) * 2], atol=0.011)


@SEEDED
@given(size=sizes(900), data=st.data())
def test_an_object_covers_the_same_share_of_the_frame_after_resizing(size, data):
    x0, y0, x1, y1 = box = data.draw(box_in(*size))
    rgb = np.zeros((*size[::-1], 3), np.uint8)
    rgb[y0:y1, :, 0] = rgb[:, x0:x1, 1] = 255
    height, width = resized_shape(*size[::-1], (160, 256))
    resized = Resizer()(rgb, (height, width))[:height, :width] / 255
    for profile, start, end, side in ((resized[0, :, 1], *box[::2], size[0]), (resized[:, 0, 0], *box[1::2], size[1])):
        edges = np.arange(len(profile) + 1) / len(profile)
        expected = (edges.clip(start / side, end / side) - start / side)[1:] * len(profile)
        assert np.abs(profile.cumsum() - expected).max() <= 0.6 + 0.15 * len(profile) / side


@SEEDED
@given(size=sizes(), data=st.data(), backwards=st.booleans())
def test_a_labelled_box_keeps_its_corners_whichever_way_it_was_dragged(folder, size, data, backwards):
    box = data.draw(box_in(*size))
    labels = coco_labels([[("car", box[2:] + box[:2] if backwards else box), ("car", [0, 0, 2, 2])]], size)
    (folder / "annotations.json").write_text(json.dumps(labels))
    assert load_dataset(folder).samples[0].boxes_xyxy[0].tolist() == box


@SEEDED
@given(size=sizes(), data=st.data())
def test_overlaps_are_those_of_pycocotools(size, data):
    boxes = np.array(data.draw(st.lists(box_in(*size, least=0), min_size=1, max_size=5)), np.float32)
    xywh = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)
    for crowd, ours in enumerate(overlaps(boxes, boxes)):
        np.testing.assert_allclose(ours, mask.iou(xywh, xywh, [crowd] * len(boxes)), atol=1e-5)
