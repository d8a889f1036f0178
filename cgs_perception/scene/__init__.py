"""From boxes in one frame to things on the road: tracks, metres, and whether the camera can see."""
