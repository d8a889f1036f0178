"""The shapes that the network runs at: a few fixed ones on a GPU, the frame's own on the CPU."""

from cgs_perception.network_spec import resized_shape

Shape = tuple[int, int]

_STRIDE = 32
_LEAST_SIDE = 64
_STRIP = 0.31
"""Height over width of a frame like KITTI's."""


def canvases(input_size: tuple[int, int]) -> list[Shape]:
    """Wide, 4:3, strip and upright, as (height, width). Every resized frame fits the first or the last.

    >>> canvases((800, 1333))
    [(800, 1344), (800, 1088), (416, 1344), (1344, 800)]
    """
    short, long = input_size
    sides = [(short, long), (short, min(short * 4 / 3, long)), (min(long * _STRIP, short), long), (long, short)]
    return list(dict.fromkeys((_rounded_up(height), _rounded_up(width)) for height, width in sides))


def canvas_for(frame: Shape, input_size: tuple[int, int]) -> Shape:
    """The smallest canvas that holds a frame of this height and width, once resized."""
    height, width = resized_shape(*frame, input_size)
    fitting = [canvas for canvas in canvases(input_size) if canvas[0] >= height and canvas[1] >= width]
    return min(fitting, key=lambda canvas: canvas[0] * canvas[1])


def snug_canvas(valid: Shape) -> Shape:
    """The resized frame itself, unless it is a sliver with fewer cells than the head proposes boxes."""
    return max(valid[0], _LEAST_SIDE), max(valid[1], _LEAST_SIDE)


def _rounded_up(side: float) -> int:
    return int(-(-side // _STRIDE)) * _STRIDE
