# Drives at an obstacle that is pasted into your own drive, and brakes on the node's output. docs/hil.md explains it.
# Give a drive whose lane is free, with --source, and put in your own camera's calibration and height.
rate_hz: 10
stopping:
  calibration: my_camera.yaml
  height_m: 1.2
  speeds_km_h: [30, 50, 70, 90]
  must_stop_km_h: 30
  latency_s: 0.1
  delay_s: 0.3
  deceleration_m_s2: 4
  obstacles:
    - {width_m: 0.6}
