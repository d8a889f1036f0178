# Replays CODA, or any labelled set, one image at a time, and scores what the node publishes as `cgs evaluate` does.
#   cgs hil config/scenario_coda.yaml --source CODA2022/val
name: CODA replay
lockstep: true
limits:
  min_delivery: 1.0
  # A floor that only a broken node misses. Tighten both to what `cgs evaluate` gives for your bundle.
  min_recall: 0.05
  max_false_alarms_per_frame: 2.0
