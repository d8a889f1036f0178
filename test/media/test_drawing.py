import numpy as np

from cgs_perception.detections import Detections
from cgs_perception.media.drawing import COLOURS, draw


def test_an_unknown_is_not_hidden_by_a_better_known_box():
    boxes = [("known", "car", 0.99), ("unknown", "unknown", 0.5)]
    found = Detections.from_records([{"kind": k, "label": n, "score": s, "box": [20, 30, 60, 70]} for k, n, s in boxes])
    assert tuple(draw(np.zeros((100, 100, 3), np.uint8), found)[50, 19]) == COLOURS["unknown"]


def test_a_caption_gives_way_to_a_distant_thing():
    boxes = [[100, 200, 300, 400], [110, 186, 130, 194]]
    found = Detections.from_records([{"kind": "known", "label": "car", "score": 0.9, "box": box} for box in boxes])
    drawn = draw(np.zeros((480, 640, 3), np.uint8), found, {0: 8.2})
    assert (drawn[187:193, 111:129].any(), drawn[405:412, 100:140].any()) == (False, True)
