"""The shapes that the network runs at: a few fixed ones on a GPU, the frame's own on the CPU."""

from cgs_perception.network_spec import resized_shape

Shape = tuple[int, int]

_STRIDE = 32
_LEAST_SIDE = 160
_STRIP = 0.31
"""Height over width of a frame like KITTI's."""


def canvases(input_size: tuple[int, int]) -> list[Shape]:
    """Wide, 4:3, strip and upright, as (height, width). Every resized frame fits the first or the last.

    >>> canvases((800, 1333))
    [(800, 1344), (800, 1088), (416, 1344), (1344, 800)]
    """
    return list(dict.fromkeys((_rounded_up(height), _rounded_up(width)) for height, width in _fullest(input_size)))


def canvas_for(frame: Shape, input_size: tuple[int, int]) -> Shape:
    """The smallest canvas that holds a frame of this height and width, once resized."""
    height, width = resized_shape(*frame, input_size)
    fitting = [canvas for canvas in canvases(input_size) if canvas[0] >= height and canvas[1] >= width]
    return min(fitting, key=lambda canvas: canvas[0] * canvas[1])


def example_frame(canvas: Shape, input_size: tuple[int, int]) -> Shape:
    """A frame's shape that lands on this canvas: 16:9 if that does, since its padding puts the masks to work."""
    frames = [resized_shape(9, 16, input_size), resized_shape(16, 9, input_size), *_fullest(input_size)]
    return next(frame for frame in frames if canvas_for(frame, input_size) == canvas)


def snug_canvas(valid: Shape) -> Shape:
    """The resized frame itself, unless it is a sliver with fewer cells than the head proposes boxes."""
    return max(valid[0], _LEAST_SIDE), max(valid[1], _LEAST_SIDE)


def _fullest(input_size: tuple[int, int]) -> list[Shape]:
    short, long = min(input_size), input_size[1]
    return [(short, long), (short, min(short * 4 // 3, long)), (min(round(long * _STRIP), short), long), (long, short)]


def _rounded_up(side: int) -> int:
    return max(-(-side // _STRIDE) * _STRIDE, _LEAST_SIDE)
