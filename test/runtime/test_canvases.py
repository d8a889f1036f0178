import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgs_perception.network_spec import INPUT_SIZE, resized_shape
from cgs_perception.runtime.canvases import canvas_for, canvases, example_frame


@pytest.mark.parametrize(
    ("frame", "canvas"),
    [((1080, 1920), (800, 1344)), ((480, 640), (800, 1088)), ((375, 1242), (416, 1344)), ((1280, 720), (1344, 800))],
)
def test_a_camera_gets_the_smallest_canvas_that_holds_it(frame, canvas):
    assert canvas_for(frame, INPUT_SIZE) == canvas


@settings(derandomize=True, database=None)
@given(st.tuples(*[st.integers(1, 8000)] * 2), st.tuples(*[st.integers(32, 4096)] * 2))
def test_every_frame_has_a_canvas_and_every_canvas_a_frame(frame, input_size):
    sides = zip(resized_shape(*frame, input_size), canvas_for(frame, input_size), strict=True)
    assert all(side <= room for side, room in sides)
    for canvas in canvases(input_size):
        assert canvas_for(example_frame(canvas, input_size), input_size) == canvas
