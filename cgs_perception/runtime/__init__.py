"""Back ends that take a frame to candidates, with their exports, caches and self-checks."""

BACKENDS = ("auto", "tensorrt", "cuda", "cpu")
