"""From candidates to detections, in NumPy and FP32, once for every back end."""
